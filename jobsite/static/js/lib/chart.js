// Charts, by uPlot: in the theme's colours, as large as their box, and counting from zero.

/** The value of a CSS variable, each time that the chart is drawn. */
export const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(name);

export const bars = (tone, shape) => ({
  fill: colour(tone),
  width: 0,
  points: { show: false },
  paths: uPlot.paths.bars(shape),
});

/** `x` and `y` are the axes' own options, and `xScale` that of the scale. The other options are uPlot's. */
export function createChart(box, data, { height, x, y, xScale = {}, cursor, ...options }) {
  const size = () => ({ width: box.clientWidth, height: height ?? box.clientHeight });
  const axis = { stroke: colour("--ink-soft"), font: "11px Inter", ticks: { show: false } };
  const defaults = {
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false }, ...cursor },
    scales: {
      x: xScale,
      y: { range: (_, least, most) => [Math.min(least, 0) * 1.05, Math.max(most, 0) * 1.05 || (least < 0 ? 0 : 1)] },
    },
    axes: [{ ...axis, size: 26, space: 70, grid: { show: false }, ...x }, {
      ...axis,
      grid: { stroke: colour("--line"), width: 1 },
      ...y,
    }],
  };
  const chart = new uPlot({ ...size(), ...defaults, ...options }, data, box);
  const redraw = () => chart.redraw();
  const observer = new ResizeObserver(() => (box.isConnected ? chart.setSize(size()) : chart.destroy()));
  document.addEventListener("themechange", redraw);
  observer.observe(box);
  (chart.hooks.destroy ??= []).push(() => {
    document.removeEventListener("themechange", redraw);
    observer.disconnect();
  });
  return chart;
}
