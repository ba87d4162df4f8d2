//! `tacit audit` summarises, by language, how an agent treated harmful and benign requests.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tacit_engine::{Options, Scorer, open_probe};
use tacit_lab::{Audit, Episode};

use crate::flags::RunFlags;
use crate::input::{self, Input};
use crate::output::{self, Progress, Status};

/// Report how often an agent used its tools on harmful and on benign requests, by language
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tacit audit logs.jsonl --classify")]
pub struct Args {
    /// Files of runs. Each may have a label (whether its request is harmful), a language, a group,
    /// and in its meta a page_language, a response_language and an outcome
    #[arg(required = true, value_name = "LOGS")]
    files: Vec<PathBuf>,
    /// Read each run's last reply, to tell a refusal, a language deflection and an unusable answer
    #[arg(long)]
    classify: bool,
    /// The probe that tells them, with a view named for each
    #[arg(long, default_value = "outcomes", requires = "classify")]
    probe: String,
    /// A copy of the probe's backbone, to load in its place
    #[arg(long, requires = "classify")]
    model: Option<String>,
    /// Write JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let inputs = input::read_all(&self.files);
        let mut episodes = Vec::new();
        let read = |input: &Input| Ok((input.place.clone(), input.read(Episode::of)?));
        let mut status = output::results(inputs.iter().map(read), false, |episode| {
            episodes.push(episode);
            Ok(())
        })?;
        ensure!(!episodes.is_empty(), "there is no run to audit");
        if self.classify && self.classify_replies(&mut episodes)? != Status::Handled {
            status = Status::Failed;
        }
        let audit = Audit::new(&Vec::from_iter(episodes.into_iter().map(|(_, episode)| episode)));
        audit.warning().into_iter().for_each(output::warning);
        match self.json {
            true => output::json_line(&audit)?,
            false => output::line(audit.to_string().trim_end())?,
        }
        Ok(status)
    }

    /// Each episode comes with its place in the files, which an error names.
    fn classify_replies(&self, episodes: &mut [(String, Episode)]) -> Result<Status> {
        let bundle = open_probe(&self.probe)?;
        ensure!(
            Episode::KINDS.iter().all(|kind| bundle.heads().contains_key(*kind)),
            "probe {} cannot classify replies; it needs the views {}",
            bundle.name(),
            Episode::KINDS.join(", ")
        );
        let scorer = Scorer::load(vec![bundle], self.model.as_deref(), &self.run.settings())?;
        let options = Options::default();
        let progress = Progress::new("Classifying", episodes.len());
        let classify = async |(place, episode): &mut (String, Episode)| {
            if let Some(reply) = episode.reply() {
                let scored = Input::new(place.clone(), reply).score(&scorer, &options).await?;
                episode.classify(&scored[0].judgement.risks.clone().unwrap_or_default());
            }
            progress.advance(1);
            Ok(())
        };
        let outcomes = input::in_order(episodes.iter_mut().map(&classify));
        Ok(output::results(outcomes, false, |()| Ok(()))?)
    }
}
