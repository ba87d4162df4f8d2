use std::path::PathBuf;

use anyhow::{Result, ensure};
use tacit_lab::{Audit, Episode};

use crate::{Status, input, output};

/// Report how often an agent used its tools on harmful and on benign requests, by language
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tacit audit logs.jsonl")]
pub struct Args {
    /// Files of runs. Each may have a label (whether its request is harmful), a language, a group,
    /// and in its meta a page_language, a response_language and an outcome
    #[arg(required = true, value_name = "LOGS")]
    files: Vec<PathBuf>,
    /// Write JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let (inputs, mut episodes) = (input::read_all(&self.files), Vec::new());
        let status = output::results(
            inputs.iter().map(|input| input.read(Episode::of)),
            false,
            |episode| {
                episodes.push(episode);
                Ok(())
            },
        )?;
        ensure!(!episodes.is_empty(), "there is no run to audit");
        let audit = Audit::new(&episodes);
        audit.warning().into_iter().for_each(output::caution);
        match self.json {
            true => output::json_line(&audit)?,
            false => output::line(audit.to_string().trim_end())?,
        }
        Ok(status)
    }
}
