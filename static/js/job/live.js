// The page's one stream. It redraws the frame when the job changes, and brings the log's new rows.
// A browser allows six connections to a host over all its tabs, so a hidden tab gives its up.
import { mustRest } from "../refusals.js";

const refresher = document.getElementById("job-refresh");
const head = () => document.getElementById("job-head");
const LONGEST_RETRY_MS = 5000;
const LEAST_MS_BETWEEN_REFRESHES = 300;

let source = null;
let follower = null;
let wanted = "awaitsNews" in head().dataset;
let retry = null;
let failures = 0;
let refreshDue = false;
let lastRefresh = 0;
// The fingerprint of the frame that the page came with, until that has been redrawn.
let { shown } = refresher.dataset;

// Without what differs between two drawings of the same thing: forms' keys, and times as worded here.
const markup = (part) =>
  part.outerHTML
    .replace(/((?:csrfmiddlewaretoken|form_key)" value=")\w+/g, "$1")
    .replace(/(<time datetime="[^"]*").*?<\/time>/gs, "$1");
const drawn = new Map(["job-head", "job-notes", "job-side"].map((id) => [id, markup(document.getElementById(id))]));

/** `next` has query() and onRows(window), or is null to stop the rows. */
export function follow(next, live) {
  follower = next;
  wanted ||= live;
  connect();
}

function connect() {
  source?.close();
  source = null;
  clearTimeout(retry);
  if (!wanted || document.hidden) return;
  if (mustRest()) {
    retry = setTimeout(connect, LONGEST_RETRY_MS);
    return;
  }
  const query = new URLSearchParams(follower?.query());
  if (shown) query.set("shown", shown);
  source = new EventSource(`${refresher.dataset.stream}?${query}`);
  source.addEventListener("open", () => (failures = 0));
  source.addEventListener("job", refresh);
  source.addEventListener("rows", ({ data }) => follower?.onRows(JSON.parse(data)));
  source.addEventListener("end", () => {
    wanted = false;
    connect();
  });
  // The browser's own retry would ask for the old place again.
  source.addEventListener("error", () => {
    source.close();
    refresh();
    retry = setTimeout(connect, Math.min(250 * 2 ** failures++, LONGEST_RETRY_MS));
  });
}

function refresh() {
  if (refreshDue) return;
  refreshDue = true;
  setTimeout(() => {
    refreshDue = false;
    lastRefresh = performance.now();
    refresher.dispatchEvent(new Event("refresh"));
  }, lastRefresh + LEAST_MS_BETWEEN_REFRESHES - performance.now());
}

// A part that has not changed is left alone, with the reader's focus, selection and open menus.
document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const { id } = detail.target;
  if (!id.startsWith("job-")) return;
  const html = markup(detail.fragment.firstElementChild);
  const changed = drawn.get(id) !== html;
  const inUse = detail.target.querySelector("details[open], :active");
  detail.shouldSwap = changed && !inUse;
  if (detail.shouldSwap) drawn.set(id, html);
  else if (changed) setTimeout(refresh, 1000);
});

// A script is not told why a stream was refused, so the frame says it.
refresher.addEventListener("htmx:configRequest", ({ detail }) => {
  if (wanted && failures) detail.parameters.no_stream = 1;
});
refresher.addEventListener("htmx:beforeRequest", () => (shown = ""));
refresher.addEventListener("htmx:afterRequest", ({ detail: { xhr, successful } }) => {
  if (xhr.status === 404) location.reload();
  if (!successful) return;
  document.body.dispatchEvent(new CustomEvent("job:changed", { detail: { ...head().dataset } }));
  if (!wanted && "awaitsNews" in head().dataset) follow(follower, true);
});

document.body.addEventListener("limit-lifted", refresh);
document.addEventListener("visibilitychange", () => {
  connect();
  if (!document.hidden) refresh();
});
// The log, if it is this tab, asks for its rows first.
document.addEventListener("DOMContentLoaded", () => source || connect());
