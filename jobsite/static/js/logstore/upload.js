// The upload dialog. The file goes as it is, in one request.
import { backticks, el, fill } from "../lib/dom.js";
import { confirm } from "../lib/notices.js";
import { upload } from "../lib/server.js";

const SAMPLE_BYTES = 65_536;

async function isGzip(file) {
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  return first === 0x1f && second === 0x8b;
}

/** A first guess, which the user sees and can change. */
async function guessFormat(file) {
  const name = file.name.toLowerCase().replace(/\.gz$/, "");
  const start = await file.slice(0, SAMPLE_BYTES).text();
  if (/\.(ndjson|jsonl)$/.test(name) || /^\{.*\}\s*(\n|$)/.test(start)) return "application/x-ndjson";
  return name.endsWith(".json") ? "application/json" : "text/plain";
}

export default function (form) {
  const { file: input, format, send } = form.elements;
  const [errors, progress] = [".form-errors", "progress"].map((selector) => form.querySelector(selector));
  const open = new AbortController();
  let key;

  function fail(message) {
    fill(errors, el("span", {}, backticks(message)));
    [errors.hidden, progress.hidden, send.disabled] = [false, true, false];
  }

  async function choose() {
    // Trying again after a broken connection then cannot store the file twice.
    key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    if (input.files[0]) format.value = await guessFormat(input.files[0]);
    send.disabled = !input.files[0];
  }

  form.onsubmit = async (event) => {
    event.preventDefault();
    const [file] = input.files;
    if (file.size > form.dataset.limit) return fail("This file is too large. Upload it in parts.");
    [errors.hidden, progress.hidden, send.disabled] = [true, false, true];
    const encoding = (await isGzip(file)) ? "gzip" : "identity";
    const headers = { "Content-Type": format.value, "Content-Encoding": encoding, "Idempotency-Key": key };
    const url = `/api/v1${form.dataset.page}/uploads`;
    const post = (onlyNew) =>
      upload("POST", `${url}?only_new=${onlyNew}`, file, { progress, headers, signal: open.signal });
    try {
      await post(true).catch(async (error) => {
        const isRepeated = error.errors?.[0].field === "only_new";
        if (!isRepeated || !(await confirm(error.message, "Upload anyway"))) throw error;
        await post(false);
      });
      location.assign(`${form.dataset.page}?range=all`);
    } catch (error) {
      fail(error.message);
    }
  };
  form.closest("dialog").addEventListener("close", () => open.abort(), { once: true });
  input.onchange = choose;
  choose();
}
