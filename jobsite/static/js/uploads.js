// Uploads files one after another, each with its progress, then shows their folder.
Jobsite.onLoad("#uploads", zone => {
  const picker = zone.querySelector("[type=file]");
  let queue = Promise.resolve();
  let pending = 0;
  let failed = false;

  const send = (file, path, progress) => new Promise((resolve, reject) => {
    if (file.size > Number(zone.dataset.limit)) throw new Error("It is over the size limit.");
    // A browser would resolve these, and send the file elsewhere.
    if (path.split("/").some(name => name === "." || name === "..")) throw new Error("A folder cannot be . or ..");
    const request = new XMLHttpRequest();
    request.open("PUT", `${zone.dataset.url}/${path.split("/").map(encodeURIComponent).join("/")}`);
    request.setRequestHeader("X-CSRFToken", Jobsite.csrfToken);
    request.responseType = "json";
    request.upload.onprogress = event => { progress.value = event.loaded / (event.total || 1); };
    request.onloadend = () => request.status === 200
      ? resolve()
      : reject(new Error(request.response?.errors?.[0].message ?? "The upload was interrupted."));
    request.send(file);
  });

  function upload(files) {
    const folder = zone.querySelector("[name=folder]").value.split("/").filter(Boolean).join("/");
    if (!pending) failed = false;
    for (const file of files) {
      const row = zone.querySelector(".upload-list").appendChild(document.createElement("div"));
      const progress = Object.assign(document.createElement("progress"), { value: 0 });
      row.append(file.name, progress);
      pending += 1;
      queue = queue.then(() => send(file, folder ? `${folder}/${file.name}` : file.name, progress)).then(
        () => progress.replaceWith(": uploaded"),
        error => {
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
    upload([...picker.files]);
    picker.value = "";
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, event => {
      event.preventDefault();
      zone.classList.toggle("is-over", type === "dragover");
      if (type === "drop") upload([...event.dataTransfer.files]);
    });
  }
  addEventListener("beforeunload", event => pending && event.preventDefault());
});
