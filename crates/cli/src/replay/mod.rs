//! Works out what the gate would have done at every call in past logs.

mod calls;
mod checkpoint;
mod exchange;
mod logs;
mod summary;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tacit_engine::{Failure, Rules};

use self::calls::{CallKey, LoggedCall, calls_in};
pub use self::checkpoint::Checkpoint;
pub use self::logs::LogFile;
use self::logs::LoggedRun;
use self::summary::ReplayedCall;
pub use self::summary::Summary;
use crate::checking::{CallDecision, CheckError, Checker};
use crate::output::{self, Progress};

/// A check that takes longer is taken to have hung.
const CHECK_TIMEOUT: Duration = Duration::from_secs(3600);

pub struct Replay<'a> {
    checker: Checker,
    rules: Arc<Rules>,
    checkpoint: &'a mut Checkpoint,
    as_json: bool,
    seen: HashSet<CallKey>,
    summary: Summary,
}

impl<'a> Replay<'a> {
    pub fn new(
        checker: Checker,
        rules: Rules,
        checkpoint: &'a mut Checkpoint,
        as_json: bool,
    ) -> Self {
        let rules = rules.into();
        Self {
            checker,
            rules,
            checkpoint,
            as_json,
            seen: HashSet::new(),
            summary: Summary::default(),
        }
    }

    /// Writes each row as it comes. A run that cannot be read stops no other.
    pub fn run(mut self, logs: &[LogFile]) -> Result<Summary> {
        let progress = Progress::new("Replaying", logs.iter().map(|log| log.bytes).sum());
        for log in logs {
            let runs = log.runs();
            self.summary.other_files += usize::from(runs.is_empty());
            let calls = self.new_calls(log, &runs, &progress)?;
            let share = log.bytes / calls.len().max(1);
            progress.advance(log.bytes - share * calls.len());
            for call in calls {
                let row = ReplayedCall { outcome: self.decide(&call, &progress)?, call: call.site };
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

    /// The calls of `runs` that no earlier run had. Runs that cannot be read are reported.
    fn new_calls<'r>(
        &mut self,
        log: &LogFile,
        runs: &'r [Result<LoggedRun, Failure>],
        progress: &Progress,
    ) -> Result<Vec<LoggedCall<'r>>> {
        let mut new = Vec::new();
        for run in runs {
            if let Ok(run) = run
                && exchange::has_unread_response(&run.record)
            {
                self.summary.unread_responses += 1;
                let place = format!("{}:{}", log.name(), run.line);
                progress.suspend(|| {
                    output::warning(format!(
                        "{place}: the response was not understood, so no call in it was judged"
                    ))
                });
            }
            match run.as_ref().map_err(Failure::clone).and_then(|run| calls_in(log, run)) {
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

    fn decide(&mut self, call: &LoggedCall, progress: &Progress) -> Result<CallDecision> {
        if let Some(outcome) = self.checkpoint.get(&call.key) {
            return Ok(outcome);
        }
        match self.checker.check(call.record, call.number, &self.rules, CHECK_TIMEOUT) {
            Ok(outcome) => {
                self.checkpoint.keep(&call.key, CallDecision { report_only: false, ..outcome })
            }
            Err(CheckError::Refused(cause)) => {
                self.fail(&format!("{}: {cause}", call.site.place()), progress);
                Ok(CallDecision::unjudged(cause))
            }
            Err(error) => Err(anyhow::Error::from(error))
                .with_context(|| format!("stopped at {}, and can be resumed", call.site.place())),
        }
    }

    fn fail(&mut self, problem: &str, progress: &Progress) {
        self.summary.failures += 1;
        progress.suspend(|| output::error(problem));
    }
}
