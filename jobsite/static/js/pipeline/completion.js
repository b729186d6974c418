// What a SQL box offers as one types: the incoming columns and tables, macros, and common functions.
import { identifier, offerSql } from "../lib/sql-completion.js";

const FUNCTIONS =
  `abs add_months array_contains avg cast ceil coalesce collect_list concat concat_ws contains count count_if
  current_date date_add date_format date_trunc datediff day dayofweek dense_rank endswith explode floor get_json_object greatest hour
  if initcap lag lead least length lower lpad max max_by md5 median min min_by minute month nullif percentile rank regexp_extract
  regexp_replace replace round row_number sha2 size split split_part startswith stddev substring sum to_date to_timestamp trim
  try_cast try_divide upper year`.split(/\s+/);

/** A setting's `x-role` names the database whose SQL it holds, if that is not Spark's. */
export function completeSql(editor, { "x-widget": widget, "x-role": database }, scope) {
  const names = (items, score) =>
    items.map(({ value, note }) => ({
      caption: value,
      value: identifier(value, ["postgresql", "standard"].includes(database) ? '"' : "`"),
      meta: note,
      score,
    }));
  const macros = () =>
    [...scope.params(), "logical_date", "midnight", "period_start", "period_start(-1)", "logical_time(yyyy-MM-dd)"].map(
      (name) => ({ value: `\${${name}}`, meta: "macro", score: 2 }),
    );
  const find = async () => [
    ...names(await scope.columns(), 4),
    ...names(widget === "sql-query" ? scope.tables() : [], 3),
    ...macros(),
  ];
  offerSql(editor, find, database ? [] : FUNCTIONS);
}
