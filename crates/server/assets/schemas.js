// Shows JSON Schemas as tables of fields.
import { element } from "./element.js";

export function definition([name, schema]) {
  return element("section", { className: "card", id: name },
    element("h3", {}, name),
    schema.description && element("p", {}, prose(schema.description)),
    contentsOf(schema),
  );
}

export function typeOf(schema) {
  if (schema.$ref) {
    const name = schema.$ref.split("/").pop();
    return element("a", { href: `#${name}` }, name);
  }
  const choices = (schema.anyOf ?? schema.oneOf)?.map(typeOf) ?? schema.enum?.map((value) => JSON.stringify(value));
  if (choices) return choices.map((choice, index) => [index > 0 && " or ", choice]);
  if ("const" in Object(schema)) return JSON.stringify(schema.const);
  if (schema.items !== undefined) return ["list of ", typeOf(schema.items)];
  if (schema.properties) return `{${Object.keys(schema.properties).join(", ")}}`;
  return [schema.type ?? "any"].flat().join(" or ");
}

// Descriptions are Rust doc comments, which put code between backticks.
export function prose(text = "") {
  return text.split(/`([^`]+)`/).map((piece, index) => (index % 2 ? element("code", {}, piece) : piece));
}

export function table(rows) {
  return element("table", {}, rows.map((cells) => element("tr", {}, cells.map((cell) => element("td", {}, cell)))));
}

function contentsOf(schema) {
  if (schema.properties) return table(Object.entries(schema.properties).map((field) => fieldRow(schema, ...field)));
  const choices = schema.oneOf ?? schema.anyOf ?? [];
  if (!choices.some((choice) => choice.description)) return element("p", {}, typeOf(schema));
  return table(choices.map((choice) => [typeOf(choice), prose(choice.description)]));
}

function fieldRow(schema, name, field) {
  const isOptional = !schema.required?.includes(name);
  return [
    [element("code", {}, name), isOptional && element("span", { className: "quiet" }, " optional")],
    typeOf(field),
    prose(field.description),
  ];
}
