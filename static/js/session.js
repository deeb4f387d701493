// A sign-in can expire under an open page, and signing in again changes the CSRF token.
import { ask, whyNot } from "./refusals.js";

export class NotSent extends Error {}

const SIGNED_OUT = "You have been signed out. Sign in again in another tab, and then try again.";

// Gives the page the present token, and returns it. Throws NotSent, with a sentence for the person.
export async function renewToken() {
  const response = await ask(document.body.dataset.session);
  const signedOut = response?.type === "opaqueredirect";
  document.getElementById("signed-out").hidden = !signedOut;
  if (!response?.ok) throw new NotSent(signedOut ? SIGNED_OUT : whyNot(response));
  const { token } = await response.json();
  for (const box of document.getElementsByName("csrfmiddlewaretoken")) box.value = token;
  document.body.setAttribute("hx-headers", JSON.stringify({ "X-CSRFToken": token }));
  return token;
}
