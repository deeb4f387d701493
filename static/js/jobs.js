// Choosing several jobs. The choice outlives each redrawing of the rows.
const picked = new Set();
const byId = (id) => document.getElementById(id);
const boxes = () => [...document.querySelectorAll("[name=job]")];
const activeOnes = () => boxes().filter((box) => box.checked && box.closest("[data-active]"));

function show() {
  if (!byId("pick-all")) return;
  for (const box of boxes()) box.checked = picked.has(box.value);
  const count = boxes().filter((box) => box.checked).length;
  const active = activeOnes().length;
  byId("pick-all").checked = count > 0 && count === boxes().length;
  byId("pick-all").indeterminate = count > 0 && count < boxes().length;
  byId("picked").textContent = count ? `${count} selected` : "Select all";
  byId("compare").disabled = count < 2;
  byId("cancel").disabled = !active;
  byId("cancel").dataset.confirm = `This stops ${active} ${active === 1 ? "job" : "jobs"}. Logs and files are kept.`;
}

document.addEventListener("change", ({ target }) => {
  const changed = target.id === "pick-all" ? boxes() : target.name === "job" ? [target] : [];
  for (const { value } of changed) picked[target.checked ? "add" : "delete"](value);
  show();
});

document.addEventListener("formdata", ({ target, formData }) => {
  if (target.id === "cancel-chosen") for (const { value } of activeOnes()) formData.append("job", value);
}, { capture: true });

document.addEventListener("htmx:afterSwap", show);
show();
