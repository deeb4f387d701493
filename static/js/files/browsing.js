// Moves between folders without leaving the page, which would end its uploads.
// htmx's own history is of no use here: with no cache, it reloads the page on Back.
import { ask, isGone, isLimited, NO_ANSWER } from "../refusals.js";
import { showTimes } from "../times.js";

const browser = document.getElementById("browser");
const dialog = document.getElementById("files-dialog");
let loading = null;
let putOff = null;

// Where an upload would go: {cluster, folder, endpoint, filesApi}, or nothing.
export function shownPlace() {
  const place = browser.querySelector("[data-folder]")?.dataset;
  return place && { ...place };
}

export function announce(text, tone = "ok") {
  const note = document.getElementById("files-note");
  note.className = text ? `callout ${tone}` : "";
  if (note.textContent !== text) note.textContent = text;
}

// Waits while the person is in the middle of something that a redraw would lose.
export function refresh() {
  clearTimeout(putOff);
  const box = browser.querySelector("#path-box");
  if (loading) return (loading.isStale = true);
  if (box?.value !== box?.defaultValue || document.querySelector(".menu[open], dialog[open]")) {
    putOff = setTimeout(refresh, 1000);
  } else {
    load();
  }
}

async function load({ takeFocus = false } = {}) {
  loading?.abort();
  const request = (loading = new AbortController());
  browser.ariaBusy = true;
  const html = await fetchContents(request.signal);
  if (request.signal.aborted) return;
  [loading, browser.ariaBusy] = [null, false];
  if (html === null) return;
  if (document.getElementById("files-note").textContent === NO_ANSWER) announce("");
  const focused = browser.contains(document.activeElement) && document.activeElement;
  browser.innerHTML = html;
  htmx.process(browser);
  showTimes();
  const heading = document.getElementById("shown-path");
  if (takeFocus) heading?.focus();
  else if (focused) (document.getElementById(focused.id) ?? heading)?.focus({ preventScroll: true });
  if (request.isStale) refresh();
}

async function fetchContents(signal) {
  const response = await ask(browser.dataset.url + location.search, { signal });
  const html = response?.ok ? await response.text().catch(() => null) : null;
  if (signal.aborted) return null;
  const isSignedOut = response?.type === "opaqueredirect";
  document.getElementById("signed-out").hidden = !isSignedOut;
  if (html === null && !isSignedOut && !isLimited() && !(response && isGone(response))) announce(NO_ANSWER, "bad");
  return html;
}

function go(search) {
  announce("");
  if (search !== location.search) history.pushState(null, "", location.pathname + search);
  load({ takeFocus: true });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("main a[href]");
  if (link?.pathname !== location.pathname || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.search);
});

browser.addEventListener("submit", (event) => {
  event.preventDefault();
  const box = event.target.elements.path;
  // A pasted path often brings a space along.
  if (box.value !== box.defaultValue) box.value = box.value.trim();
  go(`?${new URLSearchParams(new FormData(event.target))}`);
});

browser.addEventListener("htmx:beforeRequest", ({ detail: { elt } }) => {
  if (elt.dataset.working) announce(elt.dataset.working, "busy");
});

document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  if (xhr.status === 429) return announce("Nothing was changed.", "bad");
  announce(`Muster could not do that (error ${xhr.status}). Refresh the folder, and try again.`, "bad");
});

addEventListener("popstate", () => load());
document.body.addEventListener("limit-lifted", () => load());

// A form arrives in the dialog, and the server's answer to it is this event.
dialog.addEventListener("htmx:afterSwap", () => {
  if (!dialog.open) dialog.showModal();
  const box = dialog.querySelector("[aria-invalid=true]") ?? dialog.querySelector("input:not([type=hidden])");
  box?.focus();
  box?.select?.();
});
dialog.addEventListener("click", ({ target }) => target.closest("[data-close]") && dialog.close());

document.body.addEventListener("files-changed", ({ detail: { message, tone, url } }) => {
  dialog.close();
  if (url) history.replaceState(null, "", url);
  announce(message, tone);
  load();
});

load();
