// Ace in place of a `textarea[data-code]`, which it keeps filled.
import { el, loadScript } from "./dom.js";

const ACE_STYLES = ["ace", "theme/github_dark", "theme/github_light_default"];
let aceStyles;
// They go first, so that Jobsite's own styles win.
const loadStyle = (href) =>
  new Promise((onload, onerror) => document.head.prepend(el("link", { rel: "stylesheet", href, onload, onerror })));

const editors = new WeakMap();
const aceTheme = () =>
  `ace/theme/github_${document.documentElement.dataset.bsTheme === "dark" ? "dark" : "light_default"}`;

async function createEditor(textarea) {
  const folder = document.documentElement.dataset.ace;
  aceStyles ??= Promise.all(ACE_STYLES.map((name) => loadStyle(`${folder}/css/${name}.css`)));
  await Promise.all([loadScript(`${folder}/ace.js`), aceStyles]);
  ace.config.set("basePath", folder);
  // Ace would write its styles into the page, which the Content-Security-Policy forbids.
  ace.config.set("useStrictCSP", true);
  await loadScript(`${folder}/ext-language_tools.js`);
  const spl = textarea.dataset.code === "spl" && (await import("./spl-mode.js"));
  const host = el("div.code-editor");
  textarea.after(host);
  textarea.hidden = true;
  const editor = ace.edit(host, {
    value: textarea.value,
    mode: `ace/mode/${spl ? "text" : textarea.dataset.code}`,
    theme: aceTheme(),
    readOnly: textarea.readOnly || textarea.disabled,
    placeholder: textarea.placeholder,
    minLines: textarea.rows,
    maxLines: Math.max(textarea.rows, 40),
    newLineMode: "unix",
    useWorker: false,
    showPrintMargin: false,
    highlightActiveLine: false,
    enableBasicAutocompletion: true,
    enableKeyboardAccessibility: true,
    textInputAriaLabel: textarea.labels[0]?.textContent ?? "Code",
  });
  if (spl) spl.setUp(editor);
  editor.renderer.setScrollMargin(6, 6);
  editor.on("change", () => {
    textarea.value = editor.getValue();
    textarea.dispatchEvent(new Event("input", { bubbles: true }));
  });
  textarea.labels[0]?.addEventListener("click", () => editor.focus());
  return editor;
}

export function codeEditor(textarea) {
  if (!editors.has(textarea)) editors.set(textarea, createEditor(textarea));
  return editors.get(textarea);
}

document.addEventListener("themechange", () => {
  document.querySelectorAll(".code-editor").forEach((host) => ace.edit(host).setTheme(aceTheme()));
});
