// On the scripts pages, an upload leads to the script that it made.
document.addEventListener("script-uploaded", ({ target, detail }) => {
  location.assign(`${target.closest("[data-scripts]").dataset.scripts}${detail.id}/`);
});
