use anyhow::Result;
use tacit_engine::{DEFAULT_PROBE, open_probe};

use crate::{Status, output};

/// Show a probe's card
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tacit inspect probes/mine")]
pub struct Args {
    /// A built-in name, a folder or a hub id
    #[arg(value_name = "PROBE", default_value = DEFAULT_PROBE)]
    name: String,
    /// The same, as other commands take it
    #[arg(long, conflicts_with = "name")]
    probe: Option<String>,
    /// Write its name, digest, threshold, backbone, taps, depth and card as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let bundle = open_probe(&self.probe.unwrap_or(self.name))?;
        if self.json {
            let mut summary = bundle.summary();
            summary["card"] = bundle.card().into();
            output::json_line(&summary)?;
        } else {
            bundle.card().lines().map(output::inert).try_for_each(output::line)?;
            output::line(format!("\nDigest: {}", bundle.digest()))?;
        }
        Ok(Status::Handled)
    }
}
