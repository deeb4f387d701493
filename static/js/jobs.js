// Choosing several jobs. The choice outlives a redrawing of the rows, a search and a turn of the page.
const KEY = "picked-jobs";
const byId = (id) => document.getElementById(id);
const boxes = () => [...document.querySelectorAll("[name=job]")];
const activeOnes = () => boxes().filter((box) => box.checked && box.closest("[data-active]"));

// Whoever comes to the list afresh from another page starts with no ticks.
const isReturning = performance.getEntriesByType("navigation")[0]?.type !== "navigate" || sessionStorage.getItem("paging");
const picked = new Set(isReturning ? JSON.parse(sessionStorage.getItem(KEY)) : []);
sessionStorage.removeItem("paging");

function show() {
  sessionStorage.setItem(KEY, JSON.stringify([...picked]));
  if (!byId("pick-all")) return;
  for (const box of boxes()) box.checked = picked.has(box.value);
  const here = boxes().filter((box) => box.checked).length;
  const active = activeOnes().reduce((sum, box) => sum + Number(box.closest("tr").dataset.active), 0);
  const elsewhere = picked.size > here ? `, ${picked.size - here} not shown here` : "";
  byId("pick-all").checked = here > 0 && here === boxes().length;
  byId("pick-all").indeterminate = here > 0 && here < boxes().length;
  byId("picked").textContent = picked.size ? `${picked.size} selected${elsewhere}` : "Select all";
  byId("unpick").hidden = !picked.size;
  byId("compare").disabled = picked.size < 2 && ![...picked].some((value) => value.startsWith("sweep"));
  byId("cancel").disabled = !active;
  const jobs = `${active} ${active === 1 ? "job" : "jobs"}${elsewhere && " of those shown here"}`;
  byId("cancel").dataset.confirm = `This stops ${jobs}. Logs and files are kept.`;
}

document.addEventListener("change", ({ target }) => {
  const changed = target.id === "pick-all" ? boxes() : target.name === "job" ? [target] : [];
  for (const { value } of changed) picked[target.checked ? "add" : "delete"](value);
  show();
});

document.addEventListener("click", ({ target }) => {
  if (target.closest("#found a")?.pathname === location.pathname) sessionStorage.setItem("paging", "yes");
  if (target.id !== "unpick") return;
  picked.clear();
  show();
});

document.addEventListener("formdata", ({ target, formData }) => {
  if (target.id === "cancel-chosen") for (const { value } of activeOnes()) formData.append("job", value);
  if (target.id !== "chosen") return;
  formData.delete("job");
  for (const id of picked) formData.append("job", id);
}, { capture: true });

document.addEventListener("htmx:afterSwap", show);
show();
