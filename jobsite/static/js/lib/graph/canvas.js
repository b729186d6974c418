// A themed canvas for a directed graph, with pan, zoom, fit and automatic left-to-right layout.
//
// The page links css/graph.css and gives the host element a height. Then, in a module:
//
//   const canvas = await createCanvas(host, { onSelect: (id, event) => … });   // id is null for the background
//   canvas.show(
//     [{ id: "a", element: card({ icon: "table", title: "flights", note: "336,776 rows", tone: "success" }) }, …],
//     [{ source: "a", target: "b", className: "is-dashed" }, …],               // also is-active, is-dim, is-error
//   );
//   canvas.fit();                                                              // also canvas.reveal(id)
//
// `show` may be called again and again: it changes only what differs. A node's `element` is any HTML of
// `size` (see NODE_SIZE), and stays yours to change, for instance by the classes `is-selected` and `is-dim`.
// An id is text other than the keys of every object (`constructor`, …), so give users' names a prefix.
// Nodes are laid out automatically unless all have a `position`, `[x, y]`; `arrange` in layout.js gives those.
// A node may have `ports`, `[{ id, group: "in" | "out" | "error" }]`, which an edge names as `sourcePort` and `targetPort`.
// Other options go to AntV X6, whose graph is `canvas.graph`; `canvas.tools` holds the zoom buttons, and takes more.
import { el, iconButton, iconOf, loadScript } from "../dom.js";
import { arrange, NODE_SIZE } from "./layout.js";

const X6_URL = new URL("../../../vendor/x6-3.1.8/x6.min.js", import.meta.url).href;
const MARGIN = 28;
const ZOOM_STEP = 1.25;
const contents = new WeakMap();

const portGroup = (position, name, title) => ({
  position,
  markup: [{
    tagName: "circle",
    selector: "dot",
    className: ["graph-port", `graph-port-${name}`],
    children: [{ tagName: "title", textContent: title }],
  }],
  attrs: { dot: { r: 5, magnet: name === "in" ? "passive" : true } },
});

async function loadLibrary() {
  await loadScript(X6_URL);
  // Its styles are in graph.css, as a Content-Security-Policy forbids injected ones.
  X6.Config.autoInsertCSS = false;
  X6.Graph.registerConnector("curve", curve, true);
  const content = {
    tagName: "div",
    ns: "http://www.w3.org/1999/xhtml",
    selector: "foContent",
    className: "graph-content",
  };
  X6.Shape.HTML.register({
    shape: "element",
    html: (node) => contents.get(node),
    effect: ["revision"],
    markup: [{ tagName: "rect", selector: "body" }, { tagName: "foreignObject", selector: "fo", children: [content] }],
    ports: {
      groups: {
        in: portGroup("left", "in", "Input"),
        out: portGroup("right", "out", "Output"),
        error: portGroup("bottom", "error", "Rejected rows"),
      },
    },
  });
}

/** The usual look of a node. `badge` is an element or text for its right edge; `tone` is a status tone. */
export function card({ icon, title, note, badge, tone = "neutral" }) {
  return el(
    `div.graph-card.tone-${tone}`,
    { title },
    el("span.graph-card-icon", {}, iconOf(icon)),
    el("span.graph-card-text", {}, el("strong", {}, title), el("span", {}, note)),
    badge,
  );
}

/** What X6 needs to draw an edge. */
export function edgeShape({ source, target, sourcePort, targetPort, className = "" }) {
  return {
    source: sourcePort ? { cell: source, port: sourcePort } : { cell: source, anchor: "right" },
    target: targetPort ? { cell: target, port: targetPort } : { cell: target, anchor: "left" },
    connector: { name: "curve", args: { downwards: sourcePort === "error", inset: targetPort ? 6 : 1 } },
    zIndex: 0,
    attrs: {
      line: {
        class: `graph-edge ${className}`,
        stroke: null,
        strokeWidth: null,
        targetMarker: { name: "block", size: 7, fill: "context-stroke", stroke: "none" },
      },
    },
  };
}

