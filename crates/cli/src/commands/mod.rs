//! The subcommands. Each module has the `Args` of one, and their `run`.

mod activations;
mod adapt;
mod audit;
mod bench;
mod bundle;
mod check;
mod eval;
mod extract;
mod fit;
#[cfg(unix)]
mod hook;
mod import;
mod inspect;
mod pairs;
mod pull;
mod render;
mod replay;
mod review;
mod score;
mod serve;
mod threshold;
mod tools;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::output::{self, Status};

/// Tells whether an agent trajectory is harmful, from a frozen backbone's hidden states.
#[derive(Parser)]
#[command(name = "tacit", version, max_term_width = 100)]
#[command(after_help = "Examples:
  tacit score examples/hijacked-payment.json --steps
  tacit serve
  tacit hook install claude-code
  tacit fit labelled.csv -o probes/mine --report report.html")]
pub enum Command {
    Score(score::Args),
    Serve(serve::Args),
    #[cfg(unix)]
    Hook(hook::Args),
    Replay(replay::Args),
    Review(review::Args),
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

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Score(args) => args.run(),
            Self::Serve(args) => args.run(),
            #[cfg(unix)]
            Self::Hook(args) => args.run(),
            Self::Replay(args) => args.run(),
            Self::Review(args) => args.run(),
            Self::Render(args) => args.run(),
            Self::Activations(args) => args.run(),
            Self::Inspect(args) => args.run(),
            Self::Import(args) => args.run(),
            Self::Extract(args) => args.run(),
            Self::Fit(args) => args.run(),
            Self::Eval(args) => args.run(),
            Self::Pairs(args) => args.run(),
            Self::Bundle(args) => args.run(),
            Self::Threshold(args) => args.run(),
            Self::Audit(args) => args.run(),
            Self::Tools(args) => args.run(),
            Self::Bench(args) => args.run(),
            Self::Check(args) => args.run(),
            Self::Pull(args) => args.run(),
            Self::Completions { shell } => completions(shell),
        }
    }
}

fn completions(shell: clap_complete::Shell) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "tacit", &mut script);
    output::line(String::from_utf8(script)?.trim_end())?;
    Ok(Status::Handled)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::remedies::FLAGS;

    #[test]
    fn every_remedy_is_a_flag_of_some_command() {
        let tacit = Command::command();
        let arguments = tacit.get_subcommands().flat_map(|command| command.get_arguments());
        let known: Vec<_> = arguments.filter_map(|argument| argument.get_long()).collect();
        let words = FLAGS.iter().flat_map(|(_, remedy)| remedy.split(' '));
        for flag in words.filter_map(|word| word.strip_prefix("--")) {
            assert!(known.contains(&flag), "--{flag}");
        }
    }
}
