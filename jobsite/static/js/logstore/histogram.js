// Events over time: all of them in grey, and in colour those that match. Dragging or clicking zooms in.
import { bars, createChart } from "../lib/chart.js";
import { exactTime, localSecond } from "../lib/times.js";
import { compact, counted } from "../lib/words.js";

const HINT = "Drag to zoom in";
const BAR = { size: [0.85, Infinity] };

export function createHistogram(box, pointed, zoom) {
  let step = 1;
  // A bar stands at the middle of its step.
  const startOf = (index) => chart.data[0][index] - step / 2;

  function describe({ cursor: { idx }, data: [, all, matching] }) {
    if (idx === null || idx === undefined) return void (pointed.textContent = HINT);
    const part = matching[idx] === all[idx] ? "" : `${matching[idx].toLocaleString("en")} of `;
    pointed.textContent = `${exactTime(startOf(idx) * 1000)}: ${part}${counted(all[idx], "event")}`;
  }

  function select({ select: { left, width } }) {
    if (width) zoom(startOf(chart.posToIdx(left)), startOf(chart.posToIdx(left + width)) + step);
    chart.setSelect({ width: 0, height: 0 }, false);
  }

  const chart = createChart(box, [[], [], []], {
    cursor: { drag: { setScale: false, dist: 4 } },
    xScale: {
      range: ({ data: [times] }) => (times.length ? [times[0] - step / 2, times.at(-1) + step / 2] : [null, null]),
    },
    x: { space: 110, values: (_, marks, __, ___, gap) => marks.map((mark) => label(mark, gap)) },
    y: { size: 44, space: 24, values: (_, marks) => marks.map((mark) => (mark % 1 ? "" : compact(mark))) },
    series: [{}, bars("--line-strong", BAR), bars("--accent", BAR)],
    hooks: { setCursor: [describe], setSelect: [select] },
  });
  chart.over.onclick = () =>
    chart.data[1][chart.cursor.idx] && zoom(startOf(chart.cursor.idx), startOf(chart.cursor.idx) + step);
  pointed.textContent = HINT;

  return (all, matching) => {
    step = all.step_seconds;
    const first = Math.floor(Date.parse(all.from_time) / 1000 / step) * step;
    chart.setData([all.counts.map((_, index) => first + (index + 0.5) * step), drawn(all), drawn(matching)]);
  };
}

/** The first and the last count also have the events that are off the chart. */
const drawn = ({ counts, earlier, later }) =>
  counts.map((count, index) => count - (index ? 0 : earlier) - (index < counts.length - 1 ? 0 : later));

function label(seconds, gap) {
  const time = localSecond(seconds * 1000);
  if (gap >= 86_400) return time.slice(0, 10);
  return gap >= 7200 ? time.slice(5, 16) : time.slice(11, gap >= 60 ? 16 : 19);
}
