// Keeps an earlier FAIL in sight until someone confirms it. Each screen remembers that for itself.

const KEY = "surfgrade-fails-seen";
const MOST_REMEMBERED = 500;

const seen = () => JSON.parse(localStorage.getItem(KEY) ?? "[]");

function showUnseen() {
  const confirmed = new Set(seen());
  for (const row of document.querySelectorAll("[data-fail]")) {
    row.hidden = confirmed.has(row.dataset.fail);
  }
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-seen]")) return;
  const rows = target.parentElement.querySelectorAll("[data-fail]:not([hidden])");
  const confirmed = [...seen(), ...Array.from(rows, (row) => row.dataset.fail)];
  localStorage.setItem(KEY, JSON.stringify(confirmed.slice(-MOST_REMEMBERED)));
  showUnseen();
});

document.addEventListener("live-update", showUnseen);
showUnseen();
