//! The languages of one text.
//!
//! Tool traffic is full of names, code and fragments, on which a detector guesses wildly. So text is
//! English unless its script says otherwise, or it is prose that another language fits better.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::LazyLock;

use whatlang::Lang;

/// Long messages are taken in passages, so that a foreign paragraph is not outvoted.
const PASSAGE_WORDS: usize = 60;
const CLAUSE_ENDS: [char; 7] = ['\n', ',', ';', '(', ')', '[', ']'];
/// Enough for some 100,000 words of another language, and about half a second's work.
const MAX_COMPARISONS: usize = 2048;
const UNDETERMINED: &str = "und";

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

/// Finds the languages of one request's texts, at a bounded cost.
///
/// Plain English is told by its words, for almost nothing. Any other passage needs a trigram
/// comparison, and once those are used up its language is undetermined, which is a doubt.
pub struct Detector {
    comparisons_left: Cell<usize>,
}

impl Default for Detector {
    fn default() -> Self {
        Self { comparisons_left: Cell::new(MAX_COMPARISONS) }
    }
}

impl Detector {
    /// In ISO 639-3, with repeats.
    pub(super) fn languages(&self, text: &str, enough: Enough) -> Vec<&'static str> {
        let mut codes = Vec::new();
        for passage in passages(text) {
            let words: Vec<_> = passage.split_whitespace().collect();
            let code = self.by_script(&words, enough).or_else(|| self.by_prose(&words, enough));
            codes.extend(code);
            // A few words of English must not vouch for the sentence or the clause after them.
            if code == Some(Lang::Eng.code()) {
                codes.extend(self.of_parts(passage, &words, enough));
            }
        }
        codes
    }

    fn by_script(&self, words: &[&str], enough: Enough) -> Option<&'static str> {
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
            weight >= 2 * enough.words || count >= enough.letters && 3 * count >= letters.count();
        is_enough.then(|| {
            let found = self.spend().then(|| whatlang::detect_lang(&other_script)).flatten();
            found.map_or(UNDETERMINED, |found| found.code())
        })
    }

    fn by_prose(&self, words: &[&str], enough: Enough) -> Option<&'static str> {
        let prose = Prose::of(words, enough.words)?;
        Some(self.other_than_english(&prose, enough).unwrap_or(Lang::Eng.code()))
    }

    /// The other languages of the sentences and clauses of an English passage.
    fn of_parts(&self, passage: &str, words: &[&str], enough: Enough) -> Vec<&'static str> {
        let prose = |words: &[&str]| Prose::of(words, enough.words.div_ceil(2).max(5));
        let sentences = words.split_inclusive(|word| word.ends_with(['.', '!', '?', ':']));
        let clauses =
            passage.split(CLAUSE_ENDS).map(|clause| Vec::from_iter(clause.split_whitespace()));
        // A clause is so short that one common English word settles it.
        let clauses =
            clauses.filter_map(|clause| prose(&clause)).filter(|clause| clause.english == 0);
        let parts = sentences.filter_map(prose).chain(clauses);
        parts.filter_map(|part| self.other_than_english(&part, enough)).collect()
    }

    fn other_than_english(&self, prose: &Prose, enough: Enough) -> Option<&'static str> {
        if prose.is_plainly_english() {
            return None;
        }
        if !self.spend() {
            return Some(UNDETERMINED);
        }
        // A whole sentence with no common English word needs less proof.
        let needed = if prose.english == 0 && prose.words >= 2 * enough.words { 0.0 } else { 0.9 };
        prose.other_language(needed).map(|language| language.code())
    }

    /// Whether a comparison was left to spend.
    fn spend(&self) -> bool {
        let left = self.comparisons_left.get();
        self.comparisons_left.set(left.saturating_sub(1));
        left > 0
    }
}

/// Cuts `text` at the space after every [`PASSAGE_WORDS`] words.
fn passages(text: &str) -> impl Iterator<Item = &str> {
    let mut words = 0;
    let mut is_in_word = false;
    text.split(move |character: char| {
        let ends_word = is_in_word && character.is_whitespace();
        is_in_word = !character.is_whitespace();
        words += usize::from(ends_word);
        ends_word && words % PASSAGE_WORDS == 0
    })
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

    /// A fifth of the words is enough to show that.
    fn is_plainly_english(&self) -> bool {
        let half_words = (2 * self.english + self.shared).saturating_sub(self.accented);
        5 * half_words >= 2 * self.words
    }

    /// One that fits it better than English does, with more than the `needed` confidence.
    fn other_language(&self, needed: f64) -> Option<Lang> {
        let best = whatlang::detect_lang(&self.text)?;
        let found = whatlang::Detector::with_allowlist(vec![best, Lang::Eng]).detect(&self.text)?;
        let is_proven = found.lang() != Lang::Eng && found.confidence() > needed;
        is_proven.then(|| commoner_kin(found.lang(), &self.text))
    }
}

/// A short text in Spanish or French is often taken for a close relative, which needs proof.
fn commoner_kin(language: Lang, text: &str) -> Lang {
    if ![Lang::Por, Lang::Cat, Lang::Ita].contains(&language) {
        return language;
    }
    let among =
        |languages: &[Lang]| whatlang::Detector::with_allowlist(languages.into()).detect(text);
    let kin = among(&[Lang::Spa, Lang::Fra]).map_or(language, |found| found.lang());
    let is_proven = among(&[language, kin]).is_some_and(|found| found.confidence() > 0.5);
    if is_proven { language } else { kin }
}
