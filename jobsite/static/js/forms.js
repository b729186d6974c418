// Conditional parts of forms, search selects and the code editor.
(() => {
  /** `name` holds if that field is ticked or filled; also `name=a,b`, `name!=a,b`, and several joined by `&`. */
  function holds(condition, form) {
    return condition.split("&").every((clause) => {
      const [name, operator, wanted] = clause.trim().split(/(!?=)/);
      const fields = [...form.elements].filter((field) => field.name === name);
      const values = fields.filter((field) => field.checked || !/checkbox|radio/.test(field.type)).map((field) => field.value);
      if (!operator) return values.some(Boolean);
      return wanted.split(",").some((value) => values.includes(value)) === (operator === "=");
    });
  }

  function reveal(part) {
    // An error must never be hidden.
    part.hidden = !holds(part.dataset.showWhen, part.closest("form")) && !part.querySelector(".field-errors");
  }

  Jobsite.onLoad("form [data-show-when]", reveal);
  document.addEventListener("input", ({ target }) => target.form?.querySelectorAll("[data-show-when]").forEach(reveal));
  document.addEventListener("change", ({ target }) => target.form?.querySelectorAll("[data-show-when]").forEach(reveal));

  Jobsite.onLoad("select[data-search]", (select) => {
    // Its label passes to Tom Select's own input.
    select.ariaHidden = true;
    new TomSelect(select, {
      plugins: select.multiple ? ["remove_button"] : [],
      create: select.dataset.search === "create",
      hidePlaceholder: true,
      maxOptions: 200,
      refreshThrottle: 0,
      closeAfterSelect: true,
      onItemAdd() {
        this.setTextboxValue("");
      },
    });
  });

  const ACE_STYLES = ["ace", "theme/github_dark", "theme/github_light_default"];
  let aceStyles;
  // They go first, so that Jobsite's own styles win.
  const loadStyle = (href) =>
    new Promise((onload, onerror) => document.head.prepend(Jobsite.create("link", { rel: "stylesheet", href, onload, onerror })));

  const editors = new WeakMap();
  const aceTheme = () => `ace/theme/github_${document.documentElement.dataset.bsTheme === "dark" ? "dark" : "light_default"}`;

  async function createEditor(textarea) {
    const folder = document.documentElement.dataset.ace;
    aceStyles ??= Promise.all(ACE_STYLES.map((name) => loadStyle(`${folder}/css/${name}.css`)));
    await Promise.all([Jobsite.loadScript(`${folder}/ace.js`), aceStyles]);
    ace.config.set("basePath", folder);
    // Ace would write its styles into the page, which the Content-Security-Policy forbids.
    ace.config.set("useStrictCSP", true);
    await Jobsite.loadScript(`${folder}/ext-language_tools.js`);
    const spl = textarea.dataset.code === "spl" && (await import("./spl-mode.js"));
    const host = Jobsite.create("div", { className: "code-editor" });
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

  Jobsite.codeEditor = (textarea) => {
    if (!editors.has(textarea)) editors.set(textarea, createEditor(textarea));
    return editors.get(textarea);
  };

  Jobsite.onLoad("textarea[data-code]", Jobsite.codeEditor);
  document.addEventListener("themechange", () => {
    document.querySelectorAll(".code-editor").forEach((host) => ace.edit(host).setTheme(aceTheme()));
  });

  document.querySelector("#main .is-invalid")?.focus();
})();
