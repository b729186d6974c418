// The Scheduler's "When to build": nested conditions, and the whole in words.
import { el, fill, iconButton, iconOf } from "../lib/dom.js";
import { api } from "../lib/server.js";
import { askFor, checkbox, hint, latest, options, time } from "./controls.js";
import { eventOf, EVENTS, saveable } from "./triggers.js";

const describe = (trigger) => api("POST", "/triggers/describe", trigger);

/** Lists of names to choose from. Any other name may be typed. */
function suggestions(store) {
  const list = (kind, names) =>
    el("datalist", { id: `names-of-${kind}` }, [...new Set(names)].map((value) => el("option", { value })));
  const nodes = [...store.nodes.values()];
  const lists = el(
    "div",
    {},
    list("datasets", nodes.filter(({ kind }) => kind === "dataset").map(({ name }) => name)),
    list("jobs", nodes.flatMap(({ job }) => job?.name ?? [])),
  );
  for (const kind of ["schedules", "connections"]) {
    api("GET", `${store.path}/${kind}?limit=1000`).then(({ items }) =>
      lists.append(list(kind, items.map(({ name }) => name)))
    );
  }
  return lists;
}

export function createTriggerEditor(store, draft) {
  const [tree, words] = [el("div"), el("div.trigger-words", { ariaLive: "polite" })];
  let drawn;

  /** For a change that its own field already shows, and which must therefore leave the focus alone. */
  function typed() {
    drawn = JSON.stringify(draft.trigger);
    draft.changed();
  }

  function nameField(condition, key, { label, names, placeholder }) {
    const onchange = () => typed(condition[key] = input.value.trim() || (key === "connection" ? undefined : ""));
    const input = el("input.form-control", {
      ariaLabel: label,
      placeholder,
      value: condition[key] ?? "",
      spellcheck: false,
      onchange,
    });
    if (names) input.setAttribute("list", `names-of-${names}`);
    return input;
  }

  function eventFields(condition, kind) {
    if (kind !== "file_arrived") return nameField(condition, kind, { ...EVENTS[kind], placeholder: "Name" });
    return [
      nameField(condition, kind, { ...EVENTS[kind], placeholder: "incoming/*.csv" }),
      nameField(condition, "connection", {
        label: "Connection",
        names: "connections",
        placeholder: "Connection (else the project's files)",
      }),
    ];
  }

  function timeFields(condition) {
    const { cron, timezone } = condition;
    const change = () =>
      askFor(store, "time", { cron, timezone }, (timing) => draft.changed(Object.assign(condition, timing)));
    const text = el("span", {}, cron);
    describe({ cron, timezone }).then((reply) => fill(text, reply.text));
    return [
      el("button.in-place", { title: "Change the time", onclick: change }, text, iconOf("pencil")),
      checkbox(
        "Wait for late events",
        !!condition.wait_for_late_events,
        (checked) => typed(condition.wait_for_late_events = checked || undefined),
      ),
    ];
  }

  function remover(part, group, label) {
    return group && iconButton("x", label, () => draft.changed(group.parts.splice(group.parts.indexOf(part), 1)));
  }

  function conditionBox(condition, group) {
    const kind = eventOf(condition);
    const head = el(
      "div.trigger-head",
      {},
      el("strong", {}, kind ? EVENTS[kind].label : "At a time"),
      remover(condition, group, "Remove the condition"),
    );
    return el("div.trigger-condition", {}, head, kind ? eventFields(condition, kind) : timeFields(condition));
  }

  function adder(group) {
    const add = (part) => draft.changed(group.parts.push(part));
    const kinds = Object.entries(EVENTS).map(([kind, { label }]) => [kind, label]);
    const select = el(
      "select.form-select.trigger-add",
      { ariaLabel: "Add a condition" },
      options([["", "Add a condition…"], ["cron", "At a time"], ...kinds, ["group", "A group of conditions"]]),
    );
    select.onchange = () => {
      const kind = select.value;
      select.value = "";
      if (kind === "cron") askFor(store, "time", null, add);
      else add(kind === "group" ? { join: group.join === "all" ? "any" : "all", parts: [] } : { [kind]: "" });
    };
    return select;
  }

  function groupBox(group, parent) {
    const join = el(
      "select.form-select",
      { ariaLabel: "All or any", onchange: () => typed(group.join = join.value) },
      options([["all", "all"], ["any", "any"]], group.join),
    );
    const head = (parent || group.parts.length > 1) &&
      el(
        "div.trigger-head",
        {},
        el("span", {}, "When", join, "of these hold"),
        remover(group, parent, "Remove the group"),
      );
    return el(
      "div.trigger-group",
      {},
      head,
      group.parts.map((part) => (part.parts ? groupBox : conditionBox)(part, group)),
      adder(group),
    );
  }

  const showWords = latest(
    async (trigger) => (trigger ? describe(trigger) : { text: "With no trigger, it runs only by hand" }),
    ({ reply }) =>
      fill(
        words,
        reply &&
          [
            hint(`${reply.text}.`),
            reply.next_tick && el("p.lineage-hint", {}, "Next time ", time(reply.next_tick), "."),
          ],
      ),
  );
  let described;

  function update() {
    if (drawn !== (drawn = JSON.stringify(draft.trigger))) {
      fill(tree, groupBox(draft.trigger));
      [...tree.querySelectorAll("input.form-control")].find((input) => !input.value && input.ariaLabel !== "Connection")
        ?.focus();
    }
    if (described !== (described = drawn)) showWords(saveable(draft.trigger));
  }

  return { element: [tree, words, suggestions(store)], update };
}
