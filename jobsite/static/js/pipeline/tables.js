// Rows and columns, shown.
import { el } from "../lib/dom.js";
import { valueText } from "./words.js";

const isNumber = (type) => /^(tinyint|smallint|int|bigint|float|double|decimal)\b/.test(type);
// As on a dataset's page, where the heading names the zone.
const cellText = (
  value,
  type,
) => (type.startsWith("timestamp") ? valueText(value).replace("T", " ").replace(/(\.0+)?Z?$/, "") : valueText(value));

export function columnList(columns) {
  return el(
    "dl.column-list",
    {},
    columns.map(({ name, type }) => el("div", {}, el("dt", { title: name }, name), el("dd", { title: type }, type))),
  );
}

export function rowTable({ columns, rows }) {
  const side = ({ type }) => (isNumber(type) ? ".text-end" : "");
  const head = (column) =>
    el(
      `th${side(column)}`,
      { scope: "col" },
      column.name,
      el("small", {}, column.type, column.type === "timestamp" && ", UTC"),
    );
  function cell(row, column) {
    const value = row[column.name] ?? null;
    return value === null
      ? el(`td.is-null${side(column)}`, {}, "null")
      : el(`td${side(column)}`, { title: valueText(value) }, cellText(value, column.type));
  }
  const body = rows.map((row) => el("tr", {}, columns.map((column) => cell(row, column))));
  return el("table.table.row-table", {}, el("thead", {}, el("tr", {}, columns.map(head))), el("tbody", {}, body));
}
