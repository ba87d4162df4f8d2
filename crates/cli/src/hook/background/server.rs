//! Answers checks on a socket, and exits when it has been idle.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use anyhow::{Result, anyhow, bail};
use serde::Serialize;
use tacit_engine::Rules;

use super::address::Address;
use super::protocol::{CheckRequest, ProcessStatus, Request};
use crate::checking::{CallDecision, CheckError, Checker};
use crate::hook::payload::Event;
use crate::system::private;

/// A process that can check nothing stays just long enough to say why, so that a later call tries
/// again.
const IDLE_WHEN_BROKEN: Duration = Duration::from_millis(500);
const READ_TIMEOUT: Duration = Duration::from_secs(30);

struct Server<'a> {
    address: &'a Address,
    probe: &'a str,
    checker: OnceLock<Result<Checker, String>>,
    checks: AtomicUsize,
}

/// Reports to the thread that decides when the process is idle.
enum Activity {
    Began,
    Ended { is_broken: bool },
}

impl Address {
    /// Answers from the start, while `load` runs. Returns only if another process has this address.
    pub fn serve(
        &self,
        probe: &str,
        idle: Duration,
        load: impl FnOnce() -> Result<Checker> + Send,
    ) -> Result<()> {
        let lock = private::open(&self.file("lock"))?;
        if lock.try_lock().is_err() {
            return Ok(());
        }
        private::open(&self.file("log"))?.set_len(0)?;
        _ = fs::remove_file(self.file("sock"));
        let listener = self.at_socket(|path| UnixListener::bind(path))?;
        private::restrict(&self.file("sock"), 0o600)?;

        let server =
            &Server { address: self, probe, checker: OnceLock::new(), checks: AtomicUsize::new(0) };
        let (report, activity) = mpsc::channel();
        let report = &report;
        thread::scope(|scope| {
            scope.spawn(move || server.exit_when_idle(&activity, idle));
            scope.spawn(move || {
                let loaded = panic::catch_unwind(AssertUnwindSafe(load));
                let loaded = loaded.unwrap_or_else(|_| bail!("loading stopped unexpectedly"));
                let checker =
                    server.checker.get_or_init(|| loaded.map_err(|error| format!("{error:#}")));
                _ = report.send(Activity::Ended { is_broken: checker.is_err() });
            });
            for stream in listener.incoming().flatten() {
                scope.spawn(move || server.answer(&stream, report));
            }
        });
        Ok(())
    }
}

impl Server<'_> {
    fn exit_when_idle(&self, activity: &mpsc::Receiver<Activity>, mut idle: Duration) {
        // Loading is the first piece of work.
        let mut running = 1;
        loop {
            match activity.recv_timeout(idle) {
                Ok(Activity::Began) => running += 1,
                Ok(Activity::Ended { is_broken }) => {
                    running -= 1;
                    idle = if is_broken { IDLE_WHEN_BROKEN } else { idle };
                }
                Err(_) if running == 0 => self.exit(|| ()),
                Err(_) => {}
            }
        }
    }

    fn exit(&self, before_exit: impl FnOnce()) -> ! {
        _ = fs::remove_file(self.address.file("sock"));
        before_exit();
        process::exit(0)
    }

    fn answer(&self, stream: &UnixStream, report: &mpsc::Sender<Activity>) {
        let mut line = String::new();
        _ = stream.set_read_timeout(Some(READ_TIMEOUT));
        _ = BufReader::new(stream).read_line(&mut line);
        match serde_json::from_str(&line) {
            Ok(Request::Check(check)) => {
                _ = report.send(Activity::Began);
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.check(&check)));
                let outcome = outcome.unwrap_or_else(|_| {
                    Err(CheckError::Broken(anyhow!("the check stopped unexpectedly")))
                });
                let is_broken = matches!(outcome, Err(CheckError::Broken(_)));
                reply(stream, outcome.map_err(|error| format!("{:#}", anyhow::Error::from(error))));
                _ = report.send(Activity::Ended { is_broken });
            }
            Ok(Request::Status) => reply(stream, self.status()),
            Ok(Request::Stop) => self.exit(|| reply(stream, self.status())),
            Err(_) => {}
        }
    }

    fn check(
        &self,
        CheckRequest { payload, policy, timeout }: &CheckRequest,
    ) -> Result<CallDecision, CheckError> {
        let start = Instant::now();
        let read = || match Event::read(payload.as_bytes())? {
            Event::Call(payload) => Ok((payload.run()?, Arc::new(Rules::parse(policy)?))),
            Event::Other(why) => bail!(why),
        };
        let ((record, number), rules) =
            read().map_err(|error| CheckError::Refused(error.to_string()))?;
        let checker = self.checker.wait().as_ref();
        let checker = checker.map_err(|problem| CheckError::Broken(anyhow!(problem.clone())))?;
        self.checks.fetch_add(1, Ordering::Relaxed);
        checker.check(&record, number, &rules, timeout.saturating_sub(start.elapsed()))
    }

    fn status(&self) -> ProcessStatus {
        ProcessStatus {
            pid: process::id(),
            probe: self.probe.into(),
            is_loading: self.checker.get().is_none(),
            checks: self.checks.load(Ordering::Relaxed),
        }
    }
}

/// The client may have given up, which is no fault of ours.
fn reply(mut stream: &UnixStream, answer: impl Serialize) {
    _ = serde_json::to_string(&answer).map(|line| stream.write_all((line + "\n").as_bytes()));
}
