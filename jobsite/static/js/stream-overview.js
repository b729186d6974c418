// The overview of a data transformation job: its charts, and a poll that leaves an open menu alone.
document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const { target, fragment } = detail;
  const isInUse = target.matches(":active, :has(.dropdown-menu.show)") || (!getSelection().isCollapsed && target.contains(getSelection().anchorNode));
  if (target.matches("[data-live]") && (isInUse || target.textContent === fragment.textContent)) detail.shouldSwap = false;
});

Jobsite.onLoad("[data-metrics]", (card) => {
  const HEIGHT = 190;
  const POLL_MILLISECONDS = 3000;
  const COUNTS = { Read: "--accent", Written: "--success", Dropped: "--ink-soft", Failed: "--danger" };
  const SHARD_TONES = ["--accent", "--success", "--warning", "--info", "--danger", "--ink-soft"];
  const period = card.querySelector("select");
  const colour = (name) => () => getComputedStyle(card).getPropertyValue(name);
  const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
  const clock = (seconds) => Jobsite.localTime(seconds * 1000).slice(11, 16);
  const charts = new Map();
  let timer;

  function lag(seconds) {
    const [unit, size] = Object.entries({ h: 3600, m: 60, s: 1 }).find(([, size]) => seconds >= size) ?? ["ms", 0.001];
    return seconds ? short(seconds / size) + unit : "0";
  }

  function create(box, lines, format) {
    const axis = { stroke: colour("--ink-soft"), font: "11px Inter", ticks: { show: false }, grid: { stroke: colour("--line"), width: 1 } };
    const line = ({ label, tone, dotted = false }) => ({ label, stroke: colour(tone), width: 1.5, points: { show: dotted, size: 4, fill: colour(tone) }, value: (_, value) => (value == null ? "–" : format(value)) });
    const options = {
      width: box.clientWidth,
      height: HEIGHT,
      legend: { show: lines.length <= 12 },
      cursor: { y: false, drag: { x: false } },
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), Jobsite.timeZone),
      scales: { y: { range: (_, least, most) => [0, most * 1.05 || 1] } },
      axes: [
        { ...axis, size: 26, space: 70, grid: { show: false }, values: (_, times) => times.map(clock) },
        { ...axis, values: (_, marks) => marks.map(format) },
      ],
      series: [{ label: Jobsite.timeZone, value: (_, time) => (time == null ? "–" : clock(time)) }, ...lines.map(line)],
    };
    return new uPlot(options, [], box);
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
    const lags = Object.entries(metrics.lag_seconds).map(([shard, values]) => ({ label: `Shard ${shard}`, tone: SHARD_TONES[shard % SHARD_TONES.length], values, dotted: true }));
    draw("events", metrics.times, counts, short);
    draw("lag", metrics.times, lags, lag);
  }

  async function refresh() {
    try {
      if (!document.hidden) show(await Jobsite.api("GET", `${card.dataset.metrics}?hours=${period.value}`, undefined, { quiet: true }));
    } catch (error) {
      // The page's own poll says what is wrong. After a refusal there is no point in going on.
      if (error.status < 500) return;
    }
    clearTimeout(timer);
    timer = setTimeout(refresh, POLL_MILLISECONDS);
  }

  period.onchange = refresh;
  document.addEventListener("themechange", () => charts.forEach((chart) => chart.redraw()));
  new ResizeObserver(() => charts.forEach((chart, box) => chart.setSize({ width: box.clientWidth, height: HEIGHT }))).observe(card);
  refresh();
});
