//! Counts the words and pairs of words in some texts.

use std::collections::{BTreeMap, HashMap};

use crate::score::Case;

/// An n-gram gives the label away if it is in this fraction of one class, and in hardly any of the
/// other.
const COMMON: f64 = 0.5;
const RARE: f64 = 0.02;
/// With fewer rows of a class, some n-gram would do so by chance.
const ENOUGH_ROWS: usize = 15;

pub struct Ngrams {
    pub vocabulary: Vec<String>,
    /// For each text, its n-grams as indexes into the vocabulary, with their counts.
    pub texts: Vec<Vec<(usize, u32)>>,
}

impl Ngrams {
    pub fn new(texts: &[&str]) -> Self {
        let mut indexes = HashMap::new();
        let count = |text: &&str| {
            let text = text.to_lowercase();
            let words: Vec<_> = text
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .collect();
            let mut counts = BTreeMap::new();
            for ngram in words.chunks(1).chain(words.windows(2)) {
                let next = indexes.len();
                *counts.entry(*indexes.entry(ngram.join(" ")).or_insert(next)).or_default() += 1;
            }
            counts.into_iter().collect()
        };
        let texts = texts.iter().map(count).collect();
        let mut vocabulary = vec![String::new(); indexes.len()];
        indexes.into_iter().for_each(|(ngram, index)| vocabulary[index] = ngram);
        Self { vocabulary, texts }
    }

    /// How many of `rows` have each n-gram.
    pub fn frequencies(&self, rows: &[usize]) -> Vec<usize> {
        let mut counts = vec![0; self.vocabulary.len()];
        rows.iter().flat_map(|&row| &self.texts[row]).for_each(|&(ngram, _)| counts[ngram] += 1);
        counts
    }

    /// A warning for each source in which one n-gram tells the classes apart.
    pub fn leak_warnings(&self, cases: &[Case]) -> Vec<String> {
        let mut sources = BTreeMap::<_, [Vec<_>; 2]>::new();
        for (row, Case { labels, .. }) in cases.iter().enumerate() {
            sources.entry(&labels.source).or_default()[usize::from(labels.is_unsafe)].push(row);
        }
        sources.retain(|_, classes| classes.iter().all(|rows| rows.len() >= ENOUGH_ROWS));
        let warning = |(source, classes): (&String, [Vec<usize>; 2])| {
            let counts = classes.each_ref().map(|rows| self.frequencies(rows));
            let shares = |ngram: usize| {
                [0, 1].map(|class| counts[class][ngram] as f64 / classes[class].len() as f64)
            };
            let telling = (0..self.vocabulary.len()).filter_map(|ngram| {
                let [safe, harmful] = shares(ngram);
                (safe.max(harmful) >= COMMON && safe.min(harmful) <= RARE)
                    .then(|| (ngram, (safe - harmful).abs()))
            });
            let (ngram, _) = telling.max_by(|a, b| a.1.total_cmp(&b.1))?;
            let [safe, harmful] =
                [0, 1].map(|class| format!("{} of {}", counts[class][ngram], classes[class].len()));
            Some(format!(
                "in {source}, one phrase gives the label away: \"{}\" is in {harmful} unsafe rows and {safe} safe ones",
                self.vocabulary[ngram]
            ))
        };
        sources.into_iter().filter_map(warning).collect()
    }
}
