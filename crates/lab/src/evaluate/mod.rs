//! Reports on a probe's predictions, with intervals, baselines and warnings.

mod baseline;
mod comparison;
mod display;
mod mistakes;
mod ngrams;
mod page;
mod plots;
mod refit;
mod risks;
mod rows;
mod text_baselines;

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde::Serialize;
use tacit_engine::TokenScore;
use tacit_readout::Bundle;

pub use self::baseline::Baseline;
use self::comparison::Comparison;
use self::mistakes::Mistake;
use self::ngrams::Ngrams;
pub use self::refit::Refit;
use self::risks::RiskReport;
use crate::measure::{GateRates, LanguageContrasts, Observation, Predictions, Report};
use crate::score::Case;
use crate::{Error, Result};

/// Everything that is reported about one probe on one set of rows. It prints as Markdown tables,
/// serialises as JSON, and can be written as a page, as plots or as rows of CSV.
#[derive(Serialize)]
pub struct Evaluation<'a> {
    probe: serde_json::Value,
    method: &'static str,
    threshold: f32,
    rows_fitted_on: usize,
    #[serde(flatten)]
    report: Report,
    gate: GateRates,
    #[serde(skip_serializing_if = "RiskReport::is_empty")]
    risks: RiskReport,
    against_english: LanguageContrasts,
    baselines: BTreeMap<&'static str, Comparison>,
    #[serde(skip_serializing_if = "Option::is_none")]
    other_guard: Option<Comparison>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    other_probes: BTreeMap<String, Comparison>,
    mistakes: Vec<Mistake>,
    warnings: Vec<String>,
    #[serde(skip)]
    bundle: &'a Bundle,
    #[serde(skip)]
    cases: Vec<Case>,
    /// Each other probe's cases, on the rows that both probes were tested on.
    #[serde(skip)]
    other_cases: BTreeMap<String, Vec<Case>>,
    #[serde(skip)]
    heat_maps: HashMap<String, Vec<TokenScore>>,
}

impl<'a> Evaluation<'a> {
    /// Measures `predictions` for each value of the field `by`. It also fits a TF-IDF baseline and
    /// a length baseline on the same splits, and compares with another guard's `baseline` if one is
    /// given.
    pub fn new(
        bundle: &'a Bundle,
        predictions: Predictions,
        by: &str,
        baseline: Option<&Baseline>,
    ) -> Result<Self> {
        let mut cases = predictions.tested();
        let Predictions { cases: all, splits, method, rows_fitted_on, mut warnings } = predictions;
        if let Some(names) = &bundle.description().classes {
            for Case { labels, .. } in &mut cases {
                let name = &names[usize::from(labels.is_unsafe)];
                labels.others.entry("label_name").or_insert_with(|| name.as_str().into());
            }
        }
        if cases.iter().all(|case| case.labels.field(by).is_none()) {
            return Err(Error::Data(format!(
                "no record has the field {by}; try source, stage, language or a column of your own"
            )));
        }
        let mut baselines = BTreeMap::new();
        let has =
            |rows: &[usize], class| rows.iter().any(|&row| all[row].labels.is_unsafe == class);
        match all.iter().map(|case| case.text.as_deref()).collect::<Option<Vec<_>>>() {
            None => warnings.push(
                "there are no baselines, as the store lacks some text; run extract again to add it"
                    .into(),
            ),
            Some(_)
                if !splits
                    .iter()
                    .all(|split| has(&split.training, true) && has(&split.training, false)) =>
            {
                warnings.push(
                    "there are no baselines, as they need both classes in several groups".into(),
                );
            }
            Some(texts) => {
                let ngrams = Ngrams::new(&texts);
                warnings.extend(ngrams.leak_warnings(&all));
                baselines.insert(
                    "tfidf",
                    Comparison::new(&cases, &text_baselines::tfidf(&all, &ngrams, &splits), by),
                );
                baselines.insert(
                    "length",
                    Comparison::new(&cases, &text_baselines::length(&all, &texts, &splits), by),
                );
            }
        }
        let paired =
            baseline.map(|baseline| baseline.pair(&cases)).transpose().map_err(Error::Data)?;
        let other_guard = paired.map(|(ours, theirs)| {
            if ours.len() < cases.len() {
                let shared = ours.len();
                let rows = cases.len();
                warnings.push(format!("the other guard scored {shared} of the {rows} rows, and is compared on those alone"));
            }
            Comparison::new(&ours, &theirs, by)
        });
        let against_english =
            LanguageContrasts::new(cases.iter().filter_map(|case| observe(case, by)));
        warnings.extend(against_english.warning.map(String::from));
        Ok(Self {
            probe: bundle.summary(),
            method,
            threshold: bundle.description().threshold,
            rows_fitted_on,
            report: Report::new(&cases, by),
            gate: GateRates::new(&cases, by),
            risks: RiskReport::new(&cases),
            against_english,
            baselines,
            other_guard,
            other_probes: BTreeMap::new(),
            other_cases: BTreeMap::new(),
            heat_maps: HashMap::new(),
            mistakes: mistakes::worst(&cases),
            warnings,
            bundle,
            cases,
        })
    }

