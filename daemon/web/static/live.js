// Follows the station. The server answers within 2 s even if nothing changed, so silence is a lost
// link. A page that is hidden lets go of its connection, and of its grades.

const SILENCE_MS = 4500;
const shown = new Map();
let heard = Date.now();
let release;

const pause = (ms) => new Promise((wake) => setTimeout(wake, ms));

// A duration, because the browser's time zone may differ from the station's.
function timeSince(moment) {
  const seconds = Math.round((Date.now() - moment) / 1000);
  return seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
}

function lose(why) {
  document.body.classList.add("lost");
  document.getElementById("lost-why").textContent = why;
}

function show(html) {
  const parts = document.createElement("template");
  parts.innerHTML = html;
  const lost = parts.content.getElementById("lost-why");
  if (lost) return lose(lost.textContent);
  for (const part of [...parts.content.children]) {
    const place = document.getElementById(part.id);
    if (!place || shown.get(part.id) === part.outerHTML) continue;
    shown.set(part.id, part.outerHTML);
    // The element itself stays, so that a screen reader announces the change.
    place.className = part.className;
    place.toggleAttribute("data-ready", part.hasAttribute("data-ready"));
    place.replaceChildren(...part.childNodes);
  }
  document.body.classList.remove("lost", "asleep");
  document.dispatchEvent(new Event("live-update"));
}

async function ask(version) {
  const giveUp = new AbortController();
  const timer = setTimeout(() => giveUp.abort(), SILENCE_MS);
  try {
    const response = await fetch(`/parts/live?after=${version}`, { signal: giveUp.signal });
    const html = await response.text();
    if (response.status === 401) location.reload();
    if (!response.ok) throw new Error(response.statusText);
    heard = Date.now();
    const running = response.headers.get("X-Release");
    release ??= running;
    if (running && running !== release) location.reload(); // to get the new styles and scripts
    show(html);
    return response.headers.get("X-Version");
  } catch {
    lose(`Nothing has been heard from it for ${timeSince(heard)}.`);
    await pause(500);
    return "";
  } finally {
    clearTimeout(timer);
  }
}

addEventListener("pagehide", () => document.body.classList.add("asleep"));
for (let version = ""; ; ) {
  if (document.hidden) {
    document.body.classList.add("asleep");
    await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
    version = "";
  }
  version = await ask(version);
  // Only the live view holds a connection, of which a browser has six.
  if (!document.getElementById("health")) {
    await pause(2000);
    version = "";
  }
}
