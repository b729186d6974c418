// Above and around the canvas: search, colouring with its legend, and the branch.
import { el, fill, iconOf, stepThrough } from "../lib/dom.js";
import { colouringOf, COLOURINGS, kindOf, TRIGGER_LOOK } from "./colours.js";
import { attempt, branchPicker, options, region } from "./controls.js";

const MOST_FOUND = 12;

function setUpSearch(box, store, onFound) {
  const [input, menu] = box.querySelectorAll("input, .dropdown-menu");

  function choose({ id }) {
    input.value = "";
    menu.classList.remove("show");
    store.add([id]);
    store.select([id]);
    onFound(id);
  }

  input.addEventListener("input", () => {
    const text = input.value.trim().toLowerCase();
    const matching = [...store.nodes.values()].filter(({ name, job }) =>
      text.split(/\s+/).every((word) => `${name} ${job?.name ?? ""}`.includes(word))
    );
    const found = matching.sort((a, b) =>
      b.name.startsWith(text) - a.name.startsWith(text) || a.name.length - b.name.length
    ).slice(0, MOST_FOUND);
    const items = found.map((node) =>
      el("button.dropdown-item", { onclick: () => choose(node) }, iconOf(kindOf(node).icon), node.name)
    );
    fill(menu, items.length ? items : el("span.dropdown-item.disabled", {}, "Nothing matches.")).classList.toggle(
      "show",
      !!text,
    );
  });
  box.addEventListener("keydown", (event) => input.value && stepThrough(event, input, menu));
  document.addEventListener("click", ({ target }) => box.contains(target) || menu.classList.remove("show"));
}

function legendOf(store) {
  const { lookOf, legend } = colouringOf(store);
  const looks = [...store.shown].map((id) => lookOf(store.nodes.get(id)));
  const counted = legend.map((look) => ({ ...look, count: looks.filter((each) => each === look).length }));
  return store.draft
    ? [...counted, {
      ...TRIGGER_LOOK,
      count: [...store.draft.planned.values()].filter(({ trigger }) => trigger).length,
    }]
    : counted;
}

export function setUpToolbar(root, store, onFound) {
  const part = (name) => root.querySelector(`[data-${name}]`);
  const [colouring, branch] = ["colouring", "branch"].map((name) => part(name).querySelector("select"));
  setUpSearch(part("search-box"), store, onFound);
  part("show-all").onclick = () => store.show(store.nodes.keys());
  fill(colouring, options(Object.entries(COLOURINGS).map(([key, { label }]) => [key, label]), store.colouring));
  colouring.onchange = () => store.update({ colouring: colouring.value });
  const drawBranches = branchPicker(branch, store, (name) => store.load(name));
  part("show-main").onclick = attempt(() => store.load("main"));
  const drawLegend = region(
    part("legend"),
    (looks) =>
      looks.map(({ label, tone, icon, count }) =>
        el(`li.tone-${tone}`, {}, iconOf(icon), el("span", {}, label), el("b", {}, count))
      ),
  );

  store.subscribe(() => {
    const [shown, all] = [store.shown.size, store.nodes.size];
    part("count").textContent = shown < all ? `${shown.toLocaleString("en")} of ${all.toLocaleString("en")} shown` : "";
    part("show-all").hidden = shown === all;
    part("empty").hidden = all > 0;
    part("none-shown").hidden = shown > 0 || all === 0;
    part("legend").hidden = shown === 0;
    part("colouring").hidden = !!store.draft;
    // A schedule is shown on its own branch, which only its panel changes.
    Object.assign(branch, { disabled: !!store.draft, title: store.draft ? "The branch of this schedule" : "" });
    part("unknown-branch").hidden = store.isBranchKnown();
    part("unknown-branch").querySelector("code").textContent = store.branch;
    drawBranches();
    drawLegend(legendOf(store));
  });
}
