// Sends forms to the API as JSON, and opens and closes dialogs. A form's attributes say how:
//   data-send        the method and path
//   data-then        the page that follows; empty to reload this one
//   data-unanswered  what to say if the station does not answer
//   data-capture     it starts a capture, which must not happen twice

const TIMEOUT_MS = 8000;
const SECOND_TAP_MS = 500;
const UNANSWERED = "The station did not answer. Check whether it has acted before you try again.";
let ignoreClicksUntil = 0;

function fieldsOf(form, button) {
  const fields = {};
  for (const [name, text] of new FormData(form, button)) {
    if (form.querySelector(`[name="${name}"][data-json]`)) fields[name] = JSON.parse(text);
    else if (name === "password") fields[name] = text;
    else fields[name] = text.trim() || null;
  }
  return fields;
}

async function request(path, options = {}) {
  const response = await fetch(path, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
  return response.json();
}

// Warns once about each id, so that pressing Start again goes ahead.
async function warningAboutId(form, id) {
  if (!id || form.dataset.checkedId === id) return null;
  const found = await request(`/api/samples?${new URLSearchParams({ sample_id: id, limit: 1 })}`);
  form.dataset.checkedId = id;
  if (!found.total) return null;
  return `There is already a sample ${id}. Change the id, or press Start again to use it twice.`;
}

// Returns null if the form was accepted, or else what to tell the user.
async function send(form, button) {
  const [method, path] = form.dataset.send.split(" ");
  const fields = fieldsOf(form, button);
  try {
    if ("capture" in form.dataset) {
      const warning = await warningAboutId(form, fields.sample_id);
      if (warning) return warning;
      // The same id is sent until there is an answer, so that a second try starts no second sample.
      form.dataset.requestId ||= crypto.randomUUID();
      fields.request_id = form.dataset.requestId;
    }
    const headers = { "Content-Type": "application/json" };
    const { reason } = await request(path, { method, headers, body: JSON.stringify(fields) });
    return reason ? reason[0].toUpperCase() + reason.slice(1) : null;
  } catch {
    return form.dataset.unanswered ?? UNANSWERED;
  }
}

function setBusy(form, isBusy) {
  form.ariaBusy = isBusy ? "true" : null;
  for (const button of form.querySelectorAll("[data-close]")) button.disabled = isBusy;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.send) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  setBusy(form, true);
  const message = await send(form, event.submitter);
  setBusy(form, false);
  form.querySelector("output").textContent = message ?? "";
  const dialog = form.closest("dialog");
  if (message) {
    if (dialog && !dialog.open) dialog.showModal(); // it was closed with Escape meanwhile
    return;
  }
  if (dialog) {
    dialog.close();
    ignoreClicksUntil = Date.now() + SECOND_TAP_MS;
  }
  if (form.dataset.then) location.assign(form.dataset.then);
  else if (form.dataset.then === "") location.reload();
});

// The lot and the product stay for the next sample. All that belongs to one sample is cleared.
function openDialog(dialog) {
  const form = dialog.querySelector("form");
  if (!form.ariaBusy) {
    form.querySelector("output").textContent = "";
    delete form.dataset.requestId;
    delete form.dataset.checkedId;
    for (const input of form.querySelectorAll("[data-once]")) {
      input.value = input.defaultValue;
      input.checked = false;
    }
  }
  dialog.showModal();
}

document.addEventListener("click", (event) => {
  const { target } = event;
  // The second tap of a double tap on Start would open the sample that lies beneath the dialog.
  if (Date.now() < ignoreClicksUntil && target.closest("a")) event.preventDefault();
  if (target.matches("[data-print]")) print();
  if (target.matches("[data-close]")) target.closest("dialog").close();
  if (target.matches("[data-open]")) openDialog(document.getElementById(target.dataset.open));
});

// A held Enter key would open and send the dialog again and again.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.repeat) event.preventDefault();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("form.filters select")) target.form.requestSubmit();
});
