// The editor's buttons and keys, and the state that the toolbar reports.
import { fill } from "../lib/dom.js";
import { counted } from "../lib/words.js";
import { cutLine, engineText } from "./words.js";

const ANYWHERE = { "mod+s": "save", "mod+enter": "preview" };
const OUTSIDE_FIELDS = { "mod+z": "undo", "mod+shift+z": "redo", "mod+y": "redo", "/": "search", "shift+/": "search" };
const ON_CANVAS = {
  delete: "remove",
  backspace: "remove",
  "mod+d": "duplicate",
  f2: "rename",
  l: "arrange",
  f: "fit",
  enter: "open",
  escape: "settings",
};

const chordOf = ({ key = "", ctrlKey, metaKey, shiftKey }) =>
  `${ctrlKey || metaKey ? "mod+" : ""}${shiftKey ? "shift+" : ""}${key.toLowerCase()}`;

function localCommand(chord, target) {
  if (chord === "escape" && target.closest(".inspector, .palette")) return "canvas";
  if (target.closest("input, textarea, .code-editor")) return;
  return OUTSIDE_FIELDS[chord] ?? (target.matches(".graph, [data-stage]") && ON_CANVAS[chord]);
}

export function bindCommands(root, commands) {
  root.addEventListener("click", ({ target }) => commands[target.closest("[data-command]")?.dataset.command]?.());
  const obey = (find) => (event) => {
    const command = commands[find(chordOf(event), event.target)];
    if (!command || event.altKey || event.defaultPrevented || event.target.closest("dialog")) return;
    event.preventDefault();
    event.stopPropagation();
    command();
  };
  // These come before a field sees the key, and the others only if it had no use for it.
  document.addEventListener("keydown", obey((chord) => ANYWHERE[chord]), true);
  document.addEventListener("keydown", obey(localCommand));
}

function verdictOf({ isChecking, faults, work }) {
  if (!work.stages.length) return ["No stages", "neutral"];
  if (isChecking) return ["Checking", "busy"];
  return faults.length ? [counted(faults.length, "problem"), "danger"] : ["No problems", "success"];
}

function engineOf({ isCheckSlow, validation, work }) {
  if (isCheckSlow) return "You can go on editing. A check on Apache Spark may take ten seconds.";
  return work.stages.length ? engineText("Runs", validation) : "";
}

export function showState(root, store) {
  const button = (command) => root.querySelector(`.pipeline-bar [data-command=${command}]`);
  const [verdict, tone] = verdictOf(store);
  Object.assign(button("problems"), { textContent: verdict, className: `state tone-${tone}` });
  fill(root.querySelector("[data-engine]"), cutLine(engineOf(store)));
  button("undo").disabled = !store.canUndo;
  button("redo").disabled = !store.canRedo;
  button("save").disabled = button("saveAndRun").disabled = store.isSaving;
  button("stop").hidden = !store.trial?.isRunning;
  button("preview").hidden = !!store.trial?.isRunning;
  root.querySelector("[data-saved]").textContent = store.isSaving ? "Saving…" : store.isDirty ? "Unsaved changes" : "";
}
