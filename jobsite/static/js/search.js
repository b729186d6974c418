// The keys of the search box: Ctrl-K enters it, arrows move through the hits, and Enter opens the first.
Jobsite.onLoad("#search", (box) => {
  const input = box.querySelector("input");
  let entered = false;

  function openFirst() {
    // Enter may come before the hits for what was typed.
    if (!entered || box.querySelector("[data-query]")?.dataset.query !== input.value.trim()) return;
    entered = false;
    box.querySelector("a")?.click();
  }

  document.addEventListener("keydown", (event) => {
    if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    input.focus();
    input.select();
  });
  box.addEventListener("keydown", (event) => {
    if (event.key === "Escape") return document.activeElement.blur();
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const stops = [input, ...box.querySelectorAll("a")];
    stops.at((stops.indexOf(document.activeElement) + step) % stops.length).focus();
  });
  // The hits show while the box has the focus, which not every browser gives to a clicked link.
  box.querySelector("#search-hits").addEventListener("mousedown", (event) => event.preventDefault());
  box.addEventListener("input", () => (entered = false));
  box.addEventListener("htmx:afterSwap", openFirst);
  input.addEventListener("keydown", (event) => {
    entered ||= event.key === "Enter";
    openFirst();
  });
});
