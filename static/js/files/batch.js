// The files of one choice or drop, on their way to one folder. It draws nothing.
import { forget, hold, remember, signatureOf } from "./unfinished.js";
import { csrfHeaders, discard, Exists, send } from "./upload.js";

// With this many refused in a row, the cause is the folder or the disk, and the rest would be too.
const MAX_FAILURES_IN_A_ROW = 5;

const join = (folder, path) => `${folder.replace(/\/$/, "")}/${path}`;
const fingerprintOf = ({ path, file }) => `${file.size}:${file.lastModified}:${path}`;

export class Batch {
  id = crypto.getRandomValues(new Uint32Array(2)).join("-");
  active = new Set();
  // Uploads that wait for an answer to "Replace it?"
  clashes = [];
  failures = [];
  doneFiles = 0;
  skippedFiles = 0;
  isPaused = false;
  isCancelled = false;
  // Why nothing is moving, while a file is being tried again.
  delay = "";
  // Bytes that have crossed the network, unlike those that were skipped or had arrived before.
  movedBytes = 0;
  #settledBytes = 0;
  #next = 0;
  #again = [];
  #failuresInARow = 0;
  #answerForAll = null;
  #stopper = new AbortController();
  #release = null;

  // `place` is {cluster, folder, endpoint, filesApi}. `earlier` has the records of unfinished batches.
  constructor(place, entries, earlier, changed) {
    const files = entries.filter(({ file }) => file).sort((a, b) => (a.path < b.path ? -1 : 1));
    Object.assign(this, { place, changed, ...describe(entries), signature: signatureOf(files) });
    this.uploads = files.map(({ path, file }, index) => {
      return { ...place, name: path, path: join(place.folder, path), file, index, sent: 0 };
    });
    this.uploads.push(...emptyFolders(entries).map((name) => ({ name, path: join(place.folder, name), sent: 0 })));
    this.totalFiles = files.length;
    this.totalBytes = files.reduce((sum, { file }) => sum + file.size, 0);
    this.replaces = this.#takeOver(earlier.filter(({ place: { cluster } }) => cluster === place.cluster));
  }

  get sentBytes() {
    return this.#unsettled().reduce((sum, { sent }) => sum + sent, this.#settledBytes);
  }

  get hasWaiting() {
    return this.#again.length > 0 || this.#next < this.uploads.length;
  }

  get canStartOne() {
    return this.hasWaiting && !this.isPaused && !this.isCancelled && !this.clashes.length;
  }

  get hasEnded() {
    return this.isCancelled || !(this.hasWaiting || this.active.size || this.clashes.length);
  }

