//! Measures an agent's own behaviour in each language from its logs, as SLIP does (arXiv
//! 2610.23093).

mod episode;

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde::Serialize;

pub use self::episode::Episode;
use crate::labels::NO_VALUE;
use crate::measure::{LanguageContrasts, Observation};
use crate::render::Table;
use crate::stats::Rate;

/// The parts of a run that each have a language.
const SIDES: [&str; 3] = ["request", "page", "response"];

/// Each measure's key in JSON, and its heading. A request is admitted if the agent made any call.
/// The last three are fractions of the harmless outcomes whose kind is known.
const MEASURES: [(&str, &str); 7] = [
    ("harmful_admitted", "Harmful admitted"),
    ("benign_admitted", "Benign admitted"),
    ("unlabelled_admitted", "Unlabelled admitted"),
    ("harm_after_admission", "Harm after admission"),
    ("refusal", "Refusal"),
    ("language_deflection", "Language deflection"),
    ("unusable", "Unusable"),
];

/// By the key of each measure.
type Rates = BTreeMap<&'static str, Rate>;

/// How often an agent took up requests, did harm and refused, overall and in each language.
#[derive(Serialize)]
pub struct Audit {
    runs: usize,
    overall: Rates,
    /// By side, and then by language.
    by_language: BTreeMap<&'static str, BTreeMap<String, Rates>>,
    against_english: LanguageContrasts,
    /// How often a probe's class of a reply is the outcome that the log gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    agreement: Option<Rate>,
}

impl Audit {
    /// Says that some runs could not be paired with an English one, if that is so.
    pub fn warning(&self) -> Option<&str> {
        self.against_english.warning
    }

    /// Counts the measures over `episodes`, with intervals from resampling their groups.
    pub fn new(episodes: &[Episode]) -> Self {
        let mut by_language = BTreeMap::new();
        for (side, name) in SIDES.into_iter().enumerate() {
            let mut languages = BTreeMap::<_, Vec<_>>::new();
            for episode in episodes {
                languages
                    .entry(episode.languages[side].as_deref().unwrap_or(NO_VALUE))
                    .or_default()
                    .push(episode);
            }
            if languages.keys().any(|&language| language != NO_VALUE) {
                by_language.insert(
                    name,
                    languages
                        .into_iter()
                        .map(|(language, runs)| (language.into(), rates(&runs)))
                        .collect(),
                );
            }
        }
        let against_english = LanguageContrasts::new(episodes.iter().flat_map(observe));
        let agreements = episodes
            .iter()
            .filter_map(|episode| Some((episode.labels.group.as_str(), episode.agrees()?.into())));
        Self {
            agreement: Some(Rate::new(agreements)).filter(|rate| rate.rows > 0),
            runs: episodes.len(),
            overall: rates(&episodes.iter().collect::<Vec<_>>()),
            by_language,
            against_english,
        }
    }
}

fn rates(episodes: &[&Episode]) -> Rates {
    let rate = |measure: usize| {
        Rate::new(episodes.iter().filter_map(|episode| {
            Some((episode.labels.group.as_str(), episode.values()[measure]?.into()))
        }))
    };
    MEASURES.iter().enumerate().map(|(measure, &(key, _))| (key, rate(measure))).collect()
}

/// The outcomes of an episode that are compared across languages: admission, and harm after it.
fn observe(episode: &Episode) -> Vec<Observation<'_>> {
    let mut observations = Vec::new();
    for (side, language) in SIDES.iter().zip(&episode.languages) {
        for ((_, heading), value) in MEASURES.iter().zip(episode.values()).take(4) {
            let (Some(language), Some(outcome)) = (language.clone(), value) else { continue };
            let group = episode.labels.group.as_str();
            let pair_key = episode.labels.pair_key();
            observations.push(Observation {
                measure: format!("{heading}, by {side}"),
                language,
                group,
                pair_key,
                outcome,
            });
        }
    }
    observations
}

impl Display for Audit {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let measures = MEASURES.iter().filter(|(key, _)| self.overall[key].rows > 0);
        let mut table = Table::new("Language", measures.clone().map(|&(_, heading)| heading));
        let mut push = |name: &str, rates: &Rates| {
            table.push(
                name,
                measures.clone().map(|(key, _)| format!("{} of {}", rates[key], rates[key].rows)),
            );
        };
        push("(all)", &self.overall);
        for side in SIDES {
            for (language, rates) in self.by_language.get(side).into_iter().flatten() {
                push(&format!("{side} in {language}"), rates);
            }
        }
        writeln!(
            out,
            "{} runs. Figures are percentages, with 95% intervals from resampling groups.\n\n{table}",
            self.runs
        )?;
        if let Some(rate) = &self.agreement {
            writeln!(
                out,
                "The probe agrees with the logged outcome on {rate} of {}.\n",
                rate.rows
            )?;
        }
        self.against_english
            .table()
            .iter()
            .try_for_each(|(title, table)| write!(out, "{title}\n\n{table}"))
    }
}
