// The bar of what can be done with the selected nodes.
import { el, iconButton } from "../lib/dom.js";
import { ROLE_LOOKS, TRIGGER_LOOK } from "./colours.js";
import { button, region } from "./controls.js";

const MARKS = {
  target: ROLE_LOOKS.target,
  input: ROLE_LOOKS.input,
  excluded: ROLE_LOOKS.excluded,
  trigger: TRIGGER_LOOK,
};

export function setUpSelection(bar, store, onBuild) {
  const expand = (direction) => () => store.add(store.reach(store.selected, direction));
  const remove = () => store.show([...store.shown].filter((id) => !store.selected.has(id)));

  function markButton([mark, isOn]) {
    const { label, icon, tone } = MARKS[mark];
    return Object.assign(
      button(`.btn-sm.tone-${tone}`, icon, label, () => store.draft.mark(store.selection(), mark, !isOn)),
      { ariaPressed: isOn },
    );
  }

  const draw = region(bar, (count, marks, canBuild) => [
    el("span", {}, `${count.toLocaleString("en")} selected`),
    marks.map(markButton),
    canBuild && button(".btn-sm.btn-primary", "hammer", "Build", onBuild),
    iconButton("chevrons-left", "Expand upstream", expand("upstream")),
    iconButton("chevrons-right", "Expand downstream", expand("downstream")),
    iconButton("eye-off", "Remove from the graph", remove),
  ]);

  store.subscribe(() => {
    const { draft } = store;
    const nodes = store.selection();
    const offered = draft ? Object.keys(MARKS).filter((mark) => draft.markable(nodes, mark).length) : [];
    bar.hidden = !nodes.length;
    draw(
      nodes.length,
      offered.map((mark) => [mark, draft.isMarked(nodes, mark)]),
      !draft && nodes.some(({ job }) => job?.can_run),
    );
  });
}
