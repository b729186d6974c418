// The Job Editor of code jobs: Ctrl-S, and a code editor that outlasts the form around it.
import { isChanged, setSaved } from "./unsaved.js";

const form = () => document.getElementById("job-editor");
const isSave = ({ detail }) => detail.requestConfig.elt.id === "job-editor";
let typedSinceSent = false;
let wasTyping = false;

function showState() {
  const state = form().querySelector("[data-saved-state]");
  state.textContent = isChanged(form()) ? "Unsaved changes" : state.dataset.savedState;
}

Jobsite.onLoad("#job-editor", async (editor) => {
  if (typedSinceSent) setSaved(editor, false);
  showState();
  const code = await Jobsite.codeEditor(editor.elements.code);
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
