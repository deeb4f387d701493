// A form or submit button with data-confirm, or anything with hx-confirm, asks before it acts.
const dialog = document.getElementById("confirm");
let confirmed = null;

export function ask(question, button) {
  dialog.querySelector("p").textContent = question;
  dialog.querySelector("[value=yes]").textContent = button?.textContent.trim() || "Confirm";
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

async function beforeSubmit(event) {
  const { target: form, submitter } = event;
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (!question || form === confirmed) return;
  event.preventDefault();
  event.stopPropagation();
  if (!(await ask(question, submitter))) return;
  // A live page may have redrawn the form while the question was open.
  if (!form.isConnected) document.body.append(Object.assign(form, { hidden: true }));
  confirmed = form;
  form.requestSubmit(submitter?.form === form ? submitter : null);
  confirmed = null;
}

document.addEventListener("submit", beforeSubmit, { capture: true });

document.addEventListener("htmx:confirm", async (event) => {
  const { question, elt, triggeringEvent, issueRequest } = event.detail;
  if (!question) return;
  event.preventDefault();
  if (await ask(question, triggeringEvent?.submitter ?? elt)) issueRequest(true);
});
