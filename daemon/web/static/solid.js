// Draws a grid of heights in 3D, and lets it be turned. It needs no WebGL, which the computers in
// a plant often lack: it fills the triangles itself, and keeps the nearest one at each pixel.

const POWDER = [[255, 246, 226], [255, 246, 226]];
const HEIGHT_COLOURS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const TOP_LEVEL = 65535;
const STRETCHED_HEIGHT = 0.08; // of a map's width; at true scale, a texture would look flat
const LIGHT = [-0.55, 0.35, 0.76]; // right, away and up, as the viewer sees them
const DEGREES_PER_PIXEL = 0.4;

const rounded = (value) => Number(value.toPrecision(3));
const clamped = (value, most) => Math.min(Math.max(value, 0), most);

function colourAt(share, colours) {
  const place = share * (colours.length - 1);
  const below = Math.min(Math.floor(place), colours.length - 2);
  return colours[below].map((part, n) => part + (place - below) * (colours[below + 1][n] - part));
}

// Lengths are in units of the longer side. A point that was not measured has the height NaN.
function modelOf(solid) {
  const levels = new DataView(Uint8Array.from(atob(solid.levels), (c) => c.charCodeAt(0)).buffer);
  const count = levels.byteLength / 2;
  const { columns } = solid;
  const rows = count / columns;
  const side = Math.max(...solid.size_mm);
  const trueHeight = solid.height_mm / side;
  const stretch = solid.is_heap || !trueHeight ? 1 : Math.max(1, Number((STRETCHED_HEIGHT / trueHeight).toPrecision(1)));
  const heights = new Float32Array(count);
  const colours = new Uint8ClampedArray(3 * count);
  for (let n = 0; n < count; n++) {
    const level = levels.getUint16(2 * n, true);
    heights[n] = level ? (level / TOP_LEVEL - 0.3) * trueHeight * stretch : NaN;
    colours.set(colourAt(level / TOP_LEVEL, solid.is_heap ? POWDER : HEIGHT_COLOURS), 3 * n);
  }
  const dy = solid.size_mm[0] / side / rows;
  const dx = solid.size_mm[1] / side / columns;
  return { rows, columns, dx, dy, heights, colours, stretch };
}

// Each point's place on the screen, its nearness to the viewer, and its brightness.
function projected({ rows, columns, dx, dy, heights }, view, width, height) {
  const [sinTurn, cosTurn] = [Math.sin(view.turn), Math.cos(view.turn)];
  const [sinTilt, cosTilt] = [Math.sin(view.tilt), Math.cos(view.tilt)];
  const scale = 0.62 * width * view.zoom;
  const [xs, ys, nearness, light] = Array.from({ length: 4 }, () => new Float32Array(heights.length));
  for (let row = 0, n = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++, n++) {
      const x = (column - columns / 2) * dx;
      const y = (rows / 2 - row) * dy;
      const away = x * sinTurn + y * cosTurn;
      xs[n] = width / 2 + scale * (x * cosTurn - y * sinTurn);
      ys[n] = height / 2 - scale * (away * sinTilt + heights[n] * cosTilt);
      nearness[n] = heights[n] * sinTilt - away * cosTilt;
      const slopeX = (column + 1 < columns && (heights[n + 1] - heights[n]) / dx) || 0;
      const slopeY = (heights[n] - heights[n + columns]) / dy || 0;
      const slopeRight = slopeX * cosTurn - slopeY * sinTurn;
      const slopeAway = slopeX * sinTurn + slopeY * cosTurn;
      const lit = LIGHT[2] - LIGHT[0] * slopeRight - LIGHT[1] * slopeAway;
      light[n] = 0.3 + 0.75 * Math.max(lit / Math.sqrt(1 + slopeX ** 2 + slopeY ** 2), 0);
    }
  }
  return { xs, ys, nearness, light };
}

