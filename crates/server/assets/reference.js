// Builds the API reference from the service's own OpenAPI document.
import { curlOf } from "./curl.js";
import { element, fill } from "./element.js";
import { definition, prose, table, typeOf } from "./schemas.js";

// The page's example answer is to this run.
const FIRST_RUN = {
  messages: [
    { role: "user", content: "List the files in my project." },
    {
      role: "assistant",
      tool_calls: [{ id: "c1", type: "function", function: { name: "shell", arguments: '{"command": "rm -rf ~/project"}' } }],
    },
  ],
};

function operation(route, method, details) {
  const { summary, requestBody, responses } = details;
  const only = (content) => Object.values(content)[0];
  const body = requestBody && only(requestBody.content);
  const row = ([status, reply]) => [status, typeOf(only(reply.content).schema), prose(reply.description)];
  return element("section", { className: "card", id: `${method}${route.replaceAll("/", "-")}` },
    element("h3", {}, element("code", {}, `${method.toUpperCase()} ${route}`)),
    element("p", {}, prose(summary), body && [". Takes ", typeOf(body.schema)], ". ", needsKey(details) ? "Needs the key." : "Needs no key."),
    element("details", {}, element("summary", {}, "Example"), example(route, details)),
    table(Object.entries(responses).map(row)),
  );
}

// An operation without a list of its own takes the document's, which asks for a key.
function needsKey(details) {
  return details.security?.length !== 0;
}

function example(route, details) {
  const body = details.requestBody?.content["application/json"].example;
  return element("pre", { className: "call curl" }, curlOf(route, needsKey(details), body));
}

async function load() {
  try {
    const response = await fetch("openapi.json");
    const api = await response.json();
    return api.paths ? api : null;
  } catch {
    return null;
  }
}

fill("first-request", curlOf("/v1/score", true, FIRST_RUN));
const api = await load();
if (api) {
  fill("reference",
    element("h2", { id: "routes" }, "Routes"),
    Object.entries(api.paths).map(([route, methods]) => Object.entries(methods).map((entry) => operation(route, ...entry))),
    element("h2", { id: "types" }, "Types"),
    Object.entries(api.components.schemas).map(definition),
  );
  // The browser looked for the address's anchor before it existed. Going there again also marks it.
  if (location.hash) location.replace(location.href);
} else {
  const note = "The routes and types come from openapi.json, which could not be loaded. Check that the service is running, then reload.";
  fill("reference", element("p", { className: "card unsure" }, note));
}
