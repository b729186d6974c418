// Parts of a page that bring themselves up to date, without getting in the user's way.
import { lossNote } from "../lib/dom.js";
import { isPressing, markFocus } from "../lib/focus.js";
import { isPoll, login, reasonOf } from "../lib/server.js";
import { hasUnsavedWork } from "../lib/unsaved.js";

const offline = document.getElementById("offline");
const dialog = document.getElementById("dialog");
// When many pages are open, the server asks each poll to pause. These are the times at which the pauses end.
const pauseEnds = new Map();
// What a reply last put into a place outside its target. The same again is left out.
const filledWith = new WeakMap();

// A reply may replace the element that polls.
const keyOf = (element) => element.id || element.getAttribute("hx-get");
const onPoll = (name, action) =>
  document.addEventListener(name, ({ detail }) => isPoll(detail.requestConfig ?? detail) && action(detail));

/** A reply can also fill places outside its target, and move the rest, so anything on the page counts. */
function isInUse(target) {
  const selection = getSelection();
  const hasSelection = !selection.isCollapsed && target.contains(selection.anchorNode);
  return hasSelection || isPressing() ||
    document.querySelector("#main .dropdown-menu.show, dialog[open]:not(#dialog), :is(a, button).htmx-request");
}

/** Carry the focus and the scrolling over to what replaces `target`. */
function keepPlace({ id }) {
  const boxes = () => document.getElementById(id)?.querySelectorAll(".table-responsive, pre") ?? [];
  const offsets = [...boxes()].map(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]);
  const refocus = markFocus();
  queueMicrotask(() => {
    boxes().forEach((box, index) => offsets[index]?.some(Boolean) && box.scrollTo(...offsets[index]));
    refocus();
  });
}

document.addEventListener("htmx:confirm", (event) => {
  if (isPoll(event.detail) && (document.hidden || performance.now() < pauseEnds.get(keyOf(event.detail.elt)))) {
    event.preventDefault();
  }
});
onPoll("htmx:configRequest", ({ headers }) => (headers["Jobsite-Poll"] = "true"));

document.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  if (offline) offline.hidden = true;
  const pause = detail.xhr.getResponseHeader("Jobsite-Pause");
  if (pause) pauseEnds.set(keyOf(detail.requestConfig.elt), performance.now() + pause * 1000);
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const { target, xhr, shouldSwap, requestConfig } = detail;
  if (!shouldSwap) return;
  if (target === dialog) {
    // The button that opened it may have been replaced by the time that it closes.
    if (!dialog.open) dialog.addEventListener("close", markFocus(), { once: true });
    return;
  }
  if (isPoll(requestConfig)) {
    // The next reply brings the same news.
    if (xhr.status === 200 && target.childElementCount && isInUse(target)) return void (detail.shouldSwap = false);
  } else if (target.matches("[data-keeps-address] > .list-rows")) {
    history.replaceState(null, "", xhr.responseURL);
  }
  keepPlace(target);
});

document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const content = new XMLSerializer().serializeToString(detail.fragment);
  detail.shouldSwap = filledWith.get(detail.target) !== content;
  filledWith.set(detail.target, content);
});

onPoll("htmx:sendError", () => (offline.hidden = false));

onPoll("htmx:responseError", ({ xhr, requestConfig }) => {
  if (xhr.status >= 500) return void (offline.hidden = false);
  // With nothing to lose, the page makes way for the login page, which leads back to it.
  if (xhr.status === 401) {
    return hasUnsavedWork() || dialog.open ? login.ensure({ quiet: true }).catch(() => {}) : location.reload();
  }
  // It was deleted, or access has ended. Taking the element away stops its polling.
  requestConfig.elt.replaceWith(lossNote(reasonOf(xhr)));
});
