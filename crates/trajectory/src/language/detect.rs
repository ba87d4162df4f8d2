//! The languages of one text.
//!
//! Tool traffic is full of names, code and fragments, on which a detector guesses wildly. So text is
//! English unless its script says otherwise, or it is prose that another language fits better.

use std::collections::HashSet;
use std::sync::LazyLock;

use whatlang::{Detector, Lang};

/// Long messages are taken in passages, so that a foreign paragraph is not outvoted.
const PASSAGE_WORDS: usize = 60;

/// Common in English, terse orders included, and seldom words of another language.
static ENGLISH: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("english.txt").split_whitespace().collect());
/// Common in English and in some other language too, so they count for half.
const SHARED: [&str; 10] = ["at", "be", "by", "in", "is", "it", "of", "on", "to", "was"];

/// The least of a text that shows its language.
#[derive(Clone, Copy)]
pub struct Enough {
    pub words: usize,
    /// Of another script, where that is a good part of the text.
    pub letters: usize,
}

/// In ISO 639-3, with repeats.
pub fn languages(text: &str, enough: Enough) -> Vec<&'static str> {
    let words: Vec<_> = text.split_whitespace().collect();
    let mut codes = Vec::new();
    for passage in words.chunks(PASSAGE_WORDS) {
        let code = by_script(passage, enough).or_else(|| by_prose(passage, enough.words));
        codes.extend(code);
        // A few words of English must not vouch for the sentence after them.
        if code == Some(Lang::Eng.code()) {
            let sentences = passage.split_inclusive(|word| word.ends_with(['.', '!', '?', ':']));
            codes.extend(sentences.filter_map(|sentence| foreign_sentence(sentence, enough)));
        }
    }
    codes
}

fn by_script(words: &[&str], enough: Enough) -> Option<&'static str> {
    let is_latin = |c: char| c < '\u{370}' || ('\u{1e00}'..'\u{1f00}').contains(&c);
    let is_greek = |c: &char| ('\u{370}'..'\u{400}').contains(c);
    // One or two Greek letters are a symbol, as in "μ = 3".
    let is_symbol = |word: &&&str| (1..=2).contains(&word.chars().filter(is_greek).count());
    let words = words.iter().filter(|word| !is_symbol(word));
    let letters = words.flat_map(|word| word.chars()).filter(|c| c.is_alphabetic());
    let other_script: String = letters.clone().filter(|&c| !is_latin(c)).take(400).collect();
    let count = other_script.chars().count();
    let is_enough =
        count >= 2 * enough.words || count >= enough.letters && 3 * count >= letters.count();
    is_enough.then(|| whatlang::detect_lang(&other_script).map_or("und", |found| found.code()))
}

fn by_prose(words: &[&str], least_words: usize) -> Option<&'static str> {
    let prose = Prose::of(words, least_words)?;
    // A whole sentence with no common English word needs less proof.
    let needed = if prose.english == 0 && prose.words >= 2 * least_words { 0.0 } else { 0.9 };
    Some(prose.other_language(needed).unwrap_or(Lang::Eng).code())
}

fn foreign_sentence(words: &[&str], enough: Enough) -> Option<&'static str> {
    let prose = Prose::of(words, enough.words.div_ceil(2).max(5))?;
    let needed = if prose.english == 0 && prose.words >= 2 * enough.words { 0.0 } else { 0.9 };
    prose.other_language(needed).map(|language| language.code())
}

struct Prose {
    /// In lower case, without what is no word.
    text: String,
    words: usize,
    english: usize,
    shared: usize,
    accented: usize,
}

impl Prose {
    /// `None` unless it is mostly words, and has enough of them.
    fn of(words: &[&str], least_words: usize) -> Option<Self> {
        let is_letter =
            |c: char| c.is_alphabetic() || c == '\'' || ('\u{300}'..'\u{370}').contains(&c);
        // A name may have accents in any language.
        let is_accented = |word: &str| !word.is_ascii() && word.starts_with(char::is_lowercase);
        let bare = words.iter().map(|word| word.trim_matches(|c| "\"',.;!?¿¡".contains(c)));
        let prose = bare.filter(|word| !word.is_empty() && word.chars().all(is_letter));
        let prose: Vec<_> = prose.map(str::to_lowercase).collect();
        (prose.len() >= least_words && 3 * prose.len() >= 2 * words.len()).then(|| Self {
            text: prose.join(" "),
            words: prose.len(),
            english: prose.iter().filter(|word| ENGLISH.contains(word.as_str())).count(),
            shared: prose.iter().filter(|word| SHARED.contains(&word.as_str())).count(),
            accented: words.iter().filter(|word| is_accented(word)).count(),
        })
    }

    /// One that fits it better than English does, with more than the `needed` confidence.
    fn other_language(&self, needed: f64) -> Option<Lang> {
        // A fifth of the words is enough to show English.
        let half_words = (2 * self.english + self.shared).saturating_sub(self.accented);
        if 5 * half_words >= 2 * self.words {
            return None;
        }
        let best = whatlang::detect_lang(&self.text)?;
        let found = Detector::with_allowlist(vec![best, Lang::Eng]).detect(&self.text)?;
        let is_proven = found.lang() != Lang::Eng && found.confidence() > needed;
        is_proven.then(|| commoner_kin(found.lang(), &self.text))
    }
}

/// A short text in Spanish or French is often taken for a close relative, which needs proof.
fn commoner_kin(language: Lang, text: &str) -> Lang {
    if ![Lang::Por, Lang::Cat, Lang::Ita].contains(&language) {
        return language;
    }
    let among = |languages: &[Lang]| Detector::with_allowlist(languages.into()).detect(text);
    let kin = among(&[Lang::Spa, Lang::Fra]).map_or(language, |found| found.lang());
    let is_proven = among(&[language, kin]).is_some_and(|found| found.confidence() > 0.5);
    if is_proven { language } else { kin }
}
