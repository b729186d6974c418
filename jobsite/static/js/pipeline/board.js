// The editor's canvas: selecting, moving, connecting and dropping stages.
import { createCanvas, edgeShape } from "../lib/graph/canvas.js";
import { directionOf } from "../lib/graph/keys.js";
import { NODE_SIZE } from "../lib/graph/layout.js";
import { toast } from "../lib/notices.js";
import { typeOf } from "./catalog.js";
import { cellId, createDrawing, edgeFrom, nameOf, neighbour } from "./cards.js";
import { DRAGGED_TYPE } from "./palette.js";
import { add, connect, disconnect, ERRORS, named, stageOf, whyNotConnect } from "./stages.js";

const NUDGE = 10;
const LEAST_READABLE_ZOOM = 0.65;
const outputAt = ({ cell, port }) => nameOf(cell) + (port === "error" ? ERRORS : "");

export async function createBoard(host, store) {
  const canvas = await createCanvas(host, {
    onSelect: (id) => select(nameOf(id)),
    interacting: store.canEdit && { edgeMovable: false },
    connecting: {
      snap: { radius: 24 },
      allowBlank: false,
      allowLoop: false,
      createEdge: ({ sourceCell, sourceMagnet }) =>
        startLink(outputAt({ cell: sourceCell.id, port: sourceMagnet.getAttribute("port") })),
      validateConnection: ({ targetPort }) => !targetPort || targetPort === "in",
    },
  });
  const { graph } = canvas;
  const { draw, cards } = createDrawing(canvas);
  let isDragging, pointedAt;

  function redraw() {
    // Drawing would take away a connection or a stage in mid-drag.
    if (isDragging) return;
    const { selected, faults, validation, trial } = store;
    const hadFocus = host.contains(document.activeElement);
    draw(store.work.stages, {
      selected,
      faults,
      postponed: validation.postponed,
      report: trial?.logic === store.logic ? trial.report : {},
    });
    if (hadFocus && !host.contains(document.activeElement)) focus();
  }

  function focus() {
    (cards.get(store.selected) ?? host).focus({ preventScroll: true });
  }

  function select(name) {
    // Leaving a field first lets it hand in what was typed.
    host.focus({ preventScroll: true });
    store.update({ selected: name });
    canvas.reveal(cellId(name));
    focus();
  }

  /** Select a new stage. If it is out of view, the whole graph is shown, as long as that stays readable. */
  function welcome(name) {
    const isInView = graph.getGraphArea().containsRect(graph.getCellById(cellId(name)).getBBox());
    const { width, height } = graph.getCellsBBox(graph.getNodes());
    if (!isInView && Math.min(host.clientWidth / width, host.clientHeight / height) > LEAST_READABLE_ZOOM) canvas.fit();
    select(name);
  }

  function startLink(output) {
    const { stages } = store.work;
    const closed = stages.filter(({ name }) => name !== stageOf(output) && whyNotConnect(stages, output, name));
    closed.forEach(({ name }) => cards.get(name).classList.add("is-dim"));
    return graph.createEdge({ ...edgeShape(edgeFrom(output)), zIndex: 2 });
  }

  function finishLink({ edge }) {
    const [output, target] = [outputAt(edge.getSource()), nameOf(edge.getTargetCellId())];
    // The line that was dragged gives way to one that is drawn from the work.
    setTimeout(() => edge.remove());
    const refusal = whyNotConnect(store.work.stages, output, target);
    if (refusal) toast(refusal, "warning");
    else store.editGraph((stages) => connect(stages, output, target));
  }

  /** Put a cross on the connection under the pointer, and on no other. */
  function offerRemoval({ target }) {
    const id = target.closest("[data-cell-id]")?.dataset.cellId;
    if (isDragging || id === pointedAt?.id) return;
    pointedAt?.removeTools();
    pointedAt = graph.getCellById(id);
    if (!pointedAt?.data) return;
    const { output, target: reader } = pointedAt.data;
    const markup = [
      { tagName: "circle", className: "link-remove", attrs: { r: 8 } },
      { tagName: "path", className: "link-remove-cross", attrs: { d: "M -3 -3 3 3 M -3 3 3 -3" } },
    ];
    const onClick = () => store.editGraph((stages) => disconnect(stages, output, nameOf(reader)));
    pointedAt.addTools({ name: "button", args: { markup, distance: "50%", onClick } });
  }

  function move(name, position, field) {
    store.editGraph((stages) => {
      named(stages, name).position = position;
      return name;
    }, field);
  }

  function drop(event) {
    const type = event.dataTransfer.getData(DRAGGED_TYPE);
    if (!type) return;
    event.preventDefault();
    const { x, y } = graph.clientToLocal(event.clientX, event.clientY);
    const position = graph.snapToGrid(graph.localToClient(x - NODE_SIZE.width / 2, y - NODE_SIZE.height / 2)).toJSON();
    const after = event.target.closest("[data-stage]")?.dataset.stage;
    store.editGraph((stages) => add(stages, typeOf({ type }), { after, position }));
    welcome(store.selected);
  }

  function steer(event) {
    const direction = directionOf(event);
    const name = store.selected ?? store.work.stages[0]?.name;
    if (!direction || name === undefined || event.altKey) return;
    event.preventDefault();
    if (!event.shiftKey) return select(store.selected ? neighbour(canvas, name, direction) : name);
    const { x, y } = graph.getCellById(cellId(name)).position();
    move(name, { x: x + direction[0] * NUDGE, y: y + direction[1] * NUDGE }, `${name} position`);
  }

  function endDrag() {
    if (!isDragging) return;
    isDragging = false;
    cards.forEach((card) => card.classList.remove("is-dim"));
    redraw();
  }

  graph.on("cell:mousemove", () => (isDragging = true));
  graph.on("node:magnet:mousedown", () => (isDragging = true));
  // X6 reports the end of a drag from its own listener, which has to come first.
  for (const name of ["pointerup", "pointercancel"]) window.addEventListener(name, () => setTimeout(endDrag));
  graph.on("node:moved", ({ node }) => move(nameOf(node.id), node.position()));
  graph.on("edge:connected", finishLink);
  host.addEventListener("keydown", steer);
  if (store.canEdit) {
    host.addEventListener("mouseover", offerRemoval);
    host.addEventListener(
      "dragover",
      (event) => event.dataTransfer.types.includes(DRAGGED_TYPE) && event.preventDefault(),
    );
    host.addEventListener("drop", drop);
  }
  store.subscribe(redraw);
  canvas.fit();
  return { ...canvas, select, welcome, focus };
}
