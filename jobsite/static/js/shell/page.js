// The small behaviours of every page: dialogs, panels' modules, and buttons that need no server.
import { enhance, NOT_LOADED, onClick, onLoad } from "../lib/dom.js";
import { toast } from "../lib/notices.js";

const dialog = document.getElementById("dialog");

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

onLoad("details[data-remember]", (group) => {
  // Only closing is remembered: groups that were opened once would add up to more than a screen.
  const key = `closed:${group.dataset.remember}`;
  group.open &&= !localStorage.getItem(key) || !!group.querySelector("[aria-current]");
  group.querySelector("summary").addEventListener("click", () => localStorage.setItem(key, group.open ? "1" : ""));
});

// Scripts in what HTMX loads do not run, so a panel names its module, whose default export gets the element.
onLoad(
  "[data-module]",
  (element) =>
    import(element.dataset.module).then((module) => module.default(element), () => toast(NOT_LOADED, "error")),
);

onClick("[data-copy]", (button) => copy(button.dataset.copy).then(() => toast("Copied.")));
onLoad("[data-back]", (button) => Object.assign(button, { hidden: history.length < 2, onclick: () => history.back() }));
onClick("[data-reload]", () => location.reload());
onClick("dialog [data-close]", (button) => button.closest("dialog").close());

document.addEventListener("htmx:load", (event) => enhance(event.target));
document.addEventListener("htmx:afterSwap", (event) => {
  enhance(event.target);
  if (event.target !== dialog) return;
  if (!dialog.open) dialog.showModal();
  const fields =
    ".dialog-body :is(input, select, textarea):not([type=hidden], [disabled], [hidden], [data-search], [role=combobox])";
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
