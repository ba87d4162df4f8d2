//! Admission control: the limits, and the accounts of how much of each is in use.

mod backlog;
mod limits;
mod quota;

pub use self::backlog::{Backlog, Booking};
pub use self::limits::Limits;
pub use self::quota::{Claim, Quota};
