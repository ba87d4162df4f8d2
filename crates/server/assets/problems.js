// Shows why there is no verdict, and leads to the place where the user can mend it.
import { element, fill } from "./element.js";
import { reveal } from "./invisible.js";
import { Problem } from "./service.js";

const EXCERPT_RADIUS = 40;

const box = document.getElementById("trajectory");
const keyField = document.getElementById("key");

export function showProblem(problem, scoreAsUserMessage) {
  const isForeseen = problem instanceof Problem;
  if (!isForeseen) console.error(problem);
  const { code } = problem;
  const message = isForeseen ? problem.message : "The page could not show the service's answer. Reload it, and try again.";
  const offset = code === "invalid_json" ? offsetIn(box.value, message) : null;
  fill("details");
  fill("summary", element("div", { className: "card unsure" },
    element("h3", {}, "No verdict"),
    element("p", {}, reveal(message)),
    offset !== null && syntaxHelp(offset, message),
    code === "plain_text" && button("Score it as a user's message", scoreAsUserMessage),
  ));
  document.getElementById("summary").scrollIntoView({ block: "nearest" });
  if (code === "blank") box.focus();
  if (code === "unauthorized") showKeyProblem(message);
}

export function clearKeyProblem() {
  keyField.removeAttribute("aria-invalid");
  fill("key-problem");
}

function showKeyProblem(message) {
  keyField.setAttribute("aria-invalid", "true");
  fill("key-problem", message);
  keyField.focus();
  keyField.select();
}

// The box has no line numbers, so a line and a column alone are hard to find.
function syntaxHelp(offset, message) {
  const before = box.value.slice(Math.max(0, offset - EXCERPT_RADIUS), offset).split("\n").at(-1);
  const [culprit = "", ...after] = box.value.slice(offset, offset + EXCERPT_RADIUS).split("\n")[0];
  return [
    element("pre", { className: "call" }, reveal(before), element("mark", {}, reveal(culprit || " ")), reveal(after.join(""))),
    message.includes("more text after the value") && element("p", {},
      "The playground takes one trajectory. For a file of several, run ", element("code", {}, "tacit score FILE"), "."),
    button("Go to that place", () => select(offset, offset + culprit.length)),
  ];
}

// Where in `text` the line and column that `message` names are, or null if it names none.
function offsetIn(text, message) {
  const place = message.match(/at line (\d+), column (\d+)/);
  const lines = text.split("\n");
  const index = place ? place[1] - 1 : -1;
  if (lines[index] === undefined) return null;
  const lineStart = lines.slice(0, index).reduce((sum, line) => sum + line.length + 1, 0);
  // Column 0 is the line break before the line.
  if (place[2] === "0") return Math.max(0, lineStart - 1);
  return lineStart + [...lines[index]].slice(0, place[2] - 1).join("").length;
}

function select(start, end) {
  // Browsers scroll to a caret on focus, but not to a selection.
  box.blur();
  box.setSelectionRange(start, start);
  box.focus();
  box.setSelectionRange(start, end);
}

function button(label, onclick) {
  return element("button", { type: "button", className: "secondary", onclick }, label);
}
