// The rows of events, and the list of their fields. Whatever an event holds goes into the page as text.
import { el, iconButton, iconOf } from "../lib/dom.js";
import { localTime, timeZone } from "../lib/times.js";

const TIME_FIELDS = ["__time__", "__time_ns_part__"];
const LINE_LENGTH = 400;
const LONGEST_VALUE = 100_000;
const TOP_VALUES = 5;

const fieldsOf = (event) => Object.entries(event).filter(([name]) => !TIME_FIELDS.includes(name));

function line(fields) {
  if (fields.length === 1 && fields[0][0] === "content") return [fields[0][1].slice(0, LINE_LENGTH)];
  return fields.slice(0, 30).flatMap(([name, value]) => [el("i", {}, `${name}=`), `${value.slice(0, LINE_LENGTH)} `]);
}

function table({ event, received_at }, filter) {
  const row = (name, text, ...buttons) => [el("dt", {}, name), el("dd", {}, text), el("dd", {}, ...buttons)];
  const rows = Object.entries(event).flatMap(([name, value]) => {
    const copy = iconButton("copy", `Copy ${name}`, null);
    copy.dataset.copy = value;
    const text = String(value);
    const keep = iconButton("zoom-in", `Only events with this ${name}`, () => filter(name, value, true));
    const drop = iconButton("zoom-out", `No events with this ${name}`, () => filter(name, value, false));
    return text.length > LONGEST_VALUE
      ? row(name, `${text.slice(0, LONGEST_VALUE)}…`, copy)
      : row(name, text, keep, drop, copy);
  });
  const list = el("dl");
  // One by one, as an event may have more fields than a call can take arguments.
  for (const part of [...rows, ...row("(received)", `${localTime(Date.parse(received_at))} ${timeZone}`)]) {
    list.append(part);
  }
  return list;
}

/** `filter(name, value, keep)` narrows the search. */
export function eventRow(hit, filter) {
  const { __time__: seconds, __time_ns_part__: nanoseconds = 0 } = hit.event;
  const summary = el(
    "summary",
    {},
    iconOf("chevron-right"),
    el("time", { title: timeZone }, localTime(seconds * 1000 + Math.floor(nanoseconds / 1e6))),
    hit.result_set === "default" ? "" : el("span.tag", {}, hit.result_set),
    el("span.log-line", {}, ...line(fieldsOf(hit.event))),
  );
  const row = el("details.log-event", { hit }, summary);
  row.addEventListener("toggle", () => row.append(table(hit, filter)), { once: true });
  return row;
}

const share = (part, whole) => el("span", {}, part < whole / 100 ? "<1%" : `${Math.floor((100 * part) / whole)}%`);

/** A field, which opens to its commonest values among the events that `shown()` gives. */
export function fieldRow(name, present, total, shown, filter) {
  const summary = el("summary", { title: name }, el("span", {}, name), share(present, total));
  const row = el("details", {}, summary);
  row.ontoggle = () => {
    const having = shown().filter((event) => Object.hasOwn(event, name));
    const commonest = [...Map.groupBy(having, (event) => event[name])].sort((a, b) => b[1].length - a[1].length);
    const choice = ([value, events]) => {
      const label = el("span", {}, value.slice(0, LINE_LENGTH) || "(empty)");
      const title = `In ${events.length} of the events shown`;
      return el("button", { title, onclick: () => filter(name, value, true) }, label, el("span", {}, events.length));
    };
    row.replaceChildren(summary, ...commonest.slice(0, TOP_VALUES).map(choice));
  };
  return row;
}

export const ownFields = (counts) => fieldsOf(Object.fromEntries(counts));
