// The panel that tells of the selected nodes.
import { el, iconOf } from "../lib/dom.js";
import { builtAt, COLOURINGS, kindOf, STATUS_LOOKS } from "./colours.js";
import { calendarUrl, hint, region, section, state, time } from "./controls.js";

const MOST_LISTED = 100;

export function createDetails(store, onFound) {
  const element = el("div.lineage-body");
  const onBranch = () => (store.branch === "main" ? "" : `?branch=${store.branch}`);
  const link = (list, name, query = "") => el("a", { href: store.urlOf(list, name) + query }, name);
  const scheduleLinks = (ids) => ids.map((id) => el("div", {}, link("schedules", store.schedules[id])));
  const fact = (term, ...value) => value[0] && [el("dt", {}, term), el("dd", {}, value)];

  function nodeList(title, ids) {
    const goTo = (id) => () => {
      store.add([id]);
      store.select([id]);
      onFound(id);
    };
    const item = (node) =>
      el(
        "button.lineage-row",
        { onclick: goTo(node.id) },
        iconOf(kindOf(node).icon),
        el("span", {}, node.table ?? node.name),
      );
    const more = ids.length > MOST_LISTED && hint(`And ${ids.length - MOST_LISTED} more.`);
    return ids.length > 0 && section(title, ids.slice(0, MOST_LISTED).map((id) => item(store.nodes.get(id))), more);
  }

  function one(node) {
    const { kind, name, description, job, freshness, rows, schedules } = node;
    const run = job?.last_run;
    return [
      el(
        "div.lineage-title",
        {},
        kind === "file" ? name : link(kindOf(node).list, name, job ? onBranch() : ""),
        el("span.tag", {}, kindOf(node).label),
      ),
      description && el("p.lineage-hint", {}, description),
      el(
        "dl.lineage-facts",
        {},
        freshness && fact("State", state(COLOURINGS.freshness.looks[freshness.state]), hint(freshness.reason)),
        node.failing_checks > 0 &&
          fact(
            "Checks",
            el("a", { href: `${store.urlOf("datasets", name)}/checks${onBranch()}` }, `${node.failing_checks} failing`),
          ),
        fact("Table", node.table),
        freshness?.periods && fact("Periods", el("a", { href: calendarUrl(store, name) }, "Open the calendar")),
        kind === "dataset" && job && fact("Built by", link("jobs", job.name, onBranch())),
        run &&
          fact("Last run", state(STATUS_LOOKS[run.status]), " ", el("a", { href: `/runs/${run.id}` }, `#${run.id}`)),
        builtAt(node) && fact("Updated", time(builtAt(node))),
        fact("Rows", rows?.toLocaleString("en")),
        job && fact("Schedules", schedules.length ? scheduleLinks(schedules) : "None"),
        fact("Awaited by", ...scheduleLinks(node.waiting_schedules)),
      ),
      nodeList("Upstream", node.upstream),
      nodeList("Downstream", node.downstream),
    ];
  }

  const draw = region(element, (nodes) => {
    if (nodes.length === 1) return one(nodes[0]);
    return nodeList("Selected", nodes.map(({ id }) => id)) ||
      hint("Select a node to see its details. Hold Shift or Ctrl to select several.");
  });
  return { element, update: () => draw(store.selection(), store.branch) };
}
