//! The stages of a request, in order: `arrival`, `admission` and `scoring`.

mod admission;
mod arrival;
mod scoring;

pub use self::admission::Admitted;
pub use self::arrival::{Arrival, track};
