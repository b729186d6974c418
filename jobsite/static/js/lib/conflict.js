// The conflict rule for an editor that saves through the API.

/**
 * Show what was saved since `base`, and ask how to go on. Resolves to nothing to keep editing,
 * to `{ discards: true }`, or to `{ merged }`, the JSON text of both people's changes.
 */
export function settle({ base, theirs, mine }) {
  const dialog = document.getElementById("dialog");
  const values = Object.fromEntries(
    Object.entries({ base, theirs, mine }).map(([side, document]) => [side, JSON.stringify(document)]),
  );
  return new Promise((resolve) => {
    const open = new AbortController();
    function choose({ target }) {
      const { choice } = target.dataset;
      if (!choice) return;
      resolve(
        choice === "merged" ? { merged: dialog.querySelector("[data-merged]").dataset.merged } : { discards: true },
      );
      dialog.close();
    }
    dialog.addEventListener("click", choose, { signal: open.signal });
    dialog.addEventListener("close", () => resolve(open.abort()), { once: true });
    // A request that fails has said why.
    const giveUp = () => dialog.open || resolve(open.abort());
    htmx.ajax("POST", "/merge", { target: dialog, values }).then(giveUp, giveUp);
  });
}
