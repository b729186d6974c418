// The rows of events, and the list of their fields. Whatever an event holds goes into the page as text.
import { element } from "./parts.js";

const TIME_FIELDS = ["__time__", "__time_ns_part__"];
const LINE_LENGTH = 400;
const LONGEST_VALUE = 100_000;
const TOP_VALUES = 5;

const fieldsOf = (event) => Object.entries(event).filter(([name]) => !TIME_FIELDS.includes(name));

function iconButton(icon, label, onclick) {
  return element("button", { type: "button", className: "icon-button", title: label, ariaLabel: label, onclick }, Jobsite.icon(icon));
}

function line(fields) {
  if (fields.length === 1 && fields[0][0] === "content") return [fields[0][1].slice(0, LINE_LENGTH)];
  return fields.slice(0, 30).flatMap(([name, value]) => [element("i", {}, `${name}=`), `${value.slice(0, LINE_LENGTH)} `]);
}

function table({ event, received_at }, filter) {
  const row = (name, text, ...buttons) => [element("dt", {}, name), element("dd", {}, text), element("dd", {}, ...buttons)];
  const rows = Object.entries(event).flatMap(([name, value]) => {
    const copy = iconButton("copy", `Copy ${name}`, null);
    copy.dataset.copy = value;
    const text = String(value);
    const keep = iconButton("zoom-in", `Only events with this ${name}`, () => filter(name, value, true));
    const drop = iconButton("zoom-out", `No events with this ${name}`, () => filter(name, value, false));
    return text.length > LONGEST_VALUE ? row(name, `${text.slice(0, LONGEST_VALUE)}…`, copy) : row(name, text, keep, drop, copy);
  });
  const list = element("dl");
  for (const part of [...rows, ...row("(received)", `${Jobsite.localTime(Date.parse(received_at))} ${Jobsite.timeZone}`)]) list.append(part);
  return list;
}

/** `filter(name, value, keep)` narrows the search. */
export function eventRow(hit, filter) {
  const { __time__: seconds, __time_ns_part__: nanoseconds = 0 } = hit.event;
  const summary = element(
    "summary",
    {},
    Jobsite.icon("chevron-right"),
    element("time", { title: Jobsite.timeZone }, Jobsite.localTime(seconds * 1000 + Math.floor(nanoseconds / 1e6))),
    hit.result_set === "default" ? "" : element("span", { className: "tag" }, hit.result_set),
    element("span", { className: "log-line" }, ...line(fieldsOf(hit.event))),
  );
  const row = element("details", { className: "log-event", hit }, summary);
  row.addEventListener("toggle", () => row.append(table(hit, filter)), { once: true });
  return row;
}

const share = (part, whole) => element("span", {}, part < whole / 100 ? "<1%" : `${Math.floor((100 * part) / whole)}%`);

/** A field, which opens to its commonest values among the events that `shown()` gives. */
export function fieldRow(name, present, total, shown, filter) {
  const summary = element("summary", { title: name }, element("span", {}, name), share(present, total));
  const row = element("details", {}, summary);
  row.ontoggle = () => {
    const having = shown().filter((event) => Object.hasOwn(event, name));
    const commonest = [...Map.groupBy(having, (event) => event[name])].sort((a, b) => b[1].length - a[1].length);
    const choice = ([value, events]) => {
      const label = element("span", {}, value.slice(0, LINE_LENGTH) || "(empty)");
      const title = `In ${events.length} of the events shown`;
      return element("button", { type: "button", title, onclick: () => filter(name, value, true) }, label, element("span", {}, events.length));
    };
    row.replaceChildren(summary, ...commonest.slice(0, TOP_VALUES).map(choice));
  };
  return row;
}

export const ownFields = (counts) => fieldsOf(Object.fromEntries(counts));
