//! How far a long job has come: a bar on a terminal, and a line now and then in a log.

use std::borrow::Cow;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

const LOG_INTERVAL: Duration = Duration::from_secs(15);

pub struct Progress {
    bar: ProgressBar,
    last_line: Mutex<Instant>,
}

impl Progress {
    pub fn new(what: impl Into<Cow<'static, str>>, total: usize) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left");
        let bar = ProgressBar::new(total as u64).with_style(style.expect("a valid template"));
        let bar = bar.with_message(what).with_finish(ProgressFinish::AndClear);
        Self { bar, last_line: Mutex::new(Instant::now()) }
    }

    /// For work that reports the share of it that is done.
    pub fn of_share(what: impl Into<Cow<'static, str>>) -> impl Fn(f64) + Sync {
        const STEPS: usize = 1000;
        let progress = Self::new(what, STEPS);
        move |share| progress.set((share * STEPS as f64) as usize)
    }

    pub fn advance(&self, work: usize) {
        self.set(self.bar.position() as usize + work);
    }

    fn set(&self, done: usize) {
        let total = self.bar.length().unwrap_or(0) as usize;
        self.bar.set_position(done as u64);
        let mut last_line = self.last_line.lock().expect("no holder panics");
        if self.bar.is_hidden() && (1..total).contains(&done) && last_line.elapsed() >= LOG_INTERVAL
        {
            *last_line = Instant::now();
            let left = self.bar.elapsed().mul_f64((total - done) as f64 / done as f64);
            eprintln!(
                "{} {}%, {} left",
                self.bar.message(),
                100 * done / total,
                HumanDuration(left)
            );
        }
    }

    /// Takes the bar off the terminal while `write` runs.
    pub fn suspend(&self, write: impl FnOnce()) {
        self.bar.suspend(write);
    }
}
