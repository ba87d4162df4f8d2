// Connects the playground's form to the service, and keeps the result in step with the text.
import { addDraft, startEditor } from "./editor.js";
import { element, fill } from "./element.js";
import { asUserMessage, askingFor, checkText } from "./input.js";
import { clearKeyProblem, showProblem } from "./problems.js";
import { post } from "./service.js";
import { summaryOf } from "./summary.js";
import { detailsOf, heatMapOf } from "./turns.js";

const form = document.getElementById("form");
const box = document.getElementById("trajectory");
const keyField = document.getElementById("key");
const tokensBox = document.getElementById("tokens");
const cancelButton = document.getElementById("cancel");

// Aborted whenever its answer would no longer be about the text in the box.
let attempt = new AbortController();

function reset(note) {
  attempt.abort();
  cancelButton.hidden = true;
  clearKeyProblem();
  fill("summary", element("p", { className: "quiet" }, note));
  fill("heat");
  fill("details");
}

async function score() {
  reset("Scoring… A long run can take minutes on a CPU.");
  attempt = new AbortController();
  const { signal } = attempt;
  const options = { key: keyField.value.trim(), signal };
  cancelButton.hidden = false;
  try {
    checkText(box.value);
    const wantsTokens = tokensBox.checked;
    const start = performance.now();
    const { result, body } = await assess(box.value, wantsTokens ? ["steps", "tokens"] : ["steps"], options);
    const milliseconds = Math.round(performance.now() - start);
    show(result, milliseconds);
    fill("heat", (wantsTokens || result.token_scores) && heatMapOf(result));
    document.getElementById("summary").scrollIntoView({ block: "nearest" });
    cancelButton.hidden = true;
    await addMessages(result, milliseconds, body, options);
  } catch (problem) {
    if (signal.aborted) return;
    cancelButton.hidden = true;
    showProblem(problem, scoreAsUserMessage);
  }
}

async function assess(text, asked, options) {
  const isAssessment = (reply) => reply.verdict && reply.gate && reply.last_step;
  const send = async (body) => ({ body, result: await post("v1/score", body, isAssessment, options) });
  const body = askingFor(asked, text);
  try {
    return await send(body);
  } catch (problem) {
    // A line and a column must be those of the user's text, and not of our longer one.
    if (problem.code === "invalid_json" && body !== text) return send(text);
    throw problem;
  }
}

// The verdict is already shown, and stands whatever becomes of this request.
async function addMessages(result, milliseconds, body, options) {
  const isRendering = (reply) => Array.isArray(reply.messages) && Array.isArray(reply.views);
  try {
    show(result, milliseconds, await post("v1/render", body, isRendering, options));
  } catch (problem) {
    if (options.signal.aborted) return;
    const note = `The verdict stands, but the messages' text could not be loaded. ${problem.message}`;
    fill("details", element("p", { className: "card unsure" }, note), detailsOf(result));
  }
}

function show(result, milliseconds, rendering) {
  fill("summary", summaryOf(result, milliseconds, rendering));
  fill("details", detailsOf(result, rendering));
}

function scoreAsUserMessage() {
  addDraft(asUserMessage(box.value));
  score();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  score();
});
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  form.requestSubmit();
});
cancelButton.addEventListener("click", () => {
  reset("Cancelled.");
  document.getElementById("score").focus();
});
keyField.addEventListener("input", clearKeyProblem);
startEditor(() => reset("This text has not been scored yet."));
