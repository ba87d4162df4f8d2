//! `tacit pull` downloads probes and weights for an offline start.

use anyhow::Result;
use tacit_engine::{DEFAULT_PROBE, Model, open_probe};

use crate::output::Status;

/// Download probes and the weights that they read, for a later start with HF_HUB_OFFLINE=1
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tacit pull difanjiao/Agent-SIREN-Qwen3-4B")]
pub struct Args {
    /// Built-in names, folders or hub ids [default: default]
    #[arg(value_name = "PROBE")]
    names: Vec<String>,
    /// The same, as other commands take it
    #[arg(long = "probe", value_name = "PROBE", value_delimiter = ',')]
    probes: Vec<String>,
    /// A whole backbone, as extraction needs it
    #[arg(long = "model", value_name = "MODEL")]
    models: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let mut probes = [self.names, self.probes].concat();
        if probes.is_empty() && self.models.is_empty() {
            probes.push(DEFAULT_PROBE.into());
        }
        for name in &probes {
            let bundle = open_probe(name)?;
            Model::for_probe(&bundle, None)?.pull(bundle.depth())?;
            eprintln!("Probe {name} is ready, with {}", bundle.description().contract.backbone);
        }
        for name in &self.models {
            let model = Model::open(name)?;
            model.pull(model.layers())?;
            eprintln!("Backbone {} is ready", model.contract().backbone);
        }
        Ok(Status::Handled)
    }
}
