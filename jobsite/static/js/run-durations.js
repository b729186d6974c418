// A job's durations: one bar for each run, which a click opens.
import { bars, createChart } from "./lib/chart.js";
import { onLoad } from "./lib/dom.js";
import { timeUnit } from "./lib/words.js";

const FEWEST_SLOTS = 30;
const BAR = { size: [0.7, 24], radius: 0.15 };

onLoad("[data-durations]", (box) => {
  const runs = JSON.parse(box.dataset.durations);
  const pointed = box.closest(".card").querySelector("[data-pointed]");
  const [unit, size] = timeUnit(Math.max(...runs.map((run) => run.seconds)) / 2);
  const lengths = (failed) => runs.map((run) => (run.failed === failed ? run.seconds / size : null));
  const runNumbers = (_, slots) => slots.map((slot) => (runs[slot] ? `#${runs[slot].id}` : ""));
  const chart = createChart(box, [[...runs.keys()], lengths(false), lengths(true)], {
    height: 150,
    xScale: { time: false, range: [-0.5, Math.max(runs.length, FEWEST_SLOTS) - 0.5] },
    x: { size: 24, incrs: [1, 2, 5, 10, 20, 50], values: runNumbers },
    y: { values: (_, marks) => marks.map((mark) => mark + unit) },
    series: [{}, bars("--success", BAR), bars("--danger", BAR)],
    hooks: { setCursor: [({ cursor }) => (pointed.textContent = runs[cursor.idx]?.label ?? "")] },
  });
  chart.over.onclick = () => runs[chart.cursor.idx] && location.assign(runs[chart.cursor.idx].url);
});
