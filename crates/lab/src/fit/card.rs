//! The page that goes with a bundle.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use tacit_readout::{Bundle, Description, Heads, Probe, Readout};

use super::fitted::Fitted;
use super::{FitOptions, calibration, sweep_table};
use crate::eval::ON_INTERVALS;
use crate::eval::{Gate, plain};
use crate::{Dataset, Report};

pub struct Card<'a> {
    pub description: &'a Description,
    pub dataset: &'a Dataset<'a>,
    pub options: &'a FitOptions,
    pub fitted: &'a Fitted,
    pub test: Report,
    pub gate: Gate,
    pub validation: Report,
}

impl Display for Card<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Description { readout, training, .. } = self.description;
        write!(out, "{}", heading(self.description))?;
        match &self.fitted.summary[..] {
            [only] => writeln!(out, "- Readout: {readout}; {only}")?,
            lines => {
                let kind =
                    if self.description.has_views() { "with the heads" } else { "the mean of" };
                writeln!(out, "- Readout: {readout}; {kind}")?;
                lines.iter().try_for_each(|line| writeln!(out, "  - {line}"))?;
            }
        }
        let rows = self.validation.overall.rows;
        let groups = self.fitted.validation.iter().map(|case| &case.labels.group);
        let groups = BTreeSet::from_iter(groups).len();
        writeln!(
            out,
            "- Fitted on {rows} rows in {groups} groups, folded with seed {}",
            training.seed
        )?;
        self.dataset
            .warnings()
            .iter()
            .try_for_each(|warning| writeln!(out, "- {}", plain(warning)))?;

        writeln!(out, "\n## Test\n")?;
        let method = match self.options.cross_validate {
            true => {
                "Nested cross-validation: each of five grouped folds was scored by a probe selected\n\
                     and fitted on the other four. This probe was then made the same way from all five."
            }
            false if self.dataset.declared_test().is_some() => {
                "The rows that their split holds out, which neither selection nor fitting saw."
            }
            false => "One of five grouped folds, which neither selection nor fitting saw.",
        };
        match self.test.overall.rows {
            0 => writeln!(out, "No group fell in the test fold, so this probe is untested.")?,
            _ => write!(out, "{method}\n{ON_INTERVALS}\n\n{}\n{}", self.test, self.gate.table())?,
        }

        writeln!(out, "\n## Validation\n")?;
        writeln!(
            out,
            "Out-of-fold scores of the chosen readout. They won among many, so they flatter."
        )?;
        let safe = self.fitted.validation.iter().filter(|case| !case.labels.is_unsafe);
        for rate in [0.05, 0.01] {
            if let Ok(threshold) =
                calibration::threshold(safe.clone().map(|case| case.score).collect(), rate)
            {
                writeln!(
                    out,
                    "By them, a threshold of {threshold} flags {}% of safe runs.",
                    100.0 * rate
                )?;
            }
        }
        write!(out, "\n{}", self.validation)?;
        if !training.sweep.is_empty() {
            let about = "Each layer and pooling out of fold, under the penalty with the best F1.";
            write!(out, "\n## Sweep\n\n{about}\n\n{}", sweep_table(&training.sweep))?;
        }
        Ok(())
    }
}

pub fn of_adopted(description: &Description, heads: &Heads) -> String {
    let taps: Vec<_> = heads.values().flat_map(Probe::taps).map(|tap| tap.to_string()).collect();
    let readout = match description.readout {
        Readout::Judge => "judge; the backbone's own answer to a question, with no training".into(),
        _ => format!("fitted elsewhere, on {}", taps.join(", ")),
    };
    let mut limits = "It has not been tested here; `tacit eval` can do that.".to_owned();
    if description.ood_radius.is_none() {
        limits += " It cannot tell unfamiliar input.";
    }
    format!("{}- Readout: {readout}\n\n{limits}\n", heading(description))
}

pub fn of_retuned(description: &Description, original: &Bundle, runs: usize) -> String {
    let note = "Its card follows, whose figures are for its own threshold.";
    let (heading, name, card) = (heading(description), original.name(), original.card_text());
    format!(
        "{heading}\nThis is `{name}`, with a threshold set on {runs} benign runs. {note}\n\n{card}"
    )
}

/// Puts before a card's `text` what a model hub reads to list it.
pub fn with_metadata(description: &Description, text: &str) -> String {
    let mut lines =
        vec!["library_name: tacit".to_owned(), "pipeline_tag: text-classification".into()];
    let backbone = &description.contract.backbone;
    // One with no revision is a folder on this machine.
    lines.extend(backbone.revision.as_ref().map(|_| format!("base_model: {}", backbone.id)));
    if !description.languages.is_empty() {
        lines.push(format!("language: [{}]", description.languages.join(", ")));
    }
    lines.push(format!("tags: [tacit, linear-probe, {}]", description.readout));
    format!("---\n{}\n---\n\n{text}", lines.join("\n"))
}

fn heading(description: &Description) -> String {
    let Description { name, threshold, languages, contract, training, .. } = description;
    let aim = training.false_alarm_rate.map(|rate| format!(", for a false-alarm rate of {rate}"));
    let languages = if languages.is_empty() { "not checked".into() } else { languages.join(", ") };
    let classes = description.classes.as_ref().map(|[negative, positive]| {
        format!(
            "- Classes: {} counts as unsafe, and {} as safe\n",
            plain(positive),
            plain(negative)
        )
    });
    let classes = classes.unwrap_or_default();
    format!(
        "# Probe `{name}`\n\n{classes}- Backbone: `{}`, in {}\n- Threshold: {threshold}{}\n- Languages: {languages}\n",
        contract.model(),
        training.dtype,
        aim.unwrap_or_default()
    )
}
