// A folder travels as one tar, since a form upload drops each file's path.
const BLOCK = 512;
const encoder = new TextEncoder();

function header(type, size) {
  const block = new Uint8Array(BLOCK);
  const put = (offset, text) => block.set(encoder.encode(text), offset);
  put(0, "file");
  put(100, "0000644");
  put(124, size.toString(8).padStart(11, "0"));
  put(148, " ".repeat(8));
  put(156, type);
  put(257, "ustar\u000000");
  const checksum = block.reduce((sum, byte) => sum + byte);
  put(148, `${checksum.toString(8).padStart(6, "0")}\0`);
  return block;
}

function member(type, contents) {
  return [header(type, contents.size), contents, new Uint8Array(-contents.size & (BLOCK - 1))];
}

// The true name goes in a PAX record, which begins with its own length.
function nameRecord(path) {
  const rest = encoder.encode(` path=${path}\n`);
  const length = rest.length + String(rest.length + String(rest.length).length).length;
  return new Blob([String(length), rest]);
}

/** Each entry is {path, file}. One without a file is a folder. */
export function tar(entries, name) {
  const parts = entries.flatMap(({ path, file }) => [
    ...member("x", nameRecord(path)),
    ...member(file ? "0" : "5", file ?? new Blob()),
  ]);
  return new File([...parts, new Uint8Array(2 * BLOCK)], name);
}
