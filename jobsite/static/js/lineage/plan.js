// A dry plan in words: what would be built, and what stands in the way.
import { el } from "../lib/dom.js";
import { api } from "../lib/server.js";
import { attempt, button, calendarUrl, checkbox, hint, numberField, state, warning } from "./controls.js";

const MOST_LISTED = 50;
const MOST_NAMED = 5;

export const BUILD_TYPES = {
  single: { label: "Single build", help: "Builds the targets only." },
  full: { label: "Full build", help: "Builds the targets and all that is upstream of them." },
  connecting: {
    label: "Connecting build",
    help: "Builds all between the inputs (excluded) and the targets (included).",
  },
};

export function buildOptions(build, changed) {
  const option = (key, label) => checkbox(label, !!build[key], (checked) => changed(build[key] = checked));
  return [option("force", "Force: build what is fresh too"), option("abort_on_failure", "Abort on failure")];
}

export function periodOptions(build, changed) {
  const option = (key, label, bounds) =>
    numberField(label, { value: build[key], ...bounds }, (value) => changed(build[key] = value));
  return [
    option("recent", "Keep the last N periods current", { min: 0, max: 1000, fallback: 0 }),
    option("parallel", "Periods of one job at once", { min: 1, max: 100, fallback: 4 }),
    hint("For jobs that write a partition for each period. With 0, only the build's own period is built."),
  ];
}

function staleUpstream(store, names, onFull) {
  const listed = names.slice(0, MOST_NAMED).map((name) => `\`${name}\``).join(", ");
  const subject = names.length > MOST_NAMED ? `${listed} and ${names.length - MOST_NAMED} more` : listed;
  const text = `Upstream, ${subject} ${
    names.length > 1 ? "are" : "is"
  } out of date. A single build leaves that as it is, so its targets stay out of date.`;
  // A full build is for one period, so it does not make up for earlier ones.
  const lacking = [...store.nodes.values()].filter(({ name, freshness }) => freshness?.periods && names.includes(name))
    .slice(0, MOST_NAMED);
  const repair = ({ name }) =>
    el(
      "p.lineage-hint",
      {},
      "Earlier periods are repaired on ",
      el("a", { href: calendarUrl(store, name) }, `the calendar of ${name}`),
      ".",
    );
  return warning("warning", text, button(".btn-sm", "hammer", "Use a full build", onFull), lacking.map(repair));
}

function copyOffer(store, job, onCopied) {
  const copy = attempt(async () => {
    await api("PUT", `${store.urlOf("jobs", job)}/branches/${store.branch}`);
    await store.load();
    onCopied();
  });
  return warning(
    "warning",
    `Only \`main\` has a job spec for \`${job}\`.`,
    button(".btn-sm", "git-branch", `Copy it to ${store.branch}`, copy),
  );
}

export function planNotes(store, { reply: plan, error }, { onCopied, onFull }) {
  if (error) return warning("danger", error);
  if (!plan) return null;
  const order = new Map(plan.datasets.map((name, place) => [name, place]));
  const placeOf = ({ kind, name }) => (kind === "dataset" ? order.get(name) : order.size);
  const attempted = plan.nodes.filter((node) => node.attempted).sort((a, b) => placeOf(a) - placeOf(b));
  const unreached = plan.nodes.filter((node) => node.role === "target" && !node.attempted);
  const row = ({ name, fresh, reason }) =>
    el(
      "li",
      {},
      el("div", {}, el("strong", {}, name), !fresh && hint(reason)),
      state(fresh ? { label: "Fresh", tone: "success" } : { label: "To build", tone: "warning" }),
    );
  const stale = attempted.filter(({ fresh }) => !fresh).length;
  return [
    plan.forbidden && warning("danger", plan.forbidden),
    plan.stale_upstream.length > 0 && staleUpstream(store, plan.stale_upstream, onFull),
    unreached.slice(0, MOST_LISTED).map(({ name, reason }) =>
      warning("warning", `\`${name}\` will not be built. ${reason}`)
    ),
    plan.only_on_main.map((job) => copyOffer(store, job, onCopied)),
    hint(attempted.length ? `Run now, it would build ${stale} and skip ${attempted.length - stale}.` : "Nothing yet."),
    el("ul.lineage-plan", {}, attempted.slice(0, MOST_LISTED).map(row)),
    attempted.length > MOST_LISTED && hint(`And ${attempted.length - MOST_LISTED} more.`),
  ];
}
