// What this browser remembers of uploads that have not ended, so that they outlive the page.
// A page cannot keep hold of a file itself, so the person has to choose it again.
const PREFIX = `muster-upload:${document.getElementById("uploads").dataset.user}:`;

// Storage may be full or switched off. The upload then goes on, and only a reload would lose it.
function quietly(use) {
  try {
    return use();
  } catch {
    return null;
  }
}

export const recall = (id) => quietly(() => JSON.parse(localStorage.getItem(PREFIX + id)));
export const remember = (record) => quietly(() => localStorage.setItem(PREFIX + record.id, JSON.stringify(record)));
export const forget = (id) => quietly(() => localStorage.removeItem(PREFIX + id));

export function recallAll() {
  const keys = quietly(() => Object.keys(localStorage)) ?? [];
  const ids = keys.filter((key) => key.startsWith(PREFIX)).map((key) => key.slice(PREFIX.length));
  return ids.map(recall).filter(Boolean);
}

// Tells other tabs that this one is sending it. Returns the function that lets go.
export function hold(id) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  navigator.locks?.request(PREFIX + id, () => released);
  return release;
}

// Resolves once no tab is sending it. Browsers give no locks to a portal on plain HTTP.
export const abandoned = async (id) => navigator.locks?.request(PREFIX + id, () => {});
