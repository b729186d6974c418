// A job's durations: one bar for each run, which a click opens.
Jobsite.onLoad("[data-durations]", (box) => {
  const HEIGHT = 150;
  const FEWEST_SLOTS = 30;
  const runs = JSON.parse(box.dataset.durations);
  const pointed = box.closest(".card").querySelector("[data-pointed]");
  const colour = (name) => () => getComputedStyle(box).getPropertyValue(name);
  const longest = Math.max(...runs.map((run) => run.seconds));
  const [unit, size] = Object.entries({ h: 3600, m: 60, s: 1 }).find(([, size]) => longest >= 2 * size) ?? ["ms", 0.001];
  const lengths = (failed) => runs.map((run) => (run.failed === failed ? run.seconds / size : null));
  const bars = (tone) => ({ fill: colour(tone), width: 0, points: { show: false }, paths: uPlot.paths.bars({ size: [0.7, 24], radius: 0.15 }) });
  const axis = { stroke: colour("--ink-soft"), font: "11px Inter", ticks: { show: false }, grid: { stroke: colour("--line"), width: 1 } };

  const chart = new uPlot(
    {
      width: box.clientWidth,
      height: HEIGHT,
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      scales: {
        x: { time: false, range: [-0.5, Math.max(runs.length, FEWEST_SLOTS) - 0.5] },
        y: { range: (_, least, most) => [0, most * 1.05 || 1] },
      },
      axes: [
        { ...axis, size: 24, space: 70, incrs: [1, 2, 5, 10, 20, 50], grid: { show: false }, values: (_, slots) => slots.map((slot) => (runs[slot] ? `#${runs[slot].id}` : "")) },
        { ...axis, values: (_, marks) => marks.map((mark) => mark + unit) },
      ],
      series: [{}, bars("--success"), bars("--danger")],
      hooks: { setCursor: [({ cursor }) => (pointed.textContent = runs[cursor.idx]?.label ?? "")] },
    },
    [[...runs.keys()], lengths(false), lengths(true)],
    box,
  );

  chart.over.onclick = () => runs[chart.cursor.idx] && location.assign(runs[chart.cursor.idx].url);
  const redraw = () => chart.redraw();
  document.addEventListener("themechange", redraw);
  new ResizeObserver(() => {
    if (box.isConnected) return chart.setSize({ width: box.clientWidth, height: HEIGHT });
    document.removeEventListener("themechange", redraw);
    chart.destroy();
  }).observe(box);
});
