// A dataset's SQL tab.
import { codeEditor } from "../lib/code-editor.js";
import { runOnKey } from "./run-key.js";

const text = document.querySelector("textarea[name=query]");
runOnKey(await codeEditor(text), () => text.form.requestSubmit());
