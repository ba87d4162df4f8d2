mod manage;

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, anyhow};
use clap::FromArgMatches;
use serde_json::json;
use tacit_engine::Rules;

use crate::checking::{self, CheckerFlags, Ruling};
use crate::hook::background::{Address, Check};
use crate::hook::{Event, Payload};
use crate::remedies::with_flags;
use crate::{Status, output};

const DEFAULT_PROBE: &str = "large";
const MAX_PAYLOAD_BYTES: u64 = 32 << 20;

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
    hook: Hook,
    /// Take no flag from a TACIT_ variable, since a project's files may set them
    #[arg(long)]
    ignore_env: bool,
    /// Be the background process
    #[arg(long, hide = true)]
    background: bool,
}

#[derive(clap::Args)]
struct Hook {
    /// Give up and ask after this long; keep it under the host's own limit [default: 25, or 120 when installed]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The background process leaves after this long without a call
    #[arg(long, env = "TACIT_IDLE_SECONDS", value_name = "SECONDS", value_parser = seconds, default_value = "1800")]
    idle_seconds: Duration,
    #[command(flatten)]
    checker: CheckerFlags,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds| 0.0 < seconds && seconds <= 604_800.0);
    seconds.map(Duration::from_secs_f64).ok_or("use a number of seconds above 0, up to a week")
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let hook = if self.ignore_env { Self::without_env()?.hook } else { self.hook };
        match self.command {
            Some(command) => command.run(),
            None if self.background => hook.be_background(),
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

impl Hook {
    fn answer(self) -> Result<Status> {
        let timeout = self.timeout.unwrap_or(Duration::from_secs(25));
        let deadline = Instant::now() + timeout;
        let (payload, text) = match read_input() {
            Ok((Event::Call(payload), text)) => (payload, text),
            Ok((Event::Other(why), _)) => {
                output::caution(why);
                output::json_line(&json!({}))?;
                return Ok(Status::Handled);
            }
            Err(error) => {
                output::complain(format!("Tacit cannot read the hook's payload: {error:#}"));
                return Ok(Status::Blocked);
            }
        };
        let host = payload.host;
        let report_only = self.checker.gate.report_only;
        let (sender, ruling) = mpsc::channel();
        thread::spawn(move || sender.send(self.rule(&payload, text, deadline)));
        let ruling = ruling.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        let ruling = ruling.unwrap_or_else(|cause| Err(match cause {
            RecvTimeoutError::Timeout => anyhow!(
                "the guard did not answer within {timeout:?}; it may be loading, or the call may be long"
            ),
            RecvTimeoutError::Disconnected => anyhow!("the check stopped unexpectedly"),
        }));
        let ruling =
            ruling.unwrap_or_else(|error| Ruling::unjudged(with_flags(&format!("{error:#}."))));
        if report_only || ruling.report_only {
            ruling.reason.iter().for_each(|why| output::caution(format!("not enforced: {why}")));
            output::json_line(&json!({}))?;
        } else {
            output::json_line(&host.answer(&ruling))?;
        }
        Ok(Status::Handled)
    }

    fn rule(&self, payload: &Payload, text: String, deadline: Instant) -> Result<Ruling> {
        let (rules, policy) = self.checker.policy.read_with_text()?.unwrap_or_default();
        // A decision in the log needs its context, even if a rule made it.
        if !self.checker.log.is_on()
            && let Some(rule) = checking::screen(&rules, &payload.call_alone()?, 0)?.settled()
        {
            return Ok(rule.clone().into());
        }
        let patience = || deadline.saturating_duration_since(Instant::now());
        if !self.checker.is_remote() {
            return self.address()?.check(Check { payload: text, policy, patience: patience() });
        }
        let service = self.checker.open(DEFAULT_PROBE, &rules)?;
        let (record, number) = payload.run()?;
        Ok(service.check(&record, number, &Arc::new(rules), patience())?)
    }

    fn be_background(&self) -> Result<Status> {
        let probe = self.checker.probe.as_deref().unwrap_or(DEFAULT_PROBE);
        let load = || self.checker.open(DEFAULT_PROBE, &Rules::default());
        self.address()?.serve(probe, self.idle_seconds, load)?;
        Ok(Status::Handled)
    }

    fn address(&self) -> Result<Address> {
        Address::of((self.checker.identity(), self.idle_seconds))
    }
}

fn read_input() -> Result<(Event, String)> {
    let mut text = String::new();
    io::stdin().take(MAX_PAYLOAD_BYTES + 1).read_to_string(&mut text)?;
    anyhow::ensure!(text.len() as u64 <= MAX_PAYLOAD_BYTES, "it is over {MAX_PAYLOAD_BYTES} bytes");
    Ok((Event::read(text.as_bytes())?, text))
}
