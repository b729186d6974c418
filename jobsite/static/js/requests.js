// Talking to the server: CSRF, confirmation, polling, waiting and failures.
(() => {
  const DOUBLE_CLICK_MILLISECONDS = 1000;
  const postForm = document.getElementById("post-form");
  const offline = document.getElementById("offline");
  // When many pages are open, the server asks each poll to pause. These are the times at which the pauses end.
  const pauseEnds = new Map();
  let pointerIsDown = false;
  let awaited = 0;

  Jobsite.csrfToken = postForm.elements.csrfmiddlewaretoken?.value;

  /** Show the progress bar until `answer` has come. */
  function waitFor(answer) {
    const count = (change) => (document.getElementById("waiting").hidden = !(awaited += change));
    count(1);
    return answer.finally(() => count(-1));
  }

  Jobsite.api = async (method, path, body) => {
    const headers = { "X-CSRFToken": Jobsite.csrfToken, "Content-Type": "application/json" };
    const response = await waitFor(fetch(`/api/v1${path}`, { method, headers, body: JSON.stringify(body) }));
    const reply = response.headers.get("Content-Type")?.includes("json") && response.status !== 204 ? await response.json() : null;
    if (response.ok) return reply;
    const errors = reply?.errors ?? [{ message: `The server answered with status ${response.status}.` }];
    const message = errors.map(({ message, hint }) => [message, hint].filter(Boolean).join(" ")).join("\n");
    throw Object.assign(new Error(message), { status: response.status, errors });
  };

  const labelOf = (button) => (button.matches("button, a") && button.textContent.trim()) || undefined;
  const isPoll = (element, event) => !event && /\bevery\b/.test(element.getAttribute("hx-trigger"));
  const fromPoll = ({ requestConfig }) => isPoll(requestConfig.elt, requestConfig.triggeringEvent);
  // A reply may replace the element that polls.
  const pollKey = (element) => element.id || element.getAttribute("hx-get");

  function isInUse(element) {
    const selection = getSelection();
    const hasSelection = !selection.isCollapsed && element.contains(selection.anchorNode);
    return hasSelection || element.querySelector(".dropdown-menu.show") || (pointerIsDown && element.matches(":hover"));
  }

  for (const name of ["pointerdown", "pointerup", "pointercancel", "contextmenu"]) {
    document.addEventListener(name, () => (pointerIsDown = name === "pointerdown"), true);
  }

  Jobsite.onClick("[data-confirm]", async (button, event) => {
    event.preventDefault();
    const form = button.form;
    if (!(await Jobsite.confirm(button.dataset.confirm, labelOf(button)))) return;
    if (button.isConnected) return form.requestSubmit(button);
    // A poll has replaced the button meanwhile.
    form.action = button.formAction;
    form.submit();
  });

  // A double click must not start two runs.
  let submittedAt = -Infinity;
  document.addEventListener("submit", (event) => {
    if (event.defaultPrevented || event.target.getAttribute("method") !== "post") return;
    if (event.timeStamp - submittedAt < DOUBLE_CLICK_MILLISECONDS) event.preventDefault();
    else submittedAt = event.timeStamp;
  });

  document.addEventListener("htmx:configRequest", ({ detail }) => {
    detail.headers["X-CSRFToken"] = Jobsite.csrfToken;
    if (isPoll(detail.elt, detail.triggeringEvent)) detail.headers["Jobsite-Poll"] = "true";
  });

  document.addEventListener("htmx:beforeSend", ({ detail }) => {
    if (!fromPoll(detail)) waitFor(new Promise((resolve) => detail.xhr.addEventListener("loadend", resolve)));
  });

  document.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
    const pause = detail.xhr.getResponseHeader("Jobsite-Pause");
    if (pause) pauseEnds.set(pollKey(detail.requestConfig.elt), performance.now() + pause * 1000);
  });

  document.addEventListener("htmx:confirm", async (event) => {
    const { elt, question, triggeringEvent, issueRequest } = event.detail;
    if (isPoll(elt, triggeringEvent) && (document.hidden || performance.now() < pauseEnds.get(pollKey(elt)))) event.preventDefault();
    if (!question) return;
    event.preventDefault();
    if (await Jobsite.confirm(question, labelOf(triggeringEvent?.submitter ?? elt))) issueRequest(true);
  });

  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (!detail.shouldSwap) return;
    const { target, xhr } = detail;
    if (fromPoll(detail) && xhr.status === 200) {
      if (isInUse(target) || document.querySelector("#confirm[open]")) return void (detail.shouldSwap = false);
    } else if (target.matches("[data-keeps-address] > .list-rows")) {
      history.replaceState(null, "", xhr.responseURL);
    }
    keepPlace(target);
  });

  /** Carry the focus and the sideways scrolling over to what replaces `target`. */
  function keepPlace(target) {
    const { id } = target;
    if (!id || id === "dialog") return;
    const focusable = (root) => [...root.querySelectorAll("a, button")];
    const identity = (element) => element.getAttribute("href") ?? element.getAttribute("formaction") ?? element.outerHTML;
    const focused = focusable(target).includes(document.activeElement) && identity(document.activeElement);
    const scrolled = target.querySelector(".table-responsive")?.scrollLeft;
    queueMicrotask(() => {
      const fresh = document.getElementById(id);
      if (scrolled) fresh?.querySelector(".table-responsive")?.scrollTo(scrolled, 0);
      if (focused && fresh) focusable(fresh).find((element) => identity(element) === focused)?.focus({ preventScroll: true });
    });
  }

  document.addEventListener("htmx:beforeOnLoad", () => offline && (offline.hidden = true));

  document.addEventListener("htmx:sendError", ({ detail }) => {
    if (fromPoll(detail)) offline.hidden = false;
    else Jobsite.toast("Jobsite cannot be reached. Check your connection and try again.", "error");
  });

  document.addEventListener("htmx:responseError", ({ detail }) => {
    const { status, responseText } = detail.xhr;
    const page = new DOMParser().parseFromString(responseText, "text/html");
    const reason = page.querySelector("[data-reason]")?.textContent ?? `The server answered with status ${status}.`;
    if (!fromPoll(detail)) return Jobsite.toast(reason, "error");
    if (status >= 500) return void (offline.hidden = false);
    // It was deleted, or access has ended. Taking the element away stops its polling.
    detail.requestConfig.elt.replaceWith(Jobsite.create("div", { className: "form-errors", role: "alert", textContent: reason }));
  });
})();
