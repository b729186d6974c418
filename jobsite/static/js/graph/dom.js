// Building elements. Strings become text, never markup.

/** `el("button.btn.btn-sm", { onclick, dataset: { id } }, "Label", icon)`; children that are false or null are left out. */
export function el(selector, { dataset, ...properties } = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Jobsite.create(tag, { ...(classes.length && { className: classes.join(" ") }), ...properties });
  if (tag === "button") element.type = "button";
  Object.assign(element.dataset, dataset);
  return fill(element, ...children);
}

/** Replace an element's children, by the rules of `el`. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export function iconButton(icon, label, onclick) {
  return el("button.icon-button", { title: label, ariaLabel: label, onclick }, Jobsite.icon(icon));
}
