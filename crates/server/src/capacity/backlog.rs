//! Load shedding: a request that cannot finish by its deadline is refused before it is queued.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tacit_engine::Estimate;

use crate::refusal::{Code, Refusal};

/// Estimates are scaled up by this, as they leave out a guard's passages and the time to respond.
const MARGIN: f64 = 1.25;

/// The time that each admitted request is likely to take.
#[derive(Default)]
pub struct Backlog(Mutex<Vec<Duration>>);

/// One request's entry in the backlog, which is removed when the booking is dropped.
pub struct Booking<'a> {
    backlog: &'a Backlog,
    time: Duration,
}

impl Backlog {
    /// Adds a request, unless its own work or the wait behind other work would outlast `time_left`.
    pub fn book(&self, estimate: Estimate, time_left: Duration) -> Result<Booking<'_>, Refusal> {
        let left = time_left.as_millis();
        // The estimate is halved, since long passes are faster than the short ones that may have
        // been measured.
        if estimate.least / 2 > time_left {
            let needed = estimate.likely.as_millis();
            let message = format!(
                "its new tokens need about {needed} ms, and its deadline leaves {left}; allow longer"
            );
            return Err(Refusal::new(Code::DeadlineExceeded, message));
        }
        let mut booked = self.booked();
        // The shortest work goes first, so no other request delays this one by more than this one's
        // time.
        let wait: Duration = booked.iter().map(|&other| other.min(estimate.likely)).sum();
        let total = (wait + estimate.likely).mul_f64(MARGIN);
        if !wait.is_zero() && total > time_left {
            let needed = total.as_millis();
            let message = format!(
                "with the queue it needs about {needed} ms, and its deadline leaves {left}; try again soon"
            );
            return Err(Refusal::new(Code::Overloaded, message));
        }
        booked.push(estimate.likely);
        Ok(Booking { backlog: self, time: estimate.likely })
    }

    fn booked(&self) -> MutexGuard<'_, Vec<Duration>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Booking<'_> {
    fn drop(&mut self) {
        let mut booked = self.backlog.booked();
        if let Some(place) = booked.iter().position(|&time| time == self.time) {
            booked.swap_remove(place);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn book(backlog: &Backlog, milliseconds: u64) -> Result<Booking<'_>, Code> {
        let mut estimate = Estimate::default();
        estimate.likely = Duration::from_millis(milliseconds);
        estimate.least = estimate.likely;
        backlog.book(estimate, Duration::from_secs(5)).map_err(|refusal| refusal.code())
    }

    #[test]
    fn a_burst_is_admitted_only_as_far_as_its_deadline_reaches() {
        let backlog = Backlog::default();
        let admitted: Vec<_> = (0..40).filter_map(|_| book(&backlog, 500).ok()).collect();
        assert_eq!(admitted.len(), 8);
        assert_eq!(book(&backlog, 500).err(), Some(Code::Overloaded));
        assert!(book(&backlog, 50).is_ok());
        drop(admitted);
        assert!(book(&backlog, 4900).is_ok());
    }

    #[test]
    fn what_an_idle_service_could_not_finish_is_not_called_overload() {
        assert_eq!(book(&Backlog::default(), 60_000).err(), Some(Code::DeadlineExceeded));
    }
}
