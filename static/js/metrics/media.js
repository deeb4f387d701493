// The images and histograms of a job's event files, each with a slider over its steps.
import { ask } from "../refusals.js";
import { element, figure } from "./chart.js";

const root = document.getElementById("media");
const TITLES = { image: "Images", histogram: "Histograms" };
const SMALL_IMAGE = 200;
const cards = new Map();
const grids = new Map();
let loadedAt = 0;

function svg(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

class Card {
  constructor(grid, { tag, run }) {
    this.view = element("div", "media-view");
    this.scale = element("div", "row spread");
    this.caption = element("output");
    this.slider = Object.assign(element("input"), { type: "range", min: 0, max: 0, ariaLabel: `Step of ${tag}` });
    this.slider.addEventListener("input", () => this.show());
    const head = element("div", "card-head", element("h3", "wrap", tag), element("span", "small muted wrap", run));
    const foot = element("div", "media-foot", this.scale, this.slider, this.caption);
    grid.append(element("section", "card media", head, this.view, foot));
  }

  // A slider at its end follows the training. Anywhere else it stays near its step.
  update(history, number) {
    const isFollowing = this.slider.value === this.slider.max;
    const step = isFollowing ? Infinity : this.history.steps[this.slider.value].step;
    Object.assign(this, { history, number });
    this.slider.max = history.steps.length - 1;
    this.slider.hidden = history.steps.length < 2;
    this.slider.value = Math.max(history.steps.findLastIndex((each) => each.step <= step), 0);
    this.show();
  }

  show() {
    const chosen = this.history.steps[this.slider.value];
    this.caption.value = this.slider.ariaValueText = `Step ${chosen.step.toLocaleString("en")}`;
    this.draw(chosen);
  }
}

class ImageCard extends Card {
  #loading = false;

  // Each image is a call to the cluster, so a dragged slider waits for one before it asks for the next.
  draw({ step, start }) {
    const src = new URL(`${root.dataset.image}?tag=${this.number}&step=${step}&start=${start}`, location).href;
    if (this.#loading || this.src === src) return;
    const image = Object.assign(new Image(), { loading: this.src ? "eager" : "lazy", src });
    image.alt = `${this.history.tag} at step ${step}`;
    if (!this.src) this.view.append(image);
    [this.src, this.#loading] = [src, true];
    const finish = (shown) => {
      this.view.replaceChildren(shown);
      this.#loading = false;
      this.show();
    };
    image.addEventListener("load", () => {
      image.classList.toggle("enlarged", image.naturalHeight < SMALL_IMAGE);
      finish(image);
    });
    image.addEventListener("error", () => {
      finish(element("p", "small muted", "The image is in the run folder, which is gone or cannot be reached."));
    });
  }
}

class HistogramCard extends Card {
  // Every step is drawn faintly on one scale, so that a drift shows at a glance.
  draw(chosen) {
    const { steps, tag } = this.history;
    const low = Math.min(...steps.map((each) => each.low));
    const high = Math.max(...steps.map((each) => each.high));
    const across = (value) => (high > low ? (100 * (value - low)) / (high - low) : 50);
    const outline = (histogram) => {
      const width = Math.max(across(histogram.high) - across(histogram.low), 1) / histogram.counts.length;
      const left = Math.min(across(histogram.low), 99);
      const tallest = Math.max(...histogram.counts) || 1;
      const bins = histogram.counts.map((count) => `V${100 - (96 * count) / tallest}h${width}`);
      return svg("path", { d: `M${left} 100${bins.join("")}V100`, class: histogram === chosen ? "chosen" : "" });
    };
    const total = Math.round(chosen.counts.reduce((sum, count) => sum + count));
    const count = total === 1 ? "1 value" : `${total.toLocaleString("en")} values`;
    this.caption.value += `: ${count} from ${figure(chosen.low)} to ${figure(chosen.high)}`;
    const label = `Histogram of ${tag}. ${this.caption.value}`;
    const plot = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label });
    plot.append(...steps.filter((each) => each !== chosen).map(outline), outline(chosen));
    this.view.replaceChildren(plot);
    this.scale.replaceChildren(element("span", "", figure(low)), element("span", "", figure(high)));
  }
}

function gridFor(kind) {
  if (!grids.has(kind)) {
    grids.set(kind, element("div", "media-grid"));
    root.append(element("section", "chart-section", element("h2", "", TITLES[kind]), grids.get(kind)));
  }
  return grids.get(kind);
}

const note = element("p", "small muted");

async function refresh() {
  const changedAt = Number(document.getElementById("metrics-tensorboard").dataset.mediaAt);
  if (changedAt === loadedAt) return;
  loadedAt = changedAt;
  const response = await ask(root.dataset.media);
  if (!response?.ok) {
    loadedAt = 0;
    return;
  }
  const { tags, is_full: isFull } = await response.json();
  tags.forEach((history, number) => {
    const Kind = history.kind === "image" ? ImageCard : HistogramCard;
    if (!cards.has(number)) cards.set(number, new Kind(gridFor(history.kind), history));
    cards.get(number).update(history, number);
  });
  const thinned = tags.some((history) => history.is_thinned) ? "The sliders have a sample of the steps. " : "";
  note.textContent = thinned + (isFull ? "The job writes more tags than Muster keeps. " : "");
  if (note.textContent) root.append(note);
}

refresh();
document.addEventListener("htmx:afterSettle", refresh);
