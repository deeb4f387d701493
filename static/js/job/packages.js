// The filter over a job's packages. The list may arrive after the page has loaded.
document.addEventListener("input", ({ target }) => {
  if (target.id !== "package-filter") return;
  const plain = (text) => text.toLowerCase().replace(/[_.]/g, "-");
  const words = plain(target.value).split(/[\s=]+/);
  const rows = [...document.querySelectorAll(".packages li")];
  for (const row of rows) row.hidden = !words.every((word) => plain(row.textContent).includes(word));
  document.getElementById("no-package").hidden = rows.some((row) => !row.hidden);
});
