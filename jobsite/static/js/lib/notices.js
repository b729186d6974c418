// Telling and asking the user.
import { backticks, el, enhance, iconButton, onLoad } from "./dom.js";

const TOAST_MILLISECONDS = 6000;
const toasts = document.getElementById("toasts");

export function toast(text, level = "success") {
  const notice = el("div.notice", { dataset: { level } }, backticks(text));
  [...toasts.children].find((shown) => shown.textContent === notice.textContent)?.remove();
  toasts.append(notice);
  enhance(notice);
}

/** Resolves to "yes", to "other" for the button that `otherLabel` adds, or to "" if the user goes back. */
export function confirm(question, label = "Confirm", otherLabel = "") {
  const box = document.getElementById("confirm");
  const yes = box.querySelector("[value=yes]");
  box.querySelector("[data-question]").replaceChildren(backticks(question));
  yes.textContent = label;
  yes.className = /^(delete|discard|remove|revoke|cancel|stop|leave)| anyway$/i.test(label)
    ? "btn btn-danger"
    : "btn btn-primary";
  Object.assign(box.querySelector("[value=other]"), { textContent: otherLabel, hidden: !otherLabel });
  box.returnValue = "";
  box.showModal();
  return new Promise((resolve) => box.addEventListener("close", () => resolve(box.returnValue), { once: true }));
}

export const showFailure = (error) => toast(error.message, "error");

onLoad(".notice", (notice) => {
  notice.prepend(iconButton("x", "Dismiss", () => notice.remove()));
  if (notice.dataset.level !== "error") setTimeout(() => notice.remove(), TOAST_MILLISECONDS);
  // Showing it anew lifts it above an open dialog.
  toasts.togglePopover(false);
  toasts.togglePopover(true);
});
