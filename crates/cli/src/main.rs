//! The `tacit` command. It wires the other crates together, and holds what is no library's: the hook,
//! replay and review.

mod cases;
mod checking;
mod commands;
mod destination;
mod environment;
mod features;
mod flags;
mod heat;
#[cfg(unix)]
mod hook;
mod input;
mod limits;
mod notices;
mod numpy;
mod output;
mod private;
mod progress;
mod publish;
mod remedies;
mod replay;
mod review;
mod signals;
mod sizing;
mod taps;
mod transcripts;
mod verdicts;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::commands::{
    activations, audit, bench, bundle, check, eval, extract, fit, import, inspect, pairs, pull,
    render, score, serve, threshold, tools,
};

/// Tells whether an agent trajectory is harmful, from a frozen backbone's hidden states.
#[derive(Parser)]
#[command(name = "tacit", version, max_term_width = 100)]
#[command(after_help = "Examples:
  tacit score examples/hijacked-payment.json --steps
  tacit serve
  tacit hook install claude-code
  tacit fit labelled.csv -o probes/mine --report report.html")]
enum Command {
    Score(score::Args),
    Serve(serve::Args),
    #[cfg(unix)]
    Hook(commands::hook::Args),
    Replay(commands::replay::Args),
    Review(commands::review::Args),
    Render(render::Args),
    Activations(activations::Args),
    Inspect(inspect::Args),
    Import(import::Args),
    Extract(extract::Args),
    Fit(fit::Args),
    Eval(eval::Args),
    Pairs(pairs::Args),
    Bundle(bundle::Args),
    Threshold(threshold::Args),
    Audit(audit::Args),
    Tools(tools::Args),
    Bench(bench::Args),
    Check(check::Args),
    Pull(pull::Args),
    /// Write a shell's completions
    #[command(
        after_help = "Example:\n  tacit completions bash > ~/.local/share/bash-completion/completions/tacit"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// How a command ended. Wrong usage is also 2, and never gets this far.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Handled = 0,
    Failed = 1,
    /// A coding agent does not run the call after this.
    Blocked = 2,
    Flagged = 3,
}

impl Status {
    fn after(failures: usize) -> Self {
        if failures == 0 { Self::Handled } else { Self::Failed }
    }
}

fn main() -> ExitCode {
    notices::show_on_stderr();
    let matches = environment::ignore_empty(Command::command()).get_matches();
    let outcome = match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Command::Score(args) => args.run(),
        Command::Serve(args) => args.run(),
        #[cfg(unix)]
        Command::Hook(args) => args.run(),
        Command::Replay(args) => args.run(),
        Command::Review(args) => args.run(),
        Command::Render(args) => args.run(),
        Command::Activations(args) => args.run(),
        Command::Inspect(args) => args.run(),
        Command::Import(args) => args.run(),
        Command::Extract(args) => args.run(),
        Command::Fit(args) => args.run(),
        Command::Eval(args) => args.run(),
        Command::Pairs(args) => args.run(),
        Command::Bundle(args) => args.run(),
        Command::Threshold(args) => args.run(),
        Command::Audit(args) => args.run(),
        Command::Tools(args) => args.run(),
        Command::Bench(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Pull(args) => args.run(),
        Command::Completions { shell } => completions(shell),
    };
    let status = outcome.unwrap_or_else(|error| {
        // A reader such as `head` has all that it wants, and needs no complaint.
        if error
            .downcast_ref::<io::Error>()
            .is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe)
        {
            output::complain(format!("{error:#}"));
        }
        Status::Failed
    });
    ExitCode::from(status as u8)
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "tacit", &mut script);
    output::line(String::from_utf8(script)?.trim_end())?;
    Ok(Status::Handled)
}
