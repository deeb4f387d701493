// A button with data-copy copies that text or, if it is empty, the <pre> beside it.
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A portal served over plain HTTP has no clipboard API.
  const box = Object.assign(document.createElement("textarea"), { value: text });
  document.body.append(box);
  box.select();
  document.execCommand("copy");
  box.remove();
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  await copy(button.dataset.copy || button.parentElement.querySelector("pre").textContent);
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1500);
});
