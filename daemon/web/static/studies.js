// Limits that were typed for one quantity must not be applied to the next one.

const form = document.querySelector("form.filters");
form?.elements.quantity?.addEventListener("change", () => {
  for (const limit of form.querySelectorAll(".end input")) limit.value = "";
});
