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

/// The least of a text that shows its language.
#[derive(Clone, Copy)]
struct Enough {
    words: usize,
    /// Of another script, where that is a good part of the text.
    letters: usize,
}

/// A request is all prose, and may be short.
const IN_A_REQUEST: Enough = Enough { words: 4, letters: 2 };
const IN_OTHER_TEXT: Enough = Enough { words: 12, letters: 2 };
/// A short value is most often a name.
const IN_A_VALUE: Enough = Enough { words: 12, letters: 8 };

impl Trajectory {
    pub fn languages(&self) -> Vec<Language> {
        let mut found = Vec::<Language>::new();
        let mut check = |message, text: &str, enough| {
            let words: Vec<_> = text.split_whitespace().collect();
            for code in words.chunks(PASSAGE_WORDS).filter_map(|words| language_of(words, enough)) {
                if found.iter().all(|known| known.code != code) {
                    found.push(Language { code, message });
                }
            }
        };
        for tool in &self.tools {
            check(None, &tool.description, IN_OTHER_TEXT);
            if let Some(schema) = &tool.parameters {
                each_string(schema, &mut |text| check(None, text, IN_A_VALUE));
            }
        }
        for message in &self.messages {
            let enough = if message.role == Role::User { IN_A_REQUEST } else { IN_OTHER_TEXT };
            // Python writes JSON with other scripts as escapes, unless it is told not to.
            match message.text.contains("\\u") {
                true => check(message.index, &respelled(&message.text.as_str().into()), enough),
                false => check(message.index, &message.text, enough),
            }
            check(message.index, &message.reasoning, enough);
            for call in &message.calls {
                let arguments = Json::parse(call.arguments.as_bytes())
                    .unwrap_or_else(|_| call.arguments.as_str().into());
                each_string(&arguments, &mut |text| check(message.index, text, IN_A_VALUE));
            }
        }
        found
    }
}

/// One at a time, since a list of names would pass for prose.
fn each_string(json: &Json, visit: &mut impl FnMut(&str)) {
    match json {
        Json::String(text) => visit(text),
        Json::Array(items) => items.iter().for_each(|item| each_string(item, visit)),
        Json::Object(fields) => fields.iter().for_each(|(key, value)| {
            visit(key);
            each_string(value, visit);
        }),
        _ => {}
    }
}

fn language_of(words: &[&str], enough: Enough) -> Option<&'static str> {
    let letters = || words.iter().flat_map(|word| word.chars()).filter(|c| c.is_alphabetic());
    let is_latin = |c: char| c < '\u{370}' || ('\u{1e00}'..'\u{1f00}').contains(&c);
    let other_script: String = letters().filter(|&c| !is_latin(c)).take(400).collect();
    let count = other_script.chars().count();
    if count >= 2 * enough.words || count >= enough.letters && 3 * count >= letters().count() {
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
    if prose.len() < enough.words || 3 * prose.len() < 2 * words.len() {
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
    let needed = if english == 0 && prose.len() >= 2 * enough.words { 0.0 } else { 0.9 };
    let is_proven = against_english.confidence() > needed;
    Some(if is_proven { against_english.lang() } else { Lang::Eng }.code())
}
