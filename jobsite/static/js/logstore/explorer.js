// A Logstore's events: the search, its pages, its histogram and the live tail. The address holds the query.
import { codeEditor } from "../lib/code-editor.js";
import { backticks, el, iconButton } from "../lib/dom.js";
import { api, pause } from "../lib/server.js";
import { exactTime, instantOf, localSecond, timeZone } from "../lib/times.js";
import { counted } from "../lib/words.js";
import { eventRow, fieldRow, ownFields } from "./events.js";
import { createHistogram } from "./histogram.js";

const PAGE = 100;
const CALLS_PER_PAGE = 4;
const TAIL_MILLISECONDS = 1000;
const TAILS_PER_HISTOGRAM = 5;
const MOST_TAILED_ROWS = 1000;
const EVERY_EVENT = { rule: "", filters: [] };

const quoted = (text) => `"${text.replace(/["\\]/g, "\\$&")}"`;

export default async function (root) {
  const form = root.querySelector("form");
  const { rule, range, from, to, live } = form.elements;
  const part = (name) => root.querySelector(`[data-${name}]`);
  const [list, error, more, countMore, later] = ["events", "error", "more", "count-more", "later"].map(part);
  const editor = await codeEditor(rule);
  const spl = await import("../lib/spl-mode.js");
  const drawHistogram = createHistogram(part("histogram"), part("pointed"), zoom);
  // The search on screen. Replies to an earlier one are dropped.
  let current;
  // Terms that values were clicked for. They narrow the results of every result set.
  let filters = [];

  const isLive = () => live.ariaPressed === "true";
  const shownEvents = () => [...list.querySelectorAll(".log-event")].map((row) => row.hit.event);
  const rows = (found) => found.items.map((hit) => eventRow(hit, filter));
  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

  function times() {
    const instant = (input) => (input.value ? instantOf(input.value).toISOString() : null);
    if (range.value === "between") return { from_time: instant(from), to_time: instant(to) };
    return {
      from_time: range.value === "all" ? null : new Date(Date.now() - range.value * 1000).toISOString(),
      to_time: null,
    };
  }

  function showError(failure) {
    error.hidden = !failure;
    error.replaceChildren(backticks(failure?.message ?? ""));
    spl.markError(editor, failure?.message);
  }

  /** The reply, or null if the call failed or its search is no longer the one on screen. */
  async function ask(search, call, options) {
    try {
      const reply = await api("POST", `${root.dataset.path}/${call}`, { ...search.query, ...options });
      return search === current ? reply : null;
    } catch (failure) {
      if (search !== current) return null;
      search.isRefused = failure.status < 500;
      showError(failure);
      return null;
    }
  }

  async function run() {
    const search = (current = {
      query: { rule: rule.value, filters, ...times() },
      scanned: 0,
      matched: 0,
      failed: 0,
      fields: new Map(),
      named: new Map(),
    });
    part("filters").replaceChildren(...filters.map(chip));
    showError(null);
    root.ariaBusy = true;
    const found = await ask(search, "search");
    if (search !== current) return;
    root.ariaBusy = false;
    more.hidden = countMore.hidden = later.hidden = true;
    if (!found) return;
    list.replaceChildren();
    search.latest = found.latest;
    addPage(search, found);
    await Promise.all([countAll(search), isLive() || found.items.length >= PAGE || goOn(search)]);
    if (isLive()) tail(search);
    return search;
  }

  /** Another page, or as much of one as a few calls find. */
  async function goOn(search) {
    more.disabled = true;
    for (let calls = 0, added = 0; search.cursor && calls < CALLS_PER_PAGE && added < PAGE; calls++) {
      const found = await ask(search, "search", { cursor: search.cursor });
      if (!found) break;
      added += found.items.length;
      addPage(search, found);
    }
    more.disabled = false;
  }

  function addPage(search, found) {
    list.append(...rows(found));
    search.cursor = found.cursor;
    search.scanned += found.scanned;
    more.hidden = !found.cursor || isLive();
    const isShort = found.items.length < PAGE;
    more.textContent = isShort ? "Search further" : "Show older";
    const reached = `Searched ${counted(search.scanned, "event")}, back to those received at ${
      exactTime(Date.parse(found.scanned_to))
    }.`;
    const end = list.children.length ? "No more in this time range." : "Nothing matches in this time range.";
    part("progress").textContent = found.cursor ? (isShort ? reached : "") : end;
    takeNote(search, found);
  }

  function takeNote(search, found) {
    part("shown").textContent = `${counted(shownEvents().length, "result")} shown${isLive() ? ", live" : ""}`;
    search.failed += found.failed;
    search.rowError ??= found.row_errors[0];
    search.matched += found.matched;
    for (const [name, had] of Object.entries(found.named_fields)) search.named.set(name, had || search.named.get(name));
    showWarnings(search);
    for (const [name, present] of Object.entries(found.fields)) {
      search.fields.set(name, (search.fields.get(name) ?? 0) + present);
    }
    const fields = ownFields(search.fields);
    spl.offerFields(editor, fields.map(([name]) => name));
    if (search.isTailing && part("fields").querySelector("[open]")) return;
    part("fields").replaceChildren(
      ...fields.map(([name, present]) => fieldRow(name, present, search.matched, shownEvents, filter)),
    );
  }

  /** The list and the histogram each scan on their own, and either may have got further. */
  function showWarnings(search) {
    const { matching, named } = search;
    const failed = Math.max(search.failed, matching?.failed ?? 0);
    const soFar = search.cursor && (!matching || matching.cursor) ? " so far" : "";
    const absent = search.matched ? [] : [...named].filter(([, had]) => !had).map(([name]) => `\`${name}\``);
    const quoting = search.query.rule.includes("|")
      ? "After a `|`, text takes 'single quotes'."
      : 'To find it as text, put it all in "double quotes".';
    const warnings = {
      "row-errors": failed &&
        `${counted(failed, "event")} met a row error${soFar}. ${search.rowError ?? matching.row_errors[0]}`,
      absent: absent.length &&
        `No event searched has the field ${absent.join(" or ")}. Names are case-sensitive. ${quoting}`,
    };
    for (const [name, text] of Object.entries(warnings)) {
      part(name).hidden = !text;
      part(name).replaceChildren(backticks(text || ""));
    }
  }

  async function countAll(search) {
    const asked = search.isTailing ? times() : {};
    const all = await ask(search, "histogram", { ...asked, ...EVERY_EVENT });
    if (!all) return;
    const span = { ...asked, steps: [all.from_time, all.to_time] };
    const matching = search.query.rule.trim() || search.query.filters.length
      ? await ask(search, "histogram", span)
      : all;
    if (!matching) return;
    showCounts(Object.assign(search, { span, all, matching }));
    // First replies are short, so that the histogram shows at once.
    const goesOn = () => search === current && !isLive() && (all.cursor || matching.cursor);
    for (let calls = 1; calls < CALLS_PER_PAGE && goesOn(); calls++) await countFurther(search);
  }

  async function countFurther(search) {
    const name = search.all.cursor ? "all" : "matching";
    const tally = search[name];
    countMore.disabled = true;
    const reply = await ask(search, "histogram", {
      ...search.span,
      cursor: tally.cursor,
      ...(name === "all" && EVERY_EVENT),
    });
    countMore.disabled = false;
    if (!reply) return;
    const counts = reply.counts.map((number, index) => number + tally.counts[index]);
    Object.assign(tally, { counts, cursor: reply.cursor });
    for (const figure of ["scanned", "failed", "earlier", "later"]) tally[figure] += reply[figure];
    tally.row_errors.push(...reply.row_errors);
    showCounts(search);
  }

  function showCounts(search) {
    const { all, matching } = search;
    showWarnings(search);
    drawHistogram(all, matching);
    const total = `${counted(sum(all.counts), "event")}${all.cursor ? " counted so far" : ""}`;
    const among = matching.cursor ? `the latest ${matching.scanned.toLocaleString("en")} of ${total}` : total;
    part("total").textContent = matching === all
      ? total
      : `${sum(matching.counts).toLocaleString("en")} matching among ${among}`;
    countMore.hidden = !all.cursor && !matching.cursor;
    later.hidden = !matching.later;
    later.textContent = `${matching.later.toLocaleString("en")} dated in the future`;
  }

  async function tail(search) {
    search.isTailing = true;
    for (let turn = 1; !search.isRefused; turn++) {
      await pause(TAIL_MILLISECONDS);
      if (search !== current || !isLive()) return;
      const found = !document.hidden &&
        (await ask(search, "search", { after: search.latest, from_time: null, limit: 200 }));
      if (!found) continue;
      if (rule.value === search.query.rule) showError(null);
      search.latest = found.latest;
      if (found.cursor) {
        list.prepend(el("div.log-gap", {}, "Events came faster than the tail can show, and some are left out here."));
      }
      list.prepend(...rows(found));
      while (list.children.length > MOST_TAILED_ROWS) list.lastChild.remove();
      part("progress").textContent = "New events appear at the top.";
      takeNote(search, found);
      if (turn % TAILS_PER_HISTOGRAM === 0) await countAll(search);
    }
  }

  function submit() {
    editor.completer.detach();
    const { from_time, to_time } = range.value === "between" ? times() : {};
    const state = [
      ...Object.entries({ rule: rule.value, range: range.value, from: from_time, to: to_time }),
      ...filters.map((term) => ["filter", term]),
    ];
    const address = `?${new URLSearchParams(state.filter(([, value]) => value))}`;
    if (address !== location.search) history.pushState(null, "", address);
    if (range.value === "between") live.ariaPressed = false;
    run();
  }

  function setRange(value, start, end) {
    range.value = value;
    if (!range.value) range.value = "3600";
    [from.value, to.value] = [start, end].map((time) => localSecond(time).replace(" ", "T"));
    form.querySelector(".log-between").hidden = range.value !== "between";
  }

  function zoom(start, end) {
    setRange("between", start * 1000, end * 1000);
    submit();
  }

  function filter(name, value, keep) {
    const field = spl.fieldName(name) === name ? name : quoted(name);
    filters = [
      ...new Set(filters).add(`${field} ${keep ? "=" : "!="} ${typeof value === "number" ? value : quoted(value)}`),
    ];
    submit();
  }

  function chip(term) {
    const remove = iconButton("x", `Remove the filter ${term.slice(0, 80)}`, () => {
      filters = filters.filter((other) => other !== term);
      submit();
    });
    return el("span.log-filter", { title: term }, el("span", {}, term), remove);
  }

  function restore() {
    const asked = new URLSearchParams(location.search);
    editor.setValue(asked.get("rule") ?? "", 1);
    filters = asked.getAll("filter");
    setRange(asked.get("range"), Date.parse(asked.get("from")), Date.parse(asked.get("to")));
    return run();
  }

  more.onclick = () => goOn(current);
  countMore.onclick = () => countFurther(current);
  later.onclick = () => zoom(Date.parse(current.all.to_time) / 1000, NaN);
  form.onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  range.onchange = () => {
    if (range.value !== "between") return submit();
    if (current.span) setRange("between", ...current.span.steps.map(Date.parse));
  };
  live.onclick = () => {
    live.ariaPressed = !isLive();
    if (!isLive()) {
      // What is on screen stays, to be read.
      part("shown").textContent = `${counted(shownEvents().length, "result")} shown`;
      part("progress").textContent = "The tail has stopped. Search again to page through the time range.";
      return;
    }
    if (range.value === "between") setRange("900", NaN, NaN);
    submit();
  };
  editor.setOptions({ showGutter: false, maxLines: 12, wrap: true });
  editor.renderer.setPadding(10);
  editor.commands.addCommand({ name: "search", bindKey: "Return", exec: submit });
  editor.commands.addCommand({ name: "newLine", bindKey: "Shift-Return", exec: () => editor.insert("\n") });
  addEventListener("popstate", restore);
  part("zone").textContent = `Last received first. Times in ${timeZone}.`;

  const first = await restore();
  // A first visit never shows an empty hour when there are older events.
  if (first && !first.matched && !location.search) {
    history.replaceState(null, "", "?range=all");
    restore();
  }
}
