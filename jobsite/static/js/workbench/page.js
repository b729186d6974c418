// The SQL page: running, cancelling and downloading a query, and choosing its chart.
import { codeEditor } from "../lib/code-editor.js";
import { el, fill, onClick } from "../lib/dom.js";
import { showFailure, toast } from "../lib/notices.js";
import { replyOf, request, waitFor } from "../lib/server.js";
import { setSaved } from "../lib/unsaved.js";
import draw from "./charts.js";
import { runOnKey } from "./run-key.js";
import { offerTables } from "./tables.js";

const [page, answer, branch, past] = ["workbench", "answer", "branch", "history"].map((id) =>
  document.getElementById(id)
);
const { project, answers, saved } = page.dataset;
const form = page.querySelector("form");
const { chart__type: type, chart__x: x, chart__y: y, chart__series: series, query: text } = form.elements;
const editor = await codeEditor(text);
const loadTables = offerTables(editor, project);
const DRAFT = `sql:${document.documentElement.dataset.user}:${project}`;
// The id of the query that is running.
let running = null;

const post = (path, body, options) =>
  request(`/api/v1/projects/${project}/sql/${path}`, { method: "POST", body: JSON.stringify(body), ...options });

function setRunning(id) {
  running = id;
  page.querySelector("[data-run]").disabled = !!id;
  page.querySelector("[data-cancel]").hidden = !id;
  answer.ariaBusy = !!id;
}

/** `send` gets the query, its branch and its id. */
async function ask(send) {
  const query = editor.getSelectedText().trim() ? editor.getSelectedText() : editor.getValue();
  if (running) return;
  if (!query.trim()) return toast("Write a query first.", "error");
  // `randomUUID` is there only over HTTPS.
  setRunning(
    [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join(""),
  );
  try {
    await send({ query, branch: branch.value, id: running });
  } finally {
    setRunning(null);
    htmx.trigger(past, "answered");
  }
}

// HTMX says by itself why a request has failed.
const run = () =>
  ask((values) => htmx.ajax("POST", answers, { source: answer, target: answer, values })).catch(() => {});

async function download(format, asked) {
  const response = await post("download", { ...asked, format, bom: true });
  if (!response.ok) await replyOf(response);
  const href = URL.createObjectURL(await response.blob());
  el("a", { href, download: `${saved ?? "query"}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function offerColumns({ columns }) {
  for (const select of [x, series]) {
    const { value } = select;
    const names = new Set([...columns.map(({ name }) => name), value].filter(Boolean));
    fill(select, select.options[0], [...names].map((name) => el("option", { value: name }, name))).value = value;
  }
  y.tomselect.clearOptions();
  y.tomselect.addOptions(columns.filter((column) => column.is_number).map(({ name }) => ({ value: name, text: name })));
}

function redraw() {
  const box = answer.querySelector("[data-answer]");
  const values = [...y.selectedOptions].map(({ value }) => value);
  if (box) draw(box, { type: type.value, x: x.value, y: values, series: series.value }).catch(showFailure);
}

answer.addEventListener("htmx:afterSwap", () => {
  const box = answer.querySelector("[data-answer]");
  if (box) offerColumns(JSON.parse(box.dataset.answer));
  redraw();
});
form.querySelector(".chart-settings").addEventListener("change", redraw);
branch.addEventListener("change", () => loadTables(branch.value).catch(showFailure));
runOnKey(editor, run);
onClick("[data-run]", run);
onClick("[data-cancel]", () => post("cancel", { id: running }).then(replyOf).catch(showFailure));
onClick(
  "[data-download]",
  ({ dataset }) => waitFor(ask((asked) => download(dataset.download, asked))).catch(showFailure),
);
onClick("[data-query]", ({ dataset }) => {
  editor.setValue(dataset.query, 1);
  if (branch.value !== dataset.branch && [...branch.options].some(({ value }) => value === dataset.branch)) {
    branch.value = dataset.branch;
    loadTables(branch.value).catch(showFailure);
  }
  editor.focus();
});
addEventListener("pagehide", () => running && post("cancel", { id: running }, { keepalive: true, quiet: true }));
// Once it is saved under a new name, leaving this one loses nothing.
document.getElementById("dialog").addEventListener("htmx:beforeOnLoad", ({ detail: { xhr, requestConfig } }) => {
  if (!xhr.getResponseHeader("HX-Redirect") || !requestConfig.formData.has("query")) return;
  setSaved(form, true);
  sessionStorage.removeItem(DRAFT);
});

loadTables(branch.value).catch(showFailure);
if (saved) run();
else {
  if (!text.value) editor.setValue(sessionStorage.getItem(DRAFT) ?? "", 1);
  editor.on("change", () => sessionStorage.setItem(DRAFT, editor.getValue()));
  editor.focus();
}
