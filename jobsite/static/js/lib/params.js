// Rows that can be added and removed, and a job's parameters as such rows. A change fires `input`.
import { enhance, onClick } from "./dom.js";

const EXPECTED = { number: "a number, such as `12` or `0.5`", boolean: "`true` or `false`", json: "valid JSON" };
const changed = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));
const kindOf = (
  value,
) => ((typeof value) in EXPECTED
  ? typeof value
  : typeof value === "string" && !/\p{Cc}/u.test(value)
  ? "text"
  : "json");

function addRow(list) {
  const row = list.querySelector("template").content.firstElementChild.cloneNode(true);
  list.querySelector("[data-rows]").append(row);
  enhance(row);
  return row;
}

onClick("[data-add-row]", ({ parentElement: list }) => {
  addRow(list).querySelector("input").focus();
  changed(list);
});

onClick("[data-remove-row]", (button) => {
  const rows = button.closest("[data-rows]");
  button.closest(".job-row").remove();
  changed(rows);
});

function valueOf(name, kind, text) {
  if (kind === "text") return text;
  const complaint = new Error(`\`${name}\` must be ${EXPECTED[kind]}.`);
  let value;
  try {
    value = JSON.parse(text);
  } catch {
    throw complaint;
  }
  if (kind !== "json" && kind !== typeof value) throw complaint;
  return value;
}

export function writeParams(list, params) {
  list.querySelector("[data-rows]").replaceChildren();
  for (const [key, value] of Object.entries(params)) {
    const [name, kind, text] = addRow(list).elements;
    [name.value, kind.value] = [key, kindOf(value)];
    text.value = kind.value === "text" ? value : JSON.stringify(value);
  }
}

/** Throws an Error that says which default does not suit its type. */
export function readParams(list) {
  const params = new Map();
  for (const row of list.querySelector("[data-rows]").children) {
    const [name, kind, text] = [...row.elements].map((field) => field.value);
    if (params.has(name.trim())) throw new Error(`\`${name}\` is given twice.`);
    if (name || text) params.set(name.trim(), valueOf(name, kind, text));
  }
  return Object.fromEntries(params);
}
