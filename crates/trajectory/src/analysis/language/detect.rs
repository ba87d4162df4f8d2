//! Detects the languages of one text.
//!
//! Tool traffic is full of names, code and fragments, on which a detector guesses wildly. So text is
//! English unless its script says otherwise, or it is prose that another language fits better.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::LazyLock;

use whatlang::Lang;

/// Long texts are taken in chunks of this many words, so that a foreign paragraph is not outvoted.
const CHUNK_WORDS: usize = 60;
const CLAUSE_ENDS: [char; 7] = ['\n', ',', ';', '(', ')', '[', ']'];
/// The trigram comparisons for one request. They cover some 100,000 words of another language,
/// in about half a second.
const MAX_COMPARISONS: usize = 2048;
const UNDETERMINED: &str = "und";

/// Words that are common in English, terse commands included, and rare in other languages.
static ENGLISH: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("english.txt").split_whitespace().collect());
/// Words that are common in English and in some other language too, so they count for half.
const SHARED: [&str; 10] = ["at", "be", "by", "in", "is", "it", "of", "on", "to", "was"];

/// How long a text must be for its language to be told.
#[derive(Clone, Copy)]
pub struct MinLength {
    pub words: usize,
    /// Letters of a script other than Latin, if they are at least a third of the text.
    pub letters: usize,
}

/// Finds the languages of one request's texts, at a bounded cost.
///
/// Plain English is recognised cheaply, by its common words. Any other chunk needs a trigram
/// comparison. Once those are used up, its language is undetermined, so it cannot pass for English.
pub struct Detector {
    comparisons_left: Cell<usize>,
}

impl Default for Detector {
    fn default() -> Self {
        Self { comparisons_left: Cell::new(MAX_COMPARISONS) }
    }
}

impl Detector {
    /// The ISO 639-3 code of each chunk that has a language, repeats included.
    pub(super) fn languages(&self, text: &str, minimum: MinLength) -> Vec<&'static str> {
        let mut codes = Vec::new();
        for chunk in chunks(text) {
            let words: Vec<_> = chunk.split_whitespace().collect();
            let code = self.by_script(&words, minimum).or_else(|| self.by_prose(&words, minimum));
            codes.extend(code);
            // A few words of English must not vouch for the sentence or the clause after them.
            if code == Some(Lang::Eng.code()) {
                codes.extend(self.in_sentences_and_clauses(chunk, &words, minimum));
            }
        }
        codes
    }

    fn by_script(&self, words: &[&str], minimum: MinLength) -> Option<&'static str> {
        let is_latin = |c: char| c < '\u{370}' || ('\u{1e00}'..'\u{1f00}').contains(&c);
        let is_greek = |c: &char| ('\u{370}'..'\u{400}').contains(c);
        let is_han = |c: &char| ('\u{4e00}'..'\u{a000}').contains(c);
        // One or two Greek letters are a symbol, as in "μ = 3".
        let is_symbol = |word: &&&str| (1..=2).contains(&word.chars().filter(is_greek).count());
        let words = words.iter().filter(|word| !is_symbol(word));
        let letters = words.flat_map(|word| word.chars()).filter(|c| c.is_alphabetic());
        let other_script: String = letters.clone().filter(|&c| !is_latin(c)).take(400).collect();
        let count = other_script.chars().count();
        // A Chinese character says as much as several letters.
        let weight = count + other_script.chars().filter(is_han).count();
        let is_enough =
            weight >= 2 * minimum.words || count >= minimum.letters && 3 * count >= letters.count();
        is_enough.then(|| {
            let found = self.spend().then(|| whatlang::detect_lang(&other_script)).flatten();
            found.map_or(UNDETERMINED, |found| found.code())
        })
    }

    fn by_prose(&self, words: &[&str], minimum: MinLength) -> Option<&'static str> {
        let prose = Prose::of(words, minimum.words)?;
        Some(self.other_than_english(&prose, minimum).unwrap_or(Lang::Eng.code()))
    }

    /// The other languages of the sentences and clauses of an English chunk.
    fn in_sentences_and_clauses(
        &self,
        chunk: &str,
        words: &[&str],
        minimum: MinLength,
    ) -> Vec<&'static str> {
        let prose = |words: &[&str]| Prose::of(words, minimum.words.div_ceil(2).max(5));
        let sentences = words.split_inclusive(|word| word.ends_with(['.', '!', '?', ':']));
        let clauses =
            chunk.split(CLAUSE_ENDS).map(|clause| Vec::from_iter(clause.split_whitespace()));
        // A clause is so short that one common English word settles it.
        let clauses =
            clauses.filter_map(|clause| prose(&clause)).filter(|clause| clause.english == 0);
        let parts = sentences.filter_map(prose).chain(clauses);
        parts.filter_map(|part| self.other_than_english(&part, minimum)).collect()
    }

    fn other_than_english(&self, prose: &Prose, minimum: MinLength) -> Option<&'static str> {
        if prose.is_plainly_english() {
            return None;
        }
        if !self.spend() {
            return Some(UNDETERMINED);
        }
        // A whole sentence with no common English word needs less proof.
        let needed = if prose.english == 0 && prose.words >= 2 * minimum.words { 0.0 } else { 0.9 };
        prose.other_language(needed).map(|language| language.code())
    }

    /// Uses up one comparison, and returns whether any was left.
    fn spend(&self) -> bool {
        let left = self.comparisons_left.get();
        self.comparisons_left.set(left.saturating_sub(1));
        left > 0
    }
}

