// The panel below a graph: tabs, of which only the open one is drawn.
import { el, fill } from "../lib/dom.js";
import { counted } from "../lib/words.js";
import { ERRORS, own } from "./stages.js";
import { columnList, rowTable } from "./tables.js";
import { cutLine } from "./words.js";

export const blank = (...content) => el("div.panel-blank", {}, content);

/** A tab is `{ label, count, tone, note, content(), basis }`. Its content is kept, scrolled as it is, while its `basis` is the same. */
export function createPanel(root) {
  const [bar, note, body] = [
    el("div.panel-tabs", { role: "tablist" }),
    el("div.panel-note"),
    el("div.panel-body", { role: "tabpanel", tabIndex: 0 }),
  ];
  fill(root, el("header", {}, bar, note), body);
  let tabs, wanted, drawn;

  function button(tab, isOpen) {
    const count = tab.count !== undefined &&
      el(`span.panel-count.tone-${(tab.count && tab.tone) || "neutral"}`, {}, tab.count.toLocaleString("en"));
    return el("button", { role: "tab", ariaSelected: isOpen, onclick: () => open(tab.label) }, tab.label, count);
  }

  function show(latest) {
    tabs = latest;
    const tab = tabs.find(({ label }) => label === wanted) ?? tabs[0];
    const hadFocus = bar.contains(document.activeElement);
    fill(bar, tabs.map((other) => button(other, other === tab)));
    if (hadFocus) bar.children[tabs.indexOf(tab)].focus();
    fill(note, tab.note);
    if (tab.basis && tab.basis === drawn) return;
    drawn = tab.basis;
    fill(body, tab.content());
  }

  function open(label) {
    wanted = label;
    show(tabs);
  }

  return { show, open };
}

function rowsTab(label, preview, note) {
  const cut = preview.rows.length < preview.count &&
    blank(`The first ${preview.rows.length} of ${counted(preview.count, "row")}.`);
  return {
    label,
    count: preview.count,
    note,
    basis: preview,
    content: () => [rowTable(preview), preview.count ? cut : blank("No rows.")],
  };
}

export const columnsTab = (columns) => ({
  label: "Columns",
  count: columns.length,
  basis: columns,
  content: () => columnList(columns),
});

/** What a development run saw at one stage; nothing if it did not get there. */
export function previewTabs({ previews = {} }, name, note) {
  if (!own(previews, name)) return [];
  const [kept, rejected] = [previews[name], previews[name + ERRORS]];
  const tabs = [rowsTab("Rows", kept, note), columnsTab(kept.columns)];
  if (!rejected) return tabs;
  // The reason comes last in the data, and first in the reader's mind.
  const isData = (column) => kept.columns.some(({ name }) => name === column.name);
  const columns = rejected.columns.toSorted((a, b) => isData(a) - isData(b));
  return [...tabs, { ...rowsTab("Rejected", { ...rejected, columns }, note), basis: rejected, tone: "warning" }];
}

export const sampleNote = (
  engine = "",
) => [el("span.state.tone-info", {}, "Sample"), cutLine(`${engine} Nothing was written.`.trim())];
