// The box and the list above it, which holds the examples and every text that the user has typed.
// Editing an example starts a new draft, so nothing ever replaces one.
import { loadDrafts, saveDrafts } from "./drafts.js";
import { element, fill } from "./element.js";

const box = document.getElementById("trajectory");
const list = document.getElementById("example");
const backButton = document.getElementById("back");

// `draft` is the one last shown. It is in the box unless `example` names an example.
const state = loadDrafts();
let examples = [];

// `onChange` is called whenever the user changes what is in the box.
export async function startEditor(onChange) {
  const on = (target, event, action) => target.addEventListener(event, () => {
    action();
    onChange();
  });
  on(box, "input", keepEdit);
  on(list, "change", () => choose(list.value));
  on(backButton, "click", () => {
    choose(`draft ${state.draft}`);
    box.focus();
  });

  // The user may have typed before this script arrived, and may type before the examples do.
  if (box.value) addDraft(box.value);
  else if (hasDraftOpen()) choose(`draft ${state.draft}`);
  examples = await loadExamples();
  const example = examples.find(({ id }) => id === state.example) ?? examples[0];
  if (example && !hasDraftOpen()) choose(`example ${example.id}`);
  else showList();
}

export function addDraft(text) {
  state.drafts.push(text);
  choose(`draft ${state.drafts.length - 1}`);
}

function hasDraftOpen() {
  return state.example === null && state.draft !== null;
}

function keepEdit() {
  if (!hasDraftOpen()) return addDraft(box.value);
  state.drafts[state.draft] = box.value;
  saveDrafts(state);
}

function choose(option) {
  const [kind, name] = option.split(" ");
  state.example = kind === "example" ? name : null;
  if (kind === "draft") state.draft = Number(name);
  const example = examples.find(({ id }) => id === state.example);
  const text = example ? JSON.stringify(example, null, 2) : state.drafts[state.draft];
  // Setting it needlessly would move the caret, and clear the browser's own undo.
  if (box.value !== text) box.value = text;
  saveDrafts(state);
  showList();
}

function showList() {
  const draftName = (index) => (index === 0 ? "Your text" : `Your text ${index + 1}`);
  fill("example",
    examples.map(({ id }) => element("option", { value: `example ${id}` }, id)),
    state.drafts.map((_, index) => element("option", { value: `draft ${index}` }, draftName(index))),
  );
  list.value = hasDraftOpen() ? `draft ${state.draft}` : `example ${state.example}`;
  backButton.hidden = hasDraftOpen() || state.draft === null;
}

async function loadExamples() {
  try {
    const response = await fetch("assets/examples.json");
    return [...(await response.json())];
  } catch {
    document.getElementById("examples-problem").hidden = false;
    return [];
  }
}
