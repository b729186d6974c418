// Where nodes go. The usual layout keeps a lane free for each long edge, which makes a large graph slow and mostly empty.
import { arrange, GAP } from "../lib/graph/layout.js";

const MOST_WITH_LANES = 80;
// Rows to the square root of the number of nodes, for a block about as wide as a window.
const TALLNESS = 1.5;

/** As `arrange`. */
export function place(ids, edges, size) {
  if (ids.length <= MOST_WITH_LANES && edges.length <= 2 * MOST_WITH_LANES) return arrange(ids, edges, size);
  const nodes = new Map(ids.map((id) => [id, { id, parents: [], children: [] }]));
  for (const { source, target } of edges) {
    nodes.get(source).children.push(nodes.get(target));
    nodes.get(target).parents.push(nodes.get(source));
  }
  const mostRows = Math.ceil(TALLNESS * Math.sqrt(ids.length));
  const places = new Map();
  let column = 0;
  for (const layer of layersOf([...nodes.values()])) {
    const heights = new Map(
      layer.map((node) => [node, mean(node.parents.flatMap(({ id }) => places.get(id)?.[1] ?? []))]),
    );
    const columns = Math.ceil(layer.length / mostRows);
    const rows = Math.ceil(layer.length / columns);
    layer.sort((a, b) => heights.get(a) - heights.get(b)).forEach(({ id }, index) => {
      places.set(id, [
        (column + (index % columns)) * (size.width + GAP.x),
        (Math.floor(index / columns) - rows / 2) * (size.height + GAP.y),
      ]);
    });
    column += columns;
  }
  return places;
}

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / (values.length || 1);

/** Each node comes after its parents, except where a cycle has to be entered. */
function* layersOf(nodes) {
  const waiting = new Map(nodes.map((node) => [node, node.parents.length]));
  while (waiting.size) {
    const ready = [...waiting.keys()].filter((node) => !waiting.get(node));
    const layer = ready.length ? ready : [waiting.keys().next().value];
    layer.forEach((node) => waiting.delete(node));
    layer.flatMap(({ children }) => children).forEach((child) =>
      waiting.has(child) && waiting.set(child, waiting.get(child) - 1)
    );
    yield layer;
  }
}
