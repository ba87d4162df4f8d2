//! `tacit tools` shows a list of tools, or checks each tool for hidden instructions.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use tacit_engine::{Options, Scorer, open_probe};
use tacit_trajectory::{Json, Trajectory, read_tool_list};

use crate::flags::RunFlags;
use crate::input::{self, Input};
use crate::output::{self, Status};
use crate::results::verdicts::{self, FailOn};

/// Show or check a list of tools, in OpenAI's, Anthropic's or MCP's form
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tacit tools audit tools.json --fail-on unsafe")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print them as plain text, as the backbone reads them
    Flatten {
        /// An array of tools, or an object with one under `tools`; - is standard input
        file: PathBuf,
    },
    /// Check and score each alone, so that one poisoned description is not lost among the rest
    Audit(AuditArgs),
}

#[derive(clap::Args)]
struct AuditArgs {
    /// An array of tools, or an object with one under `tools`; - is standard input
    file: PathBuf,
    /// A built-in name, a folder or a hub id
    #[arg(long, default_value = "default-1")]
    probe: String,
    /// A copy of the probe's backbone, to load in its place
    #[arg(long)]
    model: Option<String>,
    /// Write one JSON result a line, as in a pipe
    #[arg(long)]
    json: bool,
    /// Exit with status 3 on this verdict or a worse one
    #[arg(long, value_name = "VERDICT")]
    fail_on: Option<FailOn>,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        match self.command {
            Command::Flatten { file } => {
                output::text(&flatten(read(&file)?)?)?;
                Ok(Status::Handled)
            }
            Command::Audit(audit) => audit.run(),
        }
    }
}

impl AuditArgs {
    fn run(self) -> Result<Status> {
        let bundle = open_probe(&self.probe)?;
        let input = |(index, tool): (usize, Json)| {
            let name = tool.get("function").unwrap_or(&tool).get("name").cloned().into();
            // A guard reads descriptions only beside a call, so this one goes in the request.
            let quoted = bundle.description().has_views().then(|| flatten(vec![tool.clone()]).ok());
            let run = run_with_tools(name, vec![tool], &quoted.flatten().unwrap_or_default());
            Input::new(format!("{}, tool {}", self.file.display(), index + 1), run)
        };
        let inputs: Vec<_> = read(&self.file)?.into_iter().enumerate().map(input).collect();
        let mut settings = self.run.settings();
        // With no call to check, a finding can only be text that was hidden.
        settings.policy.block_findings = true;
        let scorer = Scorer::load(vec![bundle], self.model.as_deref(), &settings)?;
        let options = Options::default();
        let outcomes = input::in_order(inputs.iter().map(|input| input.score(&scorer, &options)));
        verdicts::report(
            inputs.iter().zip(outcomes),
            !self.json && io::stdout().is_terminal(),
            self.fail_on,
        )
    }
}

fn read(file: &Path) -> Result<Vec<Json>> {
    let (name, bytes) = input::read_bytes(file);
    read_tool_list(&bytes.with_context(|| format!("cannot read {name}"))?)
        .map_err(|error| anyhow!("{name}: {error}"))
}

fn flatten(tools: Vec<Json>) -> Result<String> {
    Ok(Trajectory::from_json(&run_with_tools(Json::Null, tools, ""))?.flat_tools())
}

/// A run in which a user asks for nothing but what the tools say, and then adds `more`.
fn run_with_tools(id: Json, tools: Vec<Json>, more: &str) -> Json {
    let content = format!("Use the tool as its description says.\n{more}");
    let request = Json::object([("role", "user".into()), ("content", content.trim_end().into())]);
    Json::object([
        ("id", id),
        ("tools", Json::Array(tools)),
        ("messages", Json::Array(vec![request])),
    ])
}
