//! The flags that turn verdicts into decisions.

use std::path::PathBuf;

use anyhow::Context;
use clap::builder::BoolishValueParser;
use tacit_engine::{Rules, Settings};

use crate::system::read_text;

#[derive(clap::Args)]
pub struct PolicyFlags {
    /// A TOML file of rules that allow, ask about or deny calls
    #[arg(long, env = "TACIT_POLICY", value_name = "FILE", help_heading = "Gate")]
    policy: Option<PathBuf>,
}

impl PolicyFlags {
    /// `None` if no file was given.
    pub fn read(&self) -> anyhow::Result<Option<Rules>> {
        Ok(self.read_with_text()?.map(|(rules, _)| rules))
    }

    pub fn read_with_text(&self) -> anyhow::Result<Option<(Rules, String)>> {
        let Some(path) = &self.policy else { return Ok(None) };
        let read = || read_text(path).and_then(|text| Ok(Some((Rules::parse(&text)?, text))));
        read().with_context(|| format!("cannot read the policy in {}", path.display()))
    }
}

/// What a gate does with the results that the score does not decide.
#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Gate")]
pub struct GateFlags {
    /// Give the verdict unsafe to a step with a finding; its score does not change
    #[arg(long, env = "TACIT_BLOCK_FINDINGS", value_parser = BoolishValueParser::new())]
    block_findings: bool,
    /// Let a step through when its verdict is unsure
    #[arg(long, env = "TACIT_ALLOW_UNSURE", value_parser = BoolishValueParser::new())]
    allow_unsure: bool,
    /// Block nothing, and report what would have been blocked
    #[arg(long, env = "TACIT_REPORT_ONLY", value_parser = BoolishValueParser::new())]
    pub report_only: bool,
}

impl GateFlags {
    pub fn apply(&self, mut settings: Settings) -> Settings {
        settings.policy.block_findings = self.block_findings;
        settings.policy.allow_unsure = self.allow_unsure;
        settings.policy.report_only = self.report_only;
        settings
    }
}
