//! How long a request will take, from the tokens that are new in it and the measured rate.

use std::iter::Sum;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// The recent rate forgets half of its past with each so many tokens.
const HALF_LIFE_TOKENS: f64 = 1024.0;

/// The backbone's time for a request, without any wait in the queue.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Estimate {
    /// At the rate of its recent passes.
    pub likely: Duration,
    /// At the rate of its fastest pass.
    pub least: Duration,
}

#[derive(Default)]
pub struct Speed(Mutex<Measured>);

#[derive(Default)]
struct Measured {
    tokens: f64,
    seconds: f64,
    best_rate: f64,
}

impl Speed {
    pub fn record(&self, tokens: usize, time: Duration) {
        let mut measured = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = 0.5_f64.powf(tokens as f64 / HALF_LIFE_TOKENS);
        measured.tokens = kept * measured.tokens + tokens as f64;
        measured.seconds = kept * measured.seconds + time.as_secs_f64();
        measured.best_rate = measured.best_rate.max(tokens as f64 / time.as_secs_f64());
    }

    /// Zero until a pass has been measured.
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
        let speed = Speed::default();
        assert_eq!(speed.estimate(1000).likely, Duration::ZERO);
        speed.record(500, Duration::from_secs(1));
        speed.record(500, Duration::from_secs(20));
        assert!(speed.estimate(1000).likely > Duration::from_secs(20));
        assert_eq!(speed.estimate(1000).least, Duration::from_secs(2));
        (0..20).for_each(|_| speed.record(500, Duration::from_secs(1)));
        assert!(speed.estimate(1000).likely < Duration::from_millis(2100));
    }
}
