// The details of a result: its notes, each message with its score, and the prompts that were read.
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
