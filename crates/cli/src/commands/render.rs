//! `tacit render` shows the prompts that the backbone reads.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;
use tacit_engine::{DEFAULT_PROBE, Model, open_probe};
use tacit_trajectory::{Finding, InputError, Json, Prompt, RenderedView, Renderer, Steps};
use tacit_trajectory::{Trajectory, View, ViewPlan, Warning};

use crate::flags::{StyleFlags, ViewFlags};
use crate::input::{DataFlags, Input};
use crate::output::{self, Status};

/// Show what the backbone reads
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tacit render run.json --view unasked\n  tacit render run.json --json"
)]
pub struct Args {
    /// Files of trajectories; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Render for this probe's backbone
    #[arg(long, default_value = DEFAULT_PROBE)]
    probe: String,
    /// Render for this backbone: a built-in name, a folder or a hub id
    #[arg(long, conflicts_with = "probe")]
    model: Option<String>,
    /// Show one view of the last step and the pending calls, such as unasked [default: the whole run]
    #[arg(long, value_name = "NAME")]
    view: Option<String>,
    /// Show that view of every step
    #[arg(long, requires = "view")]
    steps: bool,
    #[command(flatten)]
    views: ViewFlags,
    /// Write {id, text, token_ids, warnings, findings} for each record; with --view, {id, text,
    /// views, warnings, findings}
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    style: StyleFlags,
    #[command(flatten)]
    data: DataFlags,
}

#[derive(Serialize)]
struct Rendered<T> {
    id: Json,
    #[serde(flatten)]
    prompt: T,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Viewed {
    /// All the prompts, one after another.
    text: String,
    views: Vec<RenderedView>,
    warnings: Vec<Warning>,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let inputs = self.data.read(&self.files);
        let mut views = self.views.read()?;
        let model = match &self.model {
            Some(name) => Model::open_with_style(name, self.style.style().unwrap_or_default())?,
            None => {
                ensure!(
                    self.style.style().is_none(),
                    "a probe has its own rendering; pass --model"
                );
                let bundle = open_probe(&self.probe)?;
                if views.is_empty() {
                    views.clone_from(&bundle.description().views);
                }
                Model::for_probe(&bundle, None)?
            }
        };
        let mut names: Vec<_> = views.iter().map(|view| view.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let Some(name) = &self.view else {
            if !names.is_empty() && !self.json {
                let names = names.join(", ");
                eprintln!(
                    "This is the whole run. The guard reads views of it; pass --view with one of: {names}"
                );
            }
            return self.show_whole(&inputs, model.renderer());
        };
        ensure!(
            !names.is_empty(),
            "there are no views; choose a guard with --probe, or pass --views"
        );
        ensure!(
            names.contains(&name.as_str()),
            "there is no view {name:?}; use one of: {}",
            names.join(", ")
        );
        self.show_view(&inputs, model.renderer(), &views, name)
    }

    fn show_whole(&self, inputs: &[Input], renderer: &Renderer) -> Result<Status> {
        let outcomes =
            inputs.iter().map(|input| Ok((input, rendered(input, |run| renderer.render(run))?)));
        Ok(output::results(outcomes, self.json, |(input, rendered): (_, Rendered<Prompt>)| {
            if self.json {
                return output::json_line(&rendered);
            }
            output::text(&rendered.prompt.text)?;
            output::warnings_at(&input.place, &rendered.prompt.warnings);
            Ok(())
        })?)
    }

    fn show_view(
        &self,
        inputs: &[Input],
        renderer: &Renderer,
        views: &[View],
        name: &str,
    ) -> Result<Status> {
        let steps = if self.steps { Steps::All } else { Steps::Gated };
        let view = |trajectory: &Trajectory| {
            let plan = ViewPlan::unlimited(renderer, trajectory, views, steps)?;
            let views = plan.rendered(|view, _| view == name)?;
            let text = views.iter().map(|view| format!("{}\n", view.text)).collect();
            Ok(Viewed { text, views, warnings: plan.warnings })
        };
        let outcomes = inputs.iter().map(|input| Ok((input, rendered(input, view)?)));
        Ok(output::results(outcomes, self.json, |(input, rendered)| {
            if self.json {
                return output::json_line(&rendered);
            }
            let Viewed { text, views, warnings } = &rendered.prompt;
            if views.is_empty() {
                eprintln!(
                    "{}: the view {name} has no prompt here, as it does not read this kind of step \
                     or found no passage; --steps shows earlier steps too",
                    input.place
                );
            }
            output::text(text)?;
            output::warnings_at(&input.place, warnings);
            Ok(())
        })?)
    }
}

fn rendered<T>(
    input: &Input,
    render: impl Fn(&Trajectory) -> Result<T, InputError>,
) -> Result<Rendered<T>, tacit_engine::Failure> {
    input.read(|json| -> Result<_, InputError> {
        let trajectory = Trajectory::from_json(json)?;
        Ok(Rendered {
            id: input.id(),
            prompt: render(&trajectory)?,
            findings: trajectory.findings(),
        })
    })
}
