// One chart: a plot, a legend that reads out values, and the same values as a table.
import uPlot from "../../vendor/uplot/uPlot.esm.js";
import { drawBands, rangeWithBands } from "./bands.js";

const DASHES = [[], [6, 4], [2, 4], [10, 3, 2, 3]];
const HEIGHT = 220;
const FEW_POINTS = 30;
const MOST_ROWS = 1000;
const AXES = { epoch: "Epoch", step: "Step", report: "Report", minute: "Minute" };
const scheme = matchMedia("(prefers-color-scheme: dark)");

export function element(tag, className = "", ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function figure(value) {
  if (value === undefined) return "";
  if (value === null) return "NaN";
  const size = Math.abs(value);
  if (size >= 1e9 || (size && size < 1e-3)) return Number(value.toPrecision(3)).toExponential();
  return value.toLocaleString("en", size >= 1e4 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
}

// With every digit that was reported. A float32 of 0.3 is 0.3, and not 0.30000001192092896.
function exact(value) {
  if (value === undefined || value === null) return figure(value);
  if (Number.isInteger(value)) return String(value);
  if (Math.fround(value) !== value) return String(Number(value.toPrecision(15)));
  const shorter = Array.from({ length: 9 }, (_, digits) => Number(value.toPrecision(digits + 1)));
  return String(shorter.find((each) => Math.fround(each) === value));
}

function tick(value) {
  if (value === null) return "";
  const large = Math.abs(value) >= 1e4 && Math.abs(value) < 1e12;
  return large ? value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 }) : figure(value);
}

