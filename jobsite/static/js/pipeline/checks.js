// Has the server check the work after every edit.

const PAUSE_MILLISECONDS = 250;
const SLOW_MILLISECONDS = 2000;

/** One check is under way at a time, and an answer for work that has changed since is dropped. */
export function keepChecking(store, server) {
  let seen, timer, isAsking;

  async function check() {
    if (isAsking) return;
    const { logic } = store;
    isAsking = true;
    const slow = setTimeout(() => store.update({ isCheckSlow: true }), SLOW_MILLISECONDS);
    const answer = await server.validate(store.work).catch((error) => ({ errors: faultsOf(error) }));
    isAsking = false;
    clearTimeout(slow);
    if (logic !== store.logic) return check();
    clearTimeout(timer);
    const validation = { schemas: {}, postponed: {}, detections: {}, ...answer };
    Object.entries(validation.schemas).forEach(([output, columns]) => store.knownColumns.set(output, columns));
    store.update({ validation, isChecking: false, isCheckSlow: false });
  }

  // A missing file or connection may have been added in another tab.
  document.addEventListener("visibilitychange", () => document.hidden || check());
  store.subscribe(() => {
    if (store.logic === seen) return;
    clearTimeout(timer);
    timer = setTimeout(check, seen ? PAUSE_MILLISECONDS : 0);
    seen = store.logic;
    store.isChecking = true;
  });
}

export const faultsOf = (error) => error.errors ?? [{ message: error.message }];
