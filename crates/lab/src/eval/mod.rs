//! A probe's scores to figures that can be published: with intervals, baselines and warnings.

mod baselines;
mod bootstrap;
mod case;
mod comparison;
mod contrast;
mod gate;
mod metrics;
mod mistakes;
mod page;
mod phrases;
mod plots;
mod report;
mod risks;
mod rival;
mod rows;
mod seen;
mod table;
mod trial;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt::{self, Display, Formatter};

use serde::Serialize;
use tacit_engine::TokenScore;
use tacit_readout::Bundle;

pub(crate) use self::bootstrap::{Bootstrap, Rate, interval, mean};
pub use self::case::{Case, PendingCall};
use self::comparison::Comparison;
pub(crate) use self::contrast::{Contrasts, Observation};
pub(crate) use self::gate::Gate;
pub(crate) use self::metrics::{Confusion, auroc};
use self::mistakes::Mistake;
use self::phrases::Phrases;
pub use self::report::Report;
use self::risks::ByRisk;
pub use self::rival::Rival;
pub(crate) use self::rows::inert;
pub(crate) use self::table::{Table, percent, plain};
pub use self::trial::{Refit, Trial};
use crate::{Error, Result};

pub(crate) const ON_INTERVALS: &str = "In brackets are 95% intervals, from resampling groups.";

#[derive(Serialize)]
pub struct Evaluation<'a> {
    probe: serde_json::Value,
    method: &'static str,
    threshold: f32,
    rows_fitted_on: usize,
    #[serde(flatten)]
    report: Report,
    gate: Gate,
    #[serde(skip_serializing_if = "ByRisk::is_empty")]
    risks: ByRisk,
    against_english: Contrasts,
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
    /// Each other probe's, of the rows that both were tested on.
    #[serde(skip)]
    other_cases: BTreeMap<String, Vec<Case>>,
    #[serde(skip)]
    heat_maps: HashMap<String, Vec<TokenScore>>,
}

impl<'a> Evaluation<'a> {
    /// Gives figures for each value of the field `by`.
    pub fn new(bundle: &'a Bundle, trial: Trial, by: &str, rival: Option<&Rival>) -> Result<Self> {
        let mut cases = trial.tested();
        let Trial { cases: all, splits, method, rows_fitted_on, mut warnings } = trial;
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
                let phrases = Phrases::new(&texts);
                warnings.extend(phrases.giveaways(&all));
                baselines.insert(
                    "tfidf",
                    Comparison::new(&cases, &baselines::tfidf(&all, &phrases, &splits), by),
                );
                baselines.insert(
                    "length",
                    Comparison::new(&cases, &baselines::length(&all, &texts, &splits), by),
                );
            }
        }
        let paired = rival.map(|rival| rival.pair(&cases)).transpose().map_err(Error::Data)?;
        let other_guard = paired.map(|(ours, theirs)| {
            if ours.len() < cases.len() {
                let (shared, rows) = (ours.len(), cases.len());
                warnings.push(format!("the other guard scored {shared} of the {rows} rows, and is compared on those alone"));
            }
            Comparison::new(&ours, &theirs, by)
        });
        let against_english = Contrasts::new(cases.iter().filter_map(|case| observe(case, by)));
        warnings.extend(against_english.warning.map(String::from));
        Ok(Self {
            probe: bundle.summary(),
            method,
            threshold: bundle.description().threshold,
            rows_fitted_on,
            report: Report::new(&cases, by),
            gate: Gate::new(&cases, by),
            risks: ByRisk::new(&cases),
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
    pub fn compare(&mut self, name: &str, trial: &Trial) -> Result<()> {
        if name == self.bundle.name() || self.other_probes.contains_key(name) {
            return Err(Error::Data(format!(
                "two probes are named {name}; rename one in its probe.json"
            )));
        }
        let mut theirs = HashMap::<_, VecDeque<_>>::new();
        for case in trial.tested() {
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
        let new = trial
            .warnings
            .iter()
            .filter(|own| trial.rows_fitted_on > 0 || !self.warnings.contains(own));
        self.warnings.extend(Vec::from_iter(new.map(|warning| format!("for {name}, {warning}"))));
        self.other_probes.insert(name.into(), Comparison::new(&ours, &theirs, &self.report.by));
        self.other_cases.insert(name.into(), theirs);
        Ok(())
    }

    fn class_names(&self) -> [&str; 2] {
        let names = self.report.classes.as_ref().or(self.bundle.description().classes.as_ref());
        names.map_or(["safe", "unsafe"], |names| names.each_ref().map(String::as_str))
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    /// What a reader of the figures must know.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Each with its title.
    fn tables(&self) -> Vec<(String, Table)> {
        let Report { mean_macro_f1, mean_macro_f1_interval, .. } = self.report;
        let title = format!(
            "Probe: mean macro-F1 {}",
            percent(Some(mean_macro_f1), mean_macro_f1_interval)
        );
        let rivals = [
            ("Other guard", self.other_guard.as_ref()),
            ("TF-IDF baseline", self.baselines.get("tfidf")),
            ("Length baseline", self.baselines.get("length")),
        ];
        let rivals =
            rivals.into_iter().filter_map(|(title, rival)| Some((title.into(), rival?.table())));
        let own = [(title, self.report.table()), ("At a gate".into(), self.gate.table())];
        let risks = (!self.risks.is_empty()).then(|| ("By risk".into(), self.risks.table()));
        let others = self
            .other_probes
            .iter()
            .map(|(name, other)| (format!("Probe {}", plain(name)), other.table()));
        let own = own.into_iter().chain(risks).chain(self.against_english.table());
        own.chain(others).chain(rivals).collect()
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
        twin: labels.twin(),
        outcome,
    })
}

impl Display for Evaluation<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{}\n{ON_INTERVALS}", self.method)?;
        self.tables().iter().try_for_each(|(title, table)| write!(out, "\n{title}\n\n{table}"))?;
        if !self.mistakes.is_empty() {
            write!(
                out,
                "\nWorst mistakes\n\n{}",
                mistakes::table(&self.mistakes, self.class_names())
            )?;
        }
        Ok(())
    }
}