function token(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

function toggle(pressed, action, ...content) {
  const button = element("button", "button quiet small", ...content);
  button.type = "button";
  button.ariaPressed = pressed;
  button.addEventListener("click", () => {
    button.ariaPressed = button.ariaPressed !== "true";
    action(button.ariaPressed === "true");
  });
  return button;
}

function nameOf(line) {
  return line.twins ? `${line.label} and ${line.twins} more` : line.label;
}

export class Chart {
  #plot = null;
  #shape = "";
  #hidden = new Set();
  #logarithmic = false;
  #zoomed = false;
  #readouts = [];
  #rebuild = () => this.#build();

  constructor(grid, data) {
    this.area = element("div", "chart-plot");
    this.area.role = "img";
    this.area.ariaLabel = `${data.title} by ${data.axis}. The Table button lists its values.`;
    this.legend = element("div", "chart-legend");
    this.table = element("div", "chart-table");
    Object.assign(this.table, { hidden: true, tabIndex: 0, role: "group", ariaLabel: `Values of ${data.title}` });
    const scale = toggle(false, (on) => this.#setLogarithmic(on), "Log scale");
    const values = toggle(false, (on) => this.#showTable(on), "Table");
    const head = element("div", "card-head", element("h3", "wrap", data.title), data.from_zero ? "" : scale, values);
    this.card = element("section", "card chart", head, this.area, this.legend, this.table);
    grid.append(this.card);
    this.sizes = new ResizeObserver(() => this.#plot?.setSize(this.#size()));
    this.sizes.observe(this.area);
    scheme.addEventListener("change", this.#rebuild);
  }

  update(data) {
    this.data = data;
    // A step that a line lacks joins as undefined and is bridged. A NaN is null and leaves a gap.
    this.columns = uPlot.join(data.lines.map((line) => [line.steps, line.values]));
    const shape = JSON.stringify(data.lines.map((line) => [nameOf(line), line.colour, line.dash]));
    if (shape === this.#shape) {
      this.#plot.setData(this.#plottable(), !this.#zoomed);
      this.#readOut(this.#plot.cursor.idx);
    } else {
      this.#shape = shape;
      this.#listLines();
      this.#build();
    }
    this.#showTable(!this.table.hidden);
  }

  remove() {
    scheme.removeEventListener("change", this.#rebuild);
    this.sizes.disconnect();
    this.#plot.destroy();
    this.card.remove();
  }

  // A sample of a node's use is no truer for having more digits.
  #figure(value) {
    return this.data.axis === "minute" ? figure(value) : exact(value);
  }

  #valueAt(place, index) {
    const line = this.data.lines[place];
    const value = this.columns[place + 1][index];
    if (!line.runs || value === undefined || value === null) return this.#figure(value);
    const at = line.steps.indexOf(this.columns[0][index]);
    const deviation = line.deviations[at] === null ? "" : ` ± ${figure(Number(line.deviations[at].toPrecision(2)))}`;
    return `${figure(value)}${deviation} (n = ${line.runs[at]})`;
  }

  #size() {
    return { width: this.area.clientWidth, height: HEIGHT };
  }

  #plottable() {
    const [steps, ...lines] = this.columns;
    const usable = (value) => (Math.abs(value) > 1e150 || (this.#logarithmic && value <= 0) ? null : value);
    return [steps, ...lines.map((values) => values.map(usable))];
  }

  #build() {
    const axis = {
      stroke: token("muted"),
      font: `11px ${token("font")}`,
      grid: { stroke: token("line"), width: 1 },
      ticks: { show: false },
      values: (_, ticks) => ticks.map(tick),
    };
    const whole = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e12, 1e15, 1e18].flatMap((ten) => [ten, 2 * ten, 5 * ten]);
    const options = {
      ...this.#size(),
      padding: [10, 16, 0, 0],
      legend: { show: false },
      cursor: { y: false },
      scales: { x: { time: false, range: (_, low, high) => (low === high ? [low - 1, high + 1] : [low, high]) }, y: this.#scale() },
      axes: [{ ...axis, size: 28, ...(this.data.axis !== "minute" && { incrs: whole }) }, { ...axis, size: 52 }],
      series: [{}, ...this.data.lines.map((line) => this.#series(line))],
      hooks: {
        drawAxes: [(plot) => drawBands(plot, this.data.lines)],
        setCursor: [(plot) => this.#readOut(plot.cursor.idx)],
        setSelect: [() => (this.#zoomed = true)],
      },
    };
    this.#plot?.destroy();
    this.#zoomed = false;
    this.#plot = new uPlot(options, this.#plottable(), this.area);
    this.#plot.over.addEventListener("dblclick", () => (this.#zoomed = false));
    this.#readOut(null);
  }

  #scale() {
    if (this.#logarithmic) return { distr: 3 };
    if (this.data.lines[0].runs) return { range: (plot, low, high) => rangeWithBands(plot, this.data.lines, low, high) };
    return this.data.from_zero ? { range: (_, low, high) => [0, high * 1.1 || 1] } : {};
  }

  #series(line) {
    const colour = token(typeof line.colour === "number" ? `line-${line.colour}` : line.colour);
    const few = (_, place) => this.data.lines[place - 1].steps.length <= FEW_POINTS;
    return {
      stroke: colour,
      width: 1.75,
      dash: DASHES[line.dash].map((length) => length * devicePixelRatio),
      show: !this.#hidden.has(line.label),
      points: { show: few, size: 4, fill: colour },
    };
  }

  #listLines() {
    this.place = element("span");
    this.#readouts = this.data.lines.map(() => element("strong"));
    const buttons = this.data.lines.map((line, place) => {
      const swatch = element("span", "swatch");
      swatch.dataset[typeof line.colour === "number" ? "colour" : "role"] = line.colour;
      swatch.dataset.dash = line.dash;
      const show = (on) => {
        this.#hidden[on ? "delete" : "add"](line.label);
        this.#plot.setSeries(place + 1, { show: on });
      };
      const name = element("span", "truncate", nameOf(line));
      return toggle(!this.#hidden.has(line.label), show, swatch, name, this.#readouts[place]);
    });
    this.legend.replaceChildren(this.place, ...buttons);
  }

  // The values at or just before the pointer, or else the latest.
  #readOut(index) {
    const [steps, ...lines] = this.columns;
    const upTo = Math.min(index ?? Infinity, steps.length - 1);
    this.place.textContent = `${AXES[this.data.axis]} ${figure(steps[upTo])}`;
    lines.forEach((values, place) => {
      const latest = values.findLastIndex((found, at) => at <= upTo && found !== undefined);
      this.#readouts[place].textContent = this.#valueAt(place, latest);
    });
  }

  #setLogarithmic(on) {
    this.#logarithmic = on;
    this.#build();
  }

  #showTable(on) {
    this.table.hidden = !on;
    if (!on) return;
    const row = (tag, cells) => element("tr", "", ...cells.map((text) => element(tag, "num", text)));
    const places = [...this.columns[0].keys()].slice(-MOST_ROWS);
    const head = row("th", [AXES[this.data.axis], ...this.data.lines.map(nameOf)]);
    const values = (at) => this.data.lines.map((_, place) => this.#valueAt(place, at));
    const rows = places.map((at) => row("td", [this.#figure(this.columns[0][at]), ...values(at)]));
    this.table.replaceChildren(element("table", "", element("thead", "", head), element("tbody", "", ...rows)));
  }
}
