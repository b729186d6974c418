// Stages as cards on a canvas, with their faults and counts.
import { el, fill, iconOf } from "../lib/dom.js";
import { card } from "../lib/graph/canvas.js";
import { nextNode } from "../lib/graph/keys.js";
import { counted } from "../lib/words.js";
import { typeOf } from "./catalog.js";
import { propertiesOf } from "./schema.js";
import { ERRORS, linksOf, own, place, stageOf } from "./stages.js";

const TELLING_HINTS = ["dataset", "logstore", "project-file", "path", "table", "url", "sql-expression", "connection"];

/** The setting that says most about a stage, or else its type. */
function summary(stage) {
  const { config_schema, label } = typeOf(stage);
  const properties = propertiesOf(config_schema, config_schema);
  const values = TELLING_HINTS.map((hint) =>
    stage.config[properties.find(({ schema }) => [schema["x-widget"], schema["x-role"]].includes(hint))?.key]
  );
  return values.find((value) => value && typeof value === "string") ?? label;
}

function counts(name, { stages = {}, previews = {} }) {
  const { rows_read, rows_written, skipped } = stages[name] ?? {};
  if (own(previews, name)) return counted(previews[name].count, "row");
  if (rows_written !== undefined) return `${counted(rows_written, "row")} written`;
  if (rows_read !== undefined) return `${counted(rows_read, "row")} read`;
  return skipped && "Skipped";
}

function badge(messages, postponed) {
  if (messages.length) return el("span.stage-mark.tone-danger", { title: messages.join("\n") }, iconOf("alert-circle"));
  return postponed && el("span.stage-mark.tone-neutral", { title: postponed }, iconOf("clock"));
}

function portsOf({ max_inputs, has_output, has_error_output }) {
  return [max_inputs > 0 && "in", has_output && "out", has_error_output && "error"].filter(Boolean).map((id) => ({
    id,
    group: id,
  }));
}

// X6 keeps its cells in plain objects, which a stage named `constructor` would upset.
const CELL_PREFIX = "stage:";
export const cellId = (name) => CELL_PREFIX + name;
export const nameOf = (id) => id && id.slice(CELL_PREFIX.length);

/** What a stage's card says. */
function lookOf(stage, { selected, faults = [], postponed = {}, report = {} }) {
  const { name } = stage;
  const { icon, tone, label } = typeOf(stage);
  return {
    name,
    icon,
    tone,
    label,
    note: counts(name, report) || summary(stage),
    rejected: report.stages?.[name]?.rows_rejected,
    messages: faults.filter((fault) => fault.stage === name).map(({ message }) => message),
    postponed: own(postponed, name),
    isSelected: name === selected,
  };
}

function dress(element, { name, icon, tone, label, note, rejected, messages, postponed, isSelected }) {
  const lost = rejected > 0 && el("span.stage-rejected", {}, `${rejected.toLocaleString("en")} rejected`);
  const { className, children } = card({
    icon,
    tone,
    title: name,
    note: [note, lost],
    badge: badge(messages, postponed),
  });
  const ariaDescription = [label, messages.length && counted(messages.length, "problem")].filter(Boolean).join(", ");
  Object.assign(element, { className, ariaDescription, title: `${name} (${label})`, ariaPressed: isSelected });
  element.classList.toggle("is-selected", isSelected);
  element.classList.toggle("is-faulty", messages.length > 0);
  fill(element, ...children);
}

/** Returns `draw(stages, state)`, and the cards by stage name. A card's element lasts, so that it keeps the focus. */
export function createDrawing(canvas) {
  const cards = new Map();
  const drawn = new WeakMap();

  /** Drawing follows every key press, so only what has changed is touched. */
  function hasChanged(thing, state) {
    const [before, now] = [drawn.get(thing), JSON.stringify(state)];
    drawn.set(thing, now);
    return before !== now;
  }

  function drawShape(stages) {
    const nodes = place(stages.map((stage) => ({ ...stage }))).map((stage) => ({
      id: cellId(stage.name),
      element: cards.get(stage.name),
      position: [stage.position.x, stage.position.y],
      ports: portsOf(typeOf(stage)),
    }));
    const edges = linksOf(stages).map(({ output, target }) => ({
      ...edgeFrom(output),
      output,
      target: cellId(target),
      targetPort: "in",
    }));
    // A faulty draft may hold two stages of one name.
    canvas.show([...new Map(nodes.map((node) => [node.id, node])).values()], edges);
  }

  function draw(stages, state) {
    for (const stage of stages) {
      const { name } = stage;
      if (!cards.has(name)) cards.set(name, el("div", { role: "button", dataset: { stage: name } }));
      const [element, look] = [cards.get(name), lookOf(stage, state)];
      if (hasChanged(element, look)) dress(element, look);
      element.tabIndex = name === (state.selected ?? stages[0].name) ? 0 : -1;
    }
    if (hasChanged(canvas, stages.map(({ config: _, ...shape }) => shape))) drawShape(stages);
  }

  return { draw, cards };
}

export function edgeFrom(output) {
  return {
    source: cellId(stageOf(output)),
    ...(output.endsWith(ERRORS) ? { sourcePort: "error", className: "is-error" } : { sourcePort: "out" }),
  };
}

/** The name of the stage that an arrow key leads to. */
export const neighbour = (canvas, name, direction) => nameOf(nextNode(canvas, cellId(name), direction));
