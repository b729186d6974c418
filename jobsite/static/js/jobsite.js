// What every page's script can use, and the small behaviours of the shell.
window.Jobsite = (() => {
  const TOAST_MILLISECONDS = 6000;
  const NOT_LOADED = "A part of this page could not be loaded. Check your connection, and reload it.";
  const enhancers = [];
  const scripts = new Map();
  const toasts = document.getElementById("toasts");
  const dialog = document.getElementById("dialog");

  function apply({ selector, action, seen }, root) {
    for (const element of [root, ...root.querySelectorAll(selector)]) {
      if (!element.matches(selector) || seen.has(element)) continue;
      seen.add(element);
      action(element);
    }
  }

  /** Call `action` once for each matching element, now and whenever more arrive. */
  function onLoad(selector, action) {
    enhancers.push({ selector, action, seen: new WeakSet() });
    apply(enhancers.at(-1), document.body);
  }

  function enhance(root) {
    enhancers.forEach((enhancer) => apply(enhancer, root));
  }

  function onClick(selector, action) {
    document.addEventListener("click", (event) => {
      const element = event.target.closest(selector);
      if (element) action(element, event);
    });
  }

  function loadScript(src) {
    if (!scripts.has(src)) {
      const append = (onload, reject) => document.head.append(create("script", { src, onload, onerror: () => reject(new Error(NOT_LOADED)) }));
      scripts.set(src, new Promise(append));
    }
    return scripts.get(src);
  }

  function create(tag, properties) {
    return Object.assign(document.createElement(tag), properties);
  }

  function icon(name) {
    const element = create("span", { className: "icon" });
    element.style.maskImage = `url("${document.documentElement.dataset.icons}/${name}.svg")`;
    return element;
  }

  function backticks(text) {
    const fragment = new DocumentFragment();
    const parts = text.split(/`([^`]+)`/);
    fragment.append(...parts.map((part, index) => (index % 2 ? create("code", { textContent: part }) : part)));
    return fragment;
  }

  function toast(text, level = "success") {
    const notice = create("div", { className: "notice" });
    notice.dataset.level = level;
    notice.append(backticks(text));
    [...toasts.children].find((shown) => shown.textContent === notice.textContent)?.remove();
    toasts.append(notice);
    enhance(notice);
  }

  /** Resolves to "yes", to "other" for the button that `otherLabel` adds, or to "" if the user goes back. */
  function confirm(question, label = "Confirm", otherLabel = "") {
    const box = document.getElementById("confirm");
    const yes = box.querySelector("[value=yes]");
    box.querySelector("[data-question]").replaceChildren(backticks(question));
    yes.textContent = label;
    yes.className = /^(delete|discard|remove|revoke|cancel|stop|leave)| anyway$/i.test(label) ? "btn btn-danger" : "btn btn-primary";
    Object.assign(box.querySelector("[value=other]"), { textContent: otherLabel, hidden: !otherLabel });
    box.returnValue = "";
    box.showModal();
    return new Promise((resolve) => box.addEventListener("close", () => resolve(box.returnValue), { once: true }));
  }

  async function copy(text) {
    if (navigator.clipboard) return navigator.clipboard.writeText(text);
    // Browsers offer the clipboard interface only over HTTPS and on localhost.
    const fill = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill, { once: true });
    document.execCommand("copy");
  }

  onLoad(".notice", (notice) => {
    const close = create("button", { className: "icon-button", ariaLabel: "Dismiss", onclick: () => notice.remove() });
    close.append(icon("x"));
    notice.prepend(close);
    if (notice.dataset.level !== "error") setTimeout(() => notice.remove(), TOAST_MILLISECONDS);
    // Showing it anew lifts it above an open dialog.
    toasts.togglePopover(false);
    toasts.togglePopover(true);
  });

  onLoad("details[data-remember]", (group) => {
    // Only closing is remembered: groups that were opened once would add up to more than a screen.
    const key = `closed:${group.dataset.remember}`;
    group.open &&= !localStorage.getItem(key) || !!group.querySelector("[aria-current]");
    group.querySelector("summary").addEventListener("click", () => localStorage.setItem(key, group.open ? "1" : ""));
  });

  // Scripts in what HTMX loads do not run, so a panel names its module, whose default export gets the element.
  onLoad("[data-module]", (element) => import(element.dataset.module).then((module) => module.default(element), () => toast(NOT_LOADED, "error")));

  onClick("[data-copy]", (button) => copy(button.dataset.copy).then(() => toast("Copied.")));
  onLoad("[data-back]", (button) => Object.assign(button, { hidden: history.length < 2, onclick: () => history.back() }));
  onClick("[data-reload]", () => location.reload());
  onClick("dialog [data-close]", (button) => button.closest("dialog").close());

  document.addEventListener("htmx:load", (event) => enhance(event.target));
  document.addEventListener("htmx:afterSwap", (event) => {
    enhance(event.target);
    if (event.target !== dialog) return;
    if (!dialog.open) dialog.showModal();
    const fields = ".dialog-body :is(input, select, textarea):not([type=hidden], [disabled], [hidden], [data-search], [role=combobox])";
    (dialog.querySelector(".is-invalid, [autofocus]") ?? dialog.querySelector(fields))?.focus();
  });
  dialog.addEventListener("close", () => {
    if (dialog.open) return;
    const next = dialog.querySelector("[data-after-close]")?.dataset.afterClose;
    // What a dialog showed, such as a new token, must not stay in the page.
    dialog.replaceChildren();
    if (next) location.assign(next);
  });
  document.addEventListener("toasts", (event) => event.detail.toasts.forEach(({ text, level }) => toast(text, level)));

  return { onLoad, onClick, enhance, loadScript, create, icon, backticks, toast, confirm };
})();
