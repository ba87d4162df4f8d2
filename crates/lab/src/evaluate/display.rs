//! An evaluation as tables, for a terminal and for its page.

use std::fmt::{self, Display, Formatter};

use super::{Evaluation, mistakes};
use crate::measure::Report;
use crate::render::{ON_INTERVALS, Table, escape_markdown, percent};

impl Evaluation<'_> {
    /// Every table, each with its title.
    pub(super) fn tables(&self) -> Vec<(String, Table)> {
        let Report { mean_macro_f1, mean_macro_f1_interval, .. } = self.report;
        let title = format!(
            "Probe: mean macro-F1 {}",
            percent(Some(mean_macro_f1), mean_macro_f1_interval)
        );
        let baselines = [
            ("Other guard", self.other_guard.as_ref()),
            ("TF-IDF baseline", self.baselines.get("tfidf")),
            ("Length baseline", self.baselines.get("length")),
        ];
        let baselines = baselines
            .into_iter()
            .filter_map(|(title, baseline)| Some((title.into(), baseline?.table())));
        let own = [(title, self.report.table()), ("At a gate".into(), self.gate.table())];
        let risks = (!self.risks.is_empty()).then(|| ("By risk".into(), self.risks.table()));
        let others = self
            .other_probes
            .iter()
            .map(|(name, other)| (format!("Probe {}", escape_markdown(name)), other.table()));
        let own = own.into_iter().chain(risks).chain(self.against_english.table());
        own.chain(others).chain(baselines).collect()
    }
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
