// Events over time: all of them in grey, and in colour those that match. Dragging or clicking zooms in.
import { counted } from "../pipeline/words.js";

const HINT = "Drag to zoom in";
const compact = new Intl.NumberFormat("en", { notation: "compact" });

export function createHistogram(box, pointed, zoom) {
  let step = 1;
  const colour = (name) => () => getComputedStyle(box).getPropertyValue(name);
  const bars = (tone) => ({ fill: colour(tone), width: 0, points: { show: false }, paths: uPlot.paths.bars({ size: [0.85, Infinity] }) });
  const axis = { stroke: colour("--ink-soft"), font: "11px Inter", ticks: { show: false } };
  // A bar stands at the middle of its step.
  const startOf = (index) => chart.data[0][index] - step / 2;

  function describe({ cursor: { idx }, data: [, all, matching] }) {
    if (idx === null || idx === undefined) return void (pointed.textContent = HINT);
    const part = matching[idx] === all[idx] ? "" : `${matching[idx].toLocaleString("en")} of `;
    pointed.textContent = `${Jobsite.exactTime(startOf(idx) * 1000)}: ${part}${counted(all[idx], "event")}`;
  }

  function select({ select: { left, width } }) {
    if (width) zoom(startOf(chart.posToIdx(left)), startOf(chart.posToIdx(left + width)) + step);
    chart.setSelect({ width: 0, height: 0 }, false);
  }

  const chart = new uPlot(
    {
      width: box.clientWidth,
      height: box.clientHeight,
      legend: { show: false },
      cursor: { y: false, drag: { setScale: false, dist: 4 }, points: { show: false } },
      scales: {
        x: { range: ({ data: [times] }) => (times.length ? [times[0] - step / 2, times.at(-1) + step / 2] : [null, null]) },
        y: { range: (_, least, most) => [0, Math.max(most * 1.05, 1)] },
      },
      axes: [
        { ...axis, size: 26, space: 110, grid: { show: false }, values: (_, marks, __, ___, gap) => marks.map((mark) => label(mark, gap)) },
        { ...axis, size: 44, space: 24, grid: { stroke: colour("--line"), width: 1 }, values: (_, marks) => marks.map((mark) => (mark % 1 ? "" : compact.format(mark))) },
      ],
      series: [{}, bars("--line-strong"), bars("--accent")],
      hooks: { setCursor: [describe], setSelect: [select] },
    },
    [[], [], []],
    box,
  );
  chart.over.onclick = () => chart.data[1][chart.cursor.idx] && zoom(startOf(chart.cursor.idx), startOf(chart.cursor.idx) + step);
  pointed.textContent = HINT;
  document.addEventListener("themechange", () => chart.redraw());
  new ResizeObserver(() => chart.setSize({ width: box.clientWidth, height: box.clientHeight })).observe(box);

  return (all, matching) => {
    step = all.step_seconds;
    const first = Math.floor(Date.parse(all.from_time) / 1000 / step) * step;
    chart.setData([all.counts.map((_, index) => first + (index + 0.5) * step), drawn(all), drawn(matching)]);
  };
}

/** The first and the last count also have the events that are off the chart. */
const drawn = ({ counts, earlier, later }) => counts.map((count, index) => count - (index ? 0 : earlier) - (index < counts.length - 1 ? 0 : later));

function label(seconds, gap) {
  const time = Jobsite.localSecond(seconds * 1000);
  if (gap >= 86_400) return time.slice(0, 10);
  return gap >= 7200 ? time.slice(5, 16) : time.slice(11, gap >= 60 ? 16 : 19);
}