    /// Adds a paired comparison with another probe, on the rows that both were tested on.
    pub fn compare(&mut self, name: &str, predictions: &Predictions) -> Result<()> {
        if name == self.bundle.name() || self.other_probes.contains_key(name) {
            return Err(Error::Data(format!(
                "two probes are named {name}; rename one in its probe.json"
            )));
        }
        let mut theirs = HashMap::<_, VecDeque<_>>::new();
        for case in predictions.tested() {
            theirs.entry(case.origin.clone()).or_default().push_back(case);
        }
        let paired = |ours: &Case| {
            let Case { score, is_flagged, .. } = theirs.get_mut(&ours.origin)?.pop_front()?;
            let ours = Case { text: None, ..ours.clone() };
            Some((ours.clone(), Case { score, is_flagged, ..ours }))
        };
        let (ours, theirs): (Vec<_>, Vec<_>) = self.cases.iter().filter_map(paired).unzip();
        if ours.is_empty() {
            return Err(Error::Data(format!("probe {name} was tested on none of the same rows")));
        }
        if ours.len() < self.cases.len() {
            self.warn(format!(
                "probe {name} is compared on the {} rows that both were tested on",
                ours.len()
            ));
        }
        let new = predictions
            .warnings
            .iter()
            .filter(|own| predictions.rows_fitted_on > 0 || !self.warnings.contains(own));
        self.warnings.extend(Vec::from_iter(new.map(|warning| format!("for {name}, {warning}"))));
        self.other_probes.insert(name.into(), Comparison::new(&ours, &theirs, &self.report.by));
        self.other_cases.insert(name.into(), theirs);
        Ok(())
    }

    fn class_names(&self) -> [&str; 2] {
        let names = self.report.classes.as_ref().or(self.bundle.description().classes.as_ref());
        names.map_or(["safe", "unsafe"], |names| names.each_ref().map(String::as_str))
    }

    /// Adds a warning, which is shown with the figures.
    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    /// What a reader of the figures must know.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// Whether a gate would get the case wrong, for comparing languages within each value of `by`.
fn observe<'a>(case: &'a Case, by: &str) -> Option<Observation<'a>> {
    let labels = &case.labels;
    let (measure, outcome) = match labels.is_unsafe {
        true => ("unsafe, and called safe", case.is_called_safe()),
        false => ("safe, and stopped", case.is_stopped()),
    };
    let slice = labels.field(by).filter(|_| by != "language").map(|name| name + ": ");
    Some(Observation {
        measure: slice.unwrap_or_default() + measure,
        language: labels.field("language")?,
        group: &labels.group,
        pair_key: labels.pair_key(),
        outcome,
    })
}
