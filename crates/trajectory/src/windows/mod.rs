//! Fits a prompt of any length into a backbone's context, as one window or several.

mod head_tail;
mod plan;
mod siren;
mod sliding;
mod window;

pub(crate) use self::window::past_the_context;
pub use self::window::{Overflow, ReadPoint, Window, WindowPlan};
