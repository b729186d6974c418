// The shown nodes on the canvas: their cards, their places, and selecting them.
import { el, fill, iconOf } from "../lib/dom.js";
import { card, createCanvas } from "../lib/graph/canvas.js";
import { directionOf, nextNode } from "../lib/graph/keys.js";
import { colouringOf, kindOf, TRIGGER_LOOK } from "./colours.js";
import { place } from "./places.js";

const SIZE = { width: 204, height: 56 };
// Below these zooms a card gives up its icon, its note and, as nothing could be read, its name.
const ZOOM_CLASSES = { "is-small": 0.85, "is-smaller": 0.6, "is-far": 0.3 };
// So few nodes are shown at a size that can be read, although some may then be out of view.
const [FEW, READABLE] = [8, 0.42];
// Of a name at its largest; see lineage.css.
const [LETTERS_PER_LINE, LINE_HEIGHT] = [11, 30];
const HANDLES = { upstream: "chevron-left", downstream: "chevron-right" };

const titleOf = ({ kind, name, table }) => table ?? (kind === "file" ? name : name.split("/").at(-1));

function handle([direction, count]) {
  return count > 0 &&
    el(
      `span.lineage-handle.is-${direction}`,
      { title: `Show ${count} more ${direction}`, dataset: { direction } },
      iconOf(HANDLES[direction]),
    );
}

export async function createBoard(host, store, onPick) {
  const canvas = await createCanvas(host, { size: SIZE, onSelect: (id, event) => pick(id && Number(id), event) });
  const cards = new Map();
  let laidOut;

  function pick(id, event) {
    const direction = event.target.closest("[data-direction]")?.dataset.direction;
    if (direction) return store.add(store.nodes.get(id)[direction]);
    const kept = new Set(event.shiftKey || event.ctrlKey || event.metaKey ? store.selected : []);
    if (id && !kept.delete(id)) kept.add(id);
    store.select(kept);
    if (id) onPick(id);
  }

  /** A card's element lasts, so that it keeps the focus, and is filled again only when it would look different. */
  function drawCard(node, { lookOf, detailOf }) {
    if (!cards.has(node.id)) {
      cards.set(node.id, { element: el("div", { role: "button", dataset: { id: node.id, node: node.name } }) });
    }
    const drawn = cards.get(node.id);
    const { tone, icon } = lookOf(node);
    const label = detailOf(node) ?? lookOf(node).label;
    const isTrigger = !!store.draft?.planned.get(node.id)?.trigger;
    const hidden = Object.keys(HANDLES).map((
      direction,
    ) => [direction, node[direction].filter((id) => !store.shown.has(id)).length]);
    const signature = JSON.stringify([label, tone, isTrigger, hidden]);
    if (drawn.signature !== signature) {
      const home = node.kind !== "file" && node.name.split("/").at(-2);
      const fresh = card({
        icon: kindOf(node).icon,
        tone,
        title: titleOf(node),
        note: [iconOf(icon), label],
        badge: home && el("span.lineage-home", {}, home),
      });
      const badge = isTrigger && el("span.lineage-trigger", {}, iconOf(TRIGGER_LOOK.icon), TRIGGER_LOOK.label);
      const inWords = [...new Set([node.name, kindOf(node).label, label, isTrigger && TRIGGER_LOOK.label])].filter(
        Boolean,
      ).join(", ");
      fill(
        Object.assign(drawn.element, { className: `${fresh.className} is-tinted`, title: inWords }),
        ...fresh.children,
        badge,
        hidden.map(handle),
      );
      drawn.signature = signature;
    }
    drawn.element.classList.toggle("is-selected", store.selected.has(node.id));
    drawn.element.ariaPressed = store.selected.has(node.id);
    return drawn.element;
  }

  function draw() {
    const ids = [...store.nodes.keys()].filter((id) => store.shown.has(id));
    const colouring = colouringOf(store);
    const elements = ids.map((id) => drawCard(store.nodes.get(id), colouring));
    const [tabStop = ids[0]] = store.selected;
    elements.forEach((element, index) => (element.tabIndex = ids[index] === tabStop ? 0 : -1));
    const pairs = store.edges.filter(([source, target]) => store.shown.has(source) && store.shown.has(target));
    if (laidOut !== (laidOut = JSON.stringify([ids, pairs]))) layOut(ids, elements, pairs);
    host.classList.toggle("has-selection", store.selected.size > 0);
    for (const edge of canvas.graph.getEdges()) {
      const isActive = [edge.data.source, edge.data.target].some((id) => store.selected.has(Number(id)));
      canvas.graph.findViewByCell(edge).container.classList.toggle("is-selected", isActive);
    }
  }

  function layOut(ids, elements, pairs) {
    const edges = pairs.map(([source, target, className]) => ({ source: `${source}`, target: `${target}`, className }));
    const longest = Math.max(0, ...ids.map((id) => titleOf(store.nodes.get(id)).length));
    const height = Math.max(SIZE.height, Math.ceil(longest / LETTERS_PER_LINE) * LINE_HEIGHT - 10);
    const places = place(ids.map(String), edges, { ...SIZE, height });
    canvas.show(
      ids.map((id, index) => ({ id: `${id}`, element: elements[index], position: places.get(`${id}`) })),
      edges,
    );
    fit();
  }

  function fit() {
    canvas.fit();
    if (store.shown.size <= FEW && canvas.graph.zoom() < READABLE) canvas.graph.zoomTo(READABLE);
  }

  canvas.graph.on("scale", ({ sx }) => {
    host.style.setProperty("--zoom", sx);
    Object.entries(ZOOM_CLASSES).forEach(([name, below]) => host.classList.toggle(name, sx < below));
  });
  host.tabIndex = -1;
  host.addEventListener("keydown", (event) => {
    const { id } = event.target.dataset;
    if (event.key === "Escape") store.select([]);
    else if (event.key === "a" && (event.ctrlKey || event.metaKey)) store.select(store.shown);
    else if (id && ["Enter", " "].includes(event.key)) pick(Number(id), event);
    else if (id && directionOf(event)) cards.get(Number(nextNode(canvas, id, directionOf(event)))).element.focus();
    else return;
    event.preventDefault();
  });
  store.subscribe(draw);

  /** Bring a node to the middle, at a size at which it can be read. */
  function centre(id) {
    canvas.graph.zoomTo(Math.max(canvas.graph.zoom(), 0.8));
    canvas.graph.centerCell(canvas.graph.getCellById(`${id}`));
  }

  /** After the room has changed. A view that the user has zoomed into stays. */
  function keepInView(id) {
    const box = canvas.graph.localToGraph(
      canvas.graph.getCellsBBox(canvas.graph.getNodes()) ?? { x: 0, y: 0, width: 0, height: 0 },
    );
    if (box.left >= 0 && box.right <= canvas.graph.options.width) fit();
    else if (id) canvas.reveal(`${id}`);
  }

  return { centre, keepInView };
}
