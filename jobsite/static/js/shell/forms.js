// Conditional parts of forms, search selects and the code editor.
import { codeEditor } from "../lib/code-editor.js";
import { onLoad } from "../lib/dom.js";

/** `name` holds if that field is ticked or filled; also `name=a,b`, `name!=a,b`, and several joined by `&`. */
function holds(condition, form) {
  return condition.split("&").every((clause) => {
    const [name, operator, wanted] = clause.trim().split(/(!?=)/);
    const fields = [...form.elements].filter((field) => field.name === name);
    const values = fields.filter((field) => field.checked || !/checkbox|radio/.test(field.type)).map((field) =>
      field.value
    );
    if (!operator) return values.some(Boolean);
    return wanted.split(",").some((value) => values.includes(value)) === (operator === "=");
  });
}

function reveal(part) {
  // An error must never be hidden.
  part.hidden = !holds(part.dataset.showWhen, part.closest("form")) && !part.querySelector(".field-errors");
}

onLoad("form [data-show-when]", reveal);
document.addEventListener("input", ({ target }) => target.form?.querySelectorAll("[data-show-when]").forEach(reveal));
document.addEventListener("change", ({ target }) => target.form?.querySelectorAll("[data-show-when]").forEach(reveal));

onLoad("select[data-search]", (select) => {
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

onLoad("textarea[data-code]", codeEditor);
document.querySelector("#main .is-invalid")?.focus();
