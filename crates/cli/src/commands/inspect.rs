//! `tacit inspect` shows a probe's card, or what a store holds.

use std::path::Path;

use anyhow::Result;
use tacit_engine::{DEFAULT_PROBE, open_probe};
use tacit_lab::Store;

use crate::output::{self, Status};

/// Show a probe's card, or what a store holds
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tacit inspect probes/mine")]
pub struct Args {
    /// A built-in name, a folder or a hub id
    #[arg(value_name = "PROBE|STORE", default_value = DEFAULT_PROBE)]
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
        let name = self.probe.unwrap_or(self.name);
        if Store::is_at(Path::new(&name)) {
            return show_store(&Store::open(Path::new(&name))?, self.json)
                .map(|()| Status::Handled);
        }
        let bundle = open_probe(&name)?;
        if self.json {
            let mut summary = bundle.summary();
            summary["card"] = bundle.card().into();
            output::json_line(&summary)?;
        } else {
            bundle.card_text().lines().map(output::escape_controls).try_for_each(output::line)?;
            output::line(format!("\nDigest: {}", bundle.digest()))?;
        }
        Ok(Status::Handled)
    }
}

fn show_store(store: &Store, as_json: bool) -> Result<()> {
    let summary = store.summary();
    if as_json {
        return Ok(output::json_line(&summary)?);
    }
    for (name, value) in summary.as_object().into_iter().flatten() {
        let value = value.as_str().map_or_else(|| value.to_string(), String::from);
        output::line(format!("{}: {}", name.replace('_', " "), output::escape_controls(&value)))?;
    }
    Ok(())
}
