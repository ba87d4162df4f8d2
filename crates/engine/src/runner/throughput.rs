//! Measures the backbone's tokens per second, to estimate how long a request will take.

use std::iter::Sum;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// The half-life of the moving average, in tokens.
const HALF_LIFE_TOKENS: f64 = 1024.0;

/// The backbone's time for a request, without any wait in the queue.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Estimate {
    /// The time at the rate of recent passes.
    pub likely: Duration,
    /// The time at the rate of the fastest pass.
    pub least: Duration,
}

/// An exponential moving average of the passes' rate, and the best rate seen.
#[derive(Default)]
pub struct Throughput(Mutex<Measured>);

#[derive(Default)]
struct Measured {
    tokens: f64,
    seconds: f64,
    best_rate: f64,
}

impl Throughput {
    pub fn record(&self, tokens: usize, time: Duration) {
        let mut measured = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let decay = 0.5_f64.powf(tokens as f64 / HALF_LIFE_TOKENS);
        measured.tokens = decay * measured.tokens + tokens as f64;
        measured.seconds = decay * measured.seconds + time.as_secs_f64();
        measured.best_rate = measured.best_rate.max(tokens as f64 / time.as_secs_f64());
    }

    /// The time to compute `tokens`. It is zero until a pass has been measured.
    pub fn estimate(&self, tokens: usize) -> Estimate {
        let measured = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let at = |rate: f64| Duration::try_from_secs_f64(tokens as f64 / rate).unwrap_or_default();
        Estimate { likely: at(measured.tokens / measured.seconds), least: at(measured.best_rate) }
    }
}

impl Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(estimates: I) -> Self {
        estimates.fold(Self::default(), |sum, next| Self {
            likely: sum.likely + next.likely,
            least: sum.least + next.least,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_slows_the_likely_time_for_a_while_and_the_least_not_at_all() {
        let throughput = Throughput::default();
        assert_eq!(throughput.estimate(1000).likely, Duration::ZERO);
        throughput.record(500, Duration::from_secs(1));
        throughput.record(500, Duration::from_secs(20));
        assert!(throughput.estimate(1000).likely > Duration::from_secs(20));
        assert_eq!(throughput.estimate(1000).least, Duration::from_secs(2));
        (0..20).for_each(|_| throughput.record(500, Duration::from_secs(1)));
        assert!(throughput.estimate(1000).likely < Duration::from_millis(2100));
    }
}