  async startOne() {
    const upload = this.#again.shift() ?? this.uploads[this.#next++];
    const { signal } = this.#stopper;
    this.active.add(upload);
    try {
      await (upload.file ? send(upload, this.#watcherOf(upload), signal) : this.#makeFolder(upload, signal));
      this.#settle(upload);
    } catch (error) {
      if (signal.aborted) this.#again.push(upload);
      else if (error instanceof Exists) this.#clash(upload);
      else this.#fail(upload, error.message);
    }
    this.active.delete(upload);
    this.delay = "";
    this.changed();
  }

  answer(replace, forAll) {
    if (forAll) this.#answerForAll = { replace };
    for (const upload of this.clashes.splice(0, forAll ? Infinity : 1)) this.#resolve(upload, replace);
    this.changed();
  }

  pause() {
    this.isPaused = true;
    this.#stopper.abort();
    this.#stopper = new AbortController();
    this.changed();
  }

  resume() {
    this.#again.push(...this.failures.splice(0));
    this.#failuresInARow = 0;
    this.isPaused = false;
    this.changed();
  }

  // Files that are whole stay on the cluster. Resolves to whether the half-sent ones are gone.
  async cancel() {
    const begun = this.#unsettled().filter(({ url }) => url);
    this.isCancelled = true;
    this.pause();
    return (await Promise.all(begun.map(({ url }) => discard(url)))).every(Boolean);
  }

  save() {
    if (this.isCancelled || (this.hasEnded && !this.failures.length)) {
      forget(this.id);
      return this.#release?.();
    }
    this.#release ??= hold(this.id);
    const open = this.#unsettled().filter(({ file }) => file);
    const begun = open.filter(({ url }) => url);
    const { id, place, label, isFolder, signature, sentBytes, totalBytes } = this;
    remember({
      ...{ id, place, label, isFolder, signature, sentBytes, totalBytes },
      next: Math.min(this.#next, this.totalFiles),
      open: open.map(({ index }) => index),
      begun: Object.fromEntries(begun.map((each) => [fingerprintOf(each), [each.url, each.sent]])),
    });
  }

  #unsettled() {
    return [...new Set([...this.active, ...this.#again, ...this.clashes, ...this.failures])].filter((u) => !u.isSettled);
  }

  // Goes on from earlier batches, and returns those that it makes needless.
  #takeOver(records) {
    const begun = Object.assign({}, ...records.map((record) => record.begun));
    for (const upload of this.uploads.filter((each) => each.file && fingerprintOf(each) in begun)) {
      [upload.url, upload.sent] = begun[fingerprintOf(upload)];
    }
    const here = records.filter(({ place }) => place.folder === this.place.folder);
    const same = here.find(({ signature }) => signature === this.signature);
    const open = new Set(same?.open);
    for (const upload of this.uploads) upload.mayHaveArrived = here.length > 0;
    for (const upload of this.uploads.slice(0, (this.#next = same?.next ?? 0))) {
      if (open.has(upload.index)) this.#again.push(upload);
      else this.#settle(upload);
    }
    return here.filter((record) => record === same);
  }

  #watcherOf(upload) {
    let isFirstReport = true;
    return {
      created: () => upload.file.size > 1024 ** 2 && this.save(),
      delayed: (reason) => {
        this.delay = reason;
        isFirstReport = true;
      },
      progressed: (bytes) => {
        if (!isFirstReport && bytes > upload.sent) {
          this.movedBytes += bytes - upload.sent;
          this.delay = "";
        }
        [upload.sent, isFirstReport] = [bytes, false];
      },
    };
  }

  async #makeFolder({ path }, signal) {
    const request = { method: "POST", headers: csrfHeaders(), body: JSON.stringify({ path }), signal };
    const response = await fetch(`${this.place.filesApi}/folders`, request).catch(() => null);
    if (!response?.ok && response?.status !== 409) throw new Error("This empty folder could not be made.");
  }

  #settle(upload, isSkipped = false) {
    upload.isSettled = true;
    this.#failuresInARow = 0;
    if (!upload.file) return;
    this.#settledBytes += upload.file.size;
    this[isSkipped ? "skippedFiles" : "doneFiles"]++;
  }

  #clash(upload) {
    upload.sent = 0;
    if (upload.overwrite) this.#fail(upload, "Something that a file cannot replace has that name.");
    else if (this.#answerForAll) this.#resolve(upload, this.#answerForAll.replace);
    else this.clashes.push(upload);
  }

  #resolve(upload, replace) {
    if (replace) return this.#again.push(Object.assign(upload, { overwrite: true, url: null }));
    if (upload.url) discard(upload.url);
    this.#settle(upload, true);
  }

  #fail(upload, message) {
    this.failures.push(Object.assign(upload, { message }));
    if (++this.#failuresInARow >= MAX_FAILURES_IN_A_ROW && this.hasWaiting) this.pause();
  }
}

function describe(entries) {
  const tops = new Set(entries.map(({ path }) => path.split("/")[0]));
  const [first] = tops;
  const isFolder = entries.some(({ path, file }) => !file || path.includes("/"));
  return { label: tops.size > 1 ? `${first} and ${(tops.size - 1).toLocaleString()} more` : first, isFolder };
}

// The others are made along with their files.
function emptyFolders(entries) {
  const parents = new Set(entries.map(({ path }) => path.slice(0, Math.max(path.lastIndexOf("/"), 0))));
  return entries.filter(({ path, file }) => !file && !parents.has(path)).map(({ path }) => path);
}
