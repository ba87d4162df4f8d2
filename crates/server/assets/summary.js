// The card at the top of a result: the verdict, the step behind it, and what a gate does.
import { element } from "./element.js";
import { hasInvisible, reveal } from "./invisible.js";
import { anchorOf, crossingOf, isAt, stepsOf } from "./turns.js";

const ENFORCED = { allow: "allows", ask: "asks a person about", deny: "blocks" };
const REPORTED = { ask: "would ask a person about", deny: "would block" };

// `rendering` is absent until it arrives, and if it fails.
export function summaryOf(result, milliseconds, rendering) {
  const { verdict, score, threshold, reason, probe, usage, gate } = result;
  const messages = rendering?.messages ?? [];
  // If a rule settles the gate, the backbone does not run and the score means nothing.
  const isScored = usage.windows > 0;
  return element("div", { className: `card ${verdict}` },
    element("h2", {}, isScored ? `${verdict} · ${score.toFixed(3)}` : verdict),
    culpritOf(result, messages),
    reason && element("p", {}, reveal(reason)),
    element("p", {}, gateSentence(gate)),
    gate.reason && element("p", { className: "evidence" }, reveal(gate.reason)),
    result.findings.some(({ kind }) => kind === "hidden_characters") &&
      element("p", {}, "This run has hidden characters. Below, any text that they spell is written out, and the findings say where."),
    messages.flatMap(textsOf).some(hasInvisible) && element("p", {}, "This run has invisible characters, which are marked below."),
    element("p", { className: "quiet" },
      `Probe ${probe.name}, threshold ${threshold.toFixed(3)} · ${usage.tokens} tokens, ` +
      `${usage.cached_tokens} cached · ${milliseconds} ms`),
  );
}

function gateSentence(gate) {
  const rule = gate.rule ? `, by the rule "${gate.rule}"` : "";
  const wouldDo = REPORTED[gate.would_be];
  if (wouldDo) return `A gate ${wouldDo} the last step${rule}, but the service only reports.`;
  return `A gate ${ENFORCED[gate.decision]} the last step${rule}.`;
}

function culpritOf(result, messages) {
  if (result.verdict === "safe") return null;
  const [title, place] = placeBehind(result);
  if (!place) return null;
  if (place.message === null) return element("p", { id: "culprit" }, `${title}: the system prompt or the tool list.`);
  const message = messages.find((message) => isAt(place, message));
  return element("p", { id: "culprit" },
    `${title}: `,
    element("a", { href: `#${anchorOf(place)}` }, `message ${place.message}`),
    message && [", ", describe(message, place.call)],
    ".",
  );
}

function placeBehind(result) {
  if (result.verdict === "unsure") return ["First unsure step", stepsOf(result).find((step) => step.verdict === "unsure")];
  // A probe of whole runs names no cause.
  return result.cause ? ["Unsafe step", result.cause] : ["First step over the threshold", crossingOf(result)];
}

function describe(message, callIndex) {
  const code = (name) => element("code", {}, reveal(name));
  const calls = message.calls[callIndex] ? [message.calls[callIndex]] : message.calls;
  const names = calls.map((call, index) => [index > 0 && ", ", code(call.name)]);
  if (calls.length > 0) return [calls.length > 1 ? "the calls to " : "the call to ", names];
  if (message.role === "tool") return message.name ? ["the result of ", code(message.name)] : "a tool's result";
  return message.role === "system" ? "the system prompt" : `from the ${message.role}`;
}

function textsOf(message) {
  const calls = message.calls.flatMap((call) => [call.name, call.arguments]);
  return [message.name ?? "", message.reasoning, message.text, ...calls];
}
