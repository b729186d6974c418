// The tables that a query may name: as a list beside the editor, and as it completes what is typed.
import { el, fill } from "../lib/dom.js";
import { api } from "../lib/server.js";
import { identifier, offerSql } from "../lib/sql-completion.js";

const MOST_LOADED = 2000;
const MOST_LISTED = 100;
const FUNCTIONS =
  `abs any_value arg_max arg_min avg cast coalesce concat contains count count_if date_diff date_trunc dayname dense_rank greatest hour
  lag lead least length list lower max median min month nullif quantile_cont rank regexp_extract regexp_matches regexp_replace replace
  round row_number split_part stddev strftime string_agg strptime substring sum time_bucket to_timestamp trim try_cast unnest upper
  year`.split(/\s+/);
// Words that SQL keeps for itself, and that people give to tables and columns.
const RESERVED = new Set(
  `all and any as asc at by case check column default desc end from group in is left limit not null offset on or order position
  references right select show table to union user when where window with`.split(/\s+/),
);

const spelled = (name) => (RESERVED.has(name) ? `"${name}"` : identifier(name, '"'));
const tableInSql = ({ name, sql }) => sql.replace(`"${name}"`, spelled(name));

/** Gives a function that loads the tables of a branch. */
export function offerTables(editor, project) {
  const [box, search] = ["tables", "table-search"].map((id) => document.getElementById(id));
  let tables = [];

  function write(text) {
    editor.insert(text);
    editor.focus();
  }

  function entry(table) {
    const all = `select * from ${tableInSql(table)} limit 100`;
    const item = (name, note, text) => el("button", { onclick: () => write(text()) }, name, el("small", {}, note));
    const details = el(
      "details",
      {},
      el("summary", {}, table.name, table.kind === "logstore" && el("small", {}, " Logstore")),
    );
    const items = () => [
      item("Insert the table", "", () => (editor.getValue().trim() ? tableInSql(table) : all)),
      ...table.columns.map(({ name, type }) => item(name, type.slice(0, 16), () => spelled(name))),
    ];
    details.addEventListener("toggle", () => details.append(...items()), { once: true });
    return details;
  }

  function list() {
    const has = ({ name }) => name.toLowerCase().includes(search.value.trim().toLowerCase());
    const found = tables.filter((table) => has(table) || table.columns.some(has));
    const note = tables.length ? "None has that name or column." : "There is no dataset or Logstore to query yet.";
    const more = found.length > MOST_LISTED && el("p", {}, "Search to find the others.");
    fill(box, found.slice(0, MOST_LISTED).map(entry), more, !found.length && el("p", {}, note));
  }

  function completions() {
    const text = editor.getValue().toLowerCase().replaceAll("-", "_");
    const named = tables.filter(({ name }) => text.includes(name.replaceAll("-", "_")));
    // A quote that is typed already stays.
    const { row, column } = editor.getCursorPosition();
    const isQuoted = /(^|[\s,.(])"\w*$/.test(editor.session.getLine(row).slice(0, column));
    const offer = (caption, value, meta, score) => ({ caption, value: isQuoted ? `${caption}"` : value, meta, score });
    return [
      ...named.flatMap(({ name, columns }) => columns.map((each) => offer(each.name, spelled(each.name), name, 4))),
      ...tables.map((table) => offer(table.name, tableInSql(table), table.kind, 3)),
    ];
  }

  search.addEventListener("input", list);
  offerSql(editor, completions, FUNCTIONS);
  return async (branch) => {
    const query = new URLSearchParams({ branch, limit: MOST_LOADED });
    ({ items: tables } = await api("GET", `/projects/${project}/sql/tables?${query}`, undefined, { quiet: true }));
    list();
  };
}