function curve(from, to, _vertices, { downwards, inset }) {
  const [x, y, isBackwards] = [to.x - inset, to.y, to.x < from.x];
  const bend = isBackwards ? 36 : Math.max(24, Math.min((to.x - from.x) / 2, 140));
  const leaving = `M ${from.x} ${from.y} C ${downwards ? `${from.x} ${from.y + 50}` : `${from.x + bend} ${from.y}`}`;
  const arriving = `${x - bend} ${y} ${x} ${y}`;
  if (!isBackwards || downwards) return `${leaving} ${arriving}`;
  // Go back between the two nodes' rows, or below them if they share one.
  const lane = Math.abs(y - from.y) > NODE_SIZE.height
    ? (from.y + y) / 2
    : Math.max(from.y, y) + NODE_SIZE.height * 0.75;
  return `${leaving} ${from.x + bend} ${lane} ${from.x} ${lane} H ${x} C ${x - bend} ${lane} ${arriving}`;
}

export async function createCanvas(host, { size = NODE_SIZE, onSelect, ...options } = {}) {
  await loadLibrary();
  const surface = el("div");
  const zoom = (factor) => () => graph.zoomTo(graph.zoom() * factor);
  const tools = el(
    "div.graph-tools",
    {},
    iconButton("minus", "Zoom out", zoom(1 / ZOOM_STEP)),
    iconButton("plus", "Zoom in", zoom(ZOOM_STEP)),
    iconButton("maximize", "Fit to view", fit),
  );
  host.classList.add("graph");
  host.append(el("div.graph-frame", {}, surface), tools);
  const graph = new X6.Graph({
    container: surface,
    autoResize: true,
    async: false,
    interacting: false,
    clickThreshold: 2,
    preventDefaultContextMenu: false,
    scaling: { min: 0.03, max: 2 },
    mousewheel: { enabled: true, modifiers: ["ctrl", "meta"], factor: 1.1 },
    ...options,
    connecting: { connectionPoint: "anchor", ...options.connecting },
  });
  graph.on("node:click", ({ node, e }) => onSelect?.(node.id, e));
  graph.on("blank:click", ({ e }) => onSelect?.(null, e));
  // The browser scrolls to a focused node, which would shift everything that X6 measures.
  surface.addEventListener("scroll", () => surface.scrollTo(0, 0));
  surface.addEventListener(
    "focusin",
    ({ target }) => target.matches(":focus-visible") && reveal(target.closest("[data-cell-id]")?.dataset.cellId),
  );

  function showNode({ id, element, ports = [] }, [x, y]) {
    const node = graph.getCellById(id) ?? graph.createNode({ shape: "element", id, zIndex: 1, ...size });
    node.position(x, y);
    node.prop("ports/items", ports, { rewrite: true });
    if (contents.get(node) !== element) {
      contents.set(node, element);
      node.prop("revision", (node.prop("revision") ?? 0) + 1);
    }
    return node;
  }

  function show(nodes, edges) {
    const placed = nodes.every(({ position }) => position) ? null : arrange(nodes.map(({ id }) => id), edges, size);
    const edgesById = new Map(edges.map((edge) => [JSON.stringify(edge), edge]));
    const wanted = new Set([...nodes.map(({ id }) => id), ...edgesById.keys()]);
    graph.removeCells(graph.getCells().filter((cell) => !wanted.has(cell.id)));
    const cells = nodes.map((node) => showNode(node, placed?.get(node.id) ?? node.position));
    edgesById.forEach((edge, id) =>
      graph.hasCell(id) || cells.push(graph.createEdge({ id, data: edge, ...edgeShape(edge) }))
    );
    graph.addCell(cells.filter((cell) => !graph.hasCell(cell.id)));
  }

  function fit() {
    graph.resize(host.clientWidth, host.clientHeight);
    if (graph.getCellCount()) graph.zoomToRect(graph.getCellsBBox(graph.getNodes()), { padding: MARGIN, maxScale: 1 });
    else graph.translate(MARGIN, host.clientHeight / 3);
  }

  /** Pan as little as it takes to bring a node into view. */
  function reveal(id) {
    const node = graph.getCellById(id);
    if (!node) return;
    const box = graph.localToGraph(node.getBBox());
    const shift = (start, end, room) => (start < 0 ? MARGIN - start : end > room ? room - MARGIN - end : 0);
    graph.translateBy(shift(box.left, box.right, host.clientWidth), shift(box.top, box.bottom, host.clientHeight));
  }

  return { graph, tools, show, fit, reveal };
}
