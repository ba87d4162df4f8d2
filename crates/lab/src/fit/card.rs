//! The model card of a probe that was fitted here.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use tacit_readout::Description;

use super::bundle::heading;
use super::fitted::Fitted;
use super::search::sweep_table;
use super::training::{FitOptions, calibration};
use crate::dataset::Dataset;
use crate::measure::{GateRates, Report};
use crate::render::{INTERVALS_NOTE, escape_markdown};

pub struct FitCard<'a> {
    pub description: &'a Description,
    pub dataset: &'a Dataset<'a>,
    pub options: &'a FitOptions,
    pub fitted: &'a Fitted,
    pub test: Report,
    pub gate: GateRates,
    pub validation: Report,
}

impl Display for FitCard<'_> {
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
            .try_for_each(|warning| writeln!(out, "- {}", escape_markdown(warning)))?;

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
            _ => write!(out, "{method}\n{INTERVALS_NOTE}\n\n{}\n{}", self.test, self.gate.table())?,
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
