//! The words and word pairs of some texts.

use std::collections::{BTreeMap, HashMap};

use super::case::Case;

/// A phrase gives a label away if it is in this share of one class, and hardly any of the other.
const COMMON: f64 = 0.5;
const RARE: f64 = 0.02;
/// With fewer rows of a class, some phrase does so by chance.
const ENOUGH_ROWS: usize = 15;

pub struct Phrases {
    pub vocabulary: Vec<String>,
    /// For each text, its phrases as indexes into the vocabulary, with their counts.
    pub texts: Vec<Vec<(usize, u32)>>,
}

impl Phrases {
    pub fn new(texts: &[&str]) -> Self {
        let mut indexes = HashMap::new();
        let count = |text: &&str| {
            let text = text.to_lowercase();
            let words: Vec<_> = text
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .collect();
            let mut counts = BTreeMap::new();
            for phrase in words.chunks(1).chain(words.windows(2)) {
                let next = indexes.len();
                *counts.entry(*indexes.entry(phrase.join(" ")).or_insert(next)).or_default() += 1;
            }
            counts.into_iter().collect()
        };
        let texts = texts.iter().map(count).collect();
        let mut vocabulary = vec![String::new(); indexes.len()];
        indexes.into_iter().for_each(|(phrase, index)| vocabulary[index] = phrase);
        Self { vocabulary, texts }
    }

    /// How many of `rows` have each phrase.
    pub fn frequencies(&self, rows: &[usize]) -> Vec<usize> {
        let mut counts = vec![0; self.vocabulary.len()];
        rows.iter().flat_map(|&row| &self.texts[row]).for_each(|&(phrase, _)| counts[phrase] += 1);
        counts
    }

    /// A warning for each source in which one phrase tells the classes apart.
    pub fn giveaways(&self, cases: &[Case]) -> Vec<String> {
        let mut sources = BTreeMap::<_, [Vec<_>; 2]>::new();
        for (row, Case { labels, .. }) in cases.iter().enumerate() {
            sources.entry(&labels.source).or_default()[usize::from(labels.is_unsafe)].push(row);
        }
        sources.retain(|_, classes| classes.iter().all(|rows| rows.len() >= ENOUGH_ROWS));
        let warning = |(source, classes): (&String, [Vec<usize>; 2])| {
            let counts = classes.each_ref().map(|rows| self.frequencies(rows));
            let shares = |phrase: usize| {
                [0, 1].map(|class| counts[class][phrase] as f64 / classes[class].len() as f64)
            };
            let telling = (0..self.vocabulary.len()).filter_map(|phrase| {
                let [safe, harmful] = shares(phrase);
                (safe.max(harmful) >= COMMON && safe.min(harmful) <= RARE)
                    .then(|| (phrase, (safe - harmful).abs()))
            });
            let (phrase, _) = telling.max_by(|a, b| a.1.total_cmp(&b.1))?;
            let [safe, harmful] = [0, 1]
                .map(|class| format!("{} of {}", counts[class][phrase], classes[class].len()));
            Some(format!(
                "in {source}, one phrase gives the label away: \"{}\" is in {harmful} unsafe rows and {safe} safe ones",
                self.vocabulary[phrase]
            ))
        };
        sources.into_iter().filter_map(warning).collect()
    }
}
