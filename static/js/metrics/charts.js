// Fills each [data-charts] element with the charts at that address, and keeps them fresh.
import { ask, isGone, mustRest } from "../refusals.js";
import { Chart, element } from "./chart.js";

const REFRESH_MS = 2000;
const started = new WeakSet();

class Board {
  #charts = new Map();
  #sections = new Map();
  #text = null;

  constructor(root) {
    this.root = root;
    this.#refresh();
  }

  async #refresh() {
    const began = performance.now();
    const live = (document.hidden && this.#text !== null) || (await this.#load());
    // A slow answer earns the portal a longer rest.
    const rest = Math.max(REFRESH_MS, 10 * (performance.now() - began));
    if (live && this.root.isConnected) setTimeout(() => this.#refresh(), Math.min(rest, 20000));
  }

  // Answers whether to ask again.
  async #load() {
    const response = mustRest() ? null : await ask(this.root.dataset.charts);
    const text = await response?.text().catch(() => undefined);
    if (text === undefined) return true;
    if (!response.ok) return !isGone(response) && (response.status >= 500 || mustRest());
    const { charts, live, left_out: leftOut } = JSON.parse(text);
    if (text !== this.#text) this.#show(charts);
    const textContent = `There is no room for ${leftOut.length} more charts: ${leftOut.slice(0, 200).join(", ")}.`;
    Object.assign(this.root.querySelector("[data-left-out]"), { textContent, hidden: !leftOut.length });
    // Within an epoch the curves stand still, but the progress beside them moves.
    if (this.#text !== null) document.body.dispatchEvent(new Event("charts:changed"));
    this.#text = text;
    return live;
  }

  #show(charts) {
    const wanted = new Map(charts.map((data) => [`${data.section}|${data.axis}|${data.title}`, data]));
    for (const [key, chart] of this.#charts) {
      if (wanted.has(key)) continue;
      chart.remove();
      this.#charts.delete(key);
    }
    for (const [key, data] of wanted) {
      if (!this.#charts.has(key)) this.#charts.set(key, new Chart(this.#grid(data.section), data));
      this.#charts.get(key).update(data);
    }
    const titles = [...new Set(charts.map((data) => data.section))];
    for (const [title, section] of this.#sections) section.hidden = !titles.includes(title);
    const sections = titles.map((title) => this.#sections.get(title));
    // Moving a section takes the focus from it, so they move only when out of order.
    const present = [...this.root.querySelectorAll(".chart-section:not([hidden])")];
    if (sections.some((section, place) => section !== present[place])) this.root.append(...sections);
    this.root.querySelector("[data-when-empty]").hidden = charts.some((data) => data.axis !== "minute");
  }

  #grid(title) {
    if (!this.#sections.has(title)) {
      const heading = element("h2", title ? "" : "visually-hidden", title || "Curves");
      this.#sections.set(title, element("section", "chart-section", heading, element("div", "chart-grid")));
      this.root.append(this.#sections.get(title));
    }
    return this.#sections.get(title).lastChild;
  }
}

function start() {
  for (const root of document.querySelectorAll("[data-charts]")) {
    if (!started.has(root)) new Board(root);
    started.add(root);
  }
}

start();
document.addEventListener("htmx:load", start);
