// Uploads files one after another, each with its progress, then shows their folder.
// Before a file is replaced or deleted, it asks, and names the jobs that read it.
import { el, onClick, onLoad } from "./lib/dom.js";
import { confirm, showFailure } from "./lib/notices.js";
import { api, upload } from "./lib/server.js";

onLoad("#uploads", (zone) => {
  const MOST_NAMED = 10;
  const picker = zone.querySelector("[type=file]");
  let queue = Promise.resolve();
  let pending = 0;
  let failed = false;

  const existing = async (paths) =>
    (await api("POST", `/projects/${zone.dataset.project}/file-readers`, { paths })).items;

  function listed(names) {
    const more = names.length - MOST_NAMED;
    return new Intl.ListFormat("en-GB").format([...names.slice(0, MOST_NAMED), ...more > 0 ? [`${more} more`] : []]);
  }

  function question(verb, files) {
    const readers = files.flatMap((file) => file.readers);
    const onMain = new Set(readers.filter(({ branch }) => branch === "main").map(({ job }) => job));
    const jobs = [
      ...new Set(readers.map(({ job, branch }) => onMain.has(job) ? `\`${job}\`` : `\`${job}\` (on \`${branch}\`)`)),
    ];
    const reading = `${files.length > 1 ? "They are" : "It is"} read by the job${jobs.length > 1 ? "s" : ""} ${
      listed(jobs)
    }. `;
    return `${verb} ${listed(files.map(({ path }) => `\`${path}\``))}? ${
      jobs.length ? reading : ""
    }This cannot be undone.`;
  }

  /** The paths that are taken, and whether the user lets them be replaced. */
  async function askToReplace(paths) {
    const files = await existing(paths);
    const agreed = files.length > 0 && await confirm(question("Replace", files), "Replace");
    return { taken: new Set(files.map(({ path }) => path)), agreed };
  }

  onClick("[data-delete-file]", async ({ dataset: { deleteFile: path, url } }) => {
    try {
      const [file = { path, readers: [] }] = await existing([path]);
      if (await confirm(question("Delete", [file]), "Delete")) {
        Object.assign(document.getElementById("post-form"), { action: url }).requestSubmit();
      }
    } catch (error) {
      showFailure(error);
    }
  });

  function send(file, path, progress, { taken, agreed }) {
    if (taken.has(path) && !agreed) throw new Error("Not uploaded, as there is a file of that name.");
    if (file.size > Number(zone.dataset.limit)) throw new Error("It is over the size limit.");
    // A browser would resolve these, and send the file elsewhere.
    if (path.split("/").some((name) => name === "." || name === "..")) throw new Error("A folder cannot be . or ..");
    // Someone else may take the name while this waits its turn.
    const headers = taken.has(path) ? {} : { "If-None-Match": "*" };
    return upload("PUT", `${zone.dataset.url}/${path.split("/").map(encodeURIComponent).join("/")}`, file, {
      progress,
      headers,
    });
  }

  function uploadAll(files) {
    const folder = zone.querySelector("[name=folder]").value.split("/").filter(Boolean).join("/");
    if (!pending) failed = false;
    const pathOf = (file) => folder ? `${folder}/${file.name}` : file.name;
    const answer = queue.then(() => askToReplace(files.map(pathOf)));
    for (const file of files) {
      const row = zone.querySelector(".upload-list").appendChild(el("div"));
      const progress = el("progress", { value: 0 });
      row.append(file.name, progress);
      pending += 1;
      queue = queue.then(async () => send(file, pathOf(file), progress, await answer)).then(
        () => progress.replaceWith(": uploaded"),
        (error) => {
          failed = true;
          row.classList.add("text-danger");
          progress.replaceWith(": ", error.message);
        },
      ).then(() => {
        pending -= 1;
        if (!pending && !failed) location.assign(`?${new URLSearchParams({ folder })}`);
      });
    }
  }

  picker.addEventListener("change", () => {
    uploadAll([...picker.files]);
    picker.value = "";
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      event.preventDefault();
      zone.classList.toggle("is-over", type === "dragover");
      if (type === "drop") uploadAll([...event.dataTransfer.files]);
    });
  }
  addEventListener("beforeunload", (event) => pending && event.preventDefault());
});
