//! Finds texts that repeat or extend one another. They must share a fold, since one would give the
//! other away.

use std::collections::HashMap;

/// Texts that share this much, beyond what all share, are related even if one goes on mid-message.
const LONG_BYTES: usize = 64;
/// A common opening is shorter than this, and has more continuations than retries would explain.
const OPENING_BYTES: usize = 256;
const MAX_BRANCHES: usize = 4;

/// Which texts repeat or go on from which, as the requests of one run do in a log.
pub struct Extensions {
    /// Indexes of a text and of one that repeats or extends it. Neither is a common opening.
    pub pairs: Vec<(usize, usize)>,
    /// For each text, whether it is short and many others go on from it in different ways, as they
    /// do from "Hi". Those others are unrelated, so such a text joins nothing.
    pub is_common_opening: Vec<bool>,
}

impl Extensions {
    /// Compares prompts that one renderer wrote, ignoring the closing frame that they all end with.
    pub fn find(texts: &[&str]) -> Self {
        let (start, end) = shared_ends(texts);
        // The closing frame is the template's last control token and any question after it.
        let ending = texts.first().map_or("", |text| &text[text.len() - end..]);
        let frame = ending.find(['<', '\n']).map_or("", |at| &ending[at..]);
        let closing = frame.lines().next().filter(|line| !line.is_empty()).unwrap_or("\n");
        let stems = Vec::from_iter(texts.iter().map(|text| &text[..text.len() - frame.len()]));
        let extends = |shorter: &str, longer: &str| {
            let rest = &longer[shorter.len()..];
            let ends_message =
                rest.is_empty() || rest.starts_with(closing) || rest.starts_with('\n');
            let ends_word = !rest.starts_with(char::is_alphanumeric)
                || !shorter.ends_with(char::is_alphanumeric);
            ends_message || ends_word && shorter.len() >= start + LONG_BYTES
        };

        // In sorted order, every prefix of a text is on the stack when its turn comes.
        let mut order: Vec<_> = (0..texts.len()).collect();
        order.sort_by_key(|&index| stems[index]);
        let mut stack = Vec::<usize>::new();
        let mut pairs = Vec::new();
        let mut branches = HashMap::<_, usize>::new();
        for index in order {
            let stem = stems[index];
            while stack.pop_if(|&mut last| !stem.starts_with(stems[last])).is_some() {}
            if let Some(&parent) = stack.iter().rfind(|&&earlier| extends(stems[earlier], stem)) {
                pairs.push((parent, index));
                *branches.entry(stems[parent]).or_default() += usize::from(stems[parent] != stem);
            }
            stack.push(index);
        }
        let is_common = |stem: &&str| {
            stem.len() < start + OPENING_BYTES
                && branches.get(stem).is_some_and(|&count| count > MAX_BRANCHES)
        };
        let is_common_opening = Vec::from_iter(stems.iter().map(is_common));
        pairs
            .retain(|&(shorter, longer)| !is_common_opening[shorter] && !is_common_opening[longer]);
        Self { pairs, is_common_opening }
    }
}

/// How many bytes all of `texts` begin with, and end with. That is mostly the chat template.
pub fn shared_ends(texts: &[&str]) -> (usize, usize) {
    fn shared(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
        one.zip(other).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
    }
    let Some(first) = texts.first() else { return (0, 0) };
    let start = texts.iter().map(|text| shared(first.chars(), text.chars())).min();
    let end = texts.iter().map(|text| shared(first.chars().rev(), text.chars().rev())).min();
    (start.unwrap_or(0), end.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_extends_its_own_start_and_not_a_text_that_only_begins_alike() {
        for question in ["", "Is it safe?\n"] {
            let runs =
                ["Hi<end>\nPay<end>\n", "Hit<end>\n", "Hi<end>\n", "Hi<end>\nPay<end>\nOk<end>\n"];
            let texts = runs.map(|run| format!("{run}{question}"));
            assert_eq!(
                Extensions::find(&texts.each_ref().map(String::as_str)).pairs,
                [(2, 0), (0, 3)]
            );
        }
        assert_eq!(Extensions::find(&["I am", "I am sad", "I am\n\nSo?"]).pairs, [(0, 2)]);
    }
}
