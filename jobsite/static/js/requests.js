// Talking to the server, for scripts, forms and HTMX alike: CSRF, confirmation, waiting and failures.
(() => {
  const DOUBLE_CLICK_MILLISECONDS = 1000;
  // What a proxy answers in Jobsite's place.
  const GATEWAY_STATUSES = [502, 503, 504];
  const UNREACHABLE = "Jobsite cannot be reached. Check your connection and try again.";
  const { login } = Jobsite;
  let awaited = 0;

  /** Show the progress bar until `answer` has come. */
  function waitFor(answer) {
    const count = (change) => (document.getElementById("waiting").hidden = !(awaited += change));
    count(1);
    return answer.finally(() => count(-1));
  }

  /** An Error with the API's `errors`, whose message can be shown as it is. */
  function failure(errors, status) {
    const message = errors.map(({ message, hint }) => [message, hint].filter(Boolean).join(" ")).join("\n");
    return Object.assign(new Error(message), { status, errors });
  }

  const unreachable = () => failure([{ message: UNREACHABLE }]);
  const inWords = (status) => (GATEWAY_STATUSES.includes(status) ? UNREACHABLE : `The server answered with status ${status}.`);
  const reach = (url, options) => fetch(url, options).catch(() => Promise.reject(unreachable()));
  const showFailure = (error) => Jobsite.toast(error.message, "error");

  async function replyOf(response, parse = JSON.parse) {
    const text = await response.text().catch(() => Promise.reject(unreachable()));
    const reply = text && response.headers.get("Content-Type")?.includes("json") ? parse(text) : null;
    if (response.ok) return reply;
    throw failure(reply?.errors ?? [{ message: inWords(response.status) }], response.status);
  }

  /** As `fetch`, with the login. `quiet` is for what the page does by itself. */
  async function request(url, { quiet, headers, ...options } = {}) {
    const send = () => reach(url, { ...options, headers: { ...headers, Accept: "application/json", "X-CSRFToken": login.token } });
    const { token } = login;
    const response = await send();
    if (!login.isOver(response.status, token)) return response;
    await login.ensure({ quiet });
    return send();
  }

  function api(method, path, body, { quiet, parse } = {}) {
    const options = { method, quiet, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    const answer = request(`/api/v1${path}`, options).then((response) => replyOf(response, parse));
    return quiet ? answer : waitFor(answer);
  }

  /** Send a file to the API, and move the `progress` element. `fetch` could not tell how far it is. */
  async function upload(method, url, file, { progress, headers, signal }) {
    // The server would break off a large file without an answer.
    await login.ensure();
    signal?.throwIfAborted();
    const xhr = new XMLHttpRequest();
    xhr.open(method, url);
    Object.entries({ ...headers, "X-CSRFToken": login.token }).forEach((header) => xhr.setRequestHeader(...header));
    xhr.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / (total || 1));
    signal?.addEventListener("abort", () => xhr.abort());
    await new Promise((onloadend) => Object.assign(xhr, { onloadend }).send(file));
    if (!xhr.status) throw failure([{ message: "The upload was interrupted.", hint: "Check your connection and try again." }]);
    return replyOf(new Response(xhr.response || null, { status: xhr.status, headers: { "Content-Type": xhr.getResponseHeader("Content-Type") } }));
  }

  /** The reason that an error page gives. */
  function reasonOf({ status, responseText }) {
    const page = new DOMParser().parseFromString(responseText, "text/html");
    return page.querySelector("[data-reason]")?.textContent ?? inWords(status);
  }

  const isPoll = ({ elt, triggeringEvent }) => !triggeringEvent && /\bevery\b/.test(elt.getAttribute("hx-trigger"));
  const labelOf = (button) => (button.matches("button, a") && button.textContent.trim()) || undefined;
  Object.assign(Jobsite, { failure, reach, replyOf, request, api, upload, reasonOf, isPoll });

  function press(form, button) {
    // A poll may have replaced the button meanwhile.
    const pressed = !button || button.isConnected ? button : form.appendChild(Object.assign(button.cloneNode(), { hidden: true }));
    form.requestSubmit(pressed);
  }

  Jobsite.onClick("[data-confirm]", async (button, event) => {
    event.preventDefault();
    const { form } = button;
    if (await Jobsite.confirm(button.dataset.confirm, labelOf(button))) press(form, button);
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
    if (await Jobsite.confirm(question, labelOf(triggeringEvent?.submitter ?? elt))) issueRequest(true);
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
    if (!sent.issueAgain || !login.isOver(xhr.status, sent.headers["X-CSRFToken"])) return Jobsite.toast(reasonOf(xhr), "error");
    const repeat = () => {
      repeated = sent;
      sent.issueAgain(true);
      repeated = null;
    };
    // A preview that follows typing must not take the keys away.
    const quiet = sent.verb === "get" && ["input", "change"].includes(sent.triggeringEvent?.type);
    login.ensure({ quiet }).then(repeat, (error) => quiet || showFailure(error));
  });
})();
