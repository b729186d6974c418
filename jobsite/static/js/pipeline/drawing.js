// Stages as cards on a canvas, with their faults and counts.
import { card } from "../graph/canvas.js";
import { el, fill } from "../graph/dom.js";
import { typeOf } from "./catalog.js";
import { propertiesOf } from "./schema.js";
import { ERRORS, linksOf, place } from "./stages.js";
import { counted } from "./words.js";

const TELLING_HINTS = ["dataset", "project-file", "path", "table", "url", "sql-expression", "connection"];

/** The setting that says most about a stage, or else its type. */
function summary(stage) {
  const { config_schema, label } = typeOf(stage);
  const properties = propertiesOf(config_schema, config_schema);
  const values = TELLING_HINTS.map((hint) => stage.config[properties.find(({ schema }) => [schema["x-widget"], schema["x-role"]].includes(hint))?.key]);
  return values.find((value) => value && typeof value === "string") ?? label;
}

function counts(name, { stages = {}, previews = {} }) {
  const { rows_read, rows_written, skipped } = stages[name] ?? {};
  if (Object.hasOwn(previews, name)) return counted(previews[name].count, "row");
  if (rows_written !== undefined) return `${counted(rows_written, "row")} written`;
  if (rows_read !== undefined) return `${counted(rows_read, "row")} read`;
  return skipped && "Skipped";
}

function badge(faults, postponed) {
  if (faults.length) return el("span.stage-mark.tone-danger", { title: faults.map(({ message }) => message).join("\n") }, Jobsite.icon("alert-circle"));
  return postponed && el("span.stage-mark.tone-neutral", { title: postponed }, Jobsite.icon("clock"));
}

function portsOf({ max_inputs, has_output, has_error_output }) {
  return [max_inputs > 0 && "in", has_output && "out", has_error_output && "error"].filter(Boolean).map((id) => ({ id, group: id }));
}

/** Returns `draw(stages, state)`, and the cards by stage name. A card's element lasts, so that it keeps the focus. */
export function createDrawing(canvas) {
  const cards = new Map();

  function cardFor(stage, { selected, faults = [], postponed = {}, report = {} }) {
    const { name } = stage;
    const { icon, tone, label } = typeOf(stage);
    const own = faults.filter((fault) => fault.stage === name);
    const rejected = report.stages?.[name]?.rows_rejected;
    const note = [counts(name, report) || summary(stage), rejected > 0 && el("span.stage-rejected", {}, `${rejected.toLocaleString("en")} rejected`)];
    const fresh = card({ icon, tone, title: name, note, badge: badge(own, Object.hasOwn(postponed, name) && postponed[name]) });
    if (!cards.has(name)) cards.set(name, el("div", { role: "button", dataset: { stage: name } }));
    const element = Object.assign(cards.get(name), {
      className: fresh.className,
      title: `${name} (${label})`,
      ariaLabel: [name, label, own.length && counted(own.length, "problem")].filter(Boolean).join(", "),
      ariaPressed: name === selected,
    });
    element.classList.toggle("is-selected", name === selected);
    element.classList.toggle("is-faulty", own.length > 0);
    return fill(element, ...fresh.children);
  }

  function draw(stages, state) {
    const placed = place(stages.map((stage) => ({ ...stage })));
    const nodes = placed.map((stage) => ({
      id: stage.name,
      element: cardFor(stage, state),
      position: [stage.position.x, stage.position.y],
      ports: portsOf(typeOf(stage)),
    }));
    const edges = linksOf(stages).map((link) => ({ ...link, ...edgeFrom(link.output.endsWith(ERRORS) ? "error" : "out"), targetPort: "in" }));
    const tabStop = state.selected ?? stages[0]?.name;
    nodes.forEach(({ id, element }) => (element.tabIndex = id === tabStop ? 0 : -1));
    // A faulty draft may hold two stages of one name.
    canvas.show([...new Map(nodes.map((node) => [node.id, node])).values()], edges);
  }

  return { draw, cards };
}

export const edgeFrom = (sourcePort) => ({ sourcePort, className: sourcePort === "error" ? "is-error" : "" });

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
export const directionOf = ({ key }) => DIRECTIONS[key];

/** The name of the stage that an arrow key leads to. */
export function neighbour(canvas, name, [dx, dy]) {
  const from = canvas.graph.getCellById(name).position();
  const ahead = canvas.graph.getNodes().map((node) => {
    const [x, y] = [node.position().x - from.x, node.position().y - from.y];
    return { name: node.id, along: x * dx + y * dy, across: Math.abs(x * dy + y * dx) };
  });
  const distance = ({ along, across }) => along + 2 * across;
  return ahead.filter(({ along }) => along > 0).sort((a, b) => distance(a) - distance(b))[0]?.name ?? name;
}
