//! A service whose worker dies. No request can cause that, so it runs in this process.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use futures::{future, stream};
use tacit_engine::{Scorer, Settings, open_probe};
use tacit_server::{Config, Keys, Source};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::support::{PROBE, record};

/// Its worker panics after the first pass that a request asks for.
struct Doomed;

impl Source for Doomed {
    fn keys(&self) -> Result<Keys, String> {
        Ok(Keys::default())
    }

    fn scorer(&self, _: Option<&Scorer>) -> Result<Scorer, String> {
        let probes = vec![open_probe(&PROBE).unwrap()];
        let scorer = Scorer::load(probes, None, &Settings::default()).unwrap();
        scorer.engine().runner().observe(|_| panic!("the worker dies"));
        Ok(scorer)
    }
}

#[test]
fn a_service_whose_worker_dies_is_not_ready_gives_no_verdict_and_then_ends() {
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    let reloads = stream::pending();
    let shutdown = future::pending();
    let served =
        runtime.spawn(tacit_server::serve(listener, Config::default(), Doomed, reloads, shutdown));

    let status = |route: &str, body: &str| {
        let mut caller = TcpStream::connect(address).unwrap();
        let mut answer = String::new();
        let headers = format!("host: x\r\nconnection: close\r\ncontent-length: {}", body.len());
        write!(caller, "{route} HTTP/1.1\r\n{headers}\r\n\r\n{body}").unwrap();
        caller.read_to_string(&mut answer).unwrap();
        answer[9..12].parse::<u16>().unwrap()
    };
    let readiness_becomes = |wanted| {
        let pause = |_: &_| thread::sleep(Duration::from_millis(20));
        (0..3000).inspect(pause).any(|_| status("GET /health/ready", "") == wanted)
    };
    let score = || status("POST /v1/score", &record(0).to_string());
    assert!(readiness_becomes(200));
    assert_eq!(score(), 500);
    assert!(readiness_becomes(503));
    assert_eq!([score(), status("GET /health/live", "")], [503, 200]);
    let ending = runtime.block_on(served).unwrap().unwrap_err();
    assert!(ending.to_string().contains("the engine has stopped"));
}
