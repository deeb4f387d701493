// The Files page's uploads: takes what is chosen or dropped, and shares the connections among the batches.
import { droppedEntries, pickedEntries } from "../chosen-files.js";
import { ask } from "../confirm.js";
import { Batch } from "./batch.js";
import { announce, refresh, shownPlace } from "./browsing.js";
import { abandoned, forget, recall, recallAll, remember } from "./unfinished.js";
import { discard } from "./upload.js";
import { BatchRow, UnfinishedRow } from "./upload-rows.js";

// A person's share of an account's transfers. It leaves half of the browser's connections for browsing.
const MAX_AT_ONCE = 3;
const DRAW_MS = 250;
const MAX_BUSY_MS = 40;
const NOT_REMOVED = "The half-sent part could not be removed from the cluster just now.";
const WHAT_STAYS = "Files that have arrived whole stay on the cluster, and half-sent ones are removed.";
const rows = new Map();
const unfinishedRows = new Map();
let drawing = null;
let placeOfChoice = null;

const batches = () => [...rows.keys()];
const isUploading = () => batches().some((batch) => !batch.hasEnded);

function startMore() {
  while (batches().reduce((sum, { active }) => sum + active.size, 0) < MAX_AT_ONCE) {
    const [batch] = batches().filter((each) => each.canStartOne).sort((a, b) => a.active.size - b.active.size);
    if (!batch) return;
    batch.startOne();
  }
}

// At a steady rate, however many files end in a second.
function draw() {
  clearTimeout(drawing);
  for (const [batch, row] of rows) {
    if (row.showsEnd && batch.hasEnded) continue;
    batch.save();
    row.draw();
    row.showsEnd = batch.hasEnded;
    if (batch.hasEnded && batch.place.cluster === shownPlace()?.cluster) refresh();
  }
  drawing = batches().some(({ active }) => active.size) ? setTimeout(draw, DRAW_MS) : null;
}

function changed() {
  startMore();
  if (!drawing || !isUploading()) draw();
}

// Chromium stops the page for a look at the disk when a file's size is first read.
async function readSizes(entries) {
  let since = performance.now();
  for (const { file } of entries) {
    void file?.size;
    if (performance.now() - since < MAX_BUSY_MS || document.hidden) continue;
    announce(`Looking at ${entries.length.toLocaleString()} files…`, "busy");
    await new Promise((resolve) => setTimeout(resolve));
    since = performance.now();
  }
  announce("");
}

async function add(place, entries) {
  if (!entries.length) return announce("There are no files in that.", "bad");
  await readSizes(entries);
  const batch = new Batch(place, entries, changed);
  if (batches().some((other) => !other.hasEnded && batch.isSameAs(other) && batch.totalBytes === other.totalBytes)) {
    return announce(`${batch.label} is already being uploaded there.`, "warn");
  }
  rows.set(batch, new BatchRow(batch, actionsOf(batch)));
  rows.get(batch).element.scrollIntoView({ block: "nearest" });
  takeOver(batch);
  startMore();
  draw();
}

// People choose again either all that they chose before, or only the files that have not arrived.
function takeOver(batch) {
  const urls = [];
  for (const record of [...unfinishedRows.keys()].map(recall).filter(Boolean)) {
    const rest = batch.isSameAs(record) ? null : batch.restOf(record);
    if (rest === record) continue;
    urls.push(record.urls);
    if (rest?.filesLeft) remember(rest);
    else dismiss(record.id);
  }
  if (urls.length) batch.goOnFrom(Object.assign({}, ...urls));
}

function actionsOf(batch) {
  const row = () => rows.get(batch);
  return {
    pause: () => batch.pause(),
    resume: () => batch.resume(),
    retry: () => batch.resume(),
    replace: () => batch.answer(true, row().part("all").checked),
    skip: () => batch.answer(false, row().part("all").checked),
    async cancel(button) {
      if (!(await ask(`This stops the upload of ${batch.label}. ${WHAT_STAYS}`, button))) return;
      if (batch.hasEnded && !batch.failures.length) return;
      row().showsEnd = false;
      if (!(await batch.cancel())) announce(NOT_REMOVED, "warn");
    },
    clear() {
      row().remove();
      rows.delete(batch);
    },
  };
}

function dismiss(id) {
  forget(id);
  unfinishedRows.get(id)?.remove();
  unfinishedRows.delete(id);
}

async function showUnfinished({ id }) {
  await abandoned(id);
  const record = recall(id);
  if (!record) return;
  const actions = {
    choose: () => choose(record.isFolder ? "folder" : "files", record.place),
    async discard(button) {
      if (!(await ask(`This gives up the upload of ${record.label}. ${WHAT_STAYS}`, button))) return;
      const removals = await Promise.all(Object.values(recall(id)?.urls ?? {}).map(discard));
      if (!removals.every(Boolean)) announce(NOT_REMOVED, "warn");
      dismiss(id);
    },
  };
  unfinishedRows.set(id, new UnfinishedRow(record, actions));
}

function choose(what, place) {
  placeOfChoice = place;
  document.getElementById(`choose-${what}`).click();
}

document.addEventListener("click", ({ target }) => {
  const what = target.closest("[data-upload]")?.dataset.upload;
  if (what) choose(what, shownPlace());
});

for (const input of document.querySelectorAll("#choose-files, #choose-folder")) {
  input.addEventListener("change", () => add(placeOfChoice ?? shownPlace(), pickedEntries(input)));
}

// Anywhere on the page, since a file dropped beside the target would replace the page.
function dragged(event, isOver) {
  if (!event.dataTransfer.types.includes("Files")) return false;
  event.preventDefault();
  document.getElementById("browser").classList.toggle("dragging", isOver && Boolean(shownPlace()));
  return true;
}

document.addEventListener("dragover", (event) => dragged(event, true));
document.addEventListener("dragleave", (event) => dragged(event, false));
document.addEventListener("drop", async (event) => {
  if (!dragged(event, false)) return;
  const place = shownPlace();
  if (!place) return announce("Open a folder that you may write in, and drop the files there.", "bad");
  announce("Reading what you dropped…", "busy");
  const entries = await droppedEntries(event.dataTransfer).catch(() => null);
  if (entries) add(place, entries);
  else announce("The browser could not read all of that. Make an archive of it, and drop that.", "bad");
});

// Leaving would stop the uploads, so links to other pages open in another tab meanwhile.
addEventListener("click", (event) => {
  const link = event.target.closest?.("a[href]:not([href^='#'])");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || !isUploading()) return;
  event.preventDefault();
  open(link.href, "_blank", "noopener");
});

addEventListener("beforeunload", (event) => isUploading() && event.preventDefault());
addEventListener("pagehide", () => batches().forEach((batch) => batch.save()));

recallAll().forEach(showUnfinished);
