// Moving over a canvas with the arrow keys.

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
export const directionOf = ({ key }) => DIRECTIONS[key];

/** The id of the node that an arrow key leads to. */
export function nextNode(canvas, id, [dx, dy]) {
  const from = canvas.graph.getCellById(id).position();
  const ahead = canvas.graph.getNodes().map((node) => {
    const [x, y] = [node.position().x - from.x, node.position().y - from.y];
    return { id: node.id, along: x * dx + y * dy, across: Math.abs(x * dy + y * dx) };
  });
  const distance = ({ along, across }) => along + 2 * across;
  return ahead.filter(({ along }) => along > 0).sort((a, b) => distance(a) - distance(b))[0]?.id ?? id;
}
