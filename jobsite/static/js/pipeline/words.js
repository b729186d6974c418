// Wording that the editor and the run's graph share.
import { backticks, el, iconOf } from "../lib/dom.js";

const ENGINES = { sail: "Sail", spark: "Apache Spark" };

/** Of a check's answer or a run; empty if it names no engine. */
export const engineText = (
  verb,
  { engine_used, engine_reason } = {},
) => (engine_used ? `${verb} on ${ENGINES[engine_used]}: ${engine_reason}.` : "");

/** One line that is cut to fit, with all of it as its tooltip. */
export const cutLine = (text) => el("span.text-truncate", { title: text.replaceAll("`", "") }, backticks(text));

export const faultText = (
  { message, hint },
) => [backticks(message), hint && el("span.fault-hint", {}, " ", backticks(hint))];

export const quietNote = (icon, text) => el("p.quiet-note", {}, iconOf(icon), el("span", {}, backticks(text)));

export const valueText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
