// The editor's buttons and keys, and the state that the toolbar reports.
import { counted } from "./words.js";

const ANYWHERE = { "mod+s": "save", "mod+enter": "preview" };
const OUTSIDE_FIELDS = { "mod+z": "undo", "mod+shift+z": "redo", "mod+y": "redo", "/": "search", "shift+/": "search" };
const ON_CANVAS = { delete: "remove", backspace: "remove", "mod+d": "duplicate", f2: "rename", l: "arrange", f: "fit", enter: "open", escape: "settings" };

function commandFor(event) {
  const { target, key = "", ctrlKey, metaKey, shiftKey } = event;
  const chord = `${ctrlKey || metaKey ? "mod+" : ""}${shiftKey ? "shift+" : ""}${key.toLowerCase()}`;
  if (event.altKey || event.defaultPrevented || target.closest("dialog")) return;
  if (chord === "escape" && target.closest(".inspector, .palette")) return "canvas";
  const isOnCanvas = target.matches(".graph, [data-stage]");
  return ANYWHERE[chord] ?? (!target.closest("input, textarea, .code-editor") && (OUTSIDE_FIELDS[chord] ?? (isOnCanvas && ON_CANVAS[chord])));
}

export function bindCommands(root, commands) {
  root.addEventListener("click", ({ target }) => commands[target.closest("[data-command]")?.dataset.command]?.());
  document.addEventListener("keydown", (event) => {
    const command = commands[commandFor(event)];
    if (!command) return;
    event.preventDefault();
    command();
  });
}

function verdictOf({ isChecking, faults, work }) {
  if (!work.stages.length) return ["No stages", "neutral"];
  if (isChecking) return ["Checking", "busy"];
  return faults.length ? [counted(faults.length, "problem"), "danger"] : ["No problems", "success"];
}

export function showState(root, store) {
  const button = (command) => root.querySelector(`.pipeline-bar [data-command=${command}]`);
  const [verdict, tone] = verdictOf(store);
  Object.assign(button("problems"), { textContent: verdict, className: `state tone-${tone}` });
  button("undo").disabled = !store.canUndo;
  button("redo").disabled = !store.canRedo;
  button("save").disabled = button("saveAndRun").disabled = store.isSaving;
  button("stop").hidden = !store.trial?.isRunning;
  button("preview").hidden = !!store.trial?.isRunning;
  root.querySelector("[data-saved]").textContent = store.isSaving ? "Saving…" : store.isDirty ? "Unsaved changes" : "";
}
