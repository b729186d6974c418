// A snapshot below an input that gives only new rows would keep one run's rows, so the code editor picks Append.
(() => {
  const READS = '[name="inputs-read"], [name="logstores-read"]';
  const isIncremental = ({ value }) => value === "new" || value === "follow";
  const modesIn = (part) => [...part.querySelectorAll('[name="outputs-mode"]')];
  const pickAppend = (modes) => modes.filter(({ value }) => value === "snapshot").forEach((mode) => (mode.value = "append"));

  document.addEventListener("change", ({ target }) => {
    if (target.matches(READS) && isIncremental(target)) pickAppend(modesIn(document));
  });

  // After params.js has added the row.
  Jobsite.onClick("[data-add-row]", ({ parentElement: list }) => {
    if ([...document.querySelectorAll(READS)].some(isIncremental)) pickAppend(modesIn(list).slice(-1));
  });
})();
