// What can be done to a list of stages. An output is a stage's name, or that with ERRORS.
import { arrange, GAP, NODE_SIZE } from "../lib/graph/layout.js";
import { typeOf } from "./catalog.js";
import { startingValue } from "./schema.js";

export const ERRORS = ".errors";
const NAME = /^\w[\w-]{0,63}$/;

export const stageOf = (output) => (output.endsWith(ERRORS) ? output.slice(0, -ERRORS.length) : output);
export const named = (stages, name) => stages.find((stage) => stage.name === name);
/** What the server said of a stage, whose name may also be one that every object has. */
export const own = (byStage, name) => (Object.hasOwn(byStage, name) ? byStage[name] : undefined);
const isTaken = (stages, name) => stages.some((stage) => stage.name.toLowerCase() === name.toLowerCase());

export function outputsOf(stage) {
  const { has_output, has_error_output } = typeOf(stage);
  return [has_output && stage.name, has_error_output && stage.name + ERRORS].filter(Boolean);
}

export function linksOf(stages) {
  const outputs = new Set(stages.flatMap(outputsOf));
  const links = stages.flatMap(({ name, inputs }) =>
    inputs.map((output) => ({ output, source: stageOf(output), target: name }))
  );
  return links.filter(({ output }) => outputs.has(output));
}

/** Give a position to each stage that lacks one. */
export function place(stages) {
  if (stages.every((stage) => stage.position)) return stages;
  const links = linksOf(stages);
  const corners = arrange(stages.map((stage) => stage.name), links);
  // Rejected rows leave a stage at its bottom, so turn the layout over if it has them go up.
  const drops = links.filter(({ output }) => output.endsWith(ERRORS)).map(({ source, target }) =>
    corners.get(target)[1] - corners.get(source)[1]
  );
  const downwards = drops.reduce((sum, drop) => sum + Math.sign(drop), 0) < 0 ? -1 : 1;
  for (const stage of stages) {
    const [x, y] = corners.get(stage.name);
    stage.position ??= freeSpot(stages, { x, y: y * downwards });
  }
  return stages;
}

export function rearrange(stages) {
  stages.forEach((stage) => (stage.position = null));
  place(stages);
}

function freeSpot(stages, { x, y }) {
  const covers = ({ position }) =>
    position && Math.abs(position.x - x) < NODE_SIZE.width && Math.abs(position.y - y) < NODE_SIZE.height;
  while (stages.some(covers)) y += NODE_SIZE.height + GAP.y;
  return { x, y };
}

function freeName(stages, wanted) {
  const stem = wanted.replace(/_\d+$/, "").slice(0, 58);
  for (let number = 1;; number++) if (!isTaken(stages, `${stem}_${number}`)) return `${stem}_${number}`;
}

/** Add a stage of that type, fed by the stage `after` if it can be. Returns its name. */
export function add(stages, type, { after, position }) {
  const parent = type.max_inputs > 0 && stages.find((stage) => stage.name === after && typeOf(stage).has_output);
  const topLeft = stages.map((stage) => stage.position).sort((a, b) => a.x - b.x || a.y - b.y)[0] ?? { x: 0, y: 0 };
  const spot = parent
    ? { x: parent.position.x + NODE_SIZE.width + GAP.x, y: parent.position.y }
    : (position ?? topLeft);
  const name = freeName(stages, type.type);
  const config = startingValue(type.config_schema, type.config_schema);
  stages.push({ name, type: type.type, inputs: parent ? [parent.name] : [], config, position: freeSpot(stages, spot) });
  return name;
}

export function duplicate(stages, name) {
  const original = named(stages, name);
  stages.push({ ...original, name: freeName(stages, name), position: freeSpot(stages, original.position) });
  return stages.at(-1).name;
}

/** Add a copy of a stage, perhaps of another pipeline, fed by the stage `after` if it can be. Returns its name. */
export function paste(stages, copied, after) {
  const wanted = NAME.test(copied.name) ? copied.name : copied.type;
  const name = isTaken(stages, wanted) ? freeName(stages, wanted) : wanted;
  Object.assign(named(stages, add(stages, typeOf(copied), { after })), { name, config: copied.config });
  return name;
}

export function remove(stages, name) {
  stages.splice(stages.indexOf(named(stages, name)), 1);
  stages.forEach((stage) => (stage.inputs = stage.inputs.filter((output) => stageOf(output) !== name)));
}

export function whyNotRename(stages, name, wanted) {
  if (!NAME.test(wanted)) return "Use up to 64 letters, digits, `_` and `-`.";
  if (isTaken(stages.filter((stage) => stage.name !== name), wanted)) return `Another stage is named \`${wanted}\`.`;
}

export function rename(stages, name, wanted) {
  named(stages, name).name = wanted;
  const follow = (output) => (stageOf(output) === name ? wanted + output.slice(name.length) : output);
  stages.forEach((stage) => (stage.inputs = stage.inputs.map(follow)));
}

/** The stage and all that it feeds, directly or not. */
export function downstream(stages, name) {
  const found = new Set([name]);
  // A Set's loop also visits what is added meanwhile.
  for (const source of found) {
    stages.forEach((stage) => stage.inputs.some((output) => stageOf(output) === source) && found.add(stage.name));
  }
  return found;
}

const readsOnlyNew = ({ config }) => config.incremental || config.only_new || config.mark_column;
const belowIncrements = (stages) =>
  new Set(stages.filter(readsOnlyNew).flatMap(({ name }) => [...downstream(stages, name)]));

/** A snapshot that an edit has just put below an incremental source would keep only one run's rows, so it appends. */
export function appendIncrements(before, stages) {
  const [fedBefore, fed] = [before, stages].map(belowIncrements);
  const wasFed = (name, index) =>
    fedBefore.has(name) || (before.length === stages.length && fedBefore.has(before[index].name));
  stages.forEach(({ name, type, config }, index) => {
    const isSnapshot = type === "write_dataset" && (config.mode ?? "snapshot") === "snapshot" && !config.latest_only;
    if (isSnapshot && fed.has(name) && !wasFed(name, index)) config.mode = "append";
  });
}

export function whyNotConnect(stages, output, name) {
  const target = named(stages, name);
  const most = typeOf(target).max_inputs;
  if (most === 0) return `\`${name}\` is a source, and takes no input.`;
  if (target.inputs.includes(output)) return "These two are connected already.";
  if (most > 1 && target.inputs.length >= most) return `\`${name}\` has all its ${most} inputs. Remove one first.`;
  if (downstream(stages, name).has(stageOf(output))) return "That would make a cycle.";
}

/** A stage that takes one input gives up the one that it had. */
export function connect(stages, output, name) {
  const target = named(stages, name);
  target.inputs = typeOf(target).max_inputs === 1 ? [output] : [...target.inputs, output];
}

export function disconnect(stages, output, name) {
  const target = named(stages, name);
  target.inputs = target.inputs.filter((input) => input !== output);
}
