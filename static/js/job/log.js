// The log tab: its tools, and the address that says what it shows.
import { Viewer } from "./viewer.js";

const TYPING_MS = 250;
const DELETED = {
  here: "Muster’s copy of this log has been deleted. The download button gets it from the run folder.",
  everywhere: "Muster’s copy of this log has been deleted, and so has the run folder.",
};
const byId = (id) => document.getElementById(id);
const card = byId("log");
const form = card.querySelector("form");
const empty = card.querySelector(".log-empty");
const viewer = new Viewer(card.querySelector(".log-scroller"), card.dataset.windows, describe, unfold);

const address = new URLSearchParams(location.search);
const opening = JSON.parse(byId("log-window").textContent);
// An earlier attempt stays in view. The latest gives way to the next.
const pinned = opening.attempt < byId("job-head").dataset.attempt;
let attempt = opening.attempt;
let typing = null;

const chosen = () => ({ attempt, log: form.log.value, q: form.q.value });

function open(at) {
  clearTimeout(typing);
  const view = chosen();
  const query = new URLSearchParams(Object.entries({ ...view, attempt: pinned && attempt }).filter(([, value]) => value));
  history.replaceState(null, "", location.pathname + (query.size ? `?${query}` : ""));
  viewer.open(view, at);
}

function searchStatus({ element, atStart }) {
  const count = element.querySelectorAll(".line:not(.gap)").length;
  const found = `${count.toLocaleString()}${atStart && viewer.attached ? "" : "+"} matching line${count === 1 ? "" : "s"}`;
  return viewer.loading ? `Searching… ${found}` : found;
}

function describe() {
  const { sheet } = viewer;
  const { q } = sheet.view;
  const status = q ? searchStatus(sheet) : "";
  if (byId("log-status").textContent !== status) byId("log-status").textContent = status;
  byId("log-end").hidden = viewer.following || (viewer.attached && viewer.scroller.scrollHeight <= viewer.scroller.clientHeight);
  const folded = describeFolding(sheet);
  empty.hidden = sheet.element.childElementCount > folded || viewer.loading;
  const nothing = "awaitsNews" in byId("job-head").dataset ? "No output yet. Lines appear here as they are written." : "There is no output.";
  const deleted = sheet.view.attempt === opening.attempt && DELETED[card.dataset.deleted];
  empty.textContent = deleted || (q ? "No line matches." : folded ? "So far there are only routine lines." : nothing);
}

/** Returns how many lines are out of sight. */
function describeFolding({ element }) {
  const count = element.querySelectorAll(".folds:not(.linked)").length;
  const folded = card.classList.contains("folded");
  const label = `${folded ? "Show" : "Hide"} ${count.toLocaleString()} routine line${count === 1 ? "" : "s"}`;
  if (byId("log-noise").textContent !== label) byId("log-noise").textContent = label;
  byId("log-noise").hidden = count === 0;
  return folded ? count : 0;
}

function unfold() {
  if (card.classList.contains("folded")) viewer.keepingPlace(() => card.classList.remove("folded"));
}

function showTimes(shown) {
  card.classList.toggle("with-times", shown);
  byId("log-times").ariaPressed = shown;
  localStorage.setItem("log-times", shown);
}

form.log.addEventListener("change", () => open());
form.q.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(open, TYPING_MS);
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  open();
});
byId("log-start").addEventListener("click", () => open("start"));
byId("log-end").addEventListener("click", () => viewer.goToEnd());
byId("log-noise").addEventListener("click", () => viewer.keepingPlace(() => card.classList.toggle("folded")));
byId("log-times").addEventListener("click", () => viewer.keepingPlace(() => showTimes(!card.classList.contains("with-times"))));

card.addEventListener("click", (event) => {
  const link = event.target.closest(".line-link");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  card.querySelector(".linked")?.classList.remove("linked");
  link.parentElement.classList.add("linked");
  if (form.q.value) {
    form.q.value = "";
    open(new URL(link.href).searchParams.get("at"));
  }
  history.replaceState(null, "", link.href);
});

document.addEventListener("click", ({ target }) => {
  const name = target.closest("#job-side [data-task]")?.dataset.task;
  if (!name) return;
  form.log.value = form.log.value === name ? "" : name;
  open();
});

document.body.addEventListener("job:changed", ({ detail }) => {
  describe();
  if (pinned || Number(detail.attempt) === attempt) return;
  attempt = Number(detail.attempt);
  for (const link of card.querySelectorAll("[data-download]")) link.search = `attempt=${attempt}`;
  open();
});

card.style.setProperty("--name-width", `${Math.max(...[...form.log.options].map(({ value }) => value.length))}ch`);
showTimes(localStorage.getItem("log-times") === "true");
// A browser may restore an earlier choice into the form, but the opening lines are the address's.
form.reset();
viewer.show(opening, chosen(), address.get("at"));
