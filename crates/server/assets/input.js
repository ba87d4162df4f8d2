// Turns the text in the box into the body of a request.
import { Problem } from "./service.js";

// Catches the two mistakes for which a parser's message would not help.
export function checkText(text) {
  if (!text.trim()) throw new Problem("The box is empty. Paste a trajectory, or pick an example.", "blank");
  if (!/^\s*[[{]/.test(text)) {
    throw new Problem("This looks like plain text. A trajectory is JSON, and starts with { or [.", "plain_text");
  }
}

export function asUserMessage(text) {
  return JSON.stringify({ messages: [{ role: "user", content: text }] }, null, 2);
}

// Spliced as text, since parsing would settle duplicate keys and round long numbers.
export function askingFor(options, text) {
  const trimmed = text.trim();
  let parsed;
  try {
    // The service also reads the NaN and Infinity that Python writes.
    parsed = JSON.parse(trimmed.replace(/NaN|-?Infinity/g, " 0 "));
  } catch {
    // Left as typed, so that the service's line and column are those in the box.
    return text;
  }
  const fields = options.filter((name) => !(name in parsed)).map((name) => `"${name}": true, `).join("");
  if (Array.isArray(parsed)) return `{${fields}"messages": ${trimmed}}`;
  return trimmed.replace(/^\{(?=\s*")/, `{${fields}`);
}
