// Arranges the new-job form as the server says (portal/pages/new_job/layout.py). Controls are moved
// and never redrawn, so that a choice made while a preview was on its way is not lost.
const fieldOf = (form, name) => form.querySelector(`[data-field="${name}"]`);

function arrangeModes(form, rows) {
  const labelOf = (mode) => form.querySelector(`[name=mode][value="${mode}"]`).parentElement;
  const fold = document.getElementById("other-modes");
  form.querySelectorAll(".modes").forEach((row, place) => {
    const labels = rows[place].map(labelOf);
    if (labels.every((label, index) => label === row.children[index])) return;
    row.append(...labels);
    fold.open = false;
  });
  fold.querySelector("summary .muted").textContent = rows[1].map((mode) => labelOf(mode).textContent.trim()).join(", ");
  fold.open ||= Boolean(fold.querySelector(":checked"));
}

function placeWorkers(form, place) {
  const workers = fieldOf(form, "workers_per_node");
  if (workers.parentElement.id !== place) fieldOf(form, place === "size" ? "ps" : "own_servers").before(workers);
}

function hideUnused(form, hidden) {
  for (const field of form.querySelectorAll("[data-field]")) {
    field.hidden = hidden.includes(field.dataset.field) && !field.contains(document.activeElement);
  }
  for (const words of form.querySelectorAll("[data-with]")) words.hidden = hidden.includes(words.dataset.with);
  for (const group of form.querySelectorAll(".folds :is(.fold, .fields):has([data-field])")) {
    group.hidden = !group.querySelector("[data-field]:not([hidden])");
  }
}

export function arrange(form) {
  const layout = JSON.parse(document.getElementById("layout").dataset.layout);
  const focused = document.activeElement;
  arrangeModes(form, layout.modes);
  placeWorkers(form, layout.workersPlace);
  // Moving a control takes the focus from it.
  if (document.activeElement !== focused) focused.focus();
  hideUnused(form, layout.hidden);
  form.elements.workers_per_node.placeholder = layout.blankWorkers;
}
