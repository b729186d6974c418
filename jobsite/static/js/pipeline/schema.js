// Reading a stage's JSON Schema.

const MOST_UNFOLDED = 6;
const ALWAYS_SHOWN = 3;

/** Follow `$ref`, and take the null out of an optional setting. */
export function resolve(schema, root) {
  const { $ref, anyOf, ...rest } = schema;
  if ($ref) return { ...resolve(root.$defs[$ref.split("/").at(-1)], root), ...rest };
  if (!anyOf) return "const" in schema ? { ...schema, enum: [schema.const] } : schema;
  const others = anyOf.filter((choice) => choice.type !== "null");
  return { ...(others.length === 1 && resolve(others[0], root)), ...rest, nullable: others.length < anyOf.length };
}

export function propertiesOf(schema, root) {
  const entries = Object.entries(schema.properties ?? {});
  return entries.map(([key, property], index) => {
    const resolved = resolve(property, root);
    const isRequired = !!schema.required?.includes(key);
    const isSwitch = resolved.type === "boolean" && !resolved.nullable;
    const isRare = entries.length > MOST_UNFOLDED && index >= ALWAYS_SHOWN && !isRequired && !isSwitch;
    return { key, schema: { title: key, ...resolved, isRequired, isFolded: resolved["x-advanced"] ?? isRare } };
  });
}

/** What a new stage, or a new item of a list, starts with. */
export function startingValue(schema, root) {
  if (schema.examples) return schema.examples[0];
  if (schema.enum) return schema.enum[0];
  if (schema.type === "array" && !schema["x-widget"]) {
    return [startingValue(resolve(schema.items ?? {}, root), root) ?? ""];
  }
  if (!schema.properties) return schema.type === "boolean" ? false : undefined;
  const required = propertiesOf(schema, root).filter((property) => property.schema.isRequired);
  return Object.fromEntries(required.map((property) => [property.key, startingValue(property.schema, root)]));
}
