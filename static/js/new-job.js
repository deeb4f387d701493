// The new-job form. The server redraws the preview and the errors, and never a box being typed in.
const form = document.getElementById("job");
const preview = document.getElementById("preview");
const script = document.getElementById("id_script");
const box = (name) => form.elements.namedItem(name);
const suggestedBy = (choice) => JSON.parse(choice?.dataset.suggested ?? "{}");
const chosenMode = () => form.querySelector("[name=mode]:checked");
const defaults = JSON.parse(form.dataset.defaults);

// What the page itself last put in each box. A box that holds anything else is the person's.
let fromScript = suggestedBy(script.selectedOptions[0]);
const automatic = { ...defaults, ...(script.value ? fromScript : { mode: read("mode") }) };

function read(name) {
  return box(name).type === "checkbox" ? String(box(name).checked) : box(name).value;
}

function write(name, value) {
  if (box(name).type === "checkbox") box(name).checked = value === "true";
  else box(name).value = value;
}

function propose(values) {
  for (const [name, value] of Object.entries(values)) {
    if (read(name) !== automatic[name]) continue;
    write(name, (automatic[name] = value));
  }
}

function modeChosen() {
  propose(suggestedBy(chosenMode()));
}

function scriptChosen() {
  const undone = Object.fromEntries(Object.keys(fromScript).map((name) => [name, defaults[name]]));
  fromScript = suggestedBy(script.selectedOptions[0]);
  propose({ ...undone, ...fromScript });
  modeChosen();
  write("entry", "");
  write("script_version", "");
}

function explainMode() {
  document.getElementById("mode-help").textContent = chosenMode()?.parentElement.title ?? "";
}

function edited() {
  explainMode();
  form.dispatchEvent(new Event("edited"));
}

function markErrors() {
  for (const field of form.querySelectorAll("[data-field]")) {
    const errors = field.querySelector(".errors");
    for (const control of field.querySelectorAll("input, select, textarea")) {
      const described = new Set(control.getAttribute("aria-describedby")?.split(" ")).add(errors.id);
      control.setAttribute("aria-describedby", [...described].join(" "));
      control.ariaInvalid = errors.hasChildNodes();
    }
  }
}

function reveal(control) {
  control.closest("details")?.setAttribute("open", "");
  (control.querySelector("input") ?? control).focus();
}

function applyFix(button) {
  const changes = JSON.parse(button.dataset.fix);
  for (const [name, value] of Object.entries(changes)) {
    write(name, value);
    box(name).closest?.("details")?.setAttribute("open", "");
  }
  if (changes.mode) modeChosen();
  button.closest(".callout").remove();
  edited();
}

function addArgument(flag) {
  write("args", `${read("args").trim()} ${flag} `.trimStart());
  box("args").focus();
  edited();
}

form.addEventListener("input", ({ target }) => {
  if (target === script) scriptChosen();
  if (target.name === "mode") modeChosen();
  edited();
});

form.addEventListener("script-uploaded", ({ detail: { id, name, suggested } }) => {
  const { flag_names = {}, ...rest } = suggested;
  const flags = Object.entries(flag_names).map(([role, flag]) => [`flag_${role}`, flag]);
  const option = new Option(name, id, false, true);
  const typed = [...Object.entries(rest), ...flags].map(([name, value]) => [name, String(value)]);
  option.dataset.suggested = JSON.stringify(Object.fromEntries(typed));
  const mine = script.querySelector("optgroup");
  mine.hidden = false;
  mine.prepend(option);
  script.value = id;
  scriptChosen();
  edited();
});

document.addEventListener("click", (event) => {
  const control = event.target.closest("button, a[href^='#id_']");
  const { fix, argument, opens, closes } = control?.dataset ?? {};
  if (fix) applyFix(control);
  if (argument !== undefined) addArgument(argument);
  if (opens) document.getElementById(opens).showModal();
  if (closes !== undefined) control.closest("dialog").close();
  if (control?.hash) {
    event.preventDefault();
    reveal(document.querySelector(control.hash));
  }
});

// A part with a key holds lists and folds, so it is replaced only when its key has changed.
document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const { key } = detail.target.dataset;
  if (key !== undefined && key === detail.fragment.firstElementChild.dataset.key) detail.shouldSwap = false;
});

const folded = new Map();
preview.addEventListener("htmx:beforeSwap", () => {
  for (const fold of preview.querySelectorAll("details")) folded.set(fold.id, fold.open);
});
preview.addEventListener("htmx:afterSwap", () => {
  for (const fold of preview.querySelectorAll("details")) fold.open = folded.get(fold.id) ?? fold.open;
  markErrors();
  if (!form.querySelector(".errors > p, .callout.bad")) document.getElementById("refused")?.remove();
});

form.addEventListener("submit", (event) => {
  const upload = form.querySelector(".drop-progress:not([hidden])");
  if (!upload) return;
  // It would run the script that was chosen before.
  event.preventDefault();
  upload.scrollIntoView({ block: "center" });
});

// After Back, the browser has put the typed values back, and submitting them means another job.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted && performance.getEntriesByType("navigation")[0]?.type !== "back_forward") return;
  write("visit", crypto.getRandomValues(new Uint32Array(3)).join("-"));
  setTimeout(edited);
});

// An environment or a version of the script may have been added in another tab.
document.addEventListener("visibilitychange", () => document.hidden || edited());

explainMode();
markErrors();
document.querySelector("dialog[data-open]")?.showModal();
const firstError = document.getElementById("refused") && form.querySelector("[aria-invalid=true]");
if (firstError) reveal(firstError);
