// Edges that can be dragged, or moved with the arrow keys, to size the pane to their right or below.
import { directionOf } from "../lib/graph/keys.js";

const STEP = 24;

export function makeSplitter(handle) {
  const pane = handle.nextElementSibling;
  const isWidth = handle.ariaOrientation === "vertical";
  const resize = (size) => (pane.style[isWidth ? "width" : "height"] = `${Math.max(size, 0)}px`);
  const share =
    () => (isWidth
      ? pane.offsetWidth / pane.parentElement.offsetWidth
      : pane.offsetHeight / pane.parentElement.offsetHeight);
  new ResizeObserver(() => (handle.ariaValueNow = Math.round(100 * share()) || 0)).observe(pane);
  handle.addEventListener("pointerdown", (event) => handle.setPointerCapture(event.pointerId));
  handle.addEventListener("pointermove", (event) => {
    const { right, bottom } = pane.getBoundingClientRect();
    if (handle.hasPointerCapture(event.pointerId)) resize(isWidth ? right - event.clientX : bottom - event.clientY);
  });
  handle.addEventListener("keydown", (event) => {
    const [dx, dy] = directionOf(event) ?? [0, 0];
    resize(isWidth ? pane.offsetWidth - dx * STEP : pane.offsetHeight - dy * STEP);
  });
}
