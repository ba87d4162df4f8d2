//! What the gate would have done at every call in past logs.

mod calls;
mod exchange;
mod journal;
mod logs;
mod summary;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tacit_engine::{Failure, Rules};

use self::calls::{Key, LoggedCall};
pub use self::journal::Journal;
pub use self::logs::Log;
use self::logs::Run;
use self::summary::Row;
pub use self::summary::Summary;
use crate::checking::{CheckError, Checker, Ruling};
use crate::output;
use crate::progress::Progress;

/// A check that takes longer is taken to have hung.
const PATIENCE: Duration = Duration::from_secs(3600);

pub struct Replay<'j> {
    checker: Checker,
    rules: Arc<Rules>,
    journal: &'j mut Journal,
    as_json: bool,
    seen: HashSet<Key>,
    summary: Summary,
}

impl<'j> Replay<'j> {
    pub fn new(checker: Checker, rules: Rules, journal: &'j mut Journal, as_json: bool) -> Self {
        let rules = rules.into();
        Self { checker, rules, journal, as_json, seen: HashSet::new(), summary: Summary::default() }
    }

    /// Writes each row as it comes. A run that cannot be read stops no other.
    pub fn run(mut self, logs: &[Log]) -> Result<Summary> {
        let progress = Progress::new("Replaying", logs.iter().map(|log| log.bytes).sum());
        for log in logs {
            let runs = log.runs();
            self.summary.other_files += usize::from(runs.is_empty());
            let calls = self.new_calls(log, &runs, &progress)?;
            let share = log.bytes / calls.len().max(1);
            progress.advance(log.bytes - share * calls.len());
            for call in calls {
                let row = Row { ruling: self.rule(&call, &progress)?, call: call.site };
                let mut written = Ok(());
                if self.as_json {
                    progress.suspend(|| written = output::json_line(&row));
                } else if row.is_stopped() {
                    progress.suspend(|| written = output::line(&row));
                }
                written?;
                self.summary.add(row);
                progress.advance(share);
            }
        }
        Ok(self.summary)
    }

    fn new_calls<'a>(
        &mut self,
        log: &Log,
        runs: &'a [Result<Run, Failure>],
        progress: &Progress,
    ) -> Result<Vec<LoggedCall<'a>>> {
        let mut new = Vec::new();
        for run in runs {
            if let Ok(run) = run
                && exchange::has_unread_response(&run.record)
            {
                self.summary.unread_responses += 1;
                let place = format!("{}:{}", log.name(), run.line);
                progress.suspend(|| {
                    output::caution(format!(
                        "{place}: the response was not understood, so no call in it was judged"
                    ))
                });
            }
            match run.as_ref().map_err(Failure::clone).and_then(|run| calls::of(log, run)) {
                Ok(mut calls) => {
                    let logged = calls.len();
                    calls.retain(|call| self.seen.insert(call.key));
                    self.summary.repeats += logged - calls.len();
                    new.append(&mut calls);
                }
                Err(failure) => {
                    self.fail(&failure.message, progress);
                    if self.as_json {
                        output::json_line(&failure)?;
                    }
                }
            }
        }
        Ok(new)
    }

    fn rule(&mut self, call: &LoggedCall, progress: &Progress) -> Result<Ruling> {
        if let Some(ruling) = self.journal.get(&call.key) {
            return Ok(ruling);
        }
        match self.checker.check(call.record, call.number, &self.rules, PATIENCE) {
            Ok(ruling) => self.journal.keep(&call.key, Ruling { report_only: false, ..ruling }),
            Err(CheckError::Refused(cause)) => {
                self.fail(&format!("{}: {cause}", call.site.place()), progress);
                Ok(Ruling::unjudged(cause))
            }
            Err(error) => Err(anyhow::Error::from(error))
                .with_context(|| format!("stopped at {}, and can be resumed", call.site.place())),
        }
    }

    fn fail(&mut self, problem: &str, progress: &Progress) {
        self.summary.failures += 1;
        progress.suspend(|| output::complain(problem));
    }
}
