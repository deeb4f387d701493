// The files that a person has chosen or dropped, as {path, file}. A folder has a path alone.
const promised = (call) => new Promise(call);

export function pickedEntries(input) {
  const entries = [...input.files].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
  input.value = "";
  return entries;
}

// `skips(path, count)` leaves out an entry and all that is in it, after `count` entries so far.
export async function droppedEntries(dataTransfer, skips = () => false) {
  // The browser empties dataTransfer at the first await.
  const items = [...dataTransfer.items].filter((item) => item.kind === "file");
  const dropped = items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const entries = [];
  for (const [entry, file] of dropped) {
    if (entry?.isDirectory) await walk(entry, entries, skips);
    else entries.push({ path: file.name, file });
  }
  return entries;
}

async function walk(entry, entries, skips) {
  const path = entry.fullPath.slice(1);
  if (skips(path, entries.length)) return;
  if (entry.isFile) return entries.push({ path, file: await promised(entry.file.bind(entry)) });
  entries.push({ path });
  // Each call gives only the next hundred or so.
  const reader = entry.createReader();
  for (let batch; (batch = await promised(reader.readEntries.bind(reader))).length; ) {
    for (const child of batch) await walk(child, entries, skips);
  }
}
