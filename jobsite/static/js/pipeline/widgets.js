// The controls for single settings. Each takes `{ schema, value, set, id, name, scope }`, and gives `set` undefined for "not set".
import { codeEditor } from "../lib/code-editor.js";
import { el } from "../lib/dom.js";
import { completeSql } from "./completion.js";
import { parseExactly } from "./store.js";
import { valueText } from "./words.js";

export const NOT_SET = "Not set";
const TYPES = ["string", "bigint", "int", "double", "decimal(18,2)", "boolean", "date", "timestamp"];
const CODE_ROWS = { "sql-expression": 2, "sql-query": 9, python: 12, spl: 9 };

const choice = (value) => ({ value });
const unsetIfEmpty = (value) => (value.length ? value : undefined);

export function text({ schema, value, set, id, name }) {
  const takesNumber = ["integer", "number"].includes(schema.type) || schema["x-widget"] === "number";
  const read = (
    typed,
  ) => (takesNumber && String(Number(typed)) === typed && Number.isFinite(Number(typed))
    ? Number(typed)
    : unsetIfEmpty(typed));
  return el("input.form-control", {
    id,
    name,
    value: valueText(value ?? "").replaceAll("\t", "\\t"),
    placeholder: valueText(schema.default ?? ""),
    autocomplete: "off",
    spellcheck: false,
    oninput: ({ target }) => set(read(target.value)),
  });
}

/** For whatever has no better control. Text that is not JSON is kept as text, for the check to complain of. */
export function json({ value, set, id, name }) {
  function oninput({ target }) {
    try {
      set(parseExactly(target.value));
    } catch {
      set(unsetIfEmpty(target.value));
    }
  }
  return el("textarea.form-control.font-monospace", {
    id,
    name,
    rows: 2,
    value: JSON.stringify(value) ?? "",
    placeholder: "JSON",
    oninput,
  });
}

export function toggle({ schema, value, set, id, name }) {
  return el("input.form-check-input", {
    id,
    name,
    type: "checkbox",
    checked: value ?? schema.default,
    onchange: ({ target }) => set(target.checked),
  });
}

export function options({ schema, value, set, id, name }) {
  const current = value ?? schema.default ?? undefined;
  const blank = schema.nullable || current === undefined ? [undefined] : [];
  const values = [...new Set([...blank, ...(schema.enum ?? [true, false]), current])];
  const label = (
    item,
  ) => (item === undefined
    ? NOT_SET
    : item === true
    ? "yes"
    : item === false
    ? "no"
    : valueText(item).replaceAll("_", " "));
  const onchange = ({ target }) => set(values[target.selectedIndex]);
  return el(
    "select.form-select",
    { id, name, onchange },
    values.map((item) => el("option", { selected: item === current }, label(item))),
  );
}

export function code({ schema, value, set, id, name, scope }) {
  const widget = schema["x-widget"];
  const mode = ["python", "spl"].includes(widget) ? widget : "sql";
  const properties = {
    id,
    name,
    value: value ?? "",
    rows: CODE_ROWS[widget],
    readOnly: !scope.canEdit,
    dataset: { code: mode },
  };
  const textarea = el("textarea.form-control", { ...properties, oninput: () => set(unsetIfEmpty(textarea.value)) });
  scope.whenShown(async () => {
    const editor = await codeEditor(textarea);
    editor.setOptions({ wrap: mode !== "python", showGutter: mode === "python", displayIndentGuides: false });
    editor.renderer.setPadding(8);
    if (mode === "sql") completeSql(editor, schema, scope);
    scope.whenGone(() => editor.destroy());
  });
  return textarea;
}

/** A search box over `choices(query)`, which gives `{ value, note }`s or a promise of them. */
export function picker({ schema, value, set, id, name, scope }, choices, { create = true } = {}) {
  const multiple = schema.type === "array";
  const chosen = [value ?? []].flat().map(String);
  const select = el("select.form-select", { id, name, multiple, ariaHidden: true, disabled: !scope.canEdit });
  const option = ({ value, note }) => el("div.picker-option", {}, el("span", {}, value), el("small", {}, note));
  let hasPicked;
  scope.whenShown(() => {
    const box = new TomSelect(select, {
      options: chosen.map(choice),
      items: chosen,
      labelField: "value",
      searchField: ["value"],
      placeholder: valueText(multiple ? "" : (schema.default ?? "")),
      plugins: multiple ? ["remove_button"] : ["restore_on_backspace", ...(schema.nullable ? ["clear_button"] : [])],
      create,
      createOnBlur: create,
      persist: false,
      hidePlaceholder: true,
      closeAfterSelect: true,
      maxOptions: 200,
      refreshThrottle: 0,
      loadThrottle: 50,
      async load(query, done) {
        done(await Promise.resolve(choices(query)).catch(() => []));
        // An answer that comes after the pick must not open the list again.
        if (hasPicked) this.close();
      },
      render: {
        option,
        option_create: ({ input }) => el("div.create", {}, "Use ", el("strong", {}, input)),
        loading: () => null,
      },
      onType: () => (hasPicked = false),
      onFocus() {
        hasPicked = false;
        this.clearOptions();
        this.load("");
      },
      onItemAdd() {
        hasPicked = true;
        this.setTextboxValue("");
      },
      onChange: (picked) => set(unsetIfEmpty(multiple ? [...picked] : picked)),
    });
    scope.whenGone(() => box.destroy());
  });
  return select;
}

/** Where a picker's choices come from, for the settings that have one. */
export function choicesFor(schema, scope) {
  const { "x-widget": widget, "x-role": role } = schema;
  if (widget === "column") return () => scope.columns(role === "second-input" ? 1 : 0);
  if (schema["x-offered"]) return () => scope.offers(schema["x-offered"]);
  if (widget === "type") return () => TYPES.map(choice);
  if (["dataset", "logstore", "project-file", "connection", "secret"].includes(widget)) {
    return (query) => scope.choices(schema, query);
  }
}

export const isCode = (schema) => Object.hasOwn(CODE_ROWS, schema["x-widget"]);
