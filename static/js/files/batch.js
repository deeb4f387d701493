// The files of one choice or drop, on their way to one folder. It draws nothing.
import { forget, hold, remember } from "./unfinished.js";
import { csrfHeaders, discard, Exists, isCopyOf, send } from "./upload.js";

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
  isComparing = false;
  isPaused = false;
  isCancelled = false;
  // Why nothing is moving, while a file is being tried again.
  delay = "";
  // Bytes that have crossed the network, unlike those that were skipped or had arrived before.
  movedBytes = 0;
  #settledBytes = 0;
  #next = 0;
  #again = [];
  // Begun before the page was loaded, and perhaps still waiting for their turn.
  #resumable = new Set();
  #failuresInARow = 0;
  #answerForAll = null;
  #stopper = new AbortController();
  #release = null;

  // `place` is {cluster, folder, endpoint, filesApi}.
  constructor(place, entries, changed) {
    const files = entries.filter(({ file }) => file);
    Object.assign(this, { place, changed, ...describe(entries) });
    this.uploads = files.map(({ path, file }) => {
      return { ...place, name: path, path: join(place.folder, path), file, sent: 0 };
    });
    this.uploads.push(...emptyFolders(entries).map((name) => ({ name, path: join(place.folder, name), sent: 0 })));
    this.totalFiles = files.length;
    this.totalBytes = files.reduce((sum, { file }) => sum + file.size, 0);
  }

  get sentBytes() {
    return this.#unsettled().reduce((sum, { sent }) => sum + sent, this.#settledBytes);
  }

  get hasWaiting() {
    return this.#again.length > 0 || this.#next < this.uploads.length;
  }

  get canStartOne() {
    return this.hasWaiting && !this.isComparing && !this.isPaused && !this.isCancelled && !this.clashes.length;
  }

  get hasEnded() {
    return this.isCancelled || !(this.hasWaiting || this.isComparing || this.active.size || this.clashes.length);
  }

  async startOne() {
    const upload = this.#again.shift() ?? this.uploads[this.#next++];
    const { signal } = this.#stopper;
    this.active.add(upload);
    const sending = upload.file ? send(upload, this.#watcherOf(upload), signal) : this.#makeFolder(upload, signal);
    const error = await sending.then(() => null, (thrown) => thrown);
    this.active.delete(upload);
    if (!error) this.#settle(upload);
    else if (signal.aborted) this.#again.push(Object.assign(upload, { mayHaveArrived: true }));
    else if (error instanceof Exists) this.#clash(upload);
    else this.#fail(upload, error.message);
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
    const begun = this.#begun();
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
    const urls = Object.fromEntries(this.#begun().map((upload) => [fingerprintOf(upload), upload.url]));
    const { id, place, label, isFolder, sentBytes, totalBytes } = this;
    const filesLeft = this.totalFiles - this.doneFiles - this.skippedFiles;
    remember({ id, place, label, isFolder, sentBytes, totalBytes, filesLeft, urls });
  }

  isSameAs({ place, label }) {
    return place.cluster === this.place.cluster && place.folder === this.place.folder && label === this.label;
  }

  // What an unfinished batch's record would still lack after this one, which may hold only some of its files.
  restOf(record) {
    if (!this.isSameAs({ ...record, label: this.label })) return record;
    const mine = new Set(this.uploads.filter(({ file }) => file).map(fingerprintOf));
    const others = Object.entries(record.urls).filter(([fingerprint]) => !mine.has(fingerprint));
    const taken = Object.keys(record.urls).length - others.length;
    return taken ? { ...record, urls: Object.fromEntries(others), filesLeft: record.filesLeft - taken } : record;
  }

  // Takes up an unfinished batch's addresses. The cluster, not the record, says what has arrived.
  async goOnFrom(urls) {
    for (const upload of this.uploads.filter(({ file }) => file)) {
      Object.assign(upload, { url: urls[fingerprintOf(upload)], mayHaveArrived: true });
    }
    this.#resumable = new Set(this.uploads.filter(({ url }) => url));
    this.isComparing = true;
    const found = await this.#treesOnCluster();
    const arrived = new Set(this.uploads.filter(({ name, file }) => file && isCopyOf(file, found.get(name))));
    for (const upload of arrived) this.#settle(upload);
    this.uploads = this.uploads.filter((upload) => !arrived.has(upload));
    this.isComparing = false;
    this.changed();
  }

  // One request for each chosen folder spares two for each of its files.
  async #treesOnCluster() {
    const found = new Map();
    const inFolders = this.uploads.filter(({ name }) => name.includes("/"));
    for (const top of new Set(inFolders.map(({ name }) => name.split("/")[0]))) {
      const query = new URLSearchParams({ path: join(this.place.folder, top) });
      for (const entry of await jsonLines(`${this.place.filesApi}/tree?${query}`).catch(() => [])) {
        found.set(`${top}/${entry.name}`, { size: entry.size, modified: entry.modified * 1000 });
      }
    }
    return found;
  }

  #begun() {
    return [...new Set([...this.#unsettled(), ...this.#resumable])].filter(({ url }) => url);
  }

  #unsettled() {
    return [...this.active, ...this.#again, ...this.clashes, ...this.failures];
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
    this.#failuresInARow = 0;
    this.#resumable.delete(upload);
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

async function jsonLines(url) {
  const response = await fetch(url);
  return response.ok ? (await response.text()).split("\n").filter(Boolean).map((line) => JSON.parse(line)) : [];
}

function describe(entries) {
  const tops = new Set(entries.map(({ path }) => path.split("/")[0]));
  const [first] = [...tops].sort();
  const isFolder = entries.some(({ path, file }) => !file || path.includes("/"));
  return { label: tops.size > 1 ? `${first} and ${(tops.size - 1).toLocaleString()} more` : first, isFolder };
}

// The others are made along with their files.
function emptyFolders(entries) {
  const parents = new Set(entries.map(({ path }) => path.slice(0, Math.max(path.lastIndexOf("/"), 0))));
  return entries.filter(({ path, file }) => !file && !parents.has(path)).map(({ path }) => path);
}
