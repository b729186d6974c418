// What a SQL box offers as one types: the incoming columns and tables, macros, and common functions.

const FUNCTIONS =
  `abs add_months array_contains avg cast ceil coalesce collect_list concat concat_ws contains count count_if
  current_date date_add date_format date_trunc datediff day dayofweek dense_rank endswith explode floor get_json_object greatest hour
  if initcap lag lead least length lower lpad max max_by md5 median min min_by minute month nullif percentile rank regexp_extract
  regexp_replace replace round row_number sha2 size split split_part startswith stddev substring sum to_date to_timestamp trim
  try_cast try_divide upper year`.split(/\s+/);
const KEYWORDS =
  `select distinct from where group having order limit left right inner join using with union between like null true
  false case when then else over partition interval desc`.split(/\s+/);

function identifier(name, quote) {
  const isPlain = quote === "`" ? /^[A-Za-z_]\w*$/.test(name) : /^[a-z_][a-z0-9_]*$/.test(name);
  return isPlain ? name : quote + name.replaceAll(quote, quote + quote) + quote;
}

/** A setting's `x-role` names the database whose SQL it holds, if that is not Spark's. */
export function completeSql(editor, { "x-widget": widget, "x-role": database }, scope) {
  const names = (items, score) =>
    items.map(({ value, note }) => ({
      caption: value,
      value: identifier(value, database === "postgresql" ? '"' : "`"),
      meta: note,
      score,
    }));
  const macros = () =>
    [...scope.params(), "logical_date", "midnight", "period_start", "period_start(-1)", "logical_time(yyyy-MM-dd)"].map(
      (name) => ({ value: `\${${name}}`, meta: "macro", score: 2 }),
    );
  const getCompletions = async (_editor, _session, _position, _prefix, answer) =>
    answer(null, [
      ...names(await scope.columns(), 4),
      ...names(widget === "sql-query" ? scope.tables() : [], 3),
      ...macros(),
      ...(database ? [] : FUNCTIONS).map((name) => ({
        caption: name,
        snippet: `${name}($0)`,
        meta: "function",
        score: 1,
      })),
      ...KEYWORDS.map((value) => ({ value, meta: "keyword", score: 1 })),
    ]);
  // A brace that closed itself would double the one that ends a macro.
  editor.setOptions({ enableLiveAutocompletion: true, behavioursEnabled: false });
  editor.completers = [{ getCompletions, identifierRegexps: [/[\w${\u00a2-\uffff]/] }];
  // Loose matches would turn Enter after a finished word into another word.
  ace.require("ace/autocomplete").Autocomplete.for(editor).exactMatch = true;
}
