//! Answers a host's payload within the timeout. A failure asks the user, and never allows the call.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serde_json::json;
use tacit_engine::Rules;

use crate::checking::{self, CallDecision, CheckerFlags};
use crate::hook::background::{Address, CheckRequest};
use crate::hook::{Event, Payload};
use crate::output::remedies::with_flags;
use crate::output::{self, Status};

pub const DEFAULT_PROBE: &str = "large";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(25);
const MAX_PAYLOAD_BYTES: u64 = 32 << 20;

#[derive(clap::Args)]
pub struct HookFlags {
    /// Give up and ask after this long; keep it under the host's own limit [default: 25, or 120 when installed]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// The background process leaves after this long without a call
    #[arg(long, env = "TACIT_IDLE_SECONDS", value_name = "SECONDS", value_parser = seconds, default_value = "1800")]
    idle_seconds: Duration,
    #[command(flatten)]
    pub checker: CheckerFlags,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds| 0.0 < seconds && seconds <= 604_800.0);
    seconds.map(Duration::from_secs_f64).ok_or("use a number of seconds above 0, up to a week")
}

impl HookFlags {
    pub fn answer(self) -> Result<Status> {
        let timeout = self.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let deadline = Instant::now() + timeout;
        let (payload, text) = match read_input() {
            Ok((Event::Call(payload), text)) => (payload, text),
            Ok((Event::Other(why), _)) => {
                output::warning(why);
                output::json_line(&json!({}))?;
                return Ok(Status::Handled);
            }
            Err(error) => {
                output::error(format!("Tacit cannot read the hook's payload: {error:#}"));
                return Ok(Status::Blocked);
            }
        };
        let host = payload.host;
        let report_only = self.checker.gate.report_only;
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(self.decide(&payload, text, deadline)));
        let received = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        let outcome = received.unwrap_or_else(|cause| Err(match cause {
            RecvTimeoutError::Timeout => anyhow!(
                "the guard did not answer within {timeout:?}; it may be loading, or the call may be long"
            ),
            RecvTimeoutError::Disconnected => anyhow!("the check stopped unexpectedly"),
        }));
        let decision = outcome
            .unwrap_or_else(|error| CallDecision::unjudged(with_flags(&format!("{error:#}."))));
        if report_only || decision.report_only {
            decision.reason.iter().for_each(|why| output::warning(format!("not enforced: {why}")));
            output::json_line(&json!({}))?;
        } else {
            output::json_line(&host.answer(&decision))?;
        }
        Ok(Status::Handled)
    }

    fn decide(&self, payload: &Payload, text: String, deadline: Instant) -> Result<CallDecision> {
        let (rules, policy) = self.checker.policy.read_with_text()?.unwrap_or_default();
        // A decision in the log needs its context, even if a rule made it.
        if !self.checker.log.is_on()
            && let Some(rule) = checking::screen(&rules, &payload.call_alone()?, 0)?.settled()
        {
            return Ok(rule.clone().into());
        }
        let time_left = || deadline.saturating_duration_since(Instant::now());
        if !self.checker.is_remote() {
            return self.address()?.check(CheckRequest {
                payload: text,
                policy,
                timeout: time_left(),
            });
        }
        let service = self.checker.open(DEFAULT_PROBE, &rules)?;
        let (record, number) = payload.run()?;
        Ok(service.check(&record, number, &Arc::new(rules), time_left())?)
    }

    pub fn serve_in_background(&self) -> Result<Status> {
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
