// The Scheduler's panel for one schedule.
import { el, fill, iconButton, iconOf } from "../lib/dom.js";
import { ROLE_LOOKS } from "./colours.js";
import { askFor, attempt, branchPicker, button, hint, inPlace, region, section, warning } from "./controls.js";
import { BUILD_TYPES, buildOptions, periodOptions, planNotes } from "./plan.js";
import { createTriggerEditor } from "./trigger-editor.js";
import { conditionsOf, isBlank } from "./triggers.js";

const MOST_CHIPS = 60;
const ROLES = {
  input: {
    title: "Input datasets",
    lists: ["inputs"],
    empty: "Select where the build starts on the graph, and choose Input.",
  },
  target: {
    title: "Target datasets",
    lists: ["targets", "jobs"],
    empty: "Select what to keep current on the graph, and choose Target.",
  },
  excluded: {
    title: "Excluded datasets",
    lists: ["excluded"],
    empty: "None. The build stops at a dataset that is excluded.",
  },
};

function alertWords({ success = [], failure = [], late }) {
  const named = (channels) => channels.map((name) => `\`${name}\``).join(", ");
  return `Failure${late ? " and lateness" : ""}: ${named(failure) || "the project's default channels"}.${
    success.length ? ` Success: ${named(success)}.` : ""
  }`;
}

export function createScheduler(store, onSave) {
  const { draft } = store;
  const { build } = draft;
  const [type, roles, notes, alerts, problem] = [
    el("div.lineage-type"),
    el("div"),
    el("div"),
    el("div.lineage-alerts"),
    el("div", { role: "alert" }),
  ];
  const trigger = createTriggerEditor(store, draft);
  const name = inPlace(".lineage-name", "input", {
    label: "Schedule name",
    placeholder: "New schedule",
    value: draft.display_name,
    maxLength: 200,
  }, (text) => (draft.display_name = text));
  const about = {
    label: "Schedule description",
    placeholder: "Schedule description...",
    value: draft.description,
    maxLength: 10_000,
  };
  const description = inPlace(".lineage-description", "textarea", about, (text) => (draft.description = text));

  const drawType = region(type, (current) => [
    el("strong", {}, BUILD_TYPES[current].label),
    hint(BUILD_TYPES[current].help),
    ["connecting", "single", "full"].map((key) =>
      key !== current &&
      el("button.lineage-link", { onclick: () => draft.changed(build.type = key) }, `Switch to a ${key} build`)
    ),
  ]);

  const [branch, move] = [el("select.form-select", { ariaLabel: "Branch that it builds" }), el("div.mt-2")];
  const drawBranches = branchPicker(branch, store, async (chosen) => {
    await store.load(chosen);
    draft.changed(draft.branch = chosen);
  });
  const drawMove = region(
    move,
    (from, to) =>
      from && from !== to && warning("warning", `Saving moves this schedule from \`${from}\` to \`${to}\`.`),
  );

  function roleSection(mark) {
    const { title, lists, empty } = ROLES[mark];
    const listed = lists.flatMap((list) => build[list].map((each) => [list, each]));
    const chip = ([list, each]) =>
      el(
        `span.lineage-chip.tone-${ROLE_LOOKS[mark].tone}`,
        {},
        iconOf(list === "jobs" ? "stack-2" : ROLE_LOOKS[mark].icon),
        el("span", {}, each),
        iconButton("x", `Remove ${each}`, () => draft.changed(draft.unlist(list, each))),
      );
    return section(
      title,
      listed.length ? listed.slice(0, MOST_CHIPS).map(chip) : hint(empty),
      listed.length > MOST_CHIPS && hint(`And ${listed.length - MOST_CHIPS} more.`),
    );
  }

  const drawRoles = region(
    roles,
    () => Object.keys(ROLES).map((mark) => (mark !== "input" || build.type === "connecting") && roleSection(mark)),
  );
  const drawNotes = region(
    notes,
    (plan) => planNotes(store, plan, { onCopied: draft.changed, onFull: () => draft.changed(build.type = "full") }),
  );
  const changeAlerts = () => askFor(store, "alerts", draft.alerts, (chosen) => draft.changed(draft.alerts = chosen));
  const drawAlerts = region(
    alerts,
    (settings) => [hint(alertWords(settings)), button(".btn-sm", "bell", "Edit alerts", changeAlerts)],
  );

  async function save() {
    fill(problem);
    await store.loaded();
    if (conditionsOf(draft.trigger).some(({ condition }) => isBlank(condition))) {
      return fill(problem, warning("danger", "Fill in or remove the trigger's empty condition."));
    }
    try {
      await onSave();
    } catch (error) {
      fill(problem, warning("danger", error.message));
      if (["name", "display_name"].includes(error.errors?.[0].field)) name.edit();
    }
  }

  function update() {
    if (store.draft !== draft) return;
    drawType(build.type);
    drawBranches();
    drawMove(draft.savedBranch, draft.branch);
    drawRoles(build);
    drawNotes(draft.plan);
    drawAlerts(draft.alerts);
    trigger.update();
  }

  const body = el(
    "div.lineage-body",
    {},
    name,
    description,
    type,
    roles,
    section("Branch", branch, move),
    section("When to build", trigger.element),
    section("What will be built", notes),
    section("Options", buildOptions(build, draft.changed)),
    section("Periods", periodOptions(build, draft.changed)),
    section("Alerts", alerts),
  );
  const page = draft.name && el("a.btn", { href: store.urlOf("schedules", draft.name) }, "Open its page");
  return {
    element: el(
      "div.lineage-form",
      {},
      body,
      el("footer", {}, problem, page, button(".btn-primary", "device-floppy", "Save", attempt(save))),
    ),
    update,
  };
}
