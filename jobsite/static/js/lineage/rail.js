// The rail of icons on the right, and the panel that one of them opens.
import { el, fill, iconButton } from "../lib/dom.js";

/** A tool is `{ icon, label, create }`; `create()` gives `{ element, update }`, and `update` follows the store. */
export function createRail(root, store, tools, onResize) {
  const panel = root.querySelector("[data-panel]");
  const buttons = Object.entries(tools).map((
    [key, { icon, label }],
  ) => [key, iconButton(icon, label, () => open(current === key ? null : key))]);
  let current = null;
  let view;

  function open(key) {
    const wasOpen = !!current;
    current = key;
    view = key && tools[key].create();
    panel.hidden = !key;
    panel.ariaLabel = key && tools[key].label;
    fill(
      panel,
      key &&
        [
          el(
            "header",
            {},
            el("h2", {}, tools[key].heading ?? tools[key].label),
            iconButton("x", "Close the panel", () => open(null)),
          ),
          view.element,
        ],
    );
    buttons.forEach(([each, button]) => (button.ariaPressed = each === key));
    view?.update();
    if (wasOpen !== !!key) onResize();
  }

  fill(root.querySelector("[data-rail]"), buttons.map(([, button]) => button));
  store.subscribe(() => view?.update());
  return { open, isOpen: () => !!current };
}
