// Edit Rule: the source's latest events, test data, and a preview that follows what is typed.
import { codeEditor } from "./lib/code-editor.js";
import { backticks, el, onClick } from "./lib/dom.js";
import { toast } from "./lib/notices.js";
import { api } from "./lib/server.js";
import { counted } from "./lib/words.js";

const PAUSE_MILLISECONDS = 300;
const RAW_EVENTS = 20;
const ROWS_SHOWN = 100;

const form = document.getElementById("stream-form");
const settings = document.getElementById("settings");
if ("open" in settings.dataset) document.querySelector("[data-bs-target='#settings']").click();
onClick(
  "[data-example]",
  async (button) => (await codeEditor(form.elements.rule)).setValue(button.dataset.example, -1),
);

const [rule, testData] = await Promise.all([form.elements.rule, form.elements.test_data].map(codeEditor));
const { markError, offerFields } = await import("./lib/spl-mode.js");
const rawData = document.getElementById("raw-data");
const results = form.querySelector("[data-results]");
const counts = form.querySelector("[data-counts]");
const testCount = form.querySelector("[data-test-count]");

const note = (text, className = "") => el("p", { className }, backticks(text));

function eventRow(event, ...extras) {
  const fields = Object.entries(event).flatMap((
    [name, value],
  ) => [el("span", {}, el("b", {}, `${name}:`), String(value)), " "]);
  return el("div.stream-event", {}, el("div", {}, ...fields), ...extras);
}

/** Show a message under the editor of that field, or none. */
function showFault(textarea, message) {
  const field = textarea.closest(".field");
  field.querySelector(".field-errors")?.remove();
  textarea.classList.toggle("is-invalid", Boolean(message));
  if (message) field.append(el("div.field-errors", {}, backticks(message)));
}

/** Null, and a message, if what is typed is no array of events. */
function testEvents() {
  try {
    // Numbers keep their spelling, as they do when they are posted.
    const keepText = (
      _,
      value,
      context,
    ) => (typeof value === "number" && context ? JSON.rawJSON(context.source) : value);
    const events = [JSON.parse(testData.getValue().trim() || "[]", keepText)].flat();
    if (!events.every((event) => event?.constructor === Object)) throw new Error("Each event must be an object.");
    showFault(form.elements.test_data, null);
    return events;
  } catch (error) {
    showFault(form.elements.test_data, `This is not a JSON array of events. ${error.message}`);
    return null;
  }
}

function addTestData(event) {
  const events = testEvents();
  if (!events) return toast("Correct what is on the Test Data tab first.", "error");
  testData.setValue(JSON.stringify([...events, event], null, 2), 1);
}

const addButton = (event) => el("button.btn.btn-sm", { onclick: () => addTestData(event) }, "Add Test Data");

/** Until the user has test data of their own, the preview shows what the rule makes of the failed events. */
async function loadFailedEvents(pane) {
  try {
    const { items } = await api(
      "GET",
      `/projects/${form.dataset.project}/transformations/${pane.dataset.job}/failed?limit=${RAW_EVENTS}`,
    );
    if (!items.length) return pane.replaceChildren(note("Seeing them takes the viewer role on their source."));
    pane.replaceChildren(...items.map(({ event }) => eventRow(event, addButton(event))));
    if (!testData.getValue().trim()) testData.setValue(JSON.stringify(items.map(({ event }) => event), null, 2), -1);
  } catch (error) {
    pane.replaceChildren(note(error.message, "text-danger"));
  }
}

let latestLoad;
async function loadRawData() {
  const source = (latestLoad = form.elements.source.value);
  if (!source) return rawData.replaceChildren(note("Choose a source Logstore to see its latest events."));
  const [name, project = form.dataset.project] = source.split("/").reverse();
  let shown;
  try {
    const { items, fields } = await api("POST", `/projects/${project}/logstores/${name}/search`, { limit: RAW_EVENTS });
    shown = items.length
      ? items.map(({ event }) => eventRow(event, addButton(event)))
      : [note(`\`${source}\` has no events yet. Type some on the Test Data tab.`)];
    offerFields(rule, Object.keys(fields));
  } catch (error) {
    shown = [note(error.message, "text-danger")];
  }
  if (source === latestLoad) rawData.replaceChildren(...shown);
}

