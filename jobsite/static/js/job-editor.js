// The Job Editor of code jobs: Ctrl-S, and a code editor that outlasts the form around it.
import { codeEditor } from "./lib/code-editor.js";
import { onClick, onLoad } from "./lib/dom.js";
import { isChanged, setSaved } from "./lib/unsaved.js";

const form = () => document.getElementById("job-editor");
const isSave = ({ detail }) => detail.requestConfig.elt.id === "job-editor";
let typedSinceSent = false;
let wasTyping = false;

function showState() {
  const state = form().querySelector("[data-saved-state]");
  state.textContent = isChanged(form()) ? "Unsaved changes" : state.dataset.savedState;
}

onLoad("#job-editor", async (editor) => {
  if (typedSinceSent) setSaved(editor, false);
  showState();
  const code = await codeEditor(editor.elements.code);
  if (wasTyping && !editor.querySelector(".conflict")) code.focus();
  editor.querySelector(".form-errors, #job-trial")?.scrollIntoView({ block: "nearest" });
});

for (const name of ["input", "click"]) document.addEventListener(name, showState);
document.addEventListener("input", ({ target }) => (typedSinceSent ||= target.name === "code"));

document.addEventListener("htmx:beforeSend", (event) => {
  if (isSave(event)) [typedSinceSent, wasTyping] = [false, !!document.activeElement.closest("#job-code")];
});

// It was saved, and a question about its run comes over the page as it is.
document.addEventListener("htmx:beforeOnLoad", (event) => {
  if (isSave(event) && event.detail.xhr.getResponseHeader("HX-Retarget")) setSaved(form(), true);
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  document.getElementById("job-save")?.click();
});

// A snapshot below an input that gives only new rows would keep one run's rows, so the editor picks Append.
const READS = '[name="inputs-read"], [name="logstores-read"]';
const isIncremental = ({ value }) => value === "new" || value === "follow";
const modesIn = (part) => [...part.querySelectorAll('[name="outputs-mode"]')];
const pickAppend = (modes) =>
  modes.filter(({ value }) => value === "snapshot").forEach((mode) => (mode.value = "append"));

document.addEventListener("change", ({ target }) => {
  if (target.matches(READS) && isIncremental(target)) pickAppend(modesIn(document));
});

// After params.js has added the row.
onClick("[data-add-row]", ({ parentElement: list }) => {
  if ([...document.querySelectorAll(READS)].some(isIncremental)) pickAppend(modesIn(list).slice(-1));
});
