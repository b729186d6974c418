// Drawing an answer as a bar, line or pie chart, or as one number.
import { bars, colour, createChart } from "../lib/chart.js";
import { backticks, el, fill, loadScript } from "../lib/dom.js";
import { compact } from "../lib/words.js";
import { numberOf, positionsOf, seriesOf, slicesOf, Undrawable } from "./series.js";

const UPLOT = new URL("../../vendor/uplot-1.6.32/uPlot.iife.min.js", import.meta.url).href;
const BAR_SHARE = 0.8;
const LETTER_PIXELS = 7;
const tone = (number) => `--series-${number}`;
const figure = new Intl.NumberFormat("en", {
  maximumFractionDigits: 2,
  maximumSignificantDigits: 4,
  roundingPriority: "morePrecision",
}).format;
const percent = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 }).format;

function barShape(number, count, places) {
  const width = BAR_SHARE / count;
  const x0 = { unit: 1, values: () => places.map((place) => place - BAR_SHARE / 2 + number * width) };
  return bars(tone(number), { disp: { x0, size: { unit: 1, values: () => [width] } }, radius: 0.08 });
}

function plot(box, answer, chart) {
  const { column, labels, series } = seriesOf(answer, chart);
  const axis = chart.type === "line" && positionsOf(column, labels);
  const order = [...labels.keys()];
  if (axis) order.sort((one, other) => axis.positions[one] - axis.positions[other]);
  const places = order.map((at) => (axis ? axis.positions[at] : at));
  const labelAt = (index) => (index in order ? labels[order[index]] ?? "NULL" : "");
  const short = (text) => (text.length > 20 ? `${text.slice(0, 19)}…` : text);
  const longest = Math.max(...order.map((index) => short(labelAt(index)).length));
  const named = {
    incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000],
    space: longest * LETTER_PIXELS + 6,
    values: (_, marks) => marks.map((mark) => short(labelAt(mark))),
  };
  const shape = (number) =>
    chart.type === "bar"
      ? barShape(number, series.length, places)
      : { stroke: colour(tone(number)), width: 2, points: { fill: colour(tone(number)) } };
  const shown = (_, value) => (value === null ? "–" : figure(value));
  fill(box, el("div"));
  createChart(box.firstChild, [places, ...series.map(({ values }) => order.map((at) => values[at]))], {
    height: 260,
    legend: { show: true },
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "UTC"),
    xScale: axis ? { time: axis.isTime } : { time: false, range: [-0.5, labels.length - 0.5] },
    x: axis ? { size: 40, ...(!axis.isTime && { values: (_, marks) => marks.map(String) }) } : named,
    y: { values: (_, marks) => marks.map(compact) },
    series: [
      { label: column.name, value: (_chart, _value, _series, index) => labelAt(index) || "–" },
      ...series.map(({ name }, number) => ({ label: name, value: shown, ...shape(number) })),
    ],
  });
}

function pie(box, answer, chart) {
  const slices = slicesOf(answer, chart);
  let turned = 0;
  const stops = slices.map(({ share }, number) => `var(${tone(number)}) ${turned}turn ${(turned += share)}turn`);
  const disc = el("div", { style: `background: conic-gradient(${stops})` });
  const rows = slices.map(({ label, value, share }, number) =>
    el(
      "tr",
      {},
      el("td", {}, el("i", { style: `background: var(${tone(number)})` }), label),
      el("td.text-end", {}, figure(value)),
      el("td.text-end", {}, percent(share)),
    )
  );
  fill(box, el("div.pie", {}, disc, el("table", {}, el("tbody", {}, rows))));
}

function number(box, answer, chart) {
  const { column, text } = numberOf(answer, chart);
  fill(
    box,
    el("div.one-number", {}, el("b", {}, column.is_number && text ? figure(text) : text ?? "NULL"), column.name),
  );
}

/** `box` has the answer. A `chart` with no type hides it. */
export default async function draw(box, chart = JSON.parse(box.dataset.chart)) {
  await loadScript(UPLOT);
  box.hidden = !chart.type;
  try {
    if (chart.type) ({ bar: plot, line: plot, pie, number })[chart.type](box, JSON.parse(box.dataset.answer), chart);
  } catch (error) {
    if (!(error instanceof Undrawable)) throw error;
    fill(box, el("p", { role: "status" }, backticks(error.message)));
  }
}
