// Whatever asks again and again stops when it is refused, and a banner says why.
export const NO_ANSWER = "Muster did not answer. Check your connection, and try again.";
// For a proxy's own limit, which may give neither a reason nor a time.
const TOO_MANY = "There have been too many requests. Try again in a moment.";
const REST_SECONDS = 10;

const signedOut = document.getElementById("signed-out");
const limited = document.getElementById("limited");
let lifting = null;

/** It stays so until the bell, or a form, finds that the person has signed in again. */
export const isSignedOut = () => !signedOut.hidden;
export const isLimited = () => !limited.hidden;
export const mustRest = () => isSignedOut() || isLimited();

/** As fetch, but it follows no redirect, shows a limit's banner, and gives null for no answer. */
export async function ask(url, options) {
  const response = await fetch(url, { redirect: "manual", ...options }).catch(() => null);
  if (response?.status === 429) noteLimit((name) => response.headers.get(name));
  return response;
}

/** A sentence for what `ask` gave, if that is no success. */
export function whyNot(response) {
  if (response?.status === 429) return reasonIn(response.headers.get("X-Refusal"));
  // Those above 500 come from a proxy that cannot reach Muster.
  return response?.status && response.status <= 500 ? `Muster answered ${response.status}.` : NO_ANSWER;
}

/** `header` reads the headers of an answer of 429. The body gets "limit-lifted" when the wait is over. */
export function noteLimit(header) {
  limited.querySelector("[data-reason]").textContent = reasonIn(header("X-Refusal"));
  limited.hidden = false;
  clearTimeout(lifting);
  lifting = setTimeout(lift, 1000 * (Number(header("Retry-After")) || REST_SECONDS));
}

const reasonIn = (header) => (header ? decodeURIComponent(header) : TOO_MANY);

function lift() {
  limited.hidden = true;
  document.body.dispatchEvent(new Event("limit-lifted"));
}

/** Whether asking again is of no use. It takes an XMLHttpRequest, or a response that was not redirected. */
export function isGone({ status, type }) {
  if (type === "opaqueredirect") signedOut.hidden = false;
  if (status !== 403 && status !== 404) return false;
  document.getElementById("gone").hidden = false;
  return true;
}
