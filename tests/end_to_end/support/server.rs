//! A `tacit serve` process on a free loopback port.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::thread;
use std::time::Duration;

use serde_json::Value;
use ureq::http::Request;

use super::{PROBE, command};

pub struct Server {
    process: Child,
    log: BufReader<ChildStderr>,
    pub address: String,
}

pub fn serve(flags: &[&str]) -> Command {
    command(&[&["serve", "--port", "0", "--probe", &PROBE], flags].concat())
}

impl Server {
    /// Serves the tiny probe with these flags, and waits until it can score.
    pub fn ready(flags: &[&str]) -> Self {
        Self::ready_from(&mut serve(flags))
    }

    pub fn ready_from(command: &mut Command) -> Self {
        let server = Self::listening(command);
        server.wait_until(|| server.get("/health/ready").0 == 200);
        server
    }

    /// Returns once the port is known, which may be before the probes have loaded.
    pub fn listening(command: &mut Command) -> Self {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap());
        let mut line = String::new();
        log.read_line(&mut line).unwrap();
        let entry: Value = serde_json::from_str(&line).expect(&line);
        let address = entry["message"]
            .as_str()
            .unwrap()
            .strip_prefix("Listening on http://")
            .unwrap()
            .to_owned();
        Self { process, log, address }
    }

    #[track_caller]
    pub fn wait_until(&self, condition: impl Fn() -> bool) {
        let pause = |_: &_| thread::sleep(Duration::from_millis(20));
        assert!((0..3000).inspect(pause).any(|_| condition()), "it never happened");
    }

    pub fn get(&self, route: &str) -> (u16, Value) {
        self.send("GET", route, &[], "")
    }

    pub fn post(&self, route: &str, body: &Value) -> (u16, Value) {
        self.send("POST", route, &[], &body.to_string())
    }

    pub fn send(
        &self,
        method: &str,
        route: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> (u16, Value) {
        let request =
            Request::builder().method(method).uri(format!("http://{}{route}", self.address));
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let mut response = agent().run(request.body(body).unwrap()).unwrap();
        let status = response.status().as_u16();
        assert_eq!(response.headers().contains_key("retry-after"), [429, 503].contains(&status));
        (status, serde_json::from_str(&response.body_mut().read_to_string().unwrap()).unwrap())
    }

    /// The value of one series, or zero if there is none yet.
    pub fn metric(&self, series: &str) -> f64 {
        let mut response = agent().get(format!("http://{}/metrics", self.address)).call().unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        let value = |line: &str| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok();
        text.lines().find_map(value).unwrap_or(0.0)
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Ends the process, and returns all that it logged.
    pub fn stop(mut self) -> String {
        self.signal("TERM");
        let mut log = String::new();
        self.log.read_to_string(&mut log).unwrap();
        log
    }
}

pub fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent()
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
