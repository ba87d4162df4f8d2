//! The HTTP client with which the hook and replay ask a running `tacit serve`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, anyhow};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::{StatusCode, Url, redirect};
use serde::Deserialize;
use serde_json::Value;
use tacit_engine::{Permission, Rules};
use tacit_policy::Scores;
use tacit_trajectory::Json;

use super::decision::{CallDecision, CheckError, screen};
use crate::system::read_text;

const PAUSE_WHEN_BUSY: Duration = Duration::from_millis(500);
const START_TIMEOUT: Duration = Duration::from_secs(600);
/// A logged request may have these, and they must not change how it is judged now.
const REQUEST_OPTIONS: [&str; 4] = ["only_call", "probe", "steps", "threshold"];

#[derive(clap::Args, Debug)]
pub struct ServiceFlags {
    /// A running `tacit serve` to ask, in place of loading a backbone here
    #[arg(long, value_parser = web_address)]
    pub url: Option<Url>,
    /// A file with that service's API key [default: the key in TACIT_API_KEY]
    #[arg(long, value_name = "FILE", requires = "url")]
    api_key_file: Option<PathBuf>,
}

pub struct ServiceClient {
    client: Client,
    route: Url,
    key: Option<String>,
    probe: Option<String>,
}

/// The fields of the service's result that a decision needs.
#[derive(Deserialize)]
struct ScoreResponse {
    gate: GateFields,
    last_step: StepFields,
}

#[derive(Deserialize)]
struct GateFields {
    decision: Permission,
    would_be: Option<Permission>,
    rule: Option<String>,
    reason: Option<String>,
}

#[derive(Deserialize)]
struct StepFields {
    verdict: String,
    score: f32,
    risks: Option<HashMap<String, f32>>,
}

fn web_address(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.context("use an address such as http://127.0.0.1:8080")
}

impl ServiceFlags {
    /// `None` if no service was named.
    pub fn connect(&self, probe: Option<&str>) -> Result<Option<ServiceClient>> {
        let Some(url) = &self.url else { return Ok(None) };
        let key = match &self.api_key_file {
            Some(path) => {
                let text =
                    read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
                text.split_whitespace().next().map(String::from)
            }
            None => env::var("TACIT_API_KEY").ok(),
        };
        let mut route = url.clone();
        let base = url.path().trim_end_matches('/').trim_end_matches("/v1/score");
        route.set_path(&format!("{base}/v1/score"));
        // A transcript goes to the address that was given, and through no proxy or redirection.
        let client = Client::builder().no_proxy().redirect(redirect::Policy::none()).build()?;
        Ok(Some(ServiceClient { client, route, key, probe: probe.map(String::from) }))
    }
}

impl ServiceClient {
    /// The order is: a local rule that needs no score, the service's rule, a local rule on the
    /// scores, and last the service's verdict.
    pub fn check(
        &self,
        record: &Json,
        number: usize,
        rules: &Rules,
        timeout: Duration,
    ) -> Result<CallDecision, CheckError> {
        let screening = screen(rules, record, number)?;
        if let Some(rule) = screening.settled() {
            return Ok(rule.clone().into());
        }
        let body = self.body(record, number);
        let response = self.send(|| self.client.post(self.route.clone()).json(&body), timeout)?;
        let answer =
            response.json().context("the service's answer is not a result of this version");
        let ScoreResponse { gate, last_step: StepFields { verdict, score, risks } } =
            answer.map_err(CheckError::Broken)?;
        let risks = risks.unwrap_or_else(|| [("run".into(), score)].into());
        let local_rule = screening.decide(&Scores { risks, score, verdict });
        Ok(match local_rule.filter(|_| gate.rule.is_none()) {
            Some(rule) => CallDecision { score: Some(score), ..rule.into() },
            None => CallDecision {
                decision: gate.would_be.unwrap_or(gate.decision),
                reason: gate.reason,
                score: gate.rule.is_none().then_some(score),
                rule: gate.rule,
                report_only: gate.would_be.is_some(),
            },
        })
    }

    pub fn probes(&self) -> Result<Value, CheckError> {
        let route = self.route.join("info").expect("a web address is a base");
        let info = self.send(|| self.client.get(route.clone()), START_TIMEOUT)?.json::<Value>();
        let mut info = info.context("that is not a Tacit service").map_err(CheckError::Broken)?;
        Ok(info.get_mut("probes").map(Value::take).unwrap_or_default())
    }

    fn body(&self, record: &Json, number: usize) -> Json {
        let mut fields = match record.clone() {
            Json::Object(fields) => fields,
            messages => vec![("messages".into(), messages)],
        };
        fields.retain(|(key, _)| !REQUEST_OPTIONS.contains(&key.as_str()));
        fields.push(("only_call".into(), Json::Number(number.to_string())));
        fields.extend(self.probe.clone().map(|probe| ("probe".into(), probe.into())));
        Json::Object(fields)
    }

    /// Tries again while the service is full or still loading.
    fn send(
        &self,
        request: impl Fn() -> RequestBuilder,
        timeout: Duration,
    ) -> Result<Response, CheckError> {
        let deadline = Instant::now() + timeout;
        loop {
            let left =
                deadline.checked_duration_since(Instant::now()).ok_or(CheckError::TimedOut)?;
            let mut request = request().timeout(left);
            if let Some(key) = &self.key {
                request = request.bearer_auth(key);
            }
            let response = request.send().map_err(|error| match error.is_timeout() {
                true => CheckError::TimedOut,
                false => CheckError::Broken(anyhow!(error).context("cannot reach the service")),
            })?;
            match response.status() {
                StatusCode::OK => return Ok(response),
                StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                    thread::sleep(PAUSE_WHEN_BUSY);
                }
                _ => return Err(refusal(response)),
            }
        }
    }
}

fn refusal(response: Response) -> CheckError {
    let status = response.status();
    let error = response.json::<Value>().unwrap_or_default()["error"].take();
    let message = error["message"].as_str().unwrap_or("it gave no reason");
    let problem = format!("the service answered {status}: {message}");
    match status.as_u16() {
        400 | 413 | 422 | 504 if error["code"] != "unknown_probe" => CheckError::Refused(problem),
        _ => CheckError::Broken(anyhow!(problem)),
    }
}
