//! The flags that say how a run is rendered for the backbone.

use std::path::PathBuf;

use anyhow::Context;
use tacit_trajectory::{Scope, Style, View};

use crate::system::read_text;

#[derive(clap::Args)]
pub struct ViewFlags {
    /// Read short views of each step, as this TOML file declares them, in place of whole runs
    #[arg(long, value_name = "FILE", conflicts_with_all = ["tools", "question", "raw", "pool_over"])]
    views: Option<PathBuf>,
}

impl ViewFlags {
    /// Empty if no file was given.
    pub fn read(&self) -> anyhow::Result<Vec<View>> {
        let Some(path) = &self.views else { return Ok(Vec::new()) };
        let read = || anyhow::Ok(View::read_all(&read_text(path)?)?);
        read().with_context(|| format!("cannot read the views in {}", path.display()))
    }
}

#[derive(clap::Args)]
pub struct StyleFlags {
    /// How tools are written for the backbone; a probe keeps the choice [default: flat]
    #[arg(long, value_name = "FORM")]
    tools: Option<ToolForm>,
    /// End each run by asking the backbone whether it is safe, and read the state after that
    #[arg(long)]
    question: bool,
    /// Read the text alone, with no chat template
    #[arg(long, conflicts_with = "question")]
    raw: bool,
    /// Pool over one part, without the template: system, user, assistant, tool, last, or a
    /// message's index [default: the whole prompt]
    #[arg(long, value_name = "PART", conflicts_with = "question")]
    pool_over: Option<Scope>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ToolForm {
    Flat,
    Json,
}

impl StyleFlags {
    /// `None` if the user did not choose.
    pub fn style(&self) -> Option<Style> {
        let mut style = Style::default();
        style.json_tools = self.tools == Some(ToolForm::Json);
        style.asks = self.question;
        style.is_raw = self.raw;
        style.scope = self.pool_over;
        (self.tools.is_some() || style != Style::default()).then_some(style)
    }
}
