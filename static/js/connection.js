// Says so when a part of the page could not be refreshed, so that nobody trusts stale figures.
import { isGone, mustRest, noteLimit } from "./refusals.js";

const banner = document.getElementById("offline");
const refused = new WeakSet();

const polls = ({ elt }) => elt.matches('[hx-trigger*="every "]');

document.addEventListener("htmx:beforeRequest", (event) => {
  const { requestConfig } = event.detail;
  if (refused.has(requestConfig.elt) || (polls(requestConfig) && mustRest())) event.preventDefault();
});

document.addEventListener("htmx:afterRequest", ({ detail: { xhr, requestConfig } }) => {
  if (xhr.status) banner.hidden = xhr.status < 500;
  if (xhr.status === 429) noteLimit((name) => xhr.getResponseHeader(name));
  if (polls(requestConfig) && isGone(xhr)) refused.add(requestConfig.elt);
});

document.addEventListener("htmx:sendError", () => {
  banner.hidden = false;
});

// Once a session has expired, every request is redirected to the whole sign-in page.
document.addEventListener("htmx:beforeSwap", (event) => {
  if (new URL(event.detail.xhr.responseURL).pathname !== document.body.dataset.signIn) return;
  event.preventDefault();
  // A reload would lose what has been typed.
  if (document.querySelector("[data-typed-in]")) document.getElementById("signed-out").hidden = false;
  else location.reload();
});
