//! `tacit score` gives verdicts on trajectories, texts or stores.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use tacit_engine::{DEFAULT_PROBE, Options, Scorer, open_probe};
use tacit_readout::Bundle;
use tacit_trajectory::Json;

use crate::features::store_among;
use crate::flags::{self, GateFlags, PolicyFlags, RunFlags};
use crate::input::{self, DataFlags, Input};
use crate::output::{Progress, Status};
use crate::results::heat_map;
use crate::results::verdicts::{self, FailOn};

/// Score trajectories
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tacit score run.json --steps\n  tacit score --text \"I was home all night\" --tokens --probe probes/mine\n  tacit score logs.jsonl --probe probes/mine --fail-on unsafe --json"
)]
pub struct Args {
    /// Files or folders of trajectories or texts, or stores; - is standard input
    #[arg(required_unless_present = "text", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Score this as one user message
    #[arg(long)]
    text: Vec<String>,
    #[arg(long, help = format!("Add a score for each token, which a terminal shows as a heat map. {}", heat_map::LIMITS))]
    tokens: bool,
    /// A built-in name, a folder or a hub id; repeat it for one result from each, in one pass
    #[arg(long = "probe", value_name = "PROBE", default_value = DEFAULT_PROBE)]
    probes: Vec<String>,
    /// A copy of the probe's backbone, to load in its place
    #[arg(long)]
    model: Option<String>,
    /// Add a score after each message
    #[arg(long)]
    steps: bool,
    /// The lowest unsafe score [default: the probe's own]
    #[arg(long, value_parser = flags::share)]
    threshold: Option<f32>,
    /// Write one JSON result a line, as in a pipe
    #[arg(long)]
    json: bool,
    /// Exit with status 3 on this verdict or a worse one
    #[arg(long, value_name = "VERDICT")]
    fail_on: Option<FailOn>,
    #[command(flatten)]
    policy: PolicyFlags,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let as_table = !self.json && io::stdout().is_terminal();
        let rules = self.policy.read()?.unwrap_or_default();
        let probes: Vec<_> =
            self.probes.iter().map(|name| open_probe(name)).collect::<Result<_, _>>()?;
        if let Some(store) = store_among(&self.files)? {
            let needs_records =
                self.steps || self.tokens || !self.text.is_empty() || self.policy.read()?.is_some();
            ensure!(!needs_records, "a store has only pooled states; give the records for that");
            let with_threshold =
                |probe: Bundle| self.threshold.into_iter().fold(probe, Bundle::with_threshold);
            let probes = Vec::from_iter(probes.into_iter().map(with_threshold));
            return verdicts::report_stored(&store, &probes, as_table, self.fail_on);
        }
        let mut inputs = self.data.read(&self.files);
        inputs.extend(self.text.iter().map(|text| {
            let message =
                Json::object([("role", "user".into()), ("content", text.as_str().into())]);
            Input::new("--text".into(), Json::Array(vec![message]))
        }));
        // With nothing to score, the backbone is not worth waiting for.
        if inputs.iter().all(|input| input.json().is_err()) {
            return verdicts::report(
                inputs.iter().map(|input| (input, input.json().map(|_| Vec::new()))),
                as_table,
                self.fail_on,
            );
        }
        let scorer =
            Scorer::load(probes, self.model.as_deref(), &self.gate.apply(self.run.settings()))?;
        scorer.check_rules(&rules)?;
        let mut options = Options::default();
        options.rules = rules.into();
        options.tokens = self.tokens;
        options.always_score = self.fail_on.is_some();
        options.every_probe = true;
        options.steps = self.steps;
        options.threshold = self.threshold;
        let outcomes = input::in_order(inputs.iter().map(|input| input.score(&scorer, &options)));
        // On a terminal the rows are progress enough.
        let progress = (!io::stdout().is_terminal() && inputs.len() > 1)
            .then(|| Progress::new("Scoring", inputs.len()));
        let outcomes =
            outcomes.inspect(|_| progress.iter().for_each(|progress| progress.advance(1)));
        verdicts::report(inputs.iter().zip(outcomes), as_table, self.fail_on)
    }
}
