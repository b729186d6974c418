// The Job Editor of code jobs: Ctrl-S, and a warning before unsaved work is lost.
(() => {
  const form = () => document.getElementById("job-editor");
  const isSave = ({ detail }) => detail.requestConfig.elt.id === "job-editor";
  let unsaved = false;
  let unsavedWhenSent = false;
  let wasTyping = false;

  function markUnsaved() {
    unsaved = true;
    form().querySelector("[data-saved-state]").textContent = "Unsaved changes";
  }

  Jobsite.onLoad("#job-editor", async (editor) => {
    if (unsaved || editor.matches("[data-unsaved]")) markUnsaved();
    const code = await Jobsite.codeEditor(editor.elements.code);
    if (wasTyping) code.focus();
    editor.querySelector(".form-errors, #job-trial")?.scrollIntoView({ block: "nearest" });
  });

  document.addEventListener("input", ({ target }) => form().contains(target) && markUnsaved());

  document.addEventListener("htmx:beforeSend", (event) => {
    if (!isSave(event)) return;
    // Cleared now, so that a save may lead to another page, and so that typing meanwhile counts.
    [unsavedWhenSent, unsaved] = [unsaved, false];
    wasTyping = !!document.activeElement.closest("#job-code");
  });

  document.addEventListener("htmx:beforeOnLoad", (event) => {
    const { status } = event.detail.xhr;
    // A refresh means that the login has ended.
    if (isSave(event) && (status !== 200 || event.detail.xhr.getResponseHeader("HX-Refresh"))) unsaved ||= unsavedWhenSent;
  });
  document.addEventListener("htmx:sendError", (event) => isSave(event) && (unsaved ||= unsavedWhenSent));

  document.addEventListener("keydown", (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    document.getElementById("job-save")?.click();
  });

  window.addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
})();
