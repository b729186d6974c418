// What every SQL editor offers as one types.

const KEYWORDS =
  `select distinct from where group having order limit left right inner join using with union between like null true
  false case when then else over partition interval desc`.split(/\s+/);

export function identifier(name, quote) {
  const isPlain = quote === "`" ? /^[A-Za-z_]\w*$/.test(name) : /^[a-z_][a-z0-9_]*$/.test(name);
  return isPlain ? name : quote + name.replaceAll(quote, quote + quote) + quote;
}

/** `find` gives Ace's completions. The names of `functions` and the keywords are added to them. */
export function offerSql(editor, find, functions) {
  const fixed = [
    ...functions.map((name) => ({ caption: name, snippet: `${name}($0)`, meta: "function", score: 1 })),
    ...KEYWORDS.map((value) => ({ value, meta: "keyword", score: 1 })),
  ];
  const getCompletions = async (_editor, _session, _position, _prefix, answer) =>
    answer(null, [...(await find()), ...fixed]);
  // A brace that closed itself would double the one that ends a macro.
  editor.setOptions({ enableLiveAutocompletion: true, behavioursEnabled: false });
  editor.completers = [{ getCompletions, identifierRegexps: [/[\w${\u00a2-\uffff]/] }];
  // Loose matches would turn Enter after a finished word into another word.
  ace.require("ace/autocomplete").Autocomplete.for(editor).exactMatch = true;
}
