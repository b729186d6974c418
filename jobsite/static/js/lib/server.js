// Talking to the server.
import { enhance } from "./dom.js";

// What a proxy answers in Jobsite's place.
const GATEWAY_STATUSES = [502, 503, 504];
const UNREACHABLE = "Jobsite cannot be reached. Check your connection and try again.";
let awaited = 0;

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Show the progress bar until `answer` has come. */
export function waitFor(answer) {
  const count = (change) => (document.getElementById("waiting").hidden = !(awaited += change));
  count(1);
  return answer.finally(() => count(-1));
}

/** An Error with the API's `errors`, whose message can be shown as it is. */
function failure(errors, status) {
  const message = errors.map(({ message, hint }) => [message, hint].filter(Boolean).join(" ")).join("\n");
  return Object.assign(new Error(message), { status, errors });
}

export const unreachable = () => failure([{ message: UNREACHABLE }]);
const inWords = (
  status,
) => (GATEWAY_STATUSES.includes(status) ? UNREACHABLE : `The server answered with status ${status}.`);
const reach = (url, options) => fetch(url, options).catch(() => Promise.reject(unreachable()));

export async function replyOf(response, parse = JSON.parse) {
  const text = await response.text().catch(() => Promise.reject(unreachable()));
  const reply = text && response.headers.get("Content-Type")?.includes("json") ? parse(text) : null;
  if (response.ok) return reply;
  throw failure(reply?.errors ?? [{ message: inWords(response.status) }], response.status);
}

/** As `fetch`, with the login. `quiet` is for what the page does by itself. */
export async function request(url, { quiet, headers, ...options } = {}) {
  const send = () =>
    reach(url, { ...options, headers: { ...headers, Accept: "application/json", "X-CSRFToken": login.token } });
  const { token } = login;
  const response = await send();
  if (!login.isOver(response.status, token)) return response;
  await login.ensure({ quiet });
  return send();
}

export function api(method, path, body, { quiet, parse } = {}) {
  const options = { method, quiet, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const answer = request(`/api/v1${path}`, options).then((response) => replyOf(response, parse));
  return quiet ? answer : waitFor(answer);
}

/** Send a file to the API, and move the `progress` element. `fetch` could not tell how far it is. */
export async function upload(method, url, file, { progress, headers, signal }) {
  // The server would break off a large file without an answer.
  await login.ensure();
  signal?.throwIfAborted();
  const xhr = new XMLHttpRequest();
  xhr.open(method, url);
  Object.entries({ ...headers, "X-CSRFToken": login.token }).forEach((header) => xhr.setRequestHeader(...header));
  xhr.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / (total || 1));
  signal?.addEventListener("abort", () => xhr.abort());
  await new Promise((onloadend) => Object.assign(xhr, { onloadend }).send(file));
  if (!xhr.status) {
    throw failure([{ message: "The upload was interrupted.", hint: "Check your connection and try again." }]);
  }
  return replyOf(
    new Response(xhr.response || null, {
      status: xhr.status,
      headers: { "Content-Type": xhr.getResponseHeader("Content-Type") },
    }),
  );
}

/** The reason that an error page gives. */
export function reasonOf({ status, responseText }) {
  const page = new DOMParser().parseFromString(responseText, "text/html");
  return page.querySelector("[data-reason]")?.textContent ?? inWords(status);
}

export const isPoll = ({ elt, triggeringEvent }) =>
  !triggeringEvent && /\bevery\b/.test(elt.getAttribute("hx-trigger"));

// A page outlasts its login. The user logs in again in another tab, and what was refused is sent again.
const ASK_MILLISECONDS = 1000;
const { user } = document.documentElement.dataset;
const box = document.getElementById("log-in-again");
const served = document.getElementById("post-form").elements.csrfmiddlewaretoken?.value;
let question, notice;

/** Every login in this browser changes it. */
const currentToken = () =>
  document.cookie.split("; ").find((pair) => pair.startsWith("jobsite_csrf="))?.split("=")[1] ?? served;

/** Whether this page's user is logged in. Work is never sent in the name of someone else. */
async function isLoggedIn() {
  const response = await reach("/api/v1/me");
  const { name } = response.status === 401 ? {} : await replyOf(response);
  box.querySelector("[data-other]").hidden = !name || name === user;
  if (name !== user) return false;
  login.token = currentToken();
  notice?.remove();
  notice = null;
  return true;
}

async function ask() {
  box.showModal();
  while (box.open) {
    await pause(ASK_MILLISECONDS);
    if (box.open && (await isLoggedIn().catch(() => false))) return box.close(), true;
  }
  return false;
}

function tell() {
  if (notice || box.open) return;
  notice = document.getElementById("login-ended").content.firstElementChild.cloneNode(true);
  enhance(document.getElementById("toasts").appendChild(notice));
}

export const login = {
  token: currentToken(),
  currentToken,

  /** Whether that is the answer to a request whose login has ended, or has been replaced since it got its token. */
  isOver: (status, token) => !!user && (status === 401 || (status === 403 && token !== currentToken())),

  /** Resolves once the user is logged in. What the page does by itself is `quiet`: it fails, and takes no focus. */
  async ensure({ quiet = false } = {}) {
    if (!user || (await isLoggedIn())) return;
    if (quiet) tell();
    else if (await (question ??= ask().finally(() => (question = null)))) return;
    throw failure([{ message: "Your login has ended.", hint: "Log in, and try again." }]);
  },
};
