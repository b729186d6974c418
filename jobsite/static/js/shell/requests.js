// What forms and HTMX send: CSRF, confirmation, waiting and failures.
import { onClick } from "../lib/dom.js";
import { confirm, showFailure, toast } from "../lib/notices.js";
import { isPoll, login, reasonOf, unreachable, waitFor } from "../lib/server.js";

const DOUBLE_CLICK_MILLISECONDS = 1000;
const labelOf = (button) => (button.matches("button, a") && button.textContent.trim()) || undefined;

function press(form, button) {
  // A poll may have replaced the button meanwhile.
  const pressed = !button || button.isConnected
    ? button
    : form.appendChild(Object.assign(button.cloneNode(), { hidden: true }));
  form.requestSubmit(pressed);
}

onClick("[data-confirm]", async (button, event) => {
  event.preventDefault();
  const { form } = button;
  if (await confirm(button.dataset.confirm, labelOf(button))) press(form, button);
});

// A form that loads a page takes what was typed with it, so it goes only once the server is known to take it.
let submittedAt = -Infinity;
let isCleared = false;
document.addEventListener("submit", async (event) => {
  const { target: form, submitter, timeStamp } = event;
  if (event.defaultPrevented || form.getAttribute("method") !== "post" || isCleared) return;
  // A double click must not start two runs.
  if (timeStamp - submittedAt < DOUBLE_CLICK_MILLISECONDS) return event.preventDefault();
  submittedAt = timeStamp;
  const sign = () => (form.elements.csrfmiddlewaretoken.value = login.currentToken());
  // Logging in and out need no login.
  if (!(submitter ?? form).closest("#main, #dialog")) return sign();
  event.preventDefault();
  try {
    await waitFor(login.ensure());
  } catch (error) {
    submittedAt = -Infinity;
    return showFailure(error);
  }
  sign();
  isCleared = true;
  press(form, submitter);
  isCleared = false;
});

// For each element: how to send its latest request again, and, while that is being done, the request as it was.
const issuers = new WeakMap();
let repeated = null;

document.addEventListener("htmx:confirm", async (event) => {
  const { elt, question, triggeringEvent, issueRequest } = event.detail;
  issuers.set(elt, issueRequest);
  if (!question) return;
  event.preventDefault();
  if (await confirm(question, labelOf(triggeringEvent?.submitter ?? elt))) issueRequest(true);
});

document.addEventListener("htmx:configRequest", ({ detail }) => {
  // HTMX has forgotten by now which button was pressed.
  if (repeated) detail.parameters = repeated.formData;
  else detail.issueAgain = issuers.get(detail.elt);
  // The token in a form may be older, and would count before the header's.
  detail.formData.delete("csrfmiddlewaretoken");
  detail.headers["X-CSRFToken"] = login.token;
});

document.addEventListener("htmx:beforeSend", ({ detail }) => {
  if (!isPoll(detail.requestConfig)) waitFor(new Promise((resolve) => detail.xhr.addEventListener("loadend", resolve)));
});

document.addEventListener("htmx:sendError", ({ detail }) => isPoll(detail.requestConfig) || showFailure(unreachable()));

document.addEventListener("htmx:responseError", ({ detail: { xhr, requestConfig: sent } }) => {
  if (isPoll(sent)) return;
  if (!sent.issueAgain || !login.isOver(xhr.status, sent.headers["X-CSRFToken"])) return toast(reasonOf(xhr), "error");
  const repeat = () => {
    repeated = sent;
    sent.issueAgain(true);
    repeated = null;
  };
  // A preview that follows typing must not take the keys away.
  const quiet = sent.verb === "get" && ["input", "change"].includes(sent.triggeringEvent?.type);
  login.ensure({ quiet }).then(repeat, (error) => quiet || showFailure(error));
});