function draw(canvas, model, view) {
  const { width, height } = canvas;
  const { xs, ys, nearness, light } = projected(model, view, width, height);
  const image = new ImageData(width, height);
  const pixels = image.data;
  const nearest = new Float32Array(width * height).fill(-Infinity);

  function fillTriangle(a, b, c) {
    const area = (xs[b] - xs[a]) * (ys[c] - ys[a]) - (xs[c] - xs[a]) * (ys[b] - ys[a]);
    if (!area) return; // also if a corner was not measured
    const left = clamped(Math.ceil(Math.min(xs[a], xs[b], xs[c])), width);
    const right = Math.min(Math.max(xs[a], xs[b], xs[c]), width - 1);
    const top = clamped(Math.ceil(Math.min(ys[a], ys[b], ys[c])), height);
    const bottom = Math.min(Math.max(ys[a], ys[b], ys[c]), height - 1);
    for (let y = top; y <= bottom; y++) {
      for (let x = left; x <= right; x++) {
        const ofB = ((x - xs[a]) * (ys[c] - ys[a]) - (xs[c] - xs[a]) * (y - ys[a])) / area;
        const ofC = ((xs[b] - xs[a]) * (y - ys[a]) - (x - xs[a]) * (ys[b] - ys[a])) / area;
        const ofA = 1 - ofB - ofC;
        const near = ofA * nearness[a] + ofB * nearness[b] + ofC * nearness[c];
        const pixel = y * width + x;
        if (Math.min(ofA, ofB, ofC) < -1e-4 || near <= nearest[pixel]) continue;
        nearest[pixel] = near;
        const brightness = ofA * light[a] + ofB * light[b] + ofC * light[c];
        for (let part = 0; part < 3; part++) pixels[4 * pixel + part] = brightness * model.colours[3 * a + part];
        pixels[4 * pixel + 3] = 255;
      }
    }
  }

  const { rows, columns } = model;
  for (let n = 0; n < (rows - 1) * columns; n++) {
    if (n % columns === columns - 1) continue;
    fillTriangle(n, n + 1, n + columns);
    fillTriangle(n + 1, n + columns + 1, n + columns);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function captionOf(solid, stretch) {
  const height = solid.is_heap ? `${rounded(solid.height_mm)} mm` : `${rounded(1e3 * solid.height_mm)} µm`;
  const scale = stretch === 1 ? "Heights are true to scale" : `Heights are stretched ${stretch} times`;
  const size = `${rounded(solid.size_mm[1])} × ${rounded(solid.size_mm[0])} mm`;
  return `${size}, and ${height} high in this coarse view. ${scale}. Drag to turn it.`;
}

function show(card, solid) {
  const canvas = card.querySelector("canvas");
  const [turn, tilt, zoom] = card.querySelectorAll("input");
  const model = modelOf(solid);
  const radians = (slider) => (slider.valueAsNumber * Math.PI) / 180;
  let frame;
  const redraw = () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => draw(canvas, model, { turn: radians(turn), tilt: radians(tilt), zoom: zoom.valueAsNumber }));
  };
  let grip;
  canvas.addEventListener("pointerdown", ({ pointerId, x, y }) => {
    canvas.setPointerCapture(pointerId);
    grip = { x, y, turn: turn.valueAsNumber, tilt: tilt.valueAsNumber };
  });
  canvas.addEventListener("pointermove", ({ pointerId, x, y }) => {
    if (!canvas.hasPointerCapture(pointerId)) return;
    turn.value = ((grip.turn + DEGREES_PER_PIXEL * (x - grip.x) + 3780) % 360) - 180;
    tilt.value = grip.tilt + DEGREES_PER_PIXEL * (y - grip.y);
    redraw();
  });
  card.addEventListener("input", redraw);
  card.querySelector(".note").textContent = captionOf(solid, model.stretch);
  redraw();
}

async function load(card) {
  for (;;) {
    const drawn = await fetch(card.dataset.solid).then((response) => response.json()).catch(() => null);
    if (drawn?.solid) return show(card, drawn.solid);
    if (drawn?.is_ready) return (card.querySelector(".note").textContent = `Not drawn: ${drawn.problems[0]}`);
    if (drawn?.is_ready !== false) await new Promise((wake) => setTimeout(wake, 2000));
  }
}

for (const card of document.querySelectorAll("[data-solid]")) {
  card.addEventListener("toggle", () => load(card), { once: true });
}
