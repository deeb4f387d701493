// The controls under the form's Inputs box, each of which adds a line to it.
const box = document.getElementById("id_inputs");
const controls = document.getElementById("add-input");
const path = document.getElementById("input-path");

function freeName(wanted) {
  const taken = box.value.split("\n").map((line) => line.split("=")[0].trim());
  const stem = wanted.replace(/[^\w.@+-]+/g, "_").replace(/^\W+/, "").slice(0, 90) || "input";
  let name = stem;
  for (let number = 2; taken.includes(name); number++) name = `${stem}${number}`;
  return name;
}

function add(name, source) {
  box.value = `${box.value.trim()}\n${freeName(name)}=${source}`.trim();
  box.rows = Math.max(2, box.value.split("\n").length);
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

function addPath() {
  const typed = path.value.trim();
  if (!typed) return path.focus();
  add(typed.split("/").findLast(Boolean) ?? "", typed);
  path.value = "";
  path.dispatchEvent(new Event("input", { bubbles: true }));
}

const addButton = controls.querySelector("[data-add=path]");
addButton.addEventListener("click", addPath);
path.addEventListener("keydown", (event) => event.key === "Enter" && addPath());

controls.addEventListener("change", ({ target }) => {
  if (target.id !== "input-source" || !target.value) return;
  add(target.selectedOptions[0].dataset.name, target.value);
  target.value = "";
});

// A path that was typed or picked is meant, even if Add was never pressed.
box.form.addEventListener("submit", () => path.value.trim() && addPath(), { capture: true });
