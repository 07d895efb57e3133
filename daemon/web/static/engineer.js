// The pages Products and Set-up: numbers for the API, limits that move as they are typed, and the
// parts that are fetched again and again.

const MOST_PHOTOS = 50; // in a row, so that a forgotten page does not wear out the shutter
const PHOTO_TIMEOUT_MS = 180_000;
const CHECK_EVERY_MS = 5000;

const pause = (ms) => new Promise((wake) => setTimeout(wake, ms));
const sentence = (text) => text[0].toUpperCase() + text.slice(1);

// A form is not sent while an input does not match its pattern.
function numberIn(input) {
  return input.value.trim() && input.validity.valid ? Number(input.value) : null;
}

function limitIn(group) {
  return {
    min: numberIn(group.querySelector('[data-end="min"]')),
    max: numberIn(group.querySelector('[data-end="max"]')),
  };
}

function writeHiddenFields({ target: form }) {
  for (const input of form.querySelectorAll("[data-number]")) {
    form.elements[input.dataset.number].value = JSON.stringify(numberIn(input));
  }
  const limits = {};
  for (const group of form.querySelectorAll("[data-feature]")) {
    const limit = limitIn(group);
    if (limit.min !== null || limit.max !== null) limits[group.dataset.feature] = limit;
  }
  if (form.elements.limits) form.elements.limits.value = JSON.stringify(limits);
}

function drawLimit(distribution) {
  const { min, max } = limitIn(distribution);
  const values = JSON.parse(distribution.dataset.values);
  const passes = (value) => value !== null && value >= (min ?? value) && value <= (max ?? value);
  const outside = values.length - values.filter(passes).length;
  const hasCount = values.length && (min !== null || max !== null);
  distribution.querySelector("[data-count]").textContent = hasCount
    ? `${outside} of these ${values.length} samples would fail on this limit.`
    : "";
  if (!distribution.querySelector("svg")) return;
  const low = Number(distribution.dataset.low);
  const high = Number(distribution.dataset.high);
  const across = (value) => Math.min(Math.max((100 * (value - low)) / (high - low), 0), 100);
  for (const [end, value] of Object.entries({ min, max })) {
    const place = across(value ?? (end === "min" ? low : high));
    const line = distribution.querySelector(`.limit.${end}`);
    line.setAttribute("visibility", value !== null && place > 0 && place < 100 ? "visible" : "hidden");
    line.setAttribute("x1", `${place}%`);
    line.setAttribute("x2", `${place}%`);
    const shade = distribution.querySelector(`.outside.${end}`);
    shade.setAttribute("x", end === "min" ? "0" : `${place}%`);
    shade.setAttribute("width", `${end === "min" ? place : 100 - place}%`);
  }
}

async function followTraining(place) {
  for (;;) {
    await pause(500);
    const response = await fetch(place.dataset.training).catch(() => null);
    if (response?.status === 204) return location.reload();
    if (response?.ok) place.innerHTML = await response.text();
  }
}

async function followChecks(place) {
  for (;;) {
    if (!document.hidden) {
      const response = await fetch(place.dataset.checks).catch(() => null);
      if (response?.ok) place.innerHTML = await response.text();
      else place.textContent = "Nothing can be checked, because the station does not answer.";
    }
    await pause(CHECK_EVERY_MS);
  }
}

// Returns null if the photo is shown, or else what to tell the user.
async function takePhoto(line) {
  try {
    const response = await fetch("/parts/trial-photo", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ line }),
      signal: AbortSignal.timeout(PHOTO_TIMEOUT_MS),
    });
    if (!response.ok) return sentence((await response.json()).reason);
    document.getElementById("trial-photo").innerHTML = await response.text();
    return null;
  } catch {
    return "The station did not answer.";
  }
}

async function takePhotos(event) {
  event.preventDefault();
  const form = event.target;
  if (form.ariaBusy) return;
  const output = form.querySelector("output");
  const repeat = form.querySelector("[data-repeat]");
  form.ariaBusy = "true";
  output.textContent = "";
  let fault = null;
  for (let count = 1; count <= MOST_PHOTOS; count++) {
    fault = await takePhoto(form.dataset.trialPhoto);
    if (fault || !repeat.checked || document.hidden) break;
  }
  if (fault) document.getElementById("trial-photo").replaceChildren(); // it is no longer true
  output.textContent = fault ?? "";
  repeat.checked = false;
  form.ariaBusy = null;
}

document.addEventListener("submit", writeHiddenFields, { capture: true }); // before actions.js
for (const distribution of document.querySelectorAll(".distribution")) {
  drawLimit(distribution);
  distribution.addEventListener("input", () => drawLimit(distribution));
}
document.querySelector("[data-trial-photo]")?.addEventListener("submit", takePhotos);
document.querySelectorAll("[data-training]").forEach(followTraining);
document.querySelectorAll("[data-checks]").forEach(followChecks);
