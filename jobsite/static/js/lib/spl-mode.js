// Ace's mode for SPL. code-editor.js loads it for every editor of the mode `spl`, such as `CodeField("spl")`.
import { api } from "./server.js";

const language = await api("GET", "/spl/language");
const { Mode: TextMode } = ace.require("ace/mode/text");
const { TextHighlightRules } = ace.require("ace/mode/text_highlight_rules");
const { CstyleBehaviour } = ace.require("ace/mode/behaviour/cstyle");
const { Range } = ace.require("ace/range");

const namesOf = (entries) => entries.flatMap(({ name, aliases }) => [name, ...aliases]);
const anyOf = (words) => `\\b(?:${[...new Set(words)].sort((a, b) => b.length - a.length).join("|")})\\b`;
const until = (end, token) => [{ token, regex: end, next: "start" }, { defaultToken: token }];

class Rules extends TextHighlightRules {
  $rules = {
    start: [
      { token: "comment", regex: "--.*$" },
      { token: "comment", regex: "/\\*", next: "comment" },
      { token: "string", regex: "'", next: "string" },
      { token: "variable", regex: '"[^"]*"?' },
      { token: "keyword", regex: "\\.let\\b", caseInsensitive: true },
      { token: "variable", regex: "\\$\\w+" },
      { token: "keyword.operator", regex: "\\|\\|" },
      { token: ["keyword.operator", "keyword"], regex: `(\\|\\s*)(${anyOf(namesOf(language.instructions))})` },
      { token: "support.function", regex: `${anyOf(namesOf(language.functions))}(?=\\s*\\()` },
      { token: "keyword", regex: anyOf(language.keywords) },
      { token: "constant.numeric", regex: "\\b\\d+(?:\\.\\d+)?(?:e[-+]?\\d+)?\\b" },
      { token: "identifier", regex: "\\w+" },
      { token: "keyword.operator", regex: "[|*=<>!+/%-]" },
    ],
    comment: until("\\*/", "comment"),
    string: until("'", "string"),
  };
}

function offers(entries, meta) {
  const signatures = Map.groupBy(entries, ({ name }) => name);
  const docText = (forms) => forms.map(({ signature, summary }) => `${signature}\n${summary}`).join("\n\n");
  return [...signatures].map(([value, forms]) => ({ value, meta, docText: docText(forms) }));
}

const instructions = offers(language.instructions, "instruction");
const words = [
  ...offers(language.functions, "function"),
  ...language.keywords.map((value) => ({ value, meta: "keyword" })),
];
const fieldsOf = new WeakMap();

const completer = {
  identifierRegexps: [/\w/],
  getCompletions(editor, session, { row, column }, prefix, give) {
    if (/string|comment/.test(session.getTokenAt(row, column)?.type)) return give(null, []);
    const instruction = /(?<!\|)\|\s*([\w-]*)$/.exec(session.getTextRange(new Range(0, 0, row, column)));
    if (!instruction) return give(null, [...(fieldsOf.get(editor) ?? []), ...words]);
    // Ace replaces only what follows the last hyphen.
    const typed = instruction[1].slice(0, instruction[1].length - prefix.length);
    const fitting = instructions.filter(({ value }) => value.startsWith(typed));
    give(null, fitting.map((offer) => ({ ...offer, caption: offer.value, value: offer.value.slice(typed.length) })));
  },
};

class Mode extends TextMode {
  $id = "ace/mode/spl";
  HighlightRules = Rules;
  $behaviour = new CstyleBehaviour();
  lineCommentStart = "--";
  blockComment = { start: "/*", end: "*/" };
}

export function setUp(editor) {
  editor.session.setMode(new Mode());
  editor.setOptions({ enableLiveAutocompletion: true, liveAutocompletionThreshold: 2 });
  editor.completers = [completer];
  // Enter takes an offer only once one has been chosen.
  editor.completer.autoSelect = false;
  editor.on("change", () => markError(editor, null));
}

/** A field's name as a rule spells it. */
export function fieldName(name) {
  const isBare = /^[A-Za-z_]\w*$/.test(name) && !language.keywords.includes(name.toLowerCase());
  return isBare ? name : `"${name.replaceAll('"', '""')}"`;
}

/** Offer these fields for completion. */
export function offerFields(editor, names) {
  fieldsOf.set(editor, names.map((name) => ({ caption: name, value: fieldName(name), meta: "field", score: 1 })));
}

const markers = new WeakMap();

/** Underline the place that a rule error's message names, until the next edit. `null` clears it. */
export function markError(editor, message) {
  const { session } = editor;
  session.removeMarker(markers.get(editor));
  const [place, line, column, word = " "] = /^Line (\d+), column (\d+)(?:, at `(.*?)`:)?/s.exec(message ?? "") ?? [];
  if (!place) return session.clearAnnotations();
  const row = line - 1;
  // The server counts code points, and Ace counts UTF-16 units.
  const start = [...session.getLine(row)].slice(0, column - 1).join("").length;
  session.setAnnotations([{ row, column: start, text: message, type: "error" }]);
  markers.set(editor, session.addMarker(new Range(row, start, row, start + word.length), "code-error", "text"));
}
