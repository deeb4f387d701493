// Gives each <input data-path-picker> a Browse button, and a check of its path on the cluster.
// The attribute's value may be "folder" or "file". With data-path-unchecked, the path need not exist.
import { ask, whyNot } from "../refusals.js";

const TYPING_PAUSE_MS = 500;
const template = document.getElementById("path-picker");
const dialog = document.body.appendChild(template.content.querySelector("dialog").cloneNode(true));
const body = dialog.querySelector(".path-picker-body");
const chooseFolder = dialog.querySelector("[data-choose-folder]");
const checks = new WeakMap();
let choosingFor, listing, boxCount = 0;

const boxes = () => document.querySelectorAll("input[data-path-picker]");
const clusterOf = (input) =>
  input.closest("[data-cluster]")?.dataset.cluster ?? input.form?.elements.cluster?.value ?? "";

async function askAbout(url, input, query, signal) {
  const search = new URLSearchParams({ cluster: clusterOf(input), kind: input.dataset.pathPicker, ...query });
  const response = await ask(`${url}?${search}`, { signal });
  if (!response?.ok) throw new Error(whyNot(response));
  return response;
}

function equip(input) {
  const hasCluster = input.closest("[data-cluster]") || input.form?.elements.cluster;
  if (!hasCluster || input.parentElement.matches(".path-box")) return;
  const box = template.content.querySelector(".path-box").cloneNode(true);
  const [button, note] = box.children;
  const hadFocus = document.activeElement === input;
  input.replaceWith(box);
  box.prepend(input);
  if (hadFocus) input.focus();
  note.id = `path-check-${++boxCount}`;
  input.setAttribute("aria-describedby", `${input.getAttribute("aria-describedby") ?? ""} ${note.id}`.trim());
  check(input);
  // Not part of its name, which would make it a second control with the box's label.
  button.ariaDescription = input.labels[0]?.textContent ?? input.ariaLabel;
}

function check(input, delay = 0) {
  const note = input.parentElement.querySelector(".path-check");
  if (!note || "pathUnchecked" in input.dataset) return;
  checks.get(input)?.abort();
  const { signal } = checks.set(input, new AbortController()).get(input);
  note.textContent = "";
  setTimeout(async () => {
    const path = input.value.trim();
    if (signal.aborted || !path) return;
    const answer = await askAbout(template.dataset.check, input, { path }, signal).then((r) => r.json()).catch(() => null);
    if (!answer || signal.aborted) return;
    note.textContent = answer.message;
    note.classList.toggle("bad", answer.wrong);
  }, delay);
}

async function show(query) {
  listing?.abort();
  const { signal } = (listing = new AbortController());
  body.ariaBusy = chooseFolder.disabled = true;
  try {
    body.innerHTML = await (await askAbout(template.dataset.list, choosingFor, query, signal)).text();
  } catch (error) {
    if (signal.aborted) return;
    body.replaceChildren(sentence(error.message));
  }
  body.ariaBusy = false;
  chooseFolder.disabled = !shownFolder();
  body.querySelector("[data-start], [role=status]").focus();
}

const shownFolder = () => body.querySelector("[data-folder]")?.dataset.folder;
const sentence = (text) =>
  Object.assign(document.createElement("p"), { textContent: text, className: "muted", role: "status", tabIndex: -1 });

function browse(input) {
  choosingFor = input;
  const what = input.dataset.pathPicker || "path";
  dialog.querySelector("h2").textContent = `Choose a ${what} on ${clusterOf(input) || "the cluster"}`;
  chooseFolder.hidden = what === "file";
  body.replaceChildren(sentence("Asking the cluster…"));
  dialog.showModal();
  show({ path: input.value.trim() });
}

function choose(path, dataset) {
  dialog.close();
  choosingFor.value = path;
  choosingFor.focus();
  for (const type of ["input", "change"]) choosingFor.dispatchEvent(new Event(type, { bubbles: true }));
  choosingFor.dispatchEvent(new CustomEvent("path-picked", { bubbles: true, detail: { path, dataset } }));
  check(choosingFor);
}

dialog.addEventListener("click", ({ target }) => {
  const button = target.closest("button:not([aria-disabled])");
  const { open, page = 1, choose: path, dataset, close } = button?.dataset ?? {};
  if (open !== undefined) show({ path: open, page });
  if (path) choose(path, dataset);
  if (button === chooseFolder) choose(shownFolder());
  if (close !== undefined) dialog.close();
});

// The list is one stop for Tab, and the arrows move within it.
dialog.addEventListener("keydown", (event) => {
  const list = event.target.closest(".picker-entries");
  const entries = [...(list?.querySelectorAll("button") ?? [])];
  const at = entries.indexOf(event.target);
  const next = entries[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: entries.length - 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  for (const entry of entries) entry.tabIndex = entry === next ? 0 : -1;
  next.focus();
});

dialog.addEventListener("close", () => dialog.open || listing?.abort());

document.addEventListener("click", ({ target }) => {
  const box = target.closest(".path-box > button")?.parentElement;
  if (box) browse(box.querySelector("input"));
});

// Captured, because a drop zone keeps its boxes' events from the form around it.
document.addEventListener(
  "input",
  ({ target }) => {
    if (target.matches("[data-path-picker]")) check(target, TYPING_PAUSE_MS);
    if (target.name === "cluster") boxes().forEach((input) => check(input));
  },
  { capture: true },
);

// The data may have been uploaded in another tab.
document.addEventListener("visibilitychange", () => document.hidden || boxes().forEach((input) => check(input)));

new MutationObserver(() => boxes().forEach(equip)).observe(document.body, { childList: true, subtree: true });
boxes().forEach(equip);
