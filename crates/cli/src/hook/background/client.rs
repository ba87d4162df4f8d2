//! Sends requests to a background process, and starts one if there is none.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;

use super::address::Address;
use super::protocol::{CheckRequest, ProcessStatus, Request};
use crate::checking::CallDecision;
use crate::system::private;

const POLL: Duration = Duration::from_millis(10);
/// The time allowed for a request that needs no backbone.
const CONTROL_TIMEOUT: Duration = Duration::from_secs(5);

impl Address {
    /// This has no timeout of its own, so the caller must enforce one.
    pub fn check(&self, check: CheckRequest) -> Result<CallDecision> {
        let request = Request::Check(check);
        let ask = || {
            anyhow::Ok(exchange::<Result<CallDecision, String>>(self.connect_or_start()?, &request))
        };
        // The first process may have been about to exit, so a broken connection is tried once more.
        let answer = match ask()? {
            Ok(answer) => answer,
            Err(_) => ask()?.with_context(|| self.exit_message())?,
        };
        answer.map_err(|problem| anyhow!(problem))
    }

    /// `None` if no process is there.
    pub fn status(&self) -> Option<ProcessStatus> {
        self.send_control(&Request::Status)
    }

    /// Returns once the process has let go of its socket.
    pub fn stop(&self) -> Option<ProcessStatus> {
        self.send_control(&Request::Stop)
    }

    fn send_control(&self, request: &Request) -> Option<ProcessStatus> {
        let stream = self.connect().ok()?;
        stream.set_read_timeout(Some(CONTROL_TIMEOUT)).ok()?;
        exchange(stream, request).ok()
    }

    fn connect(&self) -> io::Result<UnixStream> {
        self.at_socket(|path| UnixStream::connect(path))
    }

    fn connect_or_start(&self) -> Result<UnixStream> {
        let mut child: Option<Child> = None;
        loop {
            if let Ok(stream) = self.connect() {
                return Ok(stream);
            }
            match child.as_mut().map(Child::try_wait).transpose()? {
                Some(None) => {}
                Some(Some(status)) if !status.success() => bail!(self.exit_message()),
                // A child that exited cleanly found another process's lock, and that one may be
                // exiting.
                _ => child = Some(self.start().context("cannot start the background process")?),
            }
            thread::sleep(POLL);
        }
    }

    /// Runs this command again with `--background`. The child inherits no pipes, since a host waits
    /// for whatever holds its hook's pipes.
    fn start(&self) -> io::Result<Child> {
        let log = private::open(&self.file("log"))?;
        let mut command = Command::new(env::current_exe()?);
        command.args(env::args_os().skip(1)).arg("--background").process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn()
    }

    fn exit_message(&self) -> String {
        let log = self.file("log");
        let text = fs::read_to_string(&log).unwrap_or_default();
        let last_line = text.lines().last().unwrap_or("it gave no reason");
        format!("the background process ended ({last_line}); its log is {}", log.display())
    }
}

fn exchange<T: DeserializeOwned>(mut stream: UnixStream, request: &Request) -> Result<T> {
    stream.write_all((serde_json::to_string(request)? + "\n").as_bytes())?;
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
