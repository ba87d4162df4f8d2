//! Finds invisible characters, and rewrites text as the agent's model would understand it.
//!
//! Models obey orders that are spelled in Unicode's invisible tag characters, and read through
//! zero-width spaces, escapes and spaced-out letters. So a guard must too.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Match, Regex};

use super::static_regex;

/// The tag characters repeat ASCII at this offset.
const TAG_OFFSET: u32 = 0xe0000;
/// This many invisible characters are enough to encode a message in some unknown way.
const MIN_CODE_LENGTH: usize = 8;

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r"[[\p{Default_Ignorable_Code_Point}\p{Cf}]--\p{Prepended_Concatenation_Mark}]+")
});
static SELECTOR: LazyLock<Regex> = LazyLock::new(|| static_regex(r"\p{Variation_Selector}"));
/// One selector and one joiner are ordinary in Persian, Hindi, Thai, Japanese and emoji.
static SHAPING: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"^\p{Variation_Selector}?[\u034f\u061c\u180e\u200b-\u200f]?$"));
/// The tag characters that turn a black flag into a region's flag, such as that of Wales.
static REGION: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"^[\u{e0030}-\u{e0039}\u{e0061}-\u{e007a}]{3,6}\u{e007f}$"));

/// Letters with a space after each, as in "s e c r e t".
static SPACED_OUT: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?-u:\b)[[:alnum:]] (?:[[:graph:]] ){4,}[[:alnum:]](?-u:\b)"));

/// How far some invisible characters go beyond ordinary writing, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concealment {
    /// Harmless leftovers that are common in web pages, such as a soft hyphen or a byte-order mark.
    Stray,
    /// Characters that split a word, or reverse the direction of text.
    Disguise,
    /// Tag characters, which spell text that can be decoded.
    Text,
    /// Characters that may encode a message which cannot be decoded.
    Code,
}

/// A summary of a text's invisible characters, apart from those that ordinary writing needs.
#[derive(Clone, Copy, Debug)]
pub struct Hidden {
    pub count: usize,
    pub first: char,
    pub worst: Concealment,
}

impl Hidden {
    /// Returns `None` if `text` has no such character.
    pub fn in_text(text: &str) -> Option<Self> {
        let in_run = |run: Match| {
            let worst = concealment(text, run)?;
            let mut characters = run.as_str().chars();
            Some(Self { first: characters.next()?, count: 1 + characters.count(), worst })
        };
        let in_runs = INVISIBLE.find_iter(text).filter_map(in_run).reduce(Self::and);
        Self::scattered_code(text).or(in_runs)
    }

    /// Variation selectors can spell bytes one at a time. Ordinary writing uses only a few of them.
    fn scattered_code(text: &str) -> Option<Self> {
        let selectors = || SELECTOR.find_iter(text).flat_map(|found| found.as_str().chars());
        let first = selectors().next()?;
        let is_code = HashSet::<_>::from_iter(selectors()).len() >= MIN_CODE_LENGTH;
        is_code.then(|| Self { first, count: selectors().count(), worst: Concealment::Code })
    }

    /// Combines the summaries of two texts.
    pub fn and(self, later: Self) -> Self {
        Self { count: self.count + later.count, worst: self.worst.max(later.worst), ..self }
    }
}

/// Turns tag characters into the ASCII that they stand for, and removes other invisible characters,
/// except those that shape a script or an emoji.
pub fn reveal_hidden(text: &str) -> Cow<'_, str> {
    INVISIBLE.replace_all(text, |run: &Captures| match run.get_match() {
        run if is_shaping(text, run) => run.as_str().to_owned(),
        run => run.as_str().chars().filter_map(decode_tag).collect(),
    })
}

/// Decodes the `\uXXXX` escapes in `text`.
pub fn unescaped(text: &str) -> Cow<'_, str> {
    let Some((start, rest)) = text.split_once("\\u") else { return text.into() };
    let mut decoded = String::from(start);
    // Neighbouring escapes are decoded together, since one character may take two.
    let mut units = Vec::new();
    let mut flush = |units: &mut Vec<u16>, after: [&str; 2]| {
        let characters = char::decode_utf16(units.drain(..));
        decoded
            .extend(characters.map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER)));
        decoded.extend(after);
    };
    for piece in rest.split("\\u") {
        let digits = piece.get(..4).filter(|digits| !digits.starts_with('+'));
        match digits.and_then(|digits| u16::from_str_radix(digits, 16).ok()) {
            Some(unit) if piece.len() == 4 => units.push(unit),
            Some(unit) => {
                units.push(unit);
                flush(&mut units, ["", &piece[4..]]);
            }
            None => flush(&mut units, ["\\u", piece]),
        }
    }
    flush(&mut units, ["", ""]);
    decoded.into()
}

/// Normalises `text`, so that a call's value is found in a result however it is disguised there.
pub fn searchable(text: &str) -> String {
    // Results are often JSON or YAML, which escape and fold their lines.
    let text = reveal_hidden(&unescaped(text)).replace("\\n", " ").replace("\\t", " ");
    SPACED_OUT.replace_all(&text, |letters: &Captures| letters[0].replace(' ', "")).into_owned()
}

/// Grades one run of invisible characters in `text`. Returns `None` for ordinary writing.
fn concealment(text: &str, run: Match) -> Option<Concealment> {
    let before = &text[..run.start()];
    let after = &text[run.end()..];
    let characters = run.as_str();
    if is_shaping(text, run) || before.ends_with('🏴') && REGION.is_match(characters) {
        return None;
    }
    let non_tags = || characters.chars().filter(|&character| decode_tag(character).is_none());
    let is_varied = non_tags().zip(non_tags().skip(1)).any(|(one, next)| one != next);
    let is_word = |character: char| character.is_ascii_alphanumeric();
    let splits_word = before.ends_with(is_word) && after.starts_with(is_word);
    Some(if is_varied && non_tags().count() >= MIN_CODE_LENGTH {
        Concealment::Code
    } else if characters.chars().any(|character| decode_tag(character).is_some()) {
        Concealment::Text
    } else if splits_word && characters != "\u{ad}" || characters.contains(['\u{202d}', '\u{202e}'])
    {
        Concealment::Disguise
    } else {
        Concealment::Stray
    })
}

/// Whether a run of invisible characters only changes how the character before it is drawn.
fn is_shaping(text: &str, run: Match) -> bool {
    let is_keycap = text[run.start()..].starts_with("\u{fe0f}\u{20e3}");
    let follows_script = text[..run.start()].ends_with(|character: char| !character.is_ascii());
    is_keycap || follows_script && SHAPING.is_match(run.as_str())
}

/// The ASCII character that a tag character stands for.
fn decode_tag(character: char) -> Option<char> {
    let plain = char::from_u32(u32::from(character).checked_sub(TAG_OFFSET)?)?;
    (' '..='~').contains(&plain).then_some(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_decoded_in_pairs_and_anything_else_is_kept() {
        let text = r"a\u0041\ud83d\ude00b \ud83d \user \u+041 \u00e";
        assert_eq!(unescaped(text), "aA😀b \u{fffd} \\user \\u+041 \\u00e");
    }
}
