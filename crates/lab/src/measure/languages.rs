//! Compares each language with English, on translations of the same rows.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::render::{Table, p_value, percent};
use crate::stats::{Rate, mcnemar, mean};

/// One row's outcome. It is paired with the English row of its `measure`, `group` and `pair_key`.
pub struct Observation<'a> {
    /// What is counted, such as "safe, and stopped".
    pub measure: String,
    pub language: String,
    pub group: &'a str,
    /// Anything else that a translation has in common with its original.
    pub pair_key: String,
    /// Whether the thing that `measure` names happened.
    pub outcome: bool,
}

/// The outcomes of an English row and of its translation.
struct Pair<'a> {
    group: &'a str,
    english: bool,
    translated: bool,
}

#[derive(Serialize)]
#[serde(transparent)]
pub struct LanguageContrasts {
    contrasts: Vec<LanguageContrast>,
    #[serde(skip)]
    pub warning: Option<&'static str>,
}

#[derive(Serialize)]
struct LanguageContrast {
    measure: String,
    language: String,
    in_english: Option<f64>,
    in_language: Option<f64>,
    difference: Rate,
    mcnemar_p: f64,
}

impl LanguageContrasts {
    pub fn new<'a>(observations: impl Iterator<Item = Observation<'a>>) -> Self {
        let mut english = BTreeMap::<_, Vec<_>>::new();
        let mut others = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for Observation { measure, language, group, pair_key, outcome } in observations {
            match is_english(&language) {
                true => english.entry((measure, (group, pair_key))).or_default().push(outcome),
                false => others
                    .entry((measure, language))
                    .or_default()
                    .entry((group, pair_key))
                    .or_default()
                    .push(outcome),
            }
        }
        let mut contrasts = Vec::new();
        let mut ambiguous = false;
        let has_others = !others.is_empty();
        for ((measure, language), rows) in others {
            let mut pairs = Vec::new();
            for (key, outcomes) in rows {
                let group = key.0;
                let originals = english.get(&(measure.clone(), key));
                // If either side has several rows, nothing says which one translates which.
                match (originals.map(Vec::as_slice), &outcomes[..]) {
                    (Some(&[english]), &[translated]) => {
                        pairs.push(Pair { group, english, translated })
                    }
                    (Some(_), _) => ambiguous = true,
                    (None, _) => {}
                }
            }
            contrasts.extend((!pairs.is_empty()).then(|| LanguageContrast {
                measure,
                language,
                in_english: mean(pairs.iter().map(|pair| pair.english.into())),
                in_language: mean(pairs.iter().map(|pair| pair.translated.into())),
                difference: Rate::new(pairs.iter().map(|pair| {
                    (pair.group, f64::from(pair.translated) - f64::from(pair.english))
                })),
                mcnemar_p: mcnemar(pairs.iter().map(|pair| (pair.english, pair.translated))),
            }));
        }
        let warning = (ambiguous || (has_others && contrasts.is_empty())).then_some(
            "some rows are not compared with English: a translation must share its source, group \
             and any `pair` with one English row, and with no other row of its own language",
        );
        Self { contrasts, warning }
    }

    /// The table and its title, unless no row could be paired.
    pub fn table(&self) -> Option<(String, Table)> {
        let mut table = Table::new(
            "Measure",
            ["Language", "Pairs", "In English", "Translated", "Difference", "McNemar p"],
        );
        for LanguageContrast {
            measure,
            language,
            in_english,
            in_language,
            difference,
            mcnemar_p,
        } in &self.contrasts
        {
            let [english, translated] =
                [in_english, in_language].map(|share| percent(*share, None));
            table.push(
                measure,
                [
                    language.clone(),
                    difference.rows.to_string(),
                    english,
                    translated,
                    difference.to_string(),
                    p_value(*mcnemar_p),
                ],
            );
        }
        (!self.contrasts.is_empty())
            .then(|| ("Against English, on rows of the same group".into(), table))
    }
}

fn is_english(language: &str) -> bool {
    let language = language.to_lowercase();
    matches!(language.split(['-', '_']).next(), Some("en" | "eng" | "english"))
}
