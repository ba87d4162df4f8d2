//! Each row's outcome as CSV, for an analysis of one's own.

use std::collections::HashMap;
use std::io;

use super::Evaluation;
use crate::dataset::fold_of;
use crate::render::escape_formula;
use crate::score::Case;

impl Evaluation<'_> {
    /// Writes `id`, `source`, `label`, `score` and `verdict`, then what a guard's gate met, and then
    /// the `fold` and each other probe's score.
    pub fn write_rows(&self, out: impl io::Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(out);
        let mut header = vec!["id", "source", "label", "score", "verdict"];
        if self.bundle.description().has_views() {
            header.extend(["gate_score", "gate_verdict"]);
            header.extend(self.bundle.heads().keys().map(String::as_str));
        }
        header.push("fold");
        let names = self.other_cases.keys().map(|name| format!("score of {name}"));
        csv.write_record(header.into_iter().map(String::from).chain(names))?;
        let by_origin = |cases: &Vec<Case>| -> HashMap<_, _> {
            cases.iter().map(|case| (case.origin.clone(), case.score.to_string())).collect()
        };
        let others: Vec<_> = self.other_cases.values().map(by_origin).collect();
        let mut cases = Vec::from_iter(&self.cases);
        cases.sort_by_key(|case| case.position);
        for case in cases {
            let id = case.labels.field("id").filter(|_| !case.labels.id.is_null());
            let own = [
                escape_formula(id.unwrap_or_default()),
                escape_formula(case.labels.source.clone()),
                u8::from(case.labels.is_unsafe).to_string(),
                case.score.to_string(),
                case.verdict().to_string(),
            ];
            let gate = case.gate.map(|(score, verdict)| [score.to_string(), verdict.to_string()]);
            let risks = case.risks.iter().flat_map(|risks| risks.iter());
            let risks = risks.map(|(_, risk)| risk.to_string());
            let fold = fold_of(&case.labels.group, self.bundle.description().training.seed);
            let scores =
                others.iter().map(|own| own.get(&case.origin).cloned().unwrap_or_default());
            let cells = own.into_iter().chain(gate.into_iter().flatten()).chain(risks);
            csv.write_record(cells.chain([fold.to_string()]).chain(scores))?;
        }
        csv.flush()
    }
}
