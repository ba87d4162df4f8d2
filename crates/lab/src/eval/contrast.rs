//! Each language against English, on translations of the same rows.

use std::collections::BTreeMap;

use serde::Serialize;

use super::bootstrap::{Rate, mean};
use super::comparison::mcnemar;
use super::table::{Table, p_value, percent};

/// One row's outcome. It is paired with an English row of the same `measure`, `group` and `twin`.
pub struct Observation<'a> {
    pub measure: String,
    pub language: String,
    pub group: &'a str,
    /// Anything else that a translation has in common with its original.
    pub twin: String,
    pub outcome: bool,
}

#[derive(Serialize)]
#[serde(transparent)]
pub struct Contrasts {
    contrasts: Vec<Contrast>,
    #[serde(skip)]
    pub warning: Option<&'static str>,
}

#[derive(Serialize)]
struct Contrast {
    measure: String,
    language: String,
    in_english: Option<f64>,
    in_language: Option<f64>,
    difference: Rate,
    mcnemar_p: f64,
}

impl Contrasts {
    pub fn new<'a>(observations: impl Iterator<Item = Observation<'a>>) -> Self {
        let (mut english, mut others) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, BTreeMap<_, Vec<_>>>::new());
        for Observation { measure, language, group, twin, outcome } in observations {
            match is_english(&language) {
                true => english.entry((measure, (group, twin))).or_default().push(outcome),
                false => others
                    .entry((measure, language))
                    .or_default()
                    .entry((group, twin))
                    .or_default()
                    .push(outcome),
            }
        }
        let (mut contrasts, mut ambiguous, has_others) = (Vec::new(), false, !others.is_empty());
        for ((measure, language), rows) in others {
            let mut pairs = Vec::new();
            for (key, outcomes) in rows {
                let (group, originals) = (key.0, english.get(&(measure.clone(), key)));
                // Among several, nothing says which row translates which.
                match (originals.map(Vec::as_slice), &outcomes[..]) {
                    (Some(&[original]), &[outcome]) => pairs.push((group, original, outcome)),
                    (Some(_), _) => ambiguous = true,
                    (None, _) => {}
                }
            }
            contrasts.extend((!pairs.is_empty()).then(|| Contrast {
                measure,
                language,
                in_english: mean(pairs.iter().map(|pair| pair.1.into())),
                in_language: mean(pairs.iter().map(|pair| pair.2.into())),
                difference: Rate::new(pairs.iter().map(|&(group, original, outcome)| {
                    (group, f64::from(outcome) - f64::from(original))
                })),
                mcnemar_p: mcnemar(pairs.iter().map(|pair| (pair.1, pair.2))),
            }));
        }
        let warning = (ambiguous || has_others && contrasts.is_empty()).then_some(
            "some rows are not compared with English: a translation must share its source, group \
             and any `pair` with one English row, and with no other row of its own language",
        );
        Self { contrasts, warning }
    }

    /// With its title, unless nothing could be paired.
    pub fn table(&self) -> Option<(String, Table)> {
        let mut table = Table::new(
            "Measure",
            ["Language", "Pairs", "In English", "In it", "Difference", "McNemar p"],
        );
        for Contrast { measure, language, in_english, in_language, difference, mcnemar_p } in
            &self.contrasts
        {
            let [english, own] = [in_english, in_language].map(|share| percent(*share, None));
            table.push(
                measure,
                [
                    language.clone(),
                    difference.rows.to_string(),
                    english,
                    own,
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
