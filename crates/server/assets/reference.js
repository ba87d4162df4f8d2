import { element, fill } from "./element.js";

const api = await (await fetch("openapi.json")).json();

function typeOf(schema) {
  if (schema.$ref) {
    const name = schema.$ref.split("/").pop();
    return element("a", { href: `#${name}` }, name);
  }
  const choices = (schema.anyOf ?? schema.oneOf)?.map(typeOf) ?? schema.enum?.map((value) => `"${value}"`);
  if (choices) return choices.map((choice, index) => [index > 0 && " or ", choice]);
  if (schema.const) return `"${schema.const}"`;
  if (schema.items !== undefined) return ["list of ", typeOf(schema.items)];
  if (schema.properties) return `{${Object.keys(schema.properties).join(", ")}}`;
  return [schema.type ?? "any"].flat().join(" or ");
}

function table(rows) {
  return element("table", {}, rows.map((cells) => element("tr", {}, cells.map((cell) => element("td", {}, cell)))));
}

function operation(route, method, { summary, requestBody, responses }) {
  const only = (content) => Object.values(content)[0];
  const body = requestBody && only(requestBody.content);
  return element("section", { className: "card" },
    element("h3", {}, element("code", {}, `${method.toUpperCase()} ${route}`)),
    element("p", {}, summary, body && [". Takes ", typeOf(body.schema)], "."),
    body && element("details", {}, element("summary", {}, "Example"), element("pre", {}, JSON.stringify(body.example, null, 2))),
    table(Object.entries(responses).map(([status, reply]) => [status, typeOf(only(reply.content).schema), reply.description])),
  );
}

function definition([name, schema]) {
  const row = ([key, field]) => [
    [element("code", {}, key), !schema.required?.includes(key) && " (optional)"], typeOf(field), field.description,
  ];
  return element("section", { className: "card", id: name },
    element("h3", {}, name),
    schema.description && element("p", {}, schema.description),
    schema.properties ? table(Object.entries(schema.properties).map(row)) : element("p", {}, typeOf(schema)),
  );
}

fill("reference",
  element("h2", {}, "Routes"),
  Object.entries(api.paths).map(([route, methods]) => Object.entries(methods).map((entry) => operation(route, ...entry))),
  element("h2", {}, "Types"),
  Object.entries(api.components.schemas).map(definition),
);
