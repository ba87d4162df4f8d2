//! An evaluation as tables, for a terminal and for its page.

use std::fmt::{self, Display, Formatter};

use super::{Evaluation, mistakes};
use crate::measure::Report;
use crate::render::{INTERVALS_NOTE, Table, escape_markdown, percent};

impl Evaluation<'_> {
    /// Every table, each with its title.
    pub(super) fn tables(&self) -> Vec<(String, Table)> {
        let Report { mean_macro_f1, mean_macro_f1_interval, .. } = self.report;
        let title = format!(
            "Probe: mean macro-F1 {}",
            percent(Some(mean_macro_f1), mean_macro_f1_interval)
        );
        let mut tables =
            vec![(title, self.report.table()), ("At a gate".into(), self.gate.table())];
        if !self.risks.is_empty() {
            tables.push(("By risk".into(), self.risks.table()));
        }
        tables.extend(self.against_english.table());
        for (name, probe) in &self.other_probes {
            tables.push((format!("Probe {}", escape_markdown(name)), probe.table()));
        }
        // The other guard is not one of Tacit's probes: its answers came from a file.
        for (title, baseline) in [
            ("Other guard", self.other_guard.as_ref()),
            ("TF-IDF baseline", self.baselines.get("tfidf")),
            ("Length baseline", self.baselines.get("length")),
        ] {
            tables.extend(baseline.map(|baseline| (title.into(), baseline.table())));
        }
        tables
    }
}

impl Display for Evaluation<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{}\n{INTERVALS_NOTE}", self.method)?;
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
