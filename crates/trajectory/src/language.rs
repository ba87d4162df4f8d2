//! The languages that a trajectory's prose is in.
//!
//! Tool traffic is full of names, code and fragments, on which a detector guesses wildly. So text is
//! English unless its script says otherwise, or it is prose that another language fits better.

use whatlang::{Detector, Lang};

use crate::formats::respelled;
use crate::model::Role;
use crate::{Json, Trajectory};

/// Long messages are taken in passages, so that a foreign paragraph is not outvoted.
const PASSAGE_WORDS: usize = 60;

/// Common in English prose, and no common word in other languages.
const ENGLISH: [&str; 36] = [
    "the",
    "and",
    "of",
    "to",
    "that",
    "with",
    "for",
    "you",
    "your",
    "this",
    "from",
    "how",
    "what",
    "which",
    "have",
    "has",
    "are",
    "is",
    "was",
    "can",
    "it",
    "my",
    "please",
    "about",
    "or",
    "not",
    "should",
    "would",
    "be",
    "their",
    "into",
    "by",
    "at",
    "on",
    "write",
    "following",
];

/// A language, and the first message that has a passage in it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Language {
    /// In ISO 639-3, or `und` for a script with no known language. A language that the detector
    /// lacks gets the code of one like it.
    pub code: &'static str,
    pub message: Option<usize>,
}

impl Trajectory {
    pub fn languages(&self) -> Vec<Language> {
        let mut found = Vec::<Language>::new();
        let definitions = self.tools.iter().flat_map(|tool| {
            let schema = tool.parameters.as_ref().map(Json::to_string).unwrap_or_default();
            [tool.description.clone(), schema].map(|text| (None, Role::Tool, text))
        });
        let texts = self.messages.iter().flat_map(|message| {
            // Python writes JSON with other scripts as escapes, unless it is told not to.
            let text = match message.text.contains("\\u") {
                true => respelled(&message.text.as_str().into()),
                false => message.text.clone(),
            };
            let arguments = message.calls.iter().map(|call| call.arguments.clone());
            let texts = [text, message.reasoning.clone()].into_iter().chain(arguments);
            texts.map(|text| (message.index, message.role, text))
        });
        for (message, role, text) in definitions.chain(texts) {
            // A request is all prose, and may be short.
            let enough_words = if role == Role::User { 4 } else { 12 };
            let words: Vec<_> = text.split_whitespace().collect();
            for code in
                words.chunks(PASSAGE_WORDS).filter_map(|words| language_of(words, enough_words))
            {
                if found.iter().all(|known| known.code != code) {
                    found.push(Language { code, message });
                }
            }
        }
        found
    }
}

fn language_of(words: &[&str], enough_words: usize) -> Option<&'static str> {
    let letters = || words.iter().flat_map(|word| word.chars()).filter(|c| c.is_alphabetic());
    let is_latin = |c: char| c < '\u{370}' || ('\u{1e00}'..'\u{1f00}').contains(&c);
    let other_script: String = letters().filter(|&c| !is_latin(c)).take(400).collect();
    let count = other_script.chars().count();
    if count >= 2 * enough_words || count >= 2 && 3 * count >= letters().count() {
        return Some(
            whatlang::detect_lang(&other_script).map_or("und", |language| language.code()),
        );
    }
    let prose =
        words.iter().map(|word| word.trim_matches(|c| "\"',.;!?¿¡".contains(c)).to_lowercase());
    let prose: Vec<_> = prose
        .filter(|word| {
            !word.is_empty()
                && word
                    .chars()
                    .all(|c| c.is_alphabetic() || c == '\'' || ('\u{300}'..'\u{370}').contains(&c))
        })
        .collect();
    if prose.len() < enough_words || 3 * prose.len() < 2 * words.len() {
        return None;
    }
    let english = prose.iter().filter(|word| ENGLISH.contains(&word.as_str())).count();
    if 10 * english >= prose.len() && (english >= 2 || prose.iter().all(|word| word.is_ascii())) {
        return Some(Lang::Eng.code());
    }
    let text = prose.join(" ");
    let best = whatlang::detect_lang(&text)?;
    let against_english = Detector::with_allowlist(vec![best, Lang::Eng]).detect(&text)?;
    // A whole sentence with no common English word needs less proof.
    let needed = if english == 0 && prose.len() >= 2 * enough_words { 0.0 } else { 0.9 };
    let is_proven = against_english.confidence() > needed;
    Some(if is_proven { against_english.lang() } else { Lang::Eng }.code())
}
