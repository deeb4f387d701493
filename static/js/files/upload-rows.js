// The rows of the Uploads card. A row is made once and then updated, so that it keeps the focus.
const SPEED_WINDOW_MS = 8000;
const MAX_FAILURES_SHOWN = 5;
const card = document.getElementById("uploads");

function bytes(count) {
  const power = Math.min(Math.max(Math.floor(Math.log(count) / Math.log(1024)), 0), 4);
  return `${(count / 1024 ** power).toFixed(power ? 1 : 0)} ${["bytes", "KB", "MB", "GB", "TB"][power]}`;
}

function duration(seconds) {
  if (seconds < 60) return `${Math.ceil(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

const files = (count) => `${count.toLocaleString()} ${count === 1 ? "file" : "files"}`;

class Row {
  // `actions` has a function for each data-action of the template.
  constructor(templateId, { label, isFolder, place }, actions) {
    this.element = document.getElementById(templateId).content.firstElementChild.cloneNode(true);
    this.element.ariaLabel = label;
    this.element.querySelector(isFolder ? ".icon-file" : ".icon-folder").remove();
    this.write("label", label);
    this.write("place", `${place.cluster}:${place.folder}`);
    this.part("place").href = `?${new URLSearchParams({ cluster: place.cluster, path: place.folder })}`;
    this.element.addEventListener("click", ({ target, detail: clicks }) => {
      const button = target.closest("button");
      // The second click of a double click would answer for the next file.
      if (clicks < 2) actions[button?.dataset.action]?.(button);
    });
    card.querySelector("ul").append(this.element);
    card.hidden = false;
  }

  part(name) {
    return this.element.querySelector(`[data-part=${name}], [data-action=${name}]`);
  }

  write(name, text) {
    if (this.part(name).textContent !== text) this.part(name).textContent = text;
  }

  remove() {
    if (this.element.contains(document.activeElement)) document.getElementById("main").focus({ preventScroll: true });
    this.element.remove();
    card.hidden = !card.querySelector("ul > li");
  }
}

export class UnfinishedRow extends Row {
  constructor(record, actions) {
    super("unfinished-row", record, actions);
    this.write("amount", `${bytes(record.sentBytes)} of ${bytes(record.totalBytes)}`);
    this.write("choose", record.isFolder ? "Choose the folder again" : "Choose it again");
    this.element.querySelector("progress").value = record.sentBytes / (record.totalBytes || 1);
  }
}

export class BatchRow extends Row {
  #samples = [];

  constructor(batch, actions) {
    super("batch-row", batch, actions);
    this.batch = batch;
  }

  draw() {
    const { batch, element } = this;
    const hadFocus = element.contains(document.activeElement);
    const [state, tone] = this.#state();
    element.className = `upload ${tone}`;
    this.write("state", state);
    this.write("amount", this.#amount());
    element.querySelector("progress").value = batch.totalBytes ? batch.sentBytes / batch.totalBytes : +batch.hasEnded;
    this.#drawButtons();
    this.#drawQuestion();
    this.#drawFailures();
    if (hadFocus && !document.activeElement.offsetParent) {
      [...element.querySelectorAll("button")].find((button) => button.offsetParent)?.focus();
    }
  }

  #state() {
    const { isCancelled, isPaused, hasEnded, failures, clashes, delay, active, doneFiles, skippedFiles } = this.batch;
    if (isCancelled) return [doneFiles ? `Cancelled. ${files(doneFiles)} had arrived.` : "Cancelled.", "neutral"];
    if (failures.length && (hasEnded || isPaused)) return [`${files(failures.length)} could not be uploaded.`, "bad"];
    if (hasEnded && !doneFiles && skippedFiles) return ["Skipped.", "neutral"];
    if (hasEnded) return [skippedFiles ? `Uploaded, with ${files(skippedFiles)} skipped.` : "Uploaded.", "ok"];
    if (isPaused) return ["Paused.", "neutral"];
    if (this.batch.isComparing) return ["Looking at what has arrived…", "busy"];
    if (clashes.length) return ["Waiting for your answer.", "warn"];
    if (delay) return [`${delay} The upload will go on by itself.`, "warn"];
    return [active.size ? "Uploading…" : "Waiting for its turn.", "busy"];
  }

  #amount() {
    const { sentBytes, totalBytes, totalFiles, doneFiles, skippedFiles, hasEnded, isCancelled, failures } = this.batch;
    if (isCancelled) return "";
    const isWhole = hasEnded && !failures.length;
    const parts = [isWhole ? bytes(totalBytes) : `${bytes(sentBytes)} of ${bytes(totalBytes)}`];
    const settled = (doneFiles + skippedFiles).toLocaleString();
    if (totalFiles > 1) parts.unshift(isWhole ? files(totalFiles) : `${settled} of ${files(totalFiles)}`);
    const speed = this.#speed();
    if (speed) parts.push(`${bytes(speed)}/s`, `${duration((totalBytes - sentBytes) / speed)} left`);
    return parts.join(" · ");
  }

  #speed() {
    const { active, delay, movedBytes } = this.batch;
    const now = performance.now();
    this.#samples = active.size && !delay ? this.#samples.filter(({ at }) => now - at < SPEED_WINDOW_MS) : [];
    this.#samples.push({ at: now, movedBytes });
    const [first] = this.#samples;
    return now - first.at < 1000 ? 0 : ((movedBytes - first.movedBytes) * 1000) / (now - first.at);
  }

  #drawButtons() {
    const { isPaused, hasEnded, isCancelled, failures } = this.batch;
    const hasFailed = failures.length > 0 && !isCancelled && (hasEnded || isPaused);
    this.part("pause").hidden = isPaused || hasEnded;
    this.part("resume").hidden = !isPaused || hasEnded || hasFailed;
    this.part("retry").hidden = !hasFailed;
    this.part("cancel").hidden = hasEnded && !hasFailed;
    this.part("clear").hidden = !hasEnded || hasFailed;
  }

  #drawQuestion() {
    const { clashes, isCancelled, totalFiles } = this.batch;
    this.part("question").hidden = !clashes.length || isCancelled;
    this.write("clash", clashes.length ? `${clashes[0].name} is already there.` : "");
    this.part("all").parentElement.hidden = totalFiles < 2;
  }

  #drawFailures() {
    const failures = this.batch.isCancelled ? [] : this.batch.failures;
    const lines = failures.slice(0, MAX_FAILURES_SHOWN).map(({ name, message }) => `${name}: ${message}`);
    if (failures.length > lines.length) lines.push(`And ${files(failures.length - lines.length)} more.`);
    this.write("failures", lines.join("\n"));
  }
}
