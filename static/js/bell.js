// Keeps the count of unread notices current. It polls, since a stream would hold one of the six
// connections that a browser allows to a host. A hidden tab asks nothing.
import { isLimited, isSignedOut } from "./refusals.js";
import { renewToken } from "./session.js";

const LONGEST_WAIT_MS = 60_000;
// A portal that is slow to answer is asked less often.
const WAIT_PER_MS_TAKEN = 100;
const bell = document.getElementById("bell");

let timer = null;
let asking = null;

function askIn(ms) {
  clearTimeout(timer);
  // The portal says how often it wants to be asked, which is less often in a crowd.
  timer = setTimeout(ask, Math.min(Math.max(ms, 1000 * (bell.dataset.seconds || 10)), LONGEST_WAIT_MS));
}

async function ask() {
  if (document.hidden) return;
  if (isLimited()) return askIn(0);
  asking?.abort();
  const { signal } = (asking = new AbortController());
  const began = performance.now();
  askIn(LONGEST_WAIT_MS);
  try {
    const response = await fetch(bell.dataset.url, { signal, redirect: "manual" });
    // Signed out, it gets a redirect. The page is left alone, and a new sign-in revives the bell.
    if (response.ok) bell.dataset.seconds = response.headers.get("X-Poll-Interval") ?? "";
    if (response.ok) bell.innerHTML = await response.text();
    if (response.ok && isSignedOut()) await renewToken();
  } catch {
    if (signal.aborted) return;
  }
  askIn((performance.now() - began) * WAIT_PER_MS_TAKEN);
}

if (bell) {
  askIn(0);
  document.addEventListener("visibilitychange", ask);
}
