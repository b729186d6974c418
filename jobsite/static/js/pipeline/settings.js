// The form for the pipeline as a whole, shown while no stage is selected: its parameters and engine.
import { backticks, el, fill } from "../lib/dom.js";
import { readParams, writeParams } from "../lib/params.js";
import { fieldAt, focusIn, markFaults } from "./form.js";
import { engineText } from "./words.js";

export function createSettings(root, store) {
  const list = root.querySelector("[data-params]");
  const engine = root.querySelector("#engine");
  let shown, isWriting;

  /** Reading the rows rounds a very large number, which is no change to it. */
  function keepExact([name, value]) {
    const before = store.work.params[name];
    const isSame = before !== undefined && JSON.stringify(JSON.parse(JSON.stringify(before))) === JSON.stringify(value);
    return [name, isSame ? before : value];
  }

  list.addEventListener("input", () => {
    isWriting = true;
    try {
      const params = Object.fromEntries(Object.entries(readParams(list)).map(keepExact));
      store.edit((work) => void (work.params = params), "params");
      store.update({ unreadable: null });
    } catch ({ message }) {
      store.update({ unreadable: { field: "params", message } });
    }
    isWriting = false;
  });
  engine.addEventListener("change", () => store.edit((work) => void (work.engine = engine.value)));

  store.subscribe(() => {
    const params = JSON.stringify(store.work.params);
    if (!isWriting && params !== shown) writeParams(list, store.work.params);
    shown = params;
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
