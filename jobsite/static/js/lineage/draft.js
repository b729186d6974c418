// A schedule that is being edited. Each change asks the server what it would build.
import { api } from "../lib/server.js";
import { latest } from "./controls.js";
import { conditionsOf, editable, saveable } from "./triggers.js";

const LISTS = ["targets", "jobs", "inputs", "excluded"];
const listFor = (
  { kind },
  mark,
) => (kind === "job" ? "jobs" : { target: "targets", input: "inputs", excluded: "excluded" }[mark]);

/** `saved` is the API's reply for an existing schedule. A draft that starts with changes says in `base` what is saved. */
export function createDraft(store, saved, base) {
  const plain = (name) => name.replace(new RegExp(`^${store.project}/`), "");
  const build = {
    type: "single",
    ...saved?.build,
    ...Object.fromEntries(LISTS.map((list) => [list, saved?.build[list].map(plain) ?? []])),
  };

  const plan = latest(
    () => api("POST", `${store.path}/plan`, draft.document()),
    ({ reply, error }) => {
      draft.plan = { reply, error: error?.message };
      if (reply) draft.planned = new Map(reply.nodes.map((node) => [node.id, node]));
      store.add(
        store.draft === draft
          ? [...draft.planned.values()].filter(({ role, trigger }) => trigger || role !== "not_in_schedule").map((
            { id },
          ) => id)
          : [],
      );
    },
  );

  const watching = ({ name }) =>
    conditionsOf(draft.trigger).filter(({ condition }) => plain(condition.dataset_updated ?? "") === name);

  function markTrigger(node, on) {
    const found = watching(node);
    if (on && !found.length) draft.trigger.parts.push({ dataset_updated: node.name });
    if (!on) found.forEach(({ condition, group }) => group.parts.splice(group.parts.indexOf(condition), 1));
  }

  function markRole(node, mark, on) {
    const list = listFor(node, mark);
    // A dataset can be both an input and a target, but neither together with being excluded.
    const rivals = !on || node.kind === "job" ? [] : mark === "excluded" ? ["targets", "inputs"] : ["excluded"];
    [list, ...rivals].forEach((each) => draft.unlist(each, node.name));
    if (on) build[list].push(node.name);
  }

  const draft = {
    name: saved?.name,
    display_name: saved ? saved.display_name || saved.name : "",
    description: saved?.description ?? "",
    branch: saved?.branch ?? store.branch,
    savedBranch: (base ?? saved)?.branch,
    alerts: saved?.alerts ?? {},
    trigger: editable(saved?.trigger),
    build,
    plan: {},
    /** The plan's nodes, by id. */
    planned: new Map(),

    document: () => ({
      display_name: draft.display_name,
      description: draft.description,
      branch: draft.branch,
      build: { ...build, inputs: build.type === "connecting" ? build.inputs : [] },
      trigger: saveable(draft.trigger),
      alerts: draft.alerts,
      version: saved?.version,
    }),

    isChanged: () => JSON.stringify(draft.document()) !== opened,
    base: () => JSON.parse(opened),

    changed() {
      store.update();
      plan();
    },

    unlist: (list, name) => (build[list] = build[list].filter((each) => each !== name)),

    markable: (nodes, mark) =>
      nodes.filter((
        { kind },
      ) => (kind === "job"
        ? mark === "target"
        : kind === "dataset" && (mark !== "input" || build.type === "connecting"))
      ),

    isMarked: (nodes, mark) =>
      draft.markable(nodes, mark).every((
        node,
      ) => (mark === "trigger" ? watching(node).length > 0 : build[listFor(node, mark)].includes(node.name))),

    mark(nodes, mark, on) {
      draft.markable(nodes, mark).forEach((
        node,
      ) => (mark === "trigger" ? markTrigger(node, on) : markRole(node, mark, on)));
      draft.changed();
    },

    save: () =>
      api(saved ? "PUT" : "POST", `${store.path}/schedules${saved ? `/${saved.name}` : ""}`, draft.document()),
  };
  const opened = JSON.stringify(base ?? draft.document());
  return draft;
}