function resultSet([name, rows]) {
  const set = el("section", {}, el("h3", {}, `${name} `, el("span.tag", {}, counted(rows.length, "row"))));
  set.ariaLabel = `Result set ${name}`;
  set.append(...rows.slice(0, ROWS_SHOWN).map((row) => eventRow(row)));
  if (rows.length > ROWS_SHOWN) {
    set.append(el("div.stream-event.text-secondary", {}, `These are the first ${ROWS_SHOWN}.`));
  }
  return set;
}

let resultSets = [];
const destinationFields = (column) => [...settings.querySelectorAll(`[name="destinations-${column}"]`)];

/** Until a Logstore is named, there is one destination for each result set. */
function suggestDestinations() {
  if (destinationFields("logstore").some((field) => field.value)) return;
  const rows = resultSets.map((name) => {
    const row = settings.querySelector("template").content.firstElementChild.cloneNode(true);
    row.elements["destinations-result_sets"].value = name;
    return row;
  });
  settings.querySelector("[data-rows]").replaceChildren(...rows);
}

function warnOfUntakenSets() {
  const taken = destinationFields("result_sets").flatMap((field) => field.value.match(/[^\s,]+/g) ?? ["default"]);
  const untaken = resultSets.filter((name) => !taken.includes(name)).map((name) => `\`${name}\``);
  const warning = untaken.length ? `No destination takes ${untaken.join(", ")}, so those rows are dropped.` : "";
  settings.querySelector("[data-untaken]").replaceChildren(backticks(warning));
}

function showResultSets(names) {
  if (String(names) === String(resultSets)) return;
  resultSets = names;
  document.getElementById("result-sets").replaceChildren(...names.map((name) => new Option(name)));
  suggestDestinations();
  warnOfUntakenSets();
}

function showPreview(reply) {
  const sets = Object.entries(reply.results);
  showResultSets(Object.keys(reply.results));
  if (!reply.read) {
    return results.replaceChildren(
      note("Click Add Test Data on the Raw Data tab, or type events on the Test Data tab."),
    );
  }
  counts.textContent = `${reply.read} read, ${reply.dropped} dropped, ${reply.failed} failed`;
  const rowError = ({ row, line, column, word, value, message }) =>
    note(
      `Event ${row + 1}: line ${line}, column ${column}, at \`${word}\`, with \`${value}\`: ${message}`,
      "text-danger",
    );
  results.replaceChildren(...reply.row_errors.map(rowError), ...sets.map(resultSet));
}

let latestPreview = 0;
async function preview() {
  const [turn, events] = [++latestPreview, testEvents()];
  Object.assign(testCount, { hidden: !events?.length, textContent: events?.length });
  const reply = await api("POST", "/spl/preview", { rule: rule.getValue(), events: events ?? [] }).catch((error) =>
    error
  );
  if (turn !== latestPreview) return;
  const ruleFault = reply.errors?.[0].field === "rule" ? reply.message : null;
  showFault(form.elements.rule, ruleFault);
  markError(rule, ruleFault);
  counts.textContent = "";
  if (ruleFault) results.replaceChildren(note("Correct the rule to see a preview."));
  else if (reply instanceof Error) results.replaceChildren(note(reply.message, "text-danger"));
  else if (!events) results.replaceChildren(note("Correct what is on the Test Data tab to see a preview."));
  else showPreview(reply);
}

let timer;
for (const editor of [rule, testData]) {
  editor.on("change", () => {
    latestPreview++;
    clearTimeout(timer);
    timer = setTimeout(preview, PAUSE_MILLISECONDS);
  });
}
form.elements.source.addEventListener("change", loadRawData);
settings.addEventListener("input", warnOfUntakenSets);
loadRawData();
document.querySelectorAll("#failed-data").forEach(loadFailedEvents);
preview();
