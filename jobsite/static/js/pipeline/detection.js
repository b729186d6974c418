// What a file source found out about its files, in that stage's form.
import { el, fill } from "../graph/dom.js";
import { fieldAt, focusIn } from "./form.js";
import { NOT_SET } from "./widgets.js";
import { quietNote, valueText } from "./words.js";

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

/** Each finding leads to the field that overrides it. What `config` sets was not detected, and is left out. */
export function showDetection(box, form, detection, config) {
  const findings = Object.entries(detection?.detected ?? {}).flatMap(([key, value]) => {
    const field = (config[key] ?? null) === null && fieldAt(form, key);
    const isSimple = Array.isArray(value) ? value.length > 0 : typeof value !== "object";
    return field && isSimple ? [{ field, label: field.querySelector("label").textContent, text: spelled(value) }] : [];
  });
  form.querySelectorAll("[data-detected]").forEach((field) => standIn(field));
  findings.forEach(({ field, text }) => standIn(field, text));
  const chip = ({ field, label, text }) => el("button.finding", { title: "Override", onclick: () => focusIn(field) }, label, " ", el("code", {}, text));
  fill(box, detection && [el("h3", {}, "Detected"), el("div.findings", {}, findings.map(chip)), detection.notes.map((note) => quietNote("info-circle", note))]);
}
