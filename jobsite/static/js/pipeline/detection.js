// What a file source found out about its files, in that stage's form.
import { el, fill } from "../graph/dom.js";
import { fieldAt, focusIn } from "./form.js";
import { quietNote, valueText } from "./words.js";

function spelled(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  return Array.isArray(value) ? value.map(spelled).join(" ") : valueText(value).replaceAll("\t", "\\t");
}

/** Each finding leads to the field that overrides it, where it also stands in while that is empty. */
export function showDetection(box, form, detection) {
  const findings = Object.entries(detection?.detected ?? {}).flatMap(([key, value]) => {
    const field = fieldAt(form, key);
    const isSimple = Array.isArray(value) ? value.length > 0 : typeof value !== "object";
    return field && isSimple ? [{ field, label: field.querySelector("label").textContent, text: spelled(value) }] : [];
  });
  for (const { field, text } of findings) {
    field.querySelector(":scope > input")?.setAttribute("placeholder", text);
    field.querySelector(":scope > select > option")?.replaceChildren(`Detected: ${text}`);
  }
  const chip = ({ field, label, text }) => el("button.finding", { title: "Override", onclick: () => focusIn(field) }, label, el("code", {}, text));
  fill(box, detection && [el("h3", {}, "Detected"), el("div.findings", {}, findings.map(chip)), detection.notes.map((note) => quietNote("info-circle", note))]);
}
