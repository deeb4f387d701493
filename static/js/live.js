// Whatever polls with data-live rests in a hidden tab, and is not redrawn under the reader's hands.
const lastAnswers = new WeakMap();
let pressing = false;

const isPoll = ({ requestConfig }) => requestConfig.elt.matches("[data-live]");
const holdsSelection = (part) => !getSelection().isCollapsed && part.contains(getSelection().anchorNode);

for (const type of ["pointerdown", "pointerup", "pointercancel", "contextmenu"]) {
  document.addEventListener(type, () => (pressing = type === "pointerdown"));
}

document.addEventListener("htmx:beforeRequest", (event) => {
  if (document.hidden && isPoll(event.detail)) event.preventDefault();
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (!isPoll(detail)) return;
  const { target, serverResponse } = detail;
  if (pressing || holdsSelection(target) || lastAnswers.get(target) === serverResponse) {
    detail.shouldSwap = false;
    return;
  }
  lastAnswers.set(target, serverResponse);
  // On a phone, a table may have been scrolled sideways.
  const tables = () => [...target.querySelectorAll(".scroll")];
  const offsets = tables().map((table) => table.scrollLeft);
  queueMicrotask(() => tables().forEach((table, place) => (table.scrollLeft = offsets[place] ?? 0)));
});
