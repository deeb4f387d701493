// Writes each <time data-show="age|moment"> in the reader's zone, and keeps ages current.
const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

function moment(date) {
  const now = new Date();
  const clock = { hour: "2-digit", minute: "2-digit" };
  if (date.toDateString() === now.toDateString()) return date.toLocaleTimeString([], clock);
  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return date.toLocaleString([], { year, month: "short", day: "numeric", ...clock });
}

function age(date) {
  const past = Date.now() - date;
  const span = Math.abs(past);
  if (span < MINUTE) return past > -5000 ? "just now" : "in a moment";
  if (span >= 14 * DAY) return date.toLocaleDateString([], { dateStyle: "medium" });
  const [size, unit] = span < HOUR ? [MINUTE, "min"] : span < 2 * DAY ? [HOUR, "h"] : [DAY, "days"];
  const amount = `${Math.floor(span / size)} ${unit}`;
  return past > 0 ? `${amount} ago` : `in ${amount}`;
}

export function showTimes() {
  for (const time of document.querySelectorAll("time[data-show]")) {
    const date = new Date(time.dateTime);
    const text = time.dataset.show === "age" ? age(date) : moment(date);
    if (time.textContent !== text) time.textContent = text;
    time.title ||= date.toLocaleString([], { dateStyle: "full", timeStyle: "long" });
  }
}

showTimes();
setInterval(showTimes, 20_000);
document.addEventListener("htmx:afterSwap", showTimes);
document.addEventListener("htmx:oobAfterSwap", showTimes);
