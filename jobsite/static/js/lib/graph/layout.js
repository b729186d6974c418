// Automatic left-to-right layout.
import { Graph, layout } from "../../../vendor/dagre-3.1.5/dagre.esm.js";

export const NODE_SIZE = { width: 190, height: 60 };
export const GAP = { x: 60, y: 30 };
// Past this many edges the tightest ranking takes seconds.
const MANY_EDGES = 300;

/** A Map from each id to its top left corner, `[x, y]`. Edges are `{ source, target }`. */
export function arrange(ids, edges, size = NODE_SIZE) {
  // Keyed by number, as dagre keeps nodes in plain objects and an id may be any text.
  const numbers = new Map(ids.map((id, number) => [id, `n${number}`]));
  const ranker = edges.length > MANY_EDGES ? "tight-tree" : "network-simplex";
  const graph = new Graph().setGraph({ rankdir: "LR", ranksep: GAP.x, nodesep: GAP.y, ranker });
  numbers.forEach((number) => graph.setNode(number, { ...size }));
  edges.forEach(({ source, target }) => graph.setEdge(numbers.get(source), numbers.get(target), {}));
  layout(graph);
  const corner = ({ x, y }) => [Math.round(x - size.width / 2), Math.round(y - size.height / 2)];
  return new Map(ids.map((id) => [id, corner(graph.node(numbers.get(id)))]));
}
