// The Data Lineage page: it opens on what the address asks for, and joins the parts.
import { onLoad } from "../lib/dom.js";
import { createBoard } from "./board.js";
import { createBuildPanel } from "./build-panel.js";
import { attempt } from "./controls.js";
import { createDetails } from "./details.js";
import { createRail } from "./rail.js";
import { createSchedules } from "./schedules.js";
import { setUpSelection } from "./selection.js";
import { LineageStore } from "./store.js";
import { setUpToolbar } from "./toolbar.js";

const REFRESH_MILLISECONDS = 10_000;
// A larger graph is drawn only on request.
const MOST_AT_FIRST = 1000;

function firstShown(store, { saved, dataset }) {
  const uuids = new Set(saved?.nodes);
  if (saved) return [...store.nodes.values()].filter(({ uuid }) => uuids.has(uuid)).map(({ id }) => id);
  if (dataset) return [...store.reach([dataset], "upstream"), ...store.reach([dataset], "downstream")];
  return store.nodes.size > MOST_AT_FIRST ? [] : store.nodes.keys();
}

function followMode(store) {
  for (const id of ["exit-schedule", "scheduler-mode"]) document.getElementById(id).hidden = !store.draft;
  document.getElementById("save-graph")?.toggleAttribute("hidden", !!store.draft);
}

/** So that a reload, Back and a copied link come to the same branch and schedule. */
function keepAddress(store, opening) {
  const address = new URL(location.href);
  const { searchParams } = address;
  if (searchParams.has("branch") || store.branch !== "main" || opening.branch !== "main") {
    searchParams.set("branch", store.branch);
  }
  if (store.draft?.name) searchParams.set("schedule", store.draft.name);
  else searchParams.delete("schedule");
  searchParams.delete("tool");
  if (address.href !== location.href) history.replaceState(null, "", address);
}

function keepFresh(store) {
  setTimeout(async () => {
    // The page goes on with what it has while the server is away.
    if (!document.hidden) await store.load(null, { quiet: true }).catch(() => {});
    keepFresh(store);
  }, REFRESH_MILLISECONDS);
}

async function showLineage(root) {
  const opening = JSON.parse(document.getElementById("lineage-opening").textContent);
  const store = new LineageStore(opening.project, opening.branch, opening.saved?.colouring ?? undefined);
  const loading = store.load();
  const showDetails = () => store.draft || rail.isOpen() || rail.open("details");
  const board = await createBoard(root.querySelector("[data-canvas]"), store, showDetails);
  await loading;

  function goTo(id) {
    showDetails();
    board.centre(id);
  }

  const schedules = createSchedules(store, opening.canCreate, (isOpen) => rail.open(isOpen ? "schedules" : null));
  const tools = {
    details: { icon: "info-circle", label: "Details", create: () => createDetails(store, goTo) },
    build: { icon: "hammer", label: "Build the selection", create: () => createBuildPanel(store) },
    schedules: { icon: "calendar", label: "Manage schedules", heading: "Scheduler", create: schedules.create },
  };
  const rail = createRail(root, store, tools, () => board.keepInView([...store.selected].at(-1)));
  setUpToolbar(root, store, goTo);
  setUpSelection(root.querySelector("[data-selection]"), store, () => rail.open("build"));
  store.subscribe(() => followMode(store));
  document.getElementById("exit-schedule").onclick = schedules.exit;
  onLoad("#dialog input[name=graph]", (input) => {
    input.value = JSON.stringify({
      branch: store.branch,
      colouring: store.colouring,
      nodes: [...store.shown].map((id) => store.nodes.get(id).uuid),
    });
  });

  store.show(firstShown(store, opening));
  keepFresh(store);
  if (opening.dataset) showDetails(store.select([opening.dataset]));
  if (opening.schedule) await attempt(() => schedules.edit(opening.schedule))();
  else if (opening.tool === "new-schedule" && opening.canCreate) await schedules.startNew();
  store.subscribe(() => keepAddress(store, opening));
}

export default (root) => attempt(() => showLineage(root))();
