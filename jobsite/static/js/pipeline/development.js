// Development mode: running the unsaved work on a sample.
import { faultsOf } from "./checks.js";

export function createTrials(store, server, { results, board }) {
  async function run(trial) {
    trial.id = (await server.startTrial(store.work)).id;
    store.update({ trial });
    const { report, status, error, engine_used, engine_reason } = await server.endOf(trial.id);
    Object.assign(trial, { report, engine_used, engine_reason });
    return status === "failed" ? [report.error ?? { message: error }] : [];
  }

  async function start() {
    if (store.trial?.isRunning) return;
    if (store.unreadable) return results.open("Problems");
    const trial = { logic: store.logic, report: {}, isRunning: true };
    store.update({ trial, refusal: null });
    const errors = await run(trial).catch(faultsOf);
    trial.isRunning = false;
    store.update({ trial, refusal: { logic: trial.logic, errors } });
    results.open(errors.length ? "Problems" : "Rows");
    if (!store.stage) board.select(errors[0]?.stage ?? store.work.stages.at(-1)?.name);
  }

  // It may have ended meanwhile, which is as good.
  const stop = () => store.trial.id && server.cancelRun(store.trial.id).catch(() => {});
  return { start, stop };
}
