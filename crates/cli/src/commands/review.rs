//! `tacit review` serves the page on which logged decisions are marked.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use crate::output::{self, Status};
use crate::review::{Review, page};
use crate::system::{private, signals};

/// Mark logged decisions right or wrong, on a local page
#[derive(clap::Args)]
#[command(after_help = "Example:
  tacit replay logs/ --probe large --decision-log decisions.jsonl
  tacit review decisions.jsonl
  tacit fit decisions.jsonl --from large -o probes/ours")]
pub struct Args {
    /// A file that --decision-log wrote
    log: PathBuf,
    /// 0 takes any free port
    #[arg(long, default_value_t = 0)]
    port: u16,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let review = Review::open(&self.log)?;
        let secret = private::random_name();
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let shutdown = signals::shutdown()?;
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).await;
            let listener =
                listener.with_context(|| format!("cannot listen on port {}", self.port))?;
            output::line(format!("Open http://{}/{secret}/", listener.local_addr()?))?;
            eprintln!(
                "Each mark is saved at once in {}. Ctrl-C ends this.",
                review.labels.display()
            );
            axum::serve(listener, page::router(review, &secret))
                .with_graceful_shutdown(shutdown)
                .await?;
            Ok(Status::Handled)
        })
    }
}
