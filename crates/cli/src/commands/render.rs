use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use tacit_engine::{DEFAULT_PROBE, Model, open_probe};
use tacit_trajectory::{Finding, Json, Prompt, Trajectory};

use crate::{Status, input, output};

/// Show what the backbone reads
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tacit render run.json --json")]
pub struct Args {
    /// Files of trajectories; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// openai, responses, anthropic, gemini, langchain, sharegpt or otel
    #[arg(long, default_value = "auto")]
    format: tacit_trajectory::Format,
    /// Render for this probe's backbone
    #[arg(long, default_value = DEFAULT_PROBE)]
    probe: String,
    /// Render for this backbone: a built-in name, a folder or a hub id
    #[arg(long, conflicts_with = "probe")]
    model: Option<String>,
    /// Write {id, text, token_ids, warnings, findings} for each record
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Rendered {
    id: Json,
    #[serde(flatten)]
    prompt: Prompt,
    findings: Vec<Finding>,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let inputs = input::read_as(self.format, &self.files);
        let model = match &self.model {
            Some(name) => Model::open(name)?,
            None => Model::for_probe(&open_probe(&self.probe)?, None)?,
        };
        let render = |json: &Json| {
            Trajectory::from_json(json).and_then(|trajectory| {
                Ok((model.renderer().render(&trajectory)?, trajectory.findings()))
            })
        };
        let outcomes = inputs.iter().map(|input| Ok((input, input.read(render)?)));
        Ok(output::results(outcomes, self.json, |(input, (prompt, findings))| {
            if self.json {
                return output::json_line(&Rendered { id: input.id(), prompt, findings });
            }
            output::text(&prompt.text)?;
            output::warn(&input.place, &prompt.warnings);
            Ok(())
        })?)
    }
}
