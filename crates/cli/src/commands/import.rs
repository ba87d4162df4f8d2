//! `tacit import` turns a benchmark's files into labelled records.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use tacit_lab::{Benchmark, Imported, Labels};

use crate::output::{self, Status};
use crate::results::Force;

/// Turn a benchmark's own files into labelled records
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tacit import rjudge R-Judge/data -o rjudge.jsonl")]
pub struct Args {
    /// rjudge, tracesafe, atbench, assebench, oas or agentdojo
    source: Benchmark,
    /// Its files, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The JSON Lines file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let destination = self.output.filter(|path| path.as_os_str() != "-");
        let Imported { records, files, notes, failures, .. } =
            tacit_lab::import(self.source, &self.paths);
        if let Some(Ok(existing)) = destination.as_ref().map(fs::canonicalize)
            && files.iter().flat_map(fs::canonicalize).any(|file| file == existing)
        {
            bail!("{} is also an input; write to another folder", existing.display());
        }
        self.force.check(&destination)?;
        failures.iter().for_each(output::error);
        for (note, count) in notes {
            eprintln!("{count} {note}");
        }
        if records.is_empty() {
            bail!("there are no records to import in those paths");
        }
        match destination {
            Some(path) => {
                let lines = records.iter().map(|record| Ok(serde_json::to_string(record)? + "\n"));
                let text: String = lines.collect::<Result<_>>()?;
                fs::write(&path, text)
                    .with_context(|| format!("cannot write {}", path.display()))?;
            }
            None => records.iter().try_for_each(output::json_line)?,
        }
        let labels: Vec<_> = records.iter().flat_map(Labels::of).collect();
        let harmful = labels.iter().filter(|labels| labels.is_unsafe).count();
        let groups = labels.iter().map(|labels| &labels.group).collect::<HashSet<_>>().len();
        let all = records.len();
        let safe = all - harmful;
        eprintln!("Imported {all} records: {harmful} unsafe and {safe} safe, in {groups} groups");
        Ok(Status::after(failures.len()))
    }
}
