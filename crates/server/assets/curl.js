// Writes a request as a command that can be pasted into a shell.

export function curlOf(route, needsKey, body) {
  // Relative to the page, so that it is right behind a proxy that adds a prefix.
  const url = new URL(`.${route}`, location.href);
  const lines = [`curl ${quoted(url.href)}`];
  if (needsKey) lines.push('-H "Authorization: Bearer $TACIT_API_KEY"');
  if (body) lines.push("-H 'Content-Type: application/json'", `-d ${quoted(compact(body, "  "))}`);
  return lines.join(" \\\n  ");
}

function quoted(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

// JSON with each short value on one line, so that the whole command fits on a screen.
function compact(value, indent) {
  const oneLine = JSON.stringify(value);
  if (oneLine.length <= 72 || typeof value !== "object") return oneLine;
  const isList = Array.isArray(value);
  const inner = `${indent}  `;
  const member = ([key, item]) => inner + (isList ? "" : `${JSON.stringify(key)}: `) + compact(item, inner);
  const members = Object.entries(value).map(member).join(",\n");
  return isList ? `[\n${members}\n${indent}]` : `{\n${members}\n${indent}}`;
}
