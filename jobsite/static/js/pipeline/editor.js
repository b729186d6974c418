// The Job Editor of a Spark job: puts its parts together.
import { createBoard } from "./board.js";
import { setCatalog } from "./catalog.js";
import { shareClipboard } from "./clipboard.js";
import { keepChecking } from "./checks.js";
import { createTrials } from "./development.js";
import { createInspector } from "./inspector.js";
import { createPalette } from "./palette.js";
import { createResults } from "./results.js";
import { createSaver } from "./saver.js";
import { serverFor } from "./server.js";
import { createSettings } from "./settings.js";
import { makeSplitter } from "./splitter.js";
import * as stages from "./stages.js";
import { parseExactly, PipelineStore, workOf } from "./store.js";
import { bindCommands, showState } from "./toolbar.js";

const root = document.getElementById("pipeline");
const part = (name) => root.querySelector(`[data-${name}]`);
const { place, canEdit, catalog } = JSON.parse(root.dataset.opening);
const { base } = parseExactly(root.dataset.opening);
setCatalog(catalog);

const server = serverFor(place);
const store = new PipelineStore(workOf(base), canEdit);
if (canEdit) keepChecking(store, server);
else server.schemas().then((found) => store.update({ validation: { ...store.validation, ...found } }), () => {});
store.subscribe(() => (part("empty").hidden = store.work.stages.length > 0));
const board = await createBoard(part("canvas"), store);
const commands = {
  fit: board.fit,
  canvas: board.focus,
  open: () => inspector.focus(),
  settings: () => board.select(null),
  ...(canEdit && startEditing()),
};
const inspector = createInspector(part("stage-form"), store, { choices: server.choices, commands });
const settings = createSettings(part("pipeline-form"), store);
root.querySelectorAll(".splitter").forEach(makeSplitter);
bindCommands(root, commands);
shareClipboard(part("canvas"), store, board, commands);
// A failed run's page leads to the stage that failed.
const opened = new URLSearchParams(location.search).get("stage");
if (stages.named(store.work.stages, opened)) board.select(opened);
root.dataset.ready = "";

function goTo({ stage, field }) {
  board.select(stage);
  (store.stage ? inspector : settings).focus(field);
}

function editSelected(change) {
  if (!store.stage) return;
  store.editGraph((list) => change(list, store.selected));
  board.select(store.selected);
}

function addStage(type) {
  store.editGraph((list) => stages.add(list, type, { after: store.selected }));
  board.welcome(store.selected);
}

/** A search box or the stage's name hands in what was typed only as it is left. */
function afterTyping(command) {
  if (document.activeElement.matches(".ts-control input, #stage-name")) board.focus();
  command();
}

/** Returns the commands that only an editor has. */
function startEditing() {
  const paletteRoot = root.querySelector(".palette");
  const palette = createPalette(paletteRoot, addStage);
  const results = createResults(part("panel"), store, { goTo, preview: () => trials.start() });
  const trials = createTrials(store, server, { results, board });
  const saver = createSaver(part("banner"), store, server, { base, results });
  store.subscribe(() => showState(root, store));
  return {
    save: () => afterTyping(saver.save),
    saveAndRun: saver.saveAndRun,
    preview: () => afterTyping(trials.start),
    stop: trials.stop,
    undo: () => store.undo(),
    redo: () => store.redo(),
    remove: () => editSelected(stages.remove),
    duplicate: () => editSelected(stages.duplicate),
    rename: () => inspector.focus("name"),
    problems: () => results.open("Problems"),
    palette: () => paletteRoot.toggleAttribute("hidden"),
    search() {
      paletteRoot.hidden = false;
      palette.focus();
    },
    arrange() {
      store.editGraph(stages.rearrange);
      board.fit();
    },
  };
}
