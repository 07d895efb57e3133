// Fetches a sample's pictures once they are drawn, and lets its photos be turned through.

function turnable(viewer) {
  const slider = viewer.querySelector("input");
  const buttons = [...viewer.querySelectorAll("button")];
  const choose = (number) => {
    const { src, alt } = buttons[number].firstChild;
    viewer.querySelector("img").src = src;
    viewer.querySelector("span").textContent = `${alt}, ${number + 1} of ${buttons.length}`;
    buttons.forEach((button, its) => (button.ariaPressed = its === number));
    slider.value = number;
  };
  slider.addEventListener("input", () => choose(slider.valueAsNumber));
  buttons.forEach((button, number) => button.addEventListener("click", () => choose(number)));
  choose(0);
}

async function fill(place) {
  for (;;) {
    const response = await fetch(place.dataset.pictures).catch(() => null);
    const html = await response?.text().catch(() => null);
    if (response?.status === 200 && html) {
      place.innerHTML = html;
      place.querySelectorAll("[data-pictures]").forEach(fill);
      return place.querySelectorAll(".viewer").forEach(turnable);
    }
    if (response?.status !== 202) await new Promise((wake) => setTimeout(wake, 2000));
  }
}

document.querySelectorAll("[data-pictures]").forEach(fill);
