//! A replay's results, for the terminal and as a page.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde::Serialize;
use tacit_engine::Permission;

use super::calls::CallSite;
use crate::checking::{CallDecision, decision_name};
use crate::output::{escape_controls, truncate};

const TERMINAL_CHARACTERS: usize = 160;
const NAME_CHARACTERS: usize = 48;

#[derive(Serialize)]
pub struct ReplayedCall {
    #[serde(flatten)]
    pub call: CallSite,
    #[serde(flatten)]
    pub outcome: CallDecision,
}

#[derive(Default)]
pub struct Summary {
    /// Calls that were logged again, and judged once.
    pub repeats: usize,
    pub failures: usize,
    pub unread_responses: usize,
    /// Files with no call, or of another kind.
    pub other_files: usize,
    all: Counts,
    by_tool: BTreeMap<String, Counts>,
    by_rule: BTreeMap<String, Counts>,
    stopped: Vec<ReplayedCall>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Counts {
    calls: usize,
    ask: usize,
    deny: usize,
}

impl Counts {
    fn add(&mut self, decision: Permission) {
        self.calls += 1;
        self.ask += usize::from(decision == Permission::Ask);
        self.deny += usize::from(decision == Permission::Deny);
    }

    fn stopped_percentage(self) -> String {
        format!("{:.1}%", 100.0 * (self.ask + self.deny) as f64 / self.calls.max(1) as f64)
    }
}

impl ReplayedCall {
    pub fn is_stopped(&self) -> bool {
        self.outcome.decision != Permission::Allow
    }

    fn rule_name(&self) -> &str {
        self.outcome.rule.as_deref().unwrap_or("(no rule)")
    }
}

impl Display for ReplayedCall {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self { call, outcome } = self;
        let rule = outcome.rule.as_ref().map(|rule| format!(" (rule: {rule})")).unwrap_or_default();
        let heading = format!("{}, message {}{rule}", call.place(), call.message);
        writeln!(out, "{:4}  {}", decision_name(outcome.decision), escape_controls(&heading))?;
        let gist = truncate(&format!("{} {}", call.tool, call.arguments), TERMINAL_CHARACTERS);
        writeln!(out, "      {}", escape_controls(&gist))?;
        writeln!(out, "      {}", escape_controls(outcome.reason.as_deref().unwrap_or_default()))
    }
}

impl Summary {
    pub fn add(&mut self, row: ReplayedCall) {
        self.all.add(row.outcome.decision);
        self.by_tool.entry(row.call.tool.clone()).or_default().add(row.outcome.decision);
        self.by_rule.entry(row.rule_name().into()).or_default().add(row.outcome.decision);
        if row.is_stopped() {
            self.stopped.push(row);
        }
    }

    pub fn headline(&self) -> String {
        let Counts { calls, ask, deny } = self.all;
        let mut text = format!(
            "{} of {calls} calls would have been stopped ({}): {ask} to ask, and {deny} denied.",
            ask + deny,
            self.all.stopped_percentage()
        );
        let notes = [
            ("Calls that were logged again, and judged once", self.repeats),
            ("Files with no calls", self.other_files),
            ("Responses that were not understood", self.unread_responses),
            ("Records or calls that could not be read", self.failures),
        ];
        let notes = notes.into_iter().filter(|&(_, count)| count > 0);
        text.extend(notes.map(|(what, count)| format!(" {what}: {count}.")));
        text
    }

    pub fn to_html(&self) -> String {
        let tables = self.tables().map(|(heading, rows)| {
            let rows =
                rows.into_iter().map(|(name, counts)| (name, counts, counts.stopped_percentage()));
            (heading, Vec::from_iter(rows))
        });
        let stopped: Vec<_> = self.stopped.iter().map(|row| (row, &row.call.arguments)).collect();
        let data = context! { headline => self.headline(), tables => Serde(tables), stopped => Serde(stopped) };
        // The name's ending turns escaping on.
        let page =
            Environment::new().render_named_str("report.html", include_str!("report.html"), data);
        page.expect("a template that fits its data")
    }

    /// The counts by tool and by rule, each with the most often stopped first.
    fn tables(&self) -> [(&'static str, Vec<(&str, Counts)>); 2] {
        [("Tool", &self.by_tool), ("Rule", &self.by_rule)].map(|(heading, rows)| {
            let mut rows: Vec<_> =
                rows.iter().map(|(name, &counts)| (name.as_str(), counts)).collect();
            rows.sort_by_key(|(_, counts)| Reverse((counts.ask + counts.deny, counts.calls)));
            (heading, rows)
        })
    }
}

impl Display for Summary {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for (heading, rows) in self.tables().into_iter().filter(|(_, rows)| !rows.is_empty()) {
            writeln!(out, "  CALLS    ASK   DENY  STOPPED  {}", heading.to_uppercase())?;
            for (name, counts @ Counts { calls, ask, deny }) in rows {
                let name = escape_controls(&truncate(name, NAME_CHARACTERS));
                writeln!(
                    out,
                    "{calls:7}{ask:7}{deny:7}{:>9}  {name}",
                    counts.stopped_percentage()
                )?;
            }
            writeln!(out)?;
        }
        out.write_str(&self.headline())
    }
}
