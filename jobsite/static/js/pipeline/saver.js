// Saving the work, and what is offered when that is refused.
import { settle } from "../lib/conflict.js";
import { backticks, el, fill, iconOf } from "../lib/dom.js";
import { confirm, toast } from "../lib/notices.js";
import { guard } from "../lib/unsaved.js";
import { counted } from "../lib/words.js";
import { faultsOf } from "./checks.js";
import { parseExactly, workOf } from "./store.js";

const haveSameWork = (one, other) => JSON.stringify(workOf(one)) === JSON.stringify(workOf(other));

/** `base` is the job as the server had it when the work began. */
export function createSaver(banner, store, server, { base, results }) {
  let latest, refusedText;

  function offer(text, ...actions) {
    const dismiss = el("button.btn.btn-sm", { onclick: () => fill(banner) }, "Keep editing");
    fill(banner, iconOf("alert-triangle"), el("span", {}, backticks(text)), actions, dismiss);
  }

  function explain(error, options) {
    const errors = faultsOf(error);
    const action = (label, onclick) => el("button.btn.btn-sm.btn-primary", { onclick }, label);
    if (error.status !== 422 || options.draft) {
      return offer(`Not saved. ${errors.map(({ message, hint }) => [message, hint].join(" ")).join(" ")}`);
    }
    refusedText = store.text;
    results.open("Problems");
    const effect = base.draft
      ? "A draft keeps your work, but does not run."
      : "A draft keeps your work, but the job will not run until it is fixed.";
    offer(
      `Not saved: the pipeline has ${counted(errors.length, "problem")}. ${effect}`,
      action("Save as draft", () => save({ draft: true })),
    );
  }

  async function put(work, { draft = false }) {
    latest = await server.getJob();
    // A change of the job's settings alone is no conflict, and is kept.
    const { version } = haveSameWork(latest, base) || haveSameWork(latest, work) ? latest : base;
    return server.putJob({ ...latest, ...work, draft, version, active: undefined });
  }

  /** Resolves to whether the work is to be saved now. Either way on is one step, which can be undone. */
  async function takeInTheirs() {
    const theirs = await server.getJob();
    const way = await settle({ base: workOf(base), theirs: workOf(theirs), mine: store.work });
    if (!way) return false;
    base = theirs;
    store.savedText = JSON.stringify(workOf(theirs));
    store.replace(JSON.stringify(workOf(parseExactly(way.merged ?? store.savedText))));
    return !way.discards;
  }

  /** Resolves to whether it was saved. */
  async function save(options = {}) {
    if (store.isSaving) return false;
    const { work, text, logic, unreadable } = store;
    if (unreadable) return offer(`Not saved. ${unreadable.message}`);
    fill(banner);
    store.update({ isSaving: true });
    try {
      const [before, saved] = [base, await put(work, options)];
      base = saved;
      store.update({ savedText: text, isSaving: false, refusal: saved.draft ? store.refusal : null });
      // The heading says whether the job is a draft, and offers what goes with that.
      if (saved.draft !== before.draft || saved.branch !== before.branch) {
        htmx.ajax("GET", location.href, { target: ".page-head", select: ".page-head", swap: "outerHTML" });
      }
      const unchanged = saved.runs_as === latest.runs_as
        ? "Nothing has changed."
        : "The job is unchanged, and now has your rights.";
      toast(
        saved.version === latest.version
          ? unchanged
          : `Saved version ${saved.version}${saved.draft ? " as a draft" : ""}.`,
      );
      saved.warnings?.forEach(({ message }) => toast(message, "warning"));
      return true;
    } catch (error) {
      store.update({ isSaving: false, refusal: error.status === 422 ? { logic, errors: error.errors } : null });
      if (error.status !== 409 || error.errors[0].field !== "version") return explain(error, options);
      return (await takeInTheirs().catch((failure) => explain(failure, options))) && save(options);
    }
  }

  /** Resolves to nothing if the server asks first, and the person goes back. */
  async function startRun(confirmed) {
    try {
      return await server.startRun();
    } catch (error) {
      const [{ field, message } = {}] = error.errors ?? [];
      if (field !== "confirm") throw error;
      // An answer holds only for its question, which may have changed while it was open.
      if (message === confirmed) return server.startRun({ confirm: true });
      if (await confirm(message, "Run anyway")) return startRun(message);
    }
  }

  async function saveAndRun() {
    if (!(await save())) return;
    try {
      const run = await startRun();
      if (run) location.assign(`/runs/${run.id}`);
    } catch (error) {
      offer(`Saved, but not started. ${error.message}`);
    }
  }

  store.subscribe(() => {
    if (refusedText === undefined || refusedText === store.text) return;
    refusedText = undefined;
    fill(banner);
  });
  guard(() => store.isDirty || !!store.unreadable);
  return { save, saveAndRun };
}
