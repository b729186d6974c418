// The lineage as the server gave it, and which part of it is shown and selected.
import { isPressing } from "../lib/focus.js";
import { api, pause } from "../lib/server.js";
import { Store } from "../lib/store.js";

const PRESS_MILLISECONDS = 100;
const FILE = { kind: "file", schedules: [], waiting_schedules: [] };

export class LineageStore extends Store {
  nodes = new Map();
  edges = [];
  shown = new Set();
  selected = new Set();
  /** In scheduler mode, the schedule that is being edited. */
  draft = null;
  #loading = Promise.resolve();

  constructor(project, branch, colouring = "freshness") {
    super();
    this.update({ project, branch, colouring, path: `/projects/${project}`, branches: [branch] });
  }

  async #fetch(branch, quiet) {
    const lineage = await api("GET", `${this.path}/lineage?branch=${branch}`, undefined, { quiet });
    const { files, triggers, schedules, branches } = lineage;
    const nodes = [...lineage.nodes, ...files.map((file) => ({ ...file, ...FILE }))];
    const edges = [
      ...lineage.edges,
      ...files.flatMap(({ id, readers }) => readers.map((reader) => [id, reader])),
      ...triggers.map((ends) => [...ends, "is-dashed"]),
    ];
    while (quiet && isPressing()) await pause(PRESS_MILLISECONDS);
    const byId = new Map(nodes.map((node) => [node.id, { ...node, upstream: [], downstream: [] }]));
    for (const [source, target] of edges) {
      byId.get(source).downstream.push(target);
      byId.get(target).upstream.push(source);
    }
    const wasWhole = this.nodes.size > 0 && this.shown.size === this.nodes.size;
    Object.assign(this, { nodes: byId, edges, schedules, branch, branches });
    this.show(wasWhole ? byId.keys() : this.shown);
  }

  /** Of that branch, or else afresh. Loads take turns, so that a late reply cannot bring an earlier branch back. */
  load(branch, { quiet = false } = {}) {
    return (this.#loading = this.loaded().then(() => this.#fetch(branch ?? this.branch, quiet)));
  }

  loaded = () => this.#loading.catch(() => {});
  isBranchKnown = () => this.branches.includes(this.branch);
  selection = () => [...this.selected].map((id) => this.nodes.get(id));
  add = (ids) => this.show([...this.shown, ...ids]);

  show(ids) {
    this.shown = new Set([...ids].filter((id) => this.nodes.has(id)));
    this.select(this.selected);
  }

  select(ids) {
    this.update({ selected: new Set([...ids].filter((id) => this.shown.has(id))) });
  }

  /** Those nodes and all that lies "upstream" or "downstream" of them. */
  reach(ids, direction) {
    const found = new Set(ids);
    for (const id of found) this.nodes.get(id)?.[direction].forEach((next) => found.add(next));
    return found;
  }

  /** The page of what a document in this project would call `name`, in a list such as "datasets". */
  urlOf(list, name) {
    const [own, home = this.project] = name.split("/").reverse();
    return `/projects/${home}/${list}/${own}`;
  }
}
