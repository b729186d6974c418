// What a chart shows of an answer. Where it could only mislead, this throws `Undrawable` instead.

export const MOST_SERIES = 10;
export class Undrawable extends Error {}

const refuse = (why) => {
  throw new Undrawable(why);
};
const finite = (text) => (text !== null && Number.isFinite(Number(text)) ? Number(text) : null);

/** The places of the chart's columns in the answer. */
export function columnsOf({ columns, rows, most }, { type, x, y = [], series }) {
  if (!rows) refuse(`A chart can show ${most.toLocaleString("en")} rows, and this has more. Group or filter them.`);
  if (!rows.length) refuse("There are no rows to draw.");
  const place = (name) => {
    const found = columns.findIndex((column) => column.name === name);
    return found < 0 ? refuse(`The answer has no column \`${name}\`. Choose another for the chart.`) : found;
  };
  const label = type === "number" ? -1 : x ? place(x) : 0;
  const split = series && ["bar", "line"].includes(type) ? place(series) : -1;
  const numbers = [...columns.keys()].filter((at) => columns[at].is_number && at !== label && at !== split);
  const values = y.length ? y.map(place) : numbers;
  if (type === "number") return { values: values.length ? values : [0] };
  if (!values.length) refuse("A chart needs a column of labels, and another of numbers.");
  const text = values.find((at) => !columns[at].is_number);
  if (text !== undefined) refuse(`\`${columns[text].name}\` does not hold numbers.`);
  return { label, split, values: type === "pie" ? values.slice(0, 1) : values };
}

/** `labels`, and `series` with a `name` and a value for each label. A value that is missing is null. */
export function seriesOf(answer, chart) {
  const { columns, rows } = answer;
  const { label, split, values } = columnsOf(answer, chart);
  const labels = [...new Set(rows.map((row) => row[label]))];
  const series = new Map();
  for (const row of rows) {
    for (const at of values) {
      const key = JSON.stringify([row[split], at]);
      const parts = [split >= 0 && (row[split] ?? "NULL"), (split < 0 || values.length > 1) && columns[at].name];
      if (!series.has(key)) series.set(key, { name: parts.filter(Boolean).join(", "), found: new Map() });
      const { found } = series.get(key);
      if (found.has(row[label])) {
        refuse(`Several rows have the label \`${row[label] ?? "NULL"}\`. Group them, or split by another column.`);
      }
      found.set(row[label], finite(row[at]));
    }
  }
  if (series.size > MOST_SERIES) refuse(`That makes ${series.size} series, and a chart can show ${MOST_SERIES}.`);
  const inOrder = ({ name, found }) => ({ name, values: labels.map((each) => found.get(each) ?? null) });
  return { column: columns[label], labels, series: [...series.values()].map(inOrder) };
}

/** Where numbers or times lie on an axis, the times in seconds. Null if the labels are not all of that kind. */
export function positionsOf(column, labels) {
  const isTime = /^(date|timestamp)/.test(column.type);
  const seconds = (text) => Date.parse(text?.includes(" ") ? `${text.replace(" ", "T")}Z` : text) / 1000;
  const positions = labels.map(isTime ? seconds : finite);
  return (isTime || column.is_number) && positions.every(Number.isFinite) ? { isTime, positions } : null;
}

/** The largest first, and the smallest together. */
export function slicesOf(answer, chart) {
  const { labels, series: [{ values }] } = seriesOf(answer, chart);
  if (values.some((value) => value < 0)) refuse("A pie cannot show negative numbers. Choose a bar chart.");
  const all = labels.map((label, at) => ({ label: label ?? "NULL", value: values[at] })).filter(({ value }) => value);
  if (!all.length) refuse("All the values are zero or NULL.");
  all.sort((one, other) => other.value - one.value);
  const sum = (slices) => slices.reduce((total, { value }) => total + value, 0);
  const rest = all.length > MOST_SERIES ? all.splice(MOST_SERIES - 1) : [];
  if (rest.length) all.push({ label: `${rest.length} others`, value: sum(rest) });
  return all.map((slice) => ({ ...slice, share: slice.value / sum(all) }));
}

export function numberOf(answer, chart) {
  const [at] = columnsOf(answer, chart).values;
  if (answer.rows.length > 1) refuse(`One number needs one row, and this has ${answer.rows.length}.`);
  return { column: answer.columns[at], text: answer.rows[0][at] };
}
