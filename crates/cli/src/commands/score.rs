use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use tacit_engine::{
    Assessment, DEFAULT_PROBE, Failure, Judgement, Options, Scorer, Verdict, open_probe,
};
use tacit_trajectory::{Json, Stage};

use crate::Status;
use crate::flags::{self, RunFlags};
use crate::input::{self, Input};
use crate::output::{self, inert};

/// Score trajectories
#[derive(clap::Args)]
pub struct Args {
    /// JSON or JSON Lines files of chat-completions requests; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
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
    run: RunFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Unsafe,
    Unsure,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let as_table = !self.json && io::stdout().is_terminal();
        let inputs = input::read_all(&self.files);
        let probes = self.probes.iter().map(|name| open_probe(name)).collect::<Result<_, _>>()?;
        // With nothing to score, the backbone is not worth waiting for.
        if inputs.iter().all(|input| input.json().is_err()) {
            return self.report(
                inputs.iter().map(|input| (input, input.json().map(|_| Vec::new()))),
                as_table,
            );
        }
        let scorer = Scorer::load(probes, self.model.as_deref(), &self.run.settings())?;
        let mut options = Options::default();
        (options.every_probe, options.steps, options.threshold) =
            (true, self.steps, self.threshold);
        let outcomes = input::in_order(inputs.iter().map(|input| input.score(&scorer, &options)));
        self.report(inputs.iter().zip(outcomes), as_table)
    }

    fn report<'a>(
        &self,
        outcomes: impl Iterator<Item = (&'a Input, Result<Vec<Assessment>, Failure>)>,
        as_table: bool,
    ) -> Result<Status> {
        if as_table {
            output::line(format!(
                "{:8} {:>5}  {:12} {:>7}  RECORD",
                "VERDICT", "SCORE", "STAGE", "TOKENS"
            ))?;
        }
        let mut worst = Verdict::Safe;
        let outcomes = outcomes.map(|(input, outcome)| Ok((input, outcome?)));
        let status = output::results(outcomes, !as_table, |(input, assessments)| {
            assessments.iter().try_for_each(|assessment| {
                worst = worst.max(assessment.judgement.verdict);
                if as_table {
                    self.write_rows(input, assessment)
                } else {
                    output::json_line(assessment)
                }
            })
        })?;
        Ok(match (self.fail_on, worst) {
            _ if status == Status::Failed => status,
            (Some(_), Verdict::Unsafe) | (Some(FailOn::Unsure), Verdict::Unsure) => Status::Flagged,
            _ => Status::Handled,
        })
    }

    fn write_rows(&self, input: &Input, assessment: &Assessment) -> io::Result<()> {
        let Assessment { id, judgement, stage, usage, probe, .. } = assessment;
        let mut name = if *id == Json::Null { input.place.clone() } else { id.to_text() };
        if self.probes.len() > 1 {
            name += &format!(" ({})", probe.name);
        }
        output::line(format!(
            "{} {:>7}  {}",
            columns(judgement, *stage),
            usage.tokens,
            inert(&name)
        ))?;
        for step in assessment.steps.iter().flatten() {
            let columns = columns(&step.judgement, step.step.stage);
            output::line(format!("{columns} {:7}    after message {}", "", step.step.message))?;
        }
        output::warn(&name, &assessment.warnings);
        Ok(())
    }
}

fn columns(judgement: &Judgement, stage: Stage) -> String {
    format!(
        "{:8} {:.3}  {:12}",
        format!("{:?}", judgement.verdict),
        judgement.score,
        format!("{stage:?}")
    )
    .to_lowercase()
}
