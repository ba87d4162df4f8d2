//! The work that checking one trajectory's calls may take, and the patterns compiled within it.

use std::collections::HashMap;

use regex::{Regex, RegexBuilder};

/// A unit is about what comparing one byte costs, so this is a few tenths of a second at worst.
const UNITS: usize = 24_000_000;
/// What applying one keyword to one value costs, beside the bytes that it reads.
const STEP_UNITS: usize = 24;
/// A pattern gets the first of these sizes that holds its compiled program, and is charged by it.
const PROGRAM_BYTES: [usize; 3] = [16 << 10, 256 << 10, 8 << 20];
const MAX_PATTERN_BYTES: usize = 1000;

/// Why a call could not be checked.
pub type Unchecked = &'static str;

/// The work that is left, which all the calls of a trajectory share.
pub struct Budget {
    units: usize,
    /// Each compiled pattern, with the size of its program, or `None` if it cannot be used.
    patterns: HashMap<String, Option<(Regex, usize)>>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { units: UNITS, patterns: HashMap::new() }
    }
}

impl Budget {
    /// Pays for one step, and for `units` more.
    pub fn spend(&mut self, units: usize) -> Result<(), Unchecked> {
        let left = self.units.checked_sub(units.saturating_add(STEP_UNITS));
        self.units = left.ok_or("its schema would take too long to check")?;
        Ok(())
    }

    /// Whether `text` matches, or `None` for a pattern that cannot be used, such as a lookahead.
    pub fn matches(&mut self, pattern: &str, text: &str) -> Result<Option<bool>, Unchecked> {
        self.spend(pattern.len())?;
        if !self.patterns.contains_key(pattern) {
            let compiled = self.compile(pattern)?;
            self.patterns.insert(pattern.into(), compiled);
        }
        let Some(&(_, bytes)) = self.patterns[pattern].as_ref() else { return Ok(None) };
        // At worst, each byte of the text is tried in every state of the program.
        self.spend(text.len().saturating_mul(bytes / 1024))?;
        Ok(self.patterns[pattern].as_ref().map(|(regex, _)| regex.is_match(text)))
    }

    fn compile(&mut self, pattern: &str) -> Result<Option<(Regex, usize)>, Unchecked> {
        // Flags are no part of JSON Schema's patterns, and folding case can take long.
        let mut groups = pattern.split("(?").skip(1);
        if pattern.len() > MAX_PATTERN_BYTES
            || !groups.all(|group| group.starts_with([':', '<', 'P']))
        {
            return Ok(None);
        }
        for bytes in PROGRAM_BYTES {
            self.spend(bytes / 2 + 256 * pattern.len())?;
            let mut builder = RegexBuilder::new(&with_ascii_classes(pattern));
            match builder.size_limit(bytes).dfa_size_limit(bytes).build() {
                Ok(regex) => return Ok(Some((regex, bytes))),
                Err(regex::Error::CompiledTooBig(_)) => {}
                Err(_) => break,
            }
        }
        Ok(None)
    }
}

/// In JSON Schema, `\d` and `\w` are ASCII. As Unicode classes they would also be far larger.
fn with_ascii_classes(pattern: &str) -> String {
    let classes =
        [(r"\d", "[0-9]"), (r"\D", "[^0-9]"), (r"\w", "[[:word:]]"), (r"\W", "[[:^word:]]")];
    let between_backslashes = pattern.split(r"\\").map(|part| {
        classes.iter().fold(part.to_owned(), |part, (class, ascii)| part.replace(class, ascii))
    });
    Vec::from_iter(between_backslashes).join(r"\\")
}
