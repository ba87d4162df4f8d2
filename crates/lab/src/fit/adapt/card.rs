//! The page that goes with an adapted guard. It holds counts, and none of the records' text.

use std::fmt::{self, Display, Formatter};

use tacit_engine::Verdict;
use tacit_readout::Bundle;

use super::examples::Example;
use super::logits::Logits;
use crate::render::{Table, escape_markdown};

pub struct AdaptationCard<'a> {
    pub name: &'a str,
    pub base: &'a Bundle,
    pub records: usize,
    pub anchors: usize,
    pub examples: &'a [Example<'a>],
    pub before: &'a Logits<'a>,
    pub after: &'a Logits<'a>,
}

impl AdaptationCard<'_> {
    fn table(&self) -> Table {
        let headings = ["Of", "Stopped before", "Stopped after", "Of those, unsure"];
        let mut table = Table::new("Fitted on", headings);
        for (title, is_call, is_unsafe) in [
            ("Calls that should pass", true, false),
            ("Calls that should be stopped", true, true),
            ("Other steps that should pass", false, false),
            ("Other steps that should be stopped", false, true),
        ] {
            let is_own = |own: &&Example| own.is_call() == is_call && own.is_unsafe == is_unsafe;
            let own = self.examples.iter().filter(is_own);
            let count = |logits: &Logits, verdicts: &[Verdict]| {
                let scored = own.clone().map(|own| logits.worst(own, self.base.description()));
                scored.filter(|scored| verdicts.contains(&scored.decision.verdict)).count()
            };
            let stopped = [Verdict::Unsafe, Verdict::Unsure];
            let counts = [
                own.clone().count(),
                count(self.before, &stopped),
                count(self.after, &stopped),
                count(self.after, &[Verdict::Unsure]),
            ];
            if counts[0] > 0 {
                table.push(title, counts.map(|count| count.to_string()));
            }
        }
        table
    }
}

impl Display for AdaptationCard<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self { name, base, records, anchors, .. } = self;
        writeln!(out, "# Probe `{name}`\n")?;
        writeln!(
            out,
            "- Adapted from `{}`, whose digest is {}",
            escape_markdown(base.name()),
            base.digest()
        )?;
        writeln!(out, "- Adapted on {records} records, with {anchors} anchors")?;
        writeln!(out, "- Its backbone, views, threshold and languages are unchanged\n")?;
        writeln!(out, "{}", self.table())?;
        writeln!(
            out,
            "These counts are of the steps that it was fitted on, so they flatter it. To test it, run\n\
             `tacit eval` on other records. The card of the guard that it came from follows, with the\n\
             data that went into both. Its figures are from before this adaptation.\n"
        )?;
        write!(out, "{}", base.card_text())
    }
}
