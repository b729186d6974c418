// The form for the pipeline as a whole, shown while no stage is selected: its parameters, items and engine.
import { backticks, el, fill } from "../lib/dom.js";
import { readParams, writeParams } from "../lib/params.js";
import { fieldAt, focusIn, markFaults } from "./form.js";
import { parseExactly } from "./store.js";
import { engineText } from "./words.js";

export function createSettings(root, store) {
  const list = root.querySelector("[data-params]");
  const engine = root.querySelector("#engine");
  const forEach = root.querySelector("[data-path=for_each]");
  const { items, param, parallel } = forEach.elements;
  let shown, shownForEach, isWriting;

  /** Reading the rows rounds a very large number, which is no change to it. */
  function keepExact([name, value]) {
    const before = store.work.params[name];
    const isSame = before !== undefined && JSON.stringify(JSON.parse(JSON.stringify(before))) === JSON.stringify(value);
    return [name, isSame ? before : value];
  }

  function readForEach() {
    const text = items.value.trim();
    try {
      const given = text.startsWith("[") ? parseExactly(text) : text;
      return text ? { items: given, param: param.value.trim(), parallel: +parallel.value } : null;
    } catch {
      throw new Error('Write a list as JSON, such as `["north", "south"]`.');
    }
  }

  function writeForEach({ items: given = "", param: name = "item", parallel: most = 4 }) {
    [items.value, param.value, parallel.value] = [Array.isArray(given) ? JSON.stringify(given) : given, name, most];
  }

  function follow(inputs, field, read) {
    inputs.addEventListener("input", () => {
      isWriting = true;
      try {
        const value = read();
        store.edit((work) => void (work[field] = value), field);
        store.update({ unreadable: null });
      } catch ({ message }) {
        store.update({ unreadable: { field, message } });
      }
      isWriting = false;
    });
  }

  follow(list, "params", () => Object.fromEntries(Object.entries(readParams(list)).map(keepExact)));
  follow(forEach, "for_each", readForEach);
  engine.addEventListener("change", () => store.edit((work) => void (work.engine = engine.value)));

  store.subscribe(() => {
    const params = JSON.stringify(store.work.params);
    if (!isWriting && params !== shown) writeParams(list, store.work.params);
    shown = params;
    const repeated = JSON.stringify(store.work.for_each);
    if (!isWriting && repeated !== shownForEach) writeForEach(store.work.for_each ?? {});
    shownForEach = repeated;
    forEach.querySelector("[data-for-each-details]").hidden = !store.work.for_each;
    engine.value = store.work.engine;
    fill(
      root.querySelector("[data-engine-reason]"),
      backticks(store.work.stages.length ? engineText("Runs", store.validation) : ""),
    );
    root.hidden = !!store.stage;
    markFaults(root, store.faults.filter((fault) => !fault.stage), el("div"));
  });
  return { focus: (path) => focusIn(fieldAt(root, path) ?? list) };
}
