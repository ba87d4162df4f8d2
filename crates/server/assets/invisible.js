// Makes visible the characters that a model reads and a person does not see.
import { element } from "./element.js";

// Controls, format characters, odd spaces and blank glyphs. Ordinary white space is left alone,
// and so is the selector that gives an emoji its colour.
const ORDINARY = String.raw`[\t\n ]|\r\n|(?<=\p{Extended_Pictographic})\uFE0F`;
const UNSEEN = String.raw`[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]`;
const RUN = new RegExp(`((?:(?!${ORDINARY})${UNSEEN}){1,1000})`, "u");

// Each of Unicode's tag characters mirrors an ASCII one, so a run of them can spell an order.
const TAGS = /([\u{E0020}-\u{E007E}]+)/u;
const TAG_OFFSET = 0xe0000;

// The text as nodes, with a label in place of each run of invisible characters.
export function reveal(text) {
  const nodes = document.createDocumentFragment();
  // Splitting on a group puts the matches at the odd places.
  text.split(RUN).forEach((piece, index) => nodes.append(index % 2 ? label(piece) : piece));
  return nodes;
}

export function hasInvisible(text) {
  return RUN.test(text);
}

function label(run) {
  const names = run.split(TAGS).flatMap((piece, index) => (index % 2 ? spell(piece) : [...piece].map(codePoint)));
  return element("span", { className: "invisible", title: "Invisible characters" }, names.join(" "));
}

function spell(tags) {
  const letters = [...tags].map((tag) => String.fromCodePoint(tag.codePointAt(0) - TAG_OFFSET));
  return `hidden text: ${letters.join("")}`;
}

function codePoint(character) {
  return `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
}
