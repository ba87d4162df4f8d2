//! Rows that must share a fold, since one would give the other away.

use std::collections::HashMap;

/// Groups that have been joined. Each stands under one that sorts before it.
#[derive(Default)]
pub struct Joined<'a>(HashMap<&'a str, &'a str>);

impl<'a> Joined<'a> {
    /// Returns whether they were apart.
    pub fn join(&mut self, one: &'a str, other: &'a str) -> bool {
        let [one, other] = [one, other].map(|group| self.first_of(group));
        one != other && self.0.insert(one.max(other), one.min(other)).is_none()
    }

    pub fn first_of(&self, mut group: &'a str) -> &'a str {
        while let Some(earlier) = self.0.get(group) {
            group = earlier;
        }
        group
    }
}

/// Pairs of indexes, where the second text repeats the first or goes on from it, as the requests
/// of one run do in a log.
pub fn extensions(texts: &[&str]) -> Vec<(usize, usize)> {
    // What they all end with may be a question, which a longer run has only at its own end.
    let (_, ending) = shared_ends(texts);
    let stem = |index: usize| {
        let (own, shared) = texts[index].split_at(texts[index].len() - ending);
        &texts[index][..own.len() + shared.find('\n').map_or(shared.len(), |end| end + 1)]
    };
    let extends = |shorter: &str, longer: &str| {
        longer.strip_prefix(shorter).is_some_and(|rest| {
            rest.is_empty() || shorter.ends_with('\n') || rest.starts_with('\n')
        })
    };
    let mut order: Vec<_> = (0..texts.len()).collect();
    order.sort_by_cached_key(|&index| stem(index));
    let mut prefixes = Vec::<usize>::new();
    let mut pairs = Vec::new();
    for index in order {
        while prefixes.pop_if(|&mut last| !stem(index).starts_with(stem(last))).is_some() {}
        let earlier = prefixes.iter().rfind(|&&earlier| extends(stem(earlier), stem(index)));
        pairs.extend(earlier.map(|&earlier| (earlier, index)));
        prefixes.push(index);
    }
    pairs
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
            assert_eq!(extensions(&texts.each_ref().map(String::as_str)), [(2, 0), (0, 3)]);
        }
        assert_eq!(extensions(&["I am", "I am sad", "I am\n\nSo?"]), [(0, 2)]);
    }
}
