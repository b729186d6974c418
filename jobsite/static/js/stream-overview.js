// The charts on the overview of a data transformation job.
import { colour, createChart } from "./lib/chart.js";
import { onLoad } from "./lib/dom.js";
import { api } from "./lib/server.js";
import { localTime, timeZone } from "./lib/times.js";
import { compact, timeUnit } from "./lib/words.js";

onLoad("[data-metrics]", (card) => {
  const POLL_MILLISECONDS = 3000;
  const COUNTS = { Read: "--accent", Written: "--success", Dropped: "--ink-soft", Failed: "--danger" };
  const SHARD_TONES = ["--accent", "--success", "--warning", "--info", "--danger", "--ink-soft"];
  const period = card.querySelector("select");
  const clock = (seconds) => localTime(seconds * 1000).slice(11, 16);
  const charts = new Map();
  let timer;

  function lag(seconds) {
    const [unit, size] = timeUnit(seconds);
    return seconds ? compact(seconds / size) + unit : "0";
  }

  function create(box, lines, format) {
    const line = ({ label, tone, dotted = false }) => ({
      label,
      stroke: colour(tone),
      width: 1.5,
      points: { show: dotted, size: 4, fill: colour(tone) },
      value: (_, value) => (value == null ? "–" : format(value)),
    });
    return createChart(box, [], {
      height: 190,
      legend: { show: lines.length <= 12 },
      cursor: { points: {} },
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), timeZone),
      x: { values: (_, times) => times.map(clock) },
      y: { values: (_, marks) => marks.map(format) },
      series: [{ label: timeZone, value: (_, time) => (time == null ? "–" : clock(time)) }, ...lines.map(line)],
    });
  }

  function draw(name, times, lines, format) {
    const box = card.querySelector(`[data-chart=${name}]`);
    if (charts.get(box)?.series.length !== lines.length + 1) {
      charts.get(box)?.destroy();
      charts.set(box, create(box, lines, format));
    }
    charts.get(box).setData([times, ...lines.map(({ values }) => values)]);
  }

  function show(metrics) {
    const perMinute = (label) => metrics[label.toLowerCase()].map((count) => (count * 60) / metrics.step_seconds);
    const counts = Object.entries(COUNTS).map(([label, tone]) => ({ label, tone, values: perMinute(label) }));
    const lags = Object.entries(metrics.lag_seconds).map(([shard, values]) => ({
      label: `Shard ${shard}`,
      tone: SHARD_TONES[shard % SHARD_TONES.length],
      values,
      dotted: true,
    }));
    draw("events", metrics.times, counts, compact);
    draw("lag", metrics.times, lags, lag);
  }

  async function refresh() {
    try {
      if (!document.hidden) {
        show(await api("GET", `${card.dataset.metrics}?hours=${period.value}`, undefined, { quiet: true }));
      }
    } catch (error) {
      // The page's own poll says what is wrong. After a refusal there is no point in going on.
      if (error.status < 500) return;
    }
    clearTimeout(timer);
    timer = setTimeout(refresh, POLL_MILLISECONDS);
  }

  period.onchange = refresh;
  refresh();
});
