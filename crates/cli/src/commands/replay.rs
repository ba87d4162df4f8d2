//! `tacit replay` applies the gate to every call in past logs.

use std::path::{self, PathBuf};

use anyhow::{Context, Result};
use tacit_engine::DEFAULT_PROBE;

use crate::checking::CheckerFlags;
use crate::output::{self, Status};
use crate::replay::{Checkpoint, LogFile, Replay};
use crate::results::{Force, output_path};
use crate::system::private;

/// Show what the gate would have done at every call in past logs. If stopped, the same command resumes
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tacit replay logs/ --probe large --policy policy.toml --report replay.html
  tacit replay ~/.claude/projects --url http://127.0.0.1:8080 --json")]
pub struct Args {
    /// Files or folders of logs and transcripts, gzipped or not; - is standard input
    #[arg(required = true, value_name = "LOGS")]
    paths: Vec<PathBuf>,
    /// Write one line of JSON for each call
    #[arg(long)]
    json: bool,
    /// Also write one self-contained page
    #[arg(long, value_name = "FILE.html", value_parser = |path: &str| output_path(path, &["html", "htm"]))]
    report: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    checker: CheckerFlags,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        self.force.check(&self.report)?;
        let (rules, policy) = self.checker.policy.read_with_text()?.unwrap_or_default();
        let mut logs = LogFile::find(&self.paths)?;
        logs.retain(|log| !log.is_stray_decision_log());
        let checker = self.checker.open(DEFAULT_PROBE, &rules)?;
        let paths: Vec<_> = self.paths.iter().flat_map(path::absolute).collect();
        let checkpoint =
            Checkpoint::open((paths, policy, self.checker.identity(), checker.probes()?));
        let mut checkpoint = checkpoint.unwrap_or_else(|error| {
            output::warning(format!("this replay cannot be resumed: {error:#}"));
            Checkpoint::default()
        });
        if checkpoint.earlier_calls() > 0 {
            eprintln!("Resuming after {} calls", checkpoint.earlier_calls());
        }
        let summary = Replay::new(checker, rules, &mut checkpoint, self.json).run(&logs)?;
        if let Some(path) = &self.report {
            let written = private::replace(path, summary.to_html().as_bytes());
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        match self.json {
            true => eprintln!("{}", summary.headline()),
            false => output::line(&summary)?,
        }
        checkpoint.discard();
        Ok(Status::after(summary.failures))
    }
}
