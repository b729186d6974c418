// "Manage schedules": the project's schedules, and entering and leaving scheduler mode.
import { settle } from "../lib/conflict.js";
import { el, fill, iconButton, iconOf } from "../lib/dom.js";
import { toast } from "../lib/notices.js";
import { api } from "../lib/server.js";
import { guard, mayDiscard } from "../lib/unsaved.js";
import { attempt, button, hint, section, state, warning } from "./controls.js";
import { createDraft } from "./draft.js";
import { createScheduler } from "./scheduler.js";

const MOST_LISTED = 50;
const HIDDEN = '"(hidden)"';

/** `open(true)` shows the panel anew, and `open(false)` closes it. */
export function createSchedules(store, canCreate, open) {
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
    store.update();
  }

  const mayStartAnother = () =>
    !setAside ||
    mayDiscard(`Your changes to ${setAside.display_name ? `\`${setAside.display_name}\`` : "a new schedule"}`);

  async function enterOnItsBranch(draft) {
    await store.loaded();
    if (draft.branch !== store.branch) await store.load(draft.branch);
    enter(draft);
  }

  async function startNew() {
    if (!(await mayStartAnother())) return;
    await store.loaded();
    const draft = createDraft(store);
    draft.mark(store.selection(), "target", true);
    enter(draft);
  }

  async function fetchSaved(name) {
    const saved = await api("GET", `${store.path}/schedules/${name}`);
    if (JSON.stringify([saved.build, saved.trigger]).includes(HIDDEN)) {
      throw new Error(`\`${name}\` names something that you cannot see, so you cannot edit it.`);
    }
    return saved;
  }

  async function edit(name) {
    if (await mayStartAnother()) await enterOnItsBranch(createDraft(store, await fetchSaved(name)));
  }

  function exit() {
    setAside = store.draft.isChanged() ? store.draft : null;
    if (setAside) toast("Your changes are not saved. Manage schedules has them until you leave this page.", "warning");
    leave(false);
  }

  const resume = () => enterOnItsBranch(setAside);

  async function takeInTheirs(draft) {
    const saved = await fetchSaved(draft.name);
    const theirs = createDraft(store, saved);
    const [base, other, mine] = [draft.base(), theirs.base(), draft.document()].map(({ version: _, ...document }) =>
      document
    );
    const way = await settle({ base, theirs: other, mine });
    if (!way) return;
    await enterOnItsBranch(
      way.discards ? theirs : createDraft(store, { ...saved, ...JSON.parse(way.merged) }, theirs.base()),
    );
    // The panel that would show a refusal has been replaced.
    if (!way.discards) await attempt(save)();
  }

  async function save() {
    const { draft } = store;
    try {
      toast(`Saved the schedule \`${(await draft.save()).name}\`.`);
    } catch (error) {
      if (error.status !== 409 || error.errors[0].field !== "version") throw error;
      return takeInTheirs(draft);
    }
    leave(true);
    await attempt(() => store.load())();
  }

  function row({ name, display_name, build, paused, branch }) {
    const link = el("a.row-name", { href: store.urlOf("schedules", name) }, display_name || name);
    const editor = canCreate && iconButton("pencil", `Edit ${display_name || name}`, attempt(() => edit(name)));
    return el(
      "li",
      {},
      el("div", {}, link, hint(`A ${build.type} build on \`${branch}\``)),
      paused && state({ label: "Paused", tone: "warning" }),
      editor,
    );
  }

  function overview() {
    const list = el("div");
    api("GET", `${store.path}/schedules?limit=${MOST_LISTED}`).then(({ count, items }) => {
      const all = count > items.length && el("a", { href: `${store.path}/schedules` }, `All ${count} schedules`);
      fill(list, count > 0 && section("This project's schedules", el("ul.lineage-plan", {}, items.map(row)), all));
    }, (error) => fill(list, warning("danger", error.message)));
    const invitation = el(
      "div.blank",
      {},
      el("div.blank-icon", {}, iconOf("calendar")),
      el("h2", {}, "Keep datasets current"),
      el(
        "p",
        {},
        `A schedule builds what is out of date, at a time or when something happens.${
          canCreate ? "" : " An editor of this project can create one."
        }`,
      ),
      el(
        "div.blank-actions",
        {},
        canCreate && button(".btn-blue", "plus", "Create new schedule", startNew),
        setAside && button("", "pencil", "Continue unsaved changes", attempt(resume)),
      ),
    );
    return { element: el("div.lineage-body.lineage-schedules", {}, invitation, list), update() {} };
  }

  guard(() => !!setAside || !!store.draft?.isChanged());
  return { startNew, edit, exit, create: () => (store.draft ? createScheduler(store, save) : overview()) };
}
