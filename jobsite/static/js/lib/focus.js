// What the user has hold of, for whatever draws a part of the page anew.
const CONTROLS = "a, button, input, select, textarea, summary, [tabindex]";
const NAMING = ["id", "href", "formaction", "hx-get", "hx-post", "name", "aria-label"];

/** A mouse button, a finger or the space bar is down. Replacing what is under it would swallow the click. */
export const isPressing = () => !!document.querySelector(":active");

function identity(control) {
  const name = NAMING.map((attribute) => control.getAttribute(attribute)).find(Boolean) ?? control.textContent;
  // Every row has the same menu, and new rows push the others down.
  return [control.tagName, name, control.closest("tr")?.querySelector("a")?.href].join();
}

const twinsOf = (wanted) => [...document.querySelectorAll(CONTROLS)].filter((control) => identity(control) === wanted);

/** Returns a function that, if the focused control has been replaced since, gives the focus to its successor. */
export function markFocus() {
  const focused = document.activeElement;
  if (!focused?.matches(CONTROLS)) return () => {};
  const wanted = identity(focused);
  const place = twinsOf(wanted).indexOf(focused);
  return () => {
    if (focused.isConnected || document.activeElement !== document.body) return;
    const twins = twinsOf(wanted);
    (twins[place] ?? twins[0])?.focus({ preventScroll: true });
  };
}
