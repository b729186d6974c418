// The selected stage's form: its name, inputs and settings, with its faults and its output's columns.
import { backticks, el, fill, iconButton, iconOf } from "../lib/dom.js";
import { counted } from "../lib/words.js";
import { typeOf } from "./catalog.js";
import { showDetection } from "./detection.js";
import { field, fieldAt, fields, focusIn, markFaults } from "./form.js";
import { propertiesOf } from "./schema.js";
import { downstream, named, outputsOf, own, rename, whyNotRename } from "./stages.js";
import { columnList } from "./tables.js";
import { picker } from "./widgets.js";
import { quietNote } from "./words.js";

const contentOf = (stage) => stage && JSON.stringify([stage.name, stage.type, stage.inputs, stage.config]);

function createScope(store, current, choices) {
  const toShow = [];
  const toDispose = [];
  const root = typeOf(current()).config_schema;
  const hasConnection = () =>
    propertiesOf(root, root).some(({ key, schema }) => schema["x-widget"] === "connection" && current().config[key]);
  return {
    root,
    canEdit: store.canEdit,
    // With a connection, a path is not among the project's files.
    choices: (
      schema,
      query,
    ) => (schema["x-widget"] === "project-file" && hasConnection() ? [] : choices(schema, query)),
    /** Of one input, or of all. */
    async columns(index) {
      const outputs = index === undefined ? current().inputs : [current().inputs[index]];
      const columns = await Promise.all(outputs.map((output) => store.columnsOf(output)));
      return columns.flat().map(({ name, type }) => ({ value: name, note: type }));
    },
    async offers(setting) {
      await store.checked();
      return (own(store.validation.offers ?? {}, current().name)?.[setting] ?? []).map((value) => ({ value }));
    },
    tables: () => current().inputs.map((output) => ({ value: output.replace(".", "_"), note: "table" })),
    params: () => Object.keys(store.work.params),
    // Search boxes and code editors can be made only once their element is in the page.
    whenShown: (start) => toShow.push(start),
    show: () => toShow.splice(0).forEach((start) => start()),
    whenGone: (dispose) => toDispose.push(dispose),
    dispose: () => toDispose.splice(0).forEach((dispose) => dispose()),
  };
}

export function createInspector(root, store, { choices, commands }) {
  const notes = el("div");
  const faults = el("div.field-errors.stage-faults", { role: "alert" });
  const detected = el("section.detected");
  const output = el("section.stage-output");
  let name, shown, scope, isWriting, nameRefusal;
  const current = () => named(store.work.stages, name);

  /** The form shows its own edits already, and must not be drawn anew under the user's hands. */
  function write(change, fieldName) {
    isWriting = true;
    store.edit((work) => change(work.stages), fieldName);
    isWriting = false;
  }

  function nameField() {
    function onchange({ target: { value } }) {
      const before = name;
      nameRefusal = whyNotRename(store.work.stages, name, value);
      if (nameRefusal) return refresh();
      name = value;
      write((stages) => (rename(stages, before, value), value));
      refresh();
    }
    const input = el("input.form-control", {
      id: "stage-name",
      value: name,
      autocomplete: "off",
      spellcheck: false,
      onchange,
    });
    return field(["name"], { title: "Stage name" }, input);
  }

  function inputsField({ max_inputs }) {
    function candidates() {
      const below = downstream(store.work.stages, name);
      return store.work.stages.filter((stage) => !below.has(stage.name)).flatMap(outputsOf).map((value) => ({ value }));
    }
    function set(picked) {
      const { mode } = current().config;
      write((stages) => void (named(stages, name).inputs = [picked ?? []].flat()));
      // Once the picker, which is about to go, has finished.
      if (current().config.mode !== mode) setTimeout(() => (build(), store.stage && refresh()));
    }
    const isSingle = max_inputs === 1 && current().inputs.length <= 1;
    const setting = {
      schema: { type: isSingle ? "string" : "array" },
      value: current().inputs,
      set,
      id: "stage-inputs",
      name: "stage-inputs",
      scope,
    };
    const part = field(
      ["inputs"],
      { title: isSingle ? "Input" : "Inputs" },
      picker(setting, candidates, { create: false }),
    );
    const swap = () => store.edit((work) => void named(work.stages, name).inputs.reverse());
    if (max_inputs === 2 && store.canEdit) {
      part.prepend(el("button.field-action", { onclick: swap }, "Swap left and right"));
    }
    return part;
  }

  function heading({ icon, tone, label }) {
    const buttons = [
      iconButton("copy", "Duplicate stage", commands.duplicate),
      iconButton("trash", "Delete stage", commands.remove),
    ];
    return el(
      "header",
      {},
      el(`span.graph-card-icon.tone-${tone}`, {}, iconOf(icon)),
      el("h2", {}, label),
      store.canEdit && buttons,
    );
  }

  function build() {
    scope?.dispose();
    [name, nameRefusal, root.hidden] = [store.selected, null, !store.stage];
    if (!store.stage) return fill(root);
    const type = typeOf(store.stage);
    scope = createScope(store, current, choices);
    const set = (config) =>
      write(
        (stages) => void (named(stages, name).config = config),
        `${name} ${document.activeElement.closest("[data-path]")?.dataset.path}`,
      );
    const settings = el(
      "div",
      { dataset: { settings: "" } },
      fields(type.config_schema, { path: [], get: () => current().config, set }, scope),
    );
    const folded = settings.querySelector(":scope > details");
    settings.insertBefore(detected, folded);
    const hasInputs = type.max_inputs > 0 || store.stage.inputs.length > 0;
    const form = el(
      "fieldset",
      { disabled: !store.canEdit },
      el("div.stage-place", {}, nameField(), hasInputs && inputsField(type)),
      settings,
    );
    const about = el("p.stage-about", {}, backticks(type.description));
    fill(root, heading(type), el("div.inspector-body", {}, about, faults, notes, form, output));
    scope.show();
  }

  function refresh() {
    const { schemas, postponed, detections, withheld = {} } = store.validation;
    const refused = nameRefusal ? [{ field: "name", message: nameRefusal }] : [];
    markFaults(root, [...refused, ...store.faults.filter((fault) => fault.stage === name)], faults);
    const isSource = !current().inputs.length;
    fill(
      notes,
      own(postponed, name) && quietNote("clock", `Checked when it runs. ${postponed[name]}`),
      isSource && own(withheld, name) && quietNote("lock", `Its columns are not shown. ${withheld[name]}`),
    );
    showDetection(detected, root, own(detections, name), current().config);
    const columns = own(schemas, name);
    fill(
      output,
      columns && [el("h3", {}, "Output", el("span", {}, counted(columns.length, "column"))), columnList(columns)],
    );
    // A fault may have pushed a code editor down, and its list of completions follows only a scroll.
    root.lastChild.dispatchEvent(new Event("scroll"));
  }

  store.subscribe(() => {
    const isOutdated = !isWriting && contentOf(store.stage) !== shown;
    shown = contentOf(store.stage);
    if (isOutdated) build();
    if (store.stage) refresh();
  });

  /** Put the cursor in the field of that path, or else in the first faulty one, or else in the first setting. */
  function focus(path) {
    const faulty = root.querySelector(".field:has(> .field-errors:not(:empty))");
    if (store.stage) focusIn(fieldAt(root, path) ?? faulty ?? root.querySelector("[data-settings] .field") ?? root);
  }

  return { focus };
}
