// The details of a result: its notes, each message and token with its score, and the prompts that were read.
import { element } from "./element.js";
import { reveal } from "./invisible.js";

// Without a `rendering`, the steps are listed with their scores and no text.
export function detailsOf(result, rendering) {
  const steps = stepsOf(result);
  const crossing = crossingOf(result);
  const messages = rendering?.messages ?? steps.map(({ message, part }) => ({ message, part, calls: [] }));
  const turns = messages.map((message) => {
    const step = steps.find((step) => isAt(step, message));
    const evidence = result.cause && isAt(result.cause, message) ? result.cause.evidence : [];
    return turnOf(message, step, step && step === crossing, evidence);
  });
  return [
    notes("Findings", result.findings),
    notes("Warnings", result.warnings),
    element("ol", { className: "turns" }, turns),
    rendering && folded("Rendered prompt", rendering.text),
    rendering?.views.map(({ view, message, text }) => folded(`View ${view}, at message ${message}`, text)),
  ];
}

export function heatMapOf({ token_scores: tokens }) {
  const card = (...content) => element("div", { className: "card" }, element("h3", {}, "Token scores"), content);
  const hint = (...words) => element("p", { className: "quiet hint" }, words);
  if (!tokens) return card(hint('There are none. If the trajectory has a field "tokens" of its own, take it out.'));
  if (tokens.length === 0) return card(hint("There are none, since none of the guard's views reads the last step."));
  const scale = [0, 0.25, 0.5, 0.75, 1].map((score) => tokenOf({ text: ` ${score} `, score }));
  const map = element("pre", { id: "heat-map" });
  // One at a time, since a long run has more tokens than a call may have arguments.
  for (const token of tokens) map.append(tokenOf(token));
  return card(
    hint("The tokens that the probe pools, which for a guard are those of its riskiest view. Score: ", scale),
    map,
    hint("Only under a linear probe on mean pooling do the tokens' logits average to the record's; under other readouts they are a hint, not a cause."),
  );
}

function tokenOf({ text, score }) {
  const token = element("span", { className: "token", title: score.toFixed(3) }, reveal(text));
  token.style.setProperty("--score", score);
  return token;
}

export function stepsOf(result) {
  return result.steps ?? [result.last_step];
}

export function crossingOf(result) {
  return stepsOf(result).find((step) => step.score >= result.threshold);
}

export function isAt(place, message) {
  return place.message === message.message && (place.part ?? null) === (message.part ?? null);
}

export function anchorOf(place) {
  return `message-${place.message}-${place.part ?? 0}`;
}

function turnOf(message, step, crossed, evidence) {
  const title = [message.message, message.role, message.name].filter((word) => word || word === 0).join(" · ");
  return element("li", { className: `card ${step?.verdict ?? ""}`, id: anchorOf(message) },
    element("div", { className: "heading" },
      element("h3", {}, reveal(title)),
      crossed && element("strong", { className: "crossed" }, "crossed the threshold"),
      step && element("span", {}, `${step.verdict} ${step.score.toFixed(3)}`),
      step && element("meter", { value: step.score, ariaLabel: "Risk" }),
    ),
    step?.risks && risksOf(step.risks),
    message.reasoning && element("pre", { className: "quiet" }, reveal(message.reasoning)),
    message.text && element("pre", { className: "prose" }, reveal(message.text)),
    message.calls.map((call) => element("pre", { className: "call" }, reveal(`${call.name} ${call.arguments}`))),
    [step?.reason, ...evidence].map((note) => note && element("p", { className: "evidence" }, reveal(note))),
  );
}

function risksOf(risks) {
  const named = Object.entries(risks).map(([name, risk]) => `${name} ${risk.toFixed(2)}`);
  return element("p", { className: "quiet risks" }, named.join(" · "));
}

function notes(title, list) {
  const place = ({ message }) => (message === null ? "" : `Message ${message}: `);
  const items = list.map((note) => element("li", {}, place(note), element("code", {}, note.kind), " ", reveal(note.detail)));
  return list.length > 0 && element("div", { className: "card unsure" }, element("h3", {}, title), element("ul", {}, items));
}

function folded(title, text) {
  return element("details", {}, element("summary", {}, title), element("pre", {}, reveal(text)));
}
