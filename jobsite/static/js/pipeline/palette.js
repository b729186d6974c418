// The list of stage types, by category, with its search.
import { el, fill, iconOf, stepThrough } from "../lib/dom.js";
import { allTypes } from "./catalog.js";

export const DRAGGED_TYPE = "application/x-jobsite-stage";

/** Those named like the search come first; only if there are none do descriptions count. */
function matching(search) {
  const words = search.toLowerCase().split(/\s+/);
  const where = (text) => allTypes().filter((type) => words.every((word) => text(type).toLowerCase().includes(word)));
  const byName = where(({ label, type, category }) => `${label} ${type} ${category}`);
  return byName.length ? byName : where(({ label, description }) => `${label} ${description}`);
}

export function createPalette(root, onAdd) {
  const search = root.querySelector("input");
  const list = root.querySelector("[data-types]");

  function entry(type) {
    const properties = {
      title: type.description.replaceAll("`", ""),
      draggable: true,
      tabIndex: -1,
      ondragstart: (event) => event.dataTransfer.setData(DRAGGED_TYPE, type.type),
      onclick() {
        search.value = "";
        draw();
        onAdd(type);
      },
    };
    return el(`button.palette-type.tone-${type.tone}`, properties, iconOf(type.icon), type.label);
  }

  function draw() {
    const groups = [...Map.groupBy(matching(search.value), (type) => type.category)];
    const sections = groups.map(([category, types]) => [el("h3", {}, category), types.map(entry)]);
    fill(
      list,
      sections.length
        ? sections
        : el("p.quiet-note", {}, "No stage matches. A SQL or Python stage can do anything else."),
    );
  }

  root.addEventListener("keydown", (event) => stepThrough(event, search, list));
  search.addEventListener("input", draw);
  draw();
  return { focus: () => search.focus() };
}
