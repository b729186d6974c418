// The small parts that the panels are made of.
import { backticks, el, enhance, fill, iconOf } from "../lib/dom.js";
import { markFocus } from "../lib/focus.js";
import { showFailure } from "../lib/notices.js";
import { exactTime } from "../lib/times.js";

/** Returns `draw(...values)`, which fills the element by `build` only if the values differ, and keeps the focus. */
export function region(element, build) {
  let drawn;
  return (...values) => {
    if (drawn === (drawn = JSON.stringify(values))) return;
    const refocus = markFocus();
    fill(element, build(...values));
    refocus();
  };
}

/** A handler that shows why it failed, and whose button rests while it works. */
export function attempt(action) {
  return async (event) => {
    const button = event?.target.closest("button") ?? {};
    button.disabled = true;
    try {
      await action(event);
    } catch (error) {
      showFailure(error);
    }
    button.disabled = false;
  };
}

/** Returns `ask(...values)`. `use` gets `{ reply }` or `{ error }`, but only for the latest call. */
export function latest(request, use) {
  let turn = 0;
  return async (...values) => {
    const mine = ++turn;
    const result = await request(...values).then((reply) => ({ reply }), (error) => ({ error }));
    if (mine === turn) use(result);
  };
}

export const button = (css, icon, label, onclick) => el(`button.btn${css}`, { onclick }, icon && iconOf(icon), label);

export const options = (pairs, current) =>
  pairs.map(([value, label]) => el("option", { value, selected: value === current }, label));

/** Returns `draw()`, which has the select show the store's branch. So does a choice that fails. */
export function branchPicker(select, store, onChoose) {
  const draw = region(select, (names, current) => options(names.map((name) => [name, name]), current));
  select.onchange = attempt(() =>
    onChoose(select.value).catch((error) => {
      select.value = store.branch;
      throw error;
    })
  );
  return () => draw([...new Set([...store.branches, store.branch])], store.branch);
}

export const section = (title, ...content) => el("section", { ariaLabel: title }, el("h3", {}, title), content);

export const hint = (text) => el("p.lineage-hint", {}, backticks(text));

export const warning = (tone, text, ...more) =>
  el(
    `div.lineage-warning.tone-${tone}`,
    {},
    iconOf("alert-triangle"),
    el("div", {}, el("div", {}, backticks(text)), more),
  );

export const calendarUrl = (store, dataset) => `${store.urlOf("datasets", dataset)}/periods?branch=${store.branch}`;

export const state = ({ label, tone }) => el(`span.state.tone-${tone}`, {}, label);

export function time(moment) {
  const element = el("time", { dateTime: moment, title: exactTime(Date.parse(moment)), dataset: { relative: "" } });
  enhance(element);
  return element;
}

export function checkbox(label, checked, onChange) {
  const input = el("input.form-check-input", { type: "checkbox", checked, onchange: () => onChange(input.checked) });
  return el("label.form-check", {}, input, el("span.form-check-label", {}, label));
}

/** A whole number within bounds. An empty field stands for `fallback`. */
export function numberField(label, { value, min, max, fallback }, onChange) {
  function onchange() {
    const typed = input.value === "" ? fallback : Math.round(input.valueAsNumber);
    onChange(input.valueAsNumber = Math.min(Math.max(typed, min), max));
  }
  const input = el("input.form-control", { type: "number", value: value ?? fallback, min, max, onchange });
  return el("label.lineage-number", {}, el("span", {}, label), input);
}

/** Text that turns into a field of that tag when it is chosen. */
export function inPlace(css, tag, { label, placeholder, value, maxLength }, onChange) {
  const text = el(`button.in-place${css}`, { title: `Edit the ${label.toLowerCase()}`, onclick: edit });
  const field = el(`${tag}.form-control${css}`, {
    ariaLabel: label,
    placeholder,
    maxLength,
    hidden: true,
    onblur: finish,
    onkeydown,
  });

  function edit() {
    Object.assign(field, { hidden: false, value }).focus();
    field.select();
    text.hidden = true;
  }

  function finish() {
    fill(text, value || placeholder, iconOf("pencil")).classList.toggle("is-empty", !value);
    [text.hidden, field.hidden] = [false, true];
  }

  function onkeydown(event) {
    if (event.isComposing || event.shiftKey || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    finish();
    text.focus();
  }

  field.oninput = () => onChange(value = field.value.trim());
  finish();
  return Object.assign(el("div", {}, text, field), { edit });
}

/** Open one of the server's forms on `value`. `onChosen` gets the new value, unless the dialog is cancelled. */
export function askFor(store, form, value, onChosen) {
  const dialog = document.getElementById("dialog");
  const open = new AbortController();
  const chosen = ({ detail }) => {
    dialog.close();
    onChosen(detail.part);
  };
  dialog.addEventListener("part-chosen", chosen, { signal: open.signal });
  dialog.addEventListener("close", () => open.abort(), { once: true });
  htmx.ajax("GET", `${store.path}/lineage/_${form}?value=${encodeURIComponent(JSON.stringify(value))}`, dialog);
}
