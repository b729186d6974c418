// Selecting days on a dataset's calendar. The selection is the filter's two dates, which can also be typed.

const STEPS = {
  ArrowLeft: -1,
  ArrowRight: 1,
  ArrowUp: -7,
  ArrowDown: 7,
  PageUp: -28,
  PageDown: 28,
  Home: -Infinity,
  End: Infinity,
};

export default function showCalendar(root) {
  const days = [...root.querySelectorAll("[data-day]")];
  const { start, end } = root.querySelector("#period-filters").elements;
  const isSelected = ({ dataset: { day } }) =>
    !!(start.value || end.value) && (start.value || day) <= day && day <= (end.value || day);
  const draw = () => days.forEach((button) => (button.ariaPressed = isSelected(button)));
  // Where a range starts from. It may be in a month that is no longer shown.
  let anchor = start.value;

  function select(...ends) {
    [start.value, end.value] = ends.sort();
    start.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function choose({ dataset: { day } }, extend) {
    anchor = (extend && anchor) || day;
    select(anchor, day);
  }

  /** The whole calendar is one stop of the Tab key. */
  function rest(button) {
    days.forEach((each) => (each.tabIndex = each === button ? 0 : -1));
    return button;
  }

  const calendar = root.querySelector(".period-days");
  calendar.addEventListener("click", ({ target, shiftKey }) => {
    const button = target.closest("[data-day]");
    if (button) choose(rest(button), shiftKey);
  });
  calendar.addEventListener("keydown", (event) => {
    const { key, target, shiftKey } = event;
    if (key === "Escape") select(anchor = "", "");
    else if (key === "Enter" || key === " ") choose(target, shiftKey);
    else if (key in STEPS) {
      const next = rest(days[Math.min(Math.max(days.indexOf(target) + STEPS[key], 0), days.length - 1)]);
      next.focus();
      if (shiftKey) choose(next, anchor ||= target.dataset.day);
    } else return;
    event.preventDefault();
  });
  start.addEventListener("change", () => (anchor = start.value));
  start.form.addEventListener("input", draw);
  draw();
  rest(days.find(isSelected) ?? days.findLast((button) => button.dataset.state) ?? days[0]);
}
