// Sends one file by tus, and keeps trying for as long as the fault may pass.
import { renewToken } from "../session.js";

// A proxy may hold a whole request before passing it on, and a cut then loses that much.
const CHUNK_BYTES = 64 * 1024 ** 2;
const MIN_CHUNK_BYTES = 1024 ** 2;
// A file up to this size travels in the request that creates it.
const SMALL_BYTES = 512 * 1024;
// A network can go silent without closing the connection.
const SILENCE_MS = 120_000;
const RETRY_MS = [300, 1000, 2000, 4000, 8000];
const PASSING = [0, 401, 408, 423, 429, 502, 503, 504];
// A 403 may be a stale token, and a 404 or a 409 a stale idea of how far the upload is.
const MORE_TRIES = { 403: 1, 404: 1, 409: 3, 500: 3 };
const UNREADABLE = "The browser cannot read it any more. If it has changed or moved, choose it again.";

export class Exists extends Error {}

let chunkBytes = CHUNK_BYTES;

export const csrfHeaders = () => JSON.parse(document.body.getAttribute("hx-headers"));

// `upload` is {endpoint, filesApi, path, file, overwrite}, and gets its `url` once the portal has given one.
// `watcher` hears created(), progressed(bytes) and delayed(reason).
export async function send(upload, watcher, signal) {
  let failures = 0, surprises = 0;
  const accepted = () => (failures = surprises = 0);
  for (;;) {
    const fault = await attempt(upload, { ...watcher, accepted }, signal);
    if (!fault) return;
    if (fault.isBegun) continue;
    if (fault.status === 409 && fault.method !== "PATCH") {
      if (upload.mayHaveArrived && (await hasArrived(upload, signal))) return;
      throw new Exists();
    }
    upload.mayHaveArrived ||= PASSING.includes(fault.status);
    if (fault.status === 0 && !(await isReadable(upload.file))) throw new Error(UNREADABLE);
    if (fault.status === 413 && !fault.message && chunkBytes > MIN_CHUNK_BYTES) {
      // nginx takes 1 MB unless it has been told otherwise.
      chunkBytes /= 4;
      continue;
    }
    const reason = fault.message || describe(fault.status);
    if (!PASSING.includes(fault.status) && ++surprises > (MORE_TRIES[fault.status] ?? 0)) throw new Error(reason);
    watcher.delayed(reason);
    await rest(RETRY_MS[failures++] ?? RETRY_MS.at(-1), signal);
    // Signing in again, perhaps in another tab, changes the token.
    if (fault.status === 401 || fault.status === 403) await renewToken().catch(() => {});
  }
}

// Removes what has arrived of a file. Resolves to whether it is gone.
export function discard(url) {
  const removal = tus.Upload.terminate(url, { headers: csrfHeaders(), retryDelays: null });
  return removal.then(() => true, (error) => [404, 410].includes(error.originalResponse?.getStatus()));
}

// Resolves to nothing once the file is whole, and otherwise to {status, method, message}.
function attempt(upload, watcher, signal) {
  signal.throwIfAborted();
  const { promise, resolve, reject } = deferred();
  let silence, refusal;
  const heard = () => {
    clearTimeout(silence);
    silence = setTimeout(() => resolve({ status: 0 }), SILENCE_MS);
  };
  const client = new tus.Upload(upload.file, {
    ...optionsOf(upload),
    onBeforeRequest: heard,
    onAfterResponse(request, response) {
      if (request.getMethod() === "POST" && upload.file.size > SMALL_BYTES && response.getHeader("Upload-Offset") > 0) {
        // The cluster has a part from an earlier try, and the client would send from byte 0.
        upload.url = new URL(response.getHeader("Location"), location.href).href;
        refusal = { isBegun: true };
        throw new Error("begun");
      }
      if (response.getStatus() < 400) return;
      // Left to itself, the client would start afresh after any failed HEAD, even a 503.
      if (request.getMethod() === "HEAD" && [404, 410].includes(response.getStatus())) return;
      refusal = { status: response.getStatus(), method: request.getMethod(), message: messageIn(response) };
      throw new Error("refused");
    },
    onUploadUrlAvailable() {
      upload.url = client.url;
      watcher.created();
    },
    onProgress(bytes) {
      heard();
      watcher.progressed(bytes);
    },
    onChunkComplete: watcher.accepted,
    onSuccess: () => resolve(),
    onError: () => resolve(refusal ?? { status: 0 }),
  });
  const stop = () => reject(signal.reason);
  signal.addEventListener("abort", stop);
  client.start();
  return promise.finally(() => {
    clearTimeout(silence);
    signal.removeEventListener("abort", stop);
    client.abort();
  });
}

function optionsOf({ endpoint, path, file, url, overwrite }) {
  return {
    endpoint: new URL(endpoint, location.href).href,
    uploadUrl: url,
    metadata: { path, modified: file.lastModified, ...(overwrite && { overwrite: "true" }) },
    headers: csrfHeaders(),
    chunkSize: chunkBytes,
    uploadDataDuringCreation: file.size <= SMALL_BYTES,
    storeFingerprintForResuming: false,
    retryDelays: null,
  };
}

// An uploaded file keeps its own time, as nearly as the cluster's file system can.
export const isCopyOf = (file, found) =>
  found?.size === file.size && Math.abs(new Date(found.modified) - file.lastModified) < 2000;

// Only the answer may have been lost.
async function hasArrived({ filesApi, path, file }, signal) {
  const response = await fetch(`${filesApi}/stat?${new URLSearchParams({ path })}`, { signal }).catch(() => null);
  return Boolean(response?.ok) && isCopyOf(file, await response.json());
}

function describe(status) {
  if (status === 0 || status === 502 || status === 504) return "Muster is not answering.";
  if (status === 401) return "You have been signed out. Sign in again in another tab.";
  if (status === 503) return "Muster cannot reach the cluster.";
  if (status === 413) return "The web server in front of Muster refuses uploads. Tell the site's admin.";
  return `Muster answered with error ${status}.`;
}

function messageIn(response) {
  if (response.getStatus() === 401) return "";
  try {
    return JSON.parse(response.getBody()).errors.map(({ message }) => message).join(" ");
  } catch {
    return "";
  }
}

// To XMLHttpRequest, a file that has changed on the disk looks like a network cut.
const isReadable = (file) => file.slice(0, 1).arrayBuffer().then(() => true, () => false);

function rest(milliseconds, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      removeEventListener("online", wake);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, milliseconds);
    addEventListener("online", wake);
    signal.addEventListener("abort", wake);
  });
}

function deferred() {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
}
