// What a file source found out about its files, in that stage's form.
import { el, fill } from "../lib/dom.js";
import { fieldAt, focusIn } from "./form.js";
import { NOT_SET } from "./widgets.js";
import { quietNote, valueText } from "./words.js";

const labelOf = (field) => field.querySelector("label").textContent;

function spelled(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  return Array.isArray(value) ? value.map(spelled).join(" ") : valueText(value).replaceAll("\t", "\\t");
}

/** Have an empty field say what was detected for it, or with no `text`, stop saying it. */
function standIn(field, text) {
  field.toggleAttribute("data-detected", !!text);
  field.querySelector(":scope > input")?.setAttribute("placeholder", text ?? "");
  field.querySelector(":scope > select > option")?.replaceChildren(text ? `Detected: ${text}` : NOT_SET);
}

/** A note names a setting by its key. Here it goes by its label, and leads to its field. */
function explained(form, text) {
  const note = quietNote("info-circle", text);
  for (const code of note.querySelectorAll("code")) {
    const field = /\b(set|or) $/i.test(code.previousSibling?.textContent) && fieldAt(form, code.textContent);
    if (field) code.replaceWith(el("button.note-link", { onclick: () => focusIn(field) }, labelOf(field)));
  }
  return note;
}

/** Each finding leads to the field that overrides it. What `config` sets was not detected, and is left out. */
export function showDetection(box, form, detection, config) {
  const findings = Object.entries(detection?.detected ?? {}).flatMap(([key, value]) => {
    const field = (config[key] ?? null) === null && fieldAt(form, key);
    const isSimple = Array.isArray(value) ? value.length > 0 : typeof value !== "object";
    return field && isSimple ? [{ field, label: labelOf(field), text: spelled(value) }] : [];
  });
  form.querySelectorAll("[data-detected]").forEach((field) => standIn(field));
  findings.forEach(({ field, text }) => standIn(field, text));
  const chip = ({ field, label, text }) =>
    el("button.finding", { title: "Override", onclick: () => focusIn(field) }, label, " ", el("code", {}, text));
  fill(
    box,
    detection && [
      el("h3", {}, "Detected"),
      el("div.findings", {}, findings.map(chip)),
      detection.notes.map((note) => explained(form, note)),
    ],
  );
}
