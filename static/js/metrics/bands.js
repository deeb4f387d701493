// A band of one deviation around each line that is a mean of several runs.
import uPlot from "../../vendor/uplot/uPlot.esm.js";

const OPACITY = { allRuns: 0.2, someRuns: 0.08 };

const hasBand = (line, at) => line.deviations[at] !== null && Math.abs(line.values[at]) + line.deviations[at] < 1e150;
const shown = (plot, lines) => [...lines.entries()].filter(([place, line]) => line.runs && plot.series[place + 1].show);

export function rangeWithBands(plot, lines, low, high) {
  if (low === null) return [0, 1];
  const { min, max } = plot.scales.x;
  for (const [, line] of shown(plot, lines)) {
    line.steps.forEach((step, at) => {
      if (!hasBand(line, at) || (min !== null && (step < min || step > max))) return;
      low = Math.min(low, line.values[at] - line.deviations[at]);
      high = Math.max(high, line.values[at] + line.deviations[at]);
    });
  }
  return uPlot.rangeNum(low, high, 0.1, true);
}

export function drawBands(plot, lines) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  for (const [place, line] of shown(plot, lines)) {
    ctx.fillStyle = plot.series[place + 1].stroke(plot, place + 1);
    for (const [kind, path] of Object.entries(outlines(plot, line))) {
      ctx.globalAlpha = OPACITY[kind];
      ctx.fill(path);
    }
  }
  ctx.restore();
}

function outlines(plot, line) {
  const paths = { allRuns: new Path2D(), someRuns: new Path2D() };
  const most = Math.max(...line.runs);
  // A log scale has no place for an edge below zero.
  const edge = (at, side) => [
    plot.valToPos(line.steps[at], "x", true),
    plot.valToPos(Math.max(line.values[at] + side * line.deviations[at], plot.scales.y.min), "y", true),
  ];
  for (let at = 1; at < line.steps.length; at++) {
    if (!hasBand(line, at - 1) || !hasBand(line, at)) continue;
    const path = Math.min(line.runs[at - 1], line.runs[at]) === most ? paths.allRuns : paths.someRuns;
    path.moveTo(...edge(at - 1, 1));
    for (const corner of [edge(at, 1), edge(at, -1), edge(at - 1, -1)]) path.lineTo(...corner);
    path.closePath();
  }
  return paths;
}
