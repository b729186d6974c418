// Building elements, and acting on those that arrive. Strings become text, never markup.

export const NOT_LOADED = "A part of this page could not be loaded. Check your connection, and reload it.";
const enhancers = [];
const scripts = new Map();

/** `el("button.btn.btn-sm", { onclick, dataset: { id } }, "Label", icon)`; children that are false or null are left out. */
export function el(selector, { dataset, ...properties } = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(
    document.createElement(tag),
    classes.length && { className: classes.join(" ") },
    properties,
  );
  if (tag === "button") element.type = "button";
  Object.assign(element.dataset, dataset);
  return fill(element, ...element.childNodes, ...children);
}

/** Replace an element's children, by the rules of `el`. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export function iconButton(name, label, onclick) {
  return el("button.icon-button", { title: label, ariaLabel: label, onclick }, iconOf(name));
}

export function iconOf(name) {
  const element = el("span.icon");
  element.style.maskImage = `url("${document.documentElement.dataset.icons}/${name}.svg")`;
  return element;
}

export function backticks(text) {
  const fragment = new DocumentFragment();
  const parts = text.split(/`([^`]+)`/);
  fragment.append(...parts.map((part, index) => (index % 2 ? el("code", {}, part) : part)));
  return fragment;
}

function apply({ selector, action, seen }, root) {
  for (const element of [root, ...root.querySelectorAll(selector)]) {
    if (!element.matches(selector) || seen.has(element)) continue;
    seen.add(element);
    action(element);
  }
}

/** Call `action` once for each matching element, now and whenever more arrive. */
export function onLoad(selector, action) {
  enhancers.push({ selector, action, seen: new WeakSet() });
  apply(enhancers.at(-1), document.body);
}

export function enhance(root) {
  enhancers.forEach((enhancer) => apply(enhancer, root));
}

export function onClick(selector, action) {
  document.addEventListener("click", (event) => {
    const element = event.target.closest(selector);
    if (element) action(element, event);
  });
}

export function loadScript(src) {
  if (!scripts.has(src)) {
    const append = (onload, reject) =>
      document.head.append(el("script", { src, onload, onerror: () => reject(new Error(NOT_LOADED)) }));
    scripts.set(src, new Promise(append));
  }
  return scripts.get(src);
}

/** In place of something that is gone, or may no longer be seen. */
export const lossNote = (text) => el("div.form-errors", { role: "alert" }, text);

/** The arrow keys lead from a search field through the buttons of its results, and Enter presses the first. */
export function stepThrough(event, input, results) {
  const stops = [input, ...results.querySelectorAll("button")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) stops[stops.indexOf(event.target) + step]?.focus();
  else if (event.key === "Enter" && event.target === input) stops[1]?.click();
  else return;
  event.preventDefault();
}
