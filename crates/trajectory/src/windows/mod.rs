//! Fits a prompt of any length into a backbone's context, as one window or several.

mod head_tail;
mod overflow;
mod plan;
mod siren;
mod sliding;
mod window;

pub use self::overflow::Overflow;
pub(crate) use self::overflow::past_the_context;
pub use self::window::{ReadPoint, Window, WindowPlan};
