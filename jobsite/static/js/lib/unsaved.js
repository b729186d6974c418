// The one guard for unsaved work. Every form that posts has it, unless it says `data-unguarded`.
import { onClick, onLoad } from "./dom.js";
import { confirm } from "./notices.js";

const FORMS = ":is(#main, #dialog) form:is([method=post], [hx-post]):not([data-unguarded])";
const dialog = document.getElementById("dialog");
const checks = [];
// For each form: what it held when it arrived. Null if that was unsaved already, as after an error.
const arrivedWith = new WeakMap();
const touched = new WeakSet();
// Forms on their way to the server, whose answer may lead to another page.
let sent = new WeakSet();
let isLeaving = false;
// A form's save has led to another page, so this one is out of date.
let isSuperseded = false;

function contents(form) {
  const ignored = ["csrfmiddlewaretoken", ...[...form.querySelectorAll("[data-unguarded]")].map((field) => field.name)];
  const typed = [...new FormData(form)].filter(([name]) => !ignored.includes(name));
  return JSON.stringify(typed.map(([name, value]) => [name, value.name ?? value]));
}

/** Whether this form holds something that is not saved. */
export function isChanged(form) {
  if (!arrivedWith.has(form)) return false;
  return arrivedWith.get(form) === null || (touched.has(form) && arrivedWith.get(form) !== contents(form));
}

export function setSaved(form, isSaved) {
  arrivedWith.set(form, isSaved ? contents(form) : null);
}

/** For work that is kept outside a form: `check` says whether some of it is unsaved now. */
export function guard(check) {
  checks.push(check);
}

const changedForms = (root) => [...root.querySelectorAll(FORMS)].filter((form) => isChanged(form) && !sent.has(form));

export const hasUnsavedWork = () => changedForms(document).length > 0 || checks.some((check) => check());

/** Ask before a script drops work. */
export const mayDiscard = (what = "Your changes") =>
  confirm(`${what} are not saved, and would be lost.`, "Discard them");

/** Go to another address without the browser's question, as the user has answered ours. */
export function leaveFor(url) {
  isLeaving = true;
  location.assign(url);
}

onLoad(FORMS, (form) => {
  const isRefused = form.matches("[data-unsaved]") || form.querySelector(".form-errors[role=alert]:not([hidden])");
  setSaved(form, !isRefused);
});

for (const name of ["input", "change", "click"]) {
  addEventListener(name, ({ target }) => touched.add(target.form ?? target.closest("form") ?? target), true);
}

// On the window, so that it comes after whatever holds a form back.
addEventListener("submit", (event) => event.defaultPrevented || sent.add(event.target));
document.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  const { elt, verb } = detail.requestConfig;
  if (verb !== "post" || !detail.xhr.getResponseHeader("HX-Redirect") || !elt.closest("form")) return;
  sent.add(elt.closest("form"));
  isSuperseded = !hasUnsavedWork();
});
// Leaving may be called off, and Back may bring the page back as it was.
for (const name of ["input", "pageshow"]) addEventListener(name, () => ([sent, isLeaving] = [new WeakSet(), false]));
addEventListener("input", () => (isSuperseded = false));
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted || !isSuperseded) return;
  isLeaving = true;
  location.reload();
});

addEventListener("beforeunload", (event) => !isLeaving && hasUnsavedWork() && event.preventDefault());

// A button that says `data-uses-saved` acts on what is saved, which is not what the page shows.
document.addEventListener("htmx:confirm", async (event) => {
  const { elt, issueRequest } = event.detail;
  const { usesSaved, runs } = elt.dataset;
  if (!usesSaved || !hasUnsavedWork()) return;
  event.preventDefault();
  const question = "Your changes are not saved, and this would go on without them.";
  const saveAndRun = runs !== undefined && document.querySelector("[data-save-and-run]");
  const answer = await (saveAndRun ? confirm(question, "Save and run", usesSaved) : confirm(question, usesSaved));
  if (saveAndRun && answer === "yes") saveAndRun.click();
  else if (answer) issueRequest(true);
});

// Cancel says what it does. Escape may have been meant for a list of choices.
dialog.addEventListener("keydown", async (event) => {
  if (event.key !== "Escape" || event.defaultPrevented || !changedForms(dialog).some((form) => form.elements.opened)) {
    return;
  }
  event.preventDefault();
  if (await mayDiscard()) dialog.close();
});
onClick(".form-actions a.btn", () => (isLeaving = true));

onClick("[data-discard]", ({ form }) => {
  if (dialog.contains(form)) htmx.ajax("GET", form.getAttribute("hx-post"), dialog);
  else leaveFor(location.pathname + location.search);
});
onLoad(".conflict", (conflict) => queueMicrotask(() => conflict.focus()));
