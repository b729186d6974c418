// The keys of the search box: Ctrl-K enters it, arrows move the mark through the hits, and Enter opens the marked one.
import { onLoad } from "../lib/dom.js";

onLoad("#search", (box) => {
  const input = box.querySelector("input");
  const marked = () => box.querySelector("a.is-marked");
  let entered = false;

  function openMarked() {
    // Enter may come before the hits for what was typed.
    if (!entered || box.querySelector("[data-query]")?.dataset.query !== input.value.trim()) return;
    entered = false;
    marked()?.click();
  }

  function moveMark(step) {
    const hits = [...box.querySelectorAll("a")];
    const next = hits.at((hits.indexOf(marked()) + step) % hits.length);
    hits.forEach((hit) => hit.classList.toggle("is-marked", hit === next));
  }

  document.addEventListener("keydown", (event) => {
    if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    input.focus();
    input.select();
  });
  box.addEventListener("keydown", (event) => event.key === "Escape" && document.activeElement.blur());
  // The hits show while the box has the focus, which not every browser gives to a clicked link.
  box.querySelector("#search-hits").addEventListener("mousedown", (event) => event.preventDefault());
  box.addEventListener("input", () => (entered = false));
  box.addEventListener("htmx:afterSwap", openMarked);
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      moveMark(step);
    }
    entered ||= event.key === "Enter";
    openMarked();
  });
});