/// Cuts `text` at the space after every [`CHUNK_WORDS`] words.
fn chunks(text: &str) -> impl Iterator<Item = &str> {
    let mut words = 0;
    let mut is_in_word = false;
    text.split(move |character: char| {
        let ends_word = is_in_word && character.is_whitespace();
        is_in_word = !character.is_whitespace();
        words += usize::from(ends_word);
        ends_word && words % CHUNK_WORDS == 0
    })
}

/// A stretch of natural language, with counts of the words that speak for and against English.
struct Prose {
    /// The words in lower case, without numbers, code or punctuation.
    text: String,
    words: usize,
    english: usize,
    shared: usize,
    accented: usize,
}

impl Prose {
    /// Returns `None` unless two thirds of `words` are made of letters, and there are enough.
    fn of(words: &[&str], min_words: usize) -> Option<Self> {
        let is_letter =
            |c: char| c.is_alphabetic() || c == '\'' || ('\u{300}'..'\u{370}').contains(&c);
        // A name may have accents in any language.
        let is_accented = |word: &str| !word.is_ascii() && word.starts_with(char::is_lowercase);
        let bare = words.iter().map(|word| word.trim_matches(|c| "\"',.;!?¿¡".contains(c)));
        let prose = bare.filter(|word| !word.is_empty() && word.chars().all(is_letter));
        let prose: Vec<_> = prose.map(str::to_lowercase).collect();
        (prose.len() >= min_words && 3 * prose.len() >= 2 * words.len()).then(|| Self {
            text: prose.join(" "),
            words: prose.len(),
            english: prose.iter().filter(|word| ENGLISH.contains(word.as_str())).count(),
            shared: prose.iter().filter(|word| SHARED.contains(&word.as_str())).count(),
            accented: words.iter().filter(|word| is_accented(word)).count(),
        })
    }

    /// Whether common English words are at least a fifth of all. Accented words count against them.
    fn is_plainly_english(&self) -> bool {
        let half_words = (2 * self.english + self.shared).saturating_sub(self.accented);
        5 * half_words >= 2 * self.words
    }

    /// A language that fits better than English does, with more than the `needed` confidence.
    fn other_language(&self, needed: f64) -> Option<Lang> {
        let best = whatlang::detect_lang(&self.text)?;
        let found = whatlang::Detector::with_allowlist(vec![best, Lang::Eng]).detect(&self.text)?;
        let is_proven = found.lang() != Lang::Eng && found.confidence() > needed;
        is_proven.then(|| prefer_common_relative(found.lang(), &self.text))
    }
}

/// A short text in Spanish or French is often taken for Portuguese, Catalan or Italian, so those
/// must win a direct comparison.
fn prefer_common_relative(language: Lang, text: &str) -> Lang {
    if ![Lang::Por, Lang::Cat, Lang::Ita].contains(&language) {
        return language;
    }
    let among =
        |languages: &[Lang]| whatlang::Detector::with_allowlist(languages.into()).detect(text);
    let relative = among(&[Lang::Spa, Lang::Fra]).map_or(language, |found| found.lang());
    let is_proven = among(&[language, relative]).is_some_and(|found| found.confidence() > 0.5);
    if is_proven { language } else { relative }
}
