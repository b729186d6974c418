// A run's graph, read-only, with its counts, its failed stage, and the previews of a development run.
import { el } from "../lib/dom.js";
import { createCanvas } from "../lib/graph/canvas.js";
import { directionOf } from "../lib/graph/keys.js";
import { setCatalog } from "./catalog.js";
import { createDrawing, nameOf, neighbour } from "./cards.js";
import { blank, createPanel, previewTabs, sampleNote } from "./panel.js";

const STYLES = ["graph", "pipeline"].map((name) => new URL(`../../css/${name}.css`, import.meta.url));

// The run's page knows nothing of this panel, and the canvas cannot be measured without its styles.
await Promise.all(
  STYLES.map((href) => new Promise((onload) => document.head.append(el("link", { rel: "stylesheet", href, onload })))),
);

export default async function showRun(root) {
  const { stages, report, catalog } = JSON.parse(root.dataset.shown);
  setCatalog(catalog);
  const host = root.querySelector("[data-canvas]");
  const previews = root.querySelector("[data-panel]");
  const panel = previews && createPanel(previews);
  const canvas = await createCanvas(host, { onSelect: (id) => id && show(nameOf(id)) });
  const { draw, cards } = createDrawing(canvas);

  function show(selected) {
    draw(stages, { selected: panel && selected, report, faults: report.error ? [report.error] : [] });
    const tabs = previewTabs(report, selected, sampleNote());
    panel?.show(tabs.length ? tabs : [{ label: "Rows", content: () => blank("This stage has given no rows.") }]);
  }

  host.addEventListener("keydown", (event) => {
    const [from, direction] = [event.target.dataset.stage, directionOf(event)];
    if (!from || !direction) return;
    event.preventDefault();
    const name = neighbour(canvas, from, direction);
    show(name);
    cards.get(name).focus();
  });
  show(report.error?.stage ?? stages.at(-1).name);
  host.style.setProperty("--content-height", `${canvas.graph.getCellsBBox(canvas.graph.getNodes()).height}px`);
  canvas.fit();
}
