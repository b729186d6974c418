// The stage types, and how each looks.

const ICONS = {
  read_dataset: "table",
  read_file: "file-text",
  read_logstore: "logs",
  spl: "transform",
  read_postgresql: "database",
  read_mysql: "database",
  read_sqlalchemy: "database",
  read_delta: "table",
  read_iceberg: "table",
  select: "columns-3",
  filter: "filter",
  formula: "math-function",
  date_format: "calendar-event",
  join: "arrows-join",
  union: "layers-union",
  aggregate: "sum",
  sort: "arrows-sort",
  deduplicate: "copy-off",
  fill_nulls: "bucket-droplet",
  drop_nulls: "eraser",
  flatten_json: "braces",
  pivot: "table-column",
  sql: "sql",
  python: "brand-python",
  expect: "shield-check",
  write_dataset: "table-export",
  write_file: "file-export",
  write_postgresql: "database-export",
  write_mysql: "database-export",
  write_sqlalchemy: "database-export",
  write_delta: "table-export",
  write_iceberg: "table-export",
};
const types = new Map();

export function setCatalog(catalog) {
  for (const type of catalog) {
    const tone = type.has_output ? (type.max_inputs === 0 ? "info" : "busy") : "success";
    types.set(type.type, {
      ...type,
      tone,
      icon: ICONS[type.type] ?? (tone === "busy" ? "puzzle" : "cloud"),
      max_inputs: type.max_inputs ?? Infinity,
    });
  }
}

export const allTypes = () => [...types.values()];

/** A draft, or a job whose plugin is gone, may name a type that is not installed. */
export function typeOf({ type }) {
  const missing = {
    label: type,
    description: "",
    icon: "puzzle",
    tone: "neutral",
    has_output: true,
    max_inputs: Infinity,
    config_schema: {},
  };
  return types.get(type) ?? missing;
}
