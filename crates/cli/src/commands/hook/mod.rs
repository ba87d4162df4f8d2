//! `tacit hook` is the hook of a coding agent, and its subcommands manage that hook.

mod answer;
mod manage;

use std::env;

use anyhow::Result;
use clap::FromArgMatches;

use self::answer::HookFlags;
use crate::output::Status;

/// Guard a coding agent: Claude Code, Codex or Gemini CLI
///
/// With no subcommand, this is the hook itself. It reads the host's payload from standard input,
/// and writes its answer to standard output.
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:
  tacit hook install claude-code
  tacit hook install codex --project --url https://tacit.example.com"
)]
pub struct Args {
    #[command(subcommand)]
    command: Option<manage::Command>,
    #[command(flatten)]
    hook: HookFlags,
    /// Take no flag from a TACIT_ variable, since a project's files may set them
    #[arg(long)]
    ignore_env: bool,
    /// Be the background process
    #[arg(long, hide = true)]
    background: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let hook = if self.ignore_env { Self::without_env()?.hook } else { self.hook };
        match self.command {
            Some(command) => command.run(),
            None if self.background => hook.serve_in_background(),
            None => hook.answer(),
        }
    }

    fn without_env() -> Result<Self> {
        let command = <Self as clap::Args>::augment_args(clap::Command::new("hook"));
        let matches =
            command.mut_args(|flag| flag.env(None)).get_matches_from(env::args_os().skip(1));
        Ok(Self::from_arg_matches(&matches)?)
    }
}
