// "Manage schedules": the project's schedules, and entering and leaving scheduler mode.
import { el, fill, iconButton } from "../graph/dom.js";
import { attempt, button, hint, section, state } from "./controls.js";
import { createDraft } from "./draft.js";
import { createScheduler } from "./scheduler.js";

const MOST_LISTED = 50;
const HIDDEN = '"(hidden)"';

/** `open(true)` shows the panel anew, and `open(false)` closes it. */
export function createManaging(store, canCreate, open) {
  // What "Exit schedule" left unsaved.
  let setAside = null;

  function enter(draft) {
    [store.draft, setAside] = [draft, null];
    open(true);
    draft.changed();
  }

  function leave(keepOpen) {
    store.draft = null;
    open(keepOpen);
    store.changed();
  }

  function startNew() {
    const draft = createDraft(store);
    draft.mark(store.selection(), "target", true);
    enter(draft);
  }

  async function edit(name) {
    const saved = await Jobsite.api("GET", `${store.path}/schedules/${name}`);
    if (JSON.stringify([saved.build, saved.trigger]).includes(HIDDEN)) throw new Error(`\`${name}\` names something that you cannot see, so you cannot edit it.`);
    if (saved.branch !== store.branch) await store.load(saved.branch);
    enter(createDraft(store, saved));
  }

  function exit() {
    setAside = store.draft.isChanged() ? { draft: store.draft, branch: store.branch } : null;
    leave(false);
  }

  async function resume() {
    await store.load(setAside.branch);
    enter(setAside.draft);
  }

  async function saved({ name }) {
    Jobsite.toast(`Saved the schedule \`${name}\`.`);
    leave(true);
    await store.load();
  }

  function row({ name, display_name, build, paused, branch }) {
    const link = el("a.row-name", { href: store.urlOf("schedules", name) }, display_name || name);
    const editor = canCreate && iconButton("pencil", `Edit ${display_name || name}`, attempt(() => edit(name)));
    return el("li", {}, el("div", {}, link, hint(`A ${build.type} build on \`${branch}\``)), paused && state({ label: "Paused", tone: "warning" }), editor);
  }

  function overview() {
    const list = el("div");
    Jobsite.api("GET", `${store.path}/schedules?limit=${MOST_LISTED}`).then(({ count, items }) => {
      const all = count > items.length && el("a", { href: `${store.path}/schedules` }, `All ${count} schedules`);
      fill(list, count > 0 && section("This project's schedules", el("ul.lineage-plan", {}, items.map(row)), all));
    });
    const invitation = el(
      "div.blank",
      {},
      el("div.blank-icon", {}, Jobsite.icon("calendar")),
      el("h2", {}, "Keep datasets current"),
      el("p", {}, `A schedule builds what is out of date, at a time or when something happens.${canCreate ? "" : " An editor of this project can create one."}`),
      el("div.blank-actions", {}, canCreate && button(".btn-blue", "plus", "Create new schedule", startNew), setAside && button("", "pencil", "Continue unsaved changes", attempt(resume))),
    );
    return { element: el("div.lineage-body.lineage-schedules", {}, invitation, list), update() {} };
  }

  addEventListener("beforeunload", (event) => store.draft?.isChanged() && event.preventDefault());
  return { startNew, edit, exit, create: () => (store.draft ? createScheduler(store, saved) : overview()) };
}
