// A form drawn from a JSON Schema and its widget hints.
//
// A `slot` is the place of one value: `{ path, get(), set(value) }`. The `scope` says what the pickers may offer.
import { codeEditor } from "../lib/code-editor.js";
import { backticks, el, fill, iconButton, iconOf } from "../lib/dom.js";
import { propertiesOf, resolve, startingValue } from "./schema.js";
import * as widgets from "./widgets.js";
import { faultText, valueText } from "./words.js";

const isMapping = (value) => typeof value === "object" && !Array.isArray(value) && !JSON.isRawJSON?.(value);

function propertySlot(parent, key, schema) {
  return {
    path: [...parent.path, key],
    get: () => parent.get()?.[key] ?? undefined,
    set: (value) => parent.set({ ...parent.get(), [key]: value === schema.default ? undefined : value }),
  };
}

function itemSlot(parent, index) {
  return {
    path: [...parent.path, index],
    get: () => parent.get()[index],
    set: (value) => parent.set(parent.get().with(index, value ?? "")),
  };
}

/** A draft may hold anything, and no control must hide or spoil it. */
function fits(schema, value) {
  if (value === undefined || value === null) return true;
  if (schema.type === "array") return Array.isArray(value);
  return schema.type === "object" ? isMapping(value) : !Array.isArray(value) && !isMapping(value);
}

function control(schema, slot, scope) {
  const name = slot.path.join(".");
  const setting = { schema, value: slot.get(), set: slot.set, id: `setting-${name}`, name, scope };
  const items = schema.type === "array" && resolve(schema.items ?? {}, scope.root);
  const choices = widgets.choicesFor(items || schema, scope);
  if (!fits(schema, setting.value)) return widgets.json(setting);
  if (choices) return widgets.picker(setting, choices);
  if (items) return list(items, slot, scope, schema.title);
  if (widgets.isCode(schema)) return widgets.code(setting);
  if (schema.type === "boolean" && !schema.nullable) return widgets.toggle(setting);
  if (schema.enum || schema.type === "boolean") return widgets.options(setting);
  if (schema.properties) return el("div.subform", {}, fields(schema, slot, scope));
  if (schema.type === "object" && schema.additionalProperties?.type === "string") {
    return mapping(slot, scope, schema.title);
  }
  return ["string", "integer", "number"].includes(schema.type) || schema["x-widget"]
    ? widgets.text(setting)
    : widgets.json(setting);
}

/** A labelled place for a control and its faults. */
export function field(path, { title, description, isRequired }, widget) {
  const isNested = path.length > 1;
  const label = el("label.form-label", {
    htmlFor: widget.id,
    title: (isNested && description?.replaceAll("`", "")) || "",
  }, title);
  label.classList.toggle("is-required", !!isRequired);
  const body = widget.type === "checkbox" ? el("div.form-check.form-switch", {}, widget, label) : [label, widget];
  const help = description && !isNested && el("div.field-help", {}, backticks(description));
  return el("div.field", { dataset: { path: path.join(".") } }, body, el("div.field-errors"), help);
}

/** Keys that the schema does not know get a field too, so that they can be emptied. */
export function fields(schema, slot, scope) {
  const known = propertiesOf(schema, scope.root);
  const strays = Object.keys(slot.get() ?? {}).filter((key) => !known.some((property) => property.key === key));
  const draw = ({ key, schema }) => {
    const own = propertySlot(slot, key, schema);
    return field(own.path, schema, control(schema, own, scope));
  };
  const folded = known.filter((property) => property.schema.isFolded);
  const open = folded.some(({ key }) => (slot.get()?.[key] ?? null) !== null);
  return [
    known.filter((property) => !property.schema.isFolded).map(draw),
    strays.map((key) => draw({ key, schema: { title: key } })),
    folded.length > 0 &&
    el("details.more-options", { open }, el("summary", {}, iconOf("chevron-right"), "More options"), folded.map(draw)),
  ];
}

/** Rows that can be added and removed. `write` gets the changed items, and the rows are then drawn anew. */
function rows({ read, write, blank, draw, title, scope }) {
  const root = el("div.rows", { role: "group", ariaLabel: title });
  const change = (items, focused) => {
    write(items);
    redraw();
    scope.show();
    focusIn(root.children[focused] ?? root.lastChild);
  };
  const swapUp = (index) => read().toSpliced(index - 1, 2, read()[index], read()[index - 1]);
  const buttons = (index) => [
    iconButton("x", "Remove", () => change(read().toSpliced(index, 1), index)),
    index > 0 && iconButton("arrow-up", "Move up", () => change(swapUp(index), index - 1)),
  ];
  function redraw() {
    const add = el(
      "button.btn.btn-sm",
      { onclick: () => change([...read(), blank()], read().length) },
      iconOf("plus"),
      "Add",
    );
    const shown = read().map((_, index) =>
      el("div.rows-item", {}, draw(index), scope.canEdit && el("div.rows-buttons", {}, buttons(index)))
    );
    fill(root, shown, scope.canEdit && add);
  }
  redraw();
  return root;
}

function list(items, slot, scope, title) {
  function draw(index) {
    const own = itemSlot(slot, index);
    const widget = control(items, own, scope);
    widget.ariaLabel = `${title} ${index + 1}`;
    return el("div.field", { dataset: { path: own.path.join(".") } }, widget, el("div.field-errors"));
  }
  const write = (values) => slot.set(values.length ? values : undefined);
  return rows({
    read: () => slot.get() ?? [],
    write,
    blank: () => startingValue(items, scope.root) ?? "",
    draw,
    title,
    scope,
  });
}

function mapping(slot, scope, title) {
  let pairs = Object.entries(slot.get() ?? {});
  function write(changed) {
    pairs = changed;
    const filled = pairs.filter(([key]) => key);
    slot.set(filled.length ? Object.fromEntries(filled) : undefined);
  }
  const half = (index, label, side) => {
    const oninput = ({ target }) => write(pairs.with(index, pairs[index].with(side, target.value)));
    return el("input.form-control", {
      value: valueText(pairs[index][side]),
      placeholder: label,
      ariaLabel: label,
      oninput,
    });
  };
  const draw = (index) => el("div.pair", {}, ["Name", "Value"].map((label, side) => half(index, label, side)));
  return rows({ read: () => pairs, write, blank: () => ["", ""], draw, title, scope });
}

/** The field of that dotted path, or else of the nearest thing that holds it. */
export function fieldAt(form, path) {
  const holders = [...form.querySelectorAll("[data-path]")].filter(({ dataset }) =>
    `${path}.`.startsWith(`${dataset.path}.`)
  );
  return holders.at(-1);
}

export async function focusIn(part) {
  const target = part.matches("button") ? part : part.querySelector("input, select, textarea, button");
  part.closest("details")?.setAttribute("open", "");
  part.scrollIntoView({ block: "nearest" });
  (target?.dataset.code ? await codeEditor(target) : (target?.tomselect ?? target))?.focus();
}

/** Show each fault at its field, or in `elsewhere`. */
export function markFaults(form, faults, elsewhere) {
  const places = Map.groupBy(
    faults,
    (fault) => fieldAt(form, fault.field)?.querySelector(":scope > .field-errors") ?? elsewhere,
  );
  for (const box of form.querySelectorAll(".field-errors")) {
    const own = places.get(box) ?? [];
    if (own.length && !box.hasChildNodes()) box.closest("details")?.setAttribute("open", "");
    fill(box, own.map((fault) => el("div", {}, faultText(fault))));
  }
}
