// The panel that builds the selection once.
import { el, fill } from "../lib/dom.js";
import { api } from "../lib/server.js";
import { attempt, button, hint, latest, options, section } from "./controls.js";
import { BUILD_TYPES, buildOptions, planNotes } from "./plan.js";

export function createBuildPanel(store) {
  const settings = { type: "single" };
  const [help, notes] = [el("div"), el("div")];
  const names = (kind) => store.selection().filter((node) => node.kind === kind).map(({ name }) => name);
  const request = () => ({
    branch: store.branch,
    build: { ...settings, targets: names("dataset"), jobs: names("job") },
  });
  let planned;

  const start = button(
    ".btn-primary",
    "hammer",
    "Start build",
    attempt(async () => {
      // The picker may already show a branch that is still loading.
      await store.loaded();
      const { id } = await api("POST", `${store.path}/builds`, request());
      location.assign(`/builds/${id}`);
    }),
  );

  const plan = latest(
    () => api("POST", `${store.path}/plan`, request()),
    ({ reply, error }) => {
      fill(
        notes,
        store.selected.size
          ? planNotes(store, { reply, error: error?.message }, { onFull })
          : hint("Select what to build on the graph."),
      );
      start.hidden = !reply?.jobs.length || !!reply.forbidden;
    },
  );

  function onFull() {
    type.value = settings.type = "full";
    update();
    type.focus();
  }

  function update() {
    fill(help, hint(BUILD_TYPES[settings.type].help), hint(`It writes to the branch \`${store.branch}\`.`));
    if (planned !== (planned = JSON.stringify(request()))) plan();
  }

  const type = el(
    "select.form-select",
    { ariaLabel: "Build type", onchange: () => update(settings.type = type.value) },
    options(["single", "full"].map((key) => [key, BUILD_TYPES[key].label])),
  );
  start.hidden = true;
  const body = el(
    "div.lineage-body",
    {},
    type,
    help,
    section("Options", buildOptions(settings, update)),
    section("What will be built", notes),
  );
  return { element: el("div.lineage-form", {}, body, el("footer", {}, start)), update };
}
