// The lineage as the server gave it, and which part of it is shown and selected.
import { isPressing } from "../focus.js";

const PRESS_MILLISECONDS = 100;

export function createStore(project, branch) {
  const listeners = [];
  let loading = Promise.resolve();

  async function fetchLineage(branch, quiet) {
    const { nodes, edges, schedules, branches } = await Jobsite.api("GET", `${store.path}/lineage?branch=${branch}`, undefined, { quiet });
    while (quiet && isPressing()) await new Promise((resolve) => setTimeout(resolve, PRESS_MILLISECONDS));
    const byId = new Map(nodes.map((node) => [node.id, { ...node, upstream: [], downstream: [] }]));
    for (const [source, target] of edges) {
      byId.get(source).downstream.push(target);
      byId.get(target).upstream.push(source);
    }
    const wasWhole = store.nodes.size > 0 && store.shown.size === store.nodes.size;
    Object.assign(store, { nodes: byId, edges, schedules, branch, branches });
    store.show(wasWhole ? byId.keys() : store.shown);
  }

  const store = {
    project,
    branch,
    path: `/projects/${project}`,
    branches: [branch],
    nodes: new Map(),
    shown: new Set(),
    selected: new Set(),
    colouring: "freshness",
    /** In scheduler mode, the schedule that is being edited. */
    draft: null,

    watch: (listener) => listeners.push(listener),
    changed: () => listeners.forEach((listener) => listener()),
    selection: () => [...store.selected].map((id) => store.nodes.get(id)),

    /** Of that branch, or else afresh. Loads take turns, so that a late reply cannot bring an earlier branch back. */
    load: (branch, { quiet = false } = {}) => (loading = loading.catch(() => {}).then(() => fetchLineage(branch ?? store.branch, quiet))),
    loaded: () => loading.catch(() => {}),
    isBranchKnown: () => store.branches.includes(store.branch),

    show(ids) {
      store.shown = new Set([...ids].filter((id) => store.nodes.has(id)));
      store.select(store.selected);
    },

    add: (ids) => store.show([...store.shown, ...ids]),

    select(ids) {
      store.selected = new Set([...ids].filter((id) => store.shown.has(id)));
      store.changed();
    },

    /** Those nodes and all that lies "upstream" or "downstream" of them. */
    reach(ids, direction) {
      const found = new Set(ids);
      for (const id of found) store.nodes.get(id)?.[direction].forEach((next) => found.add(next));
      return found;
    },

    /** The page of what a document in this project would call `name`, in a list such as "datasets". */
    urlOf(list, name) {
      const [own, home = project] = name.split("/").reverse();
      return `/projects/${home}/${list}/${own}`;
    },
  };
  return store;
}
