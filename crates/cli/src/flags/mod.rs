//! The flags that several commands share.

mod backbone;
mod environment;
mod gate;
mod limits;
mod rendering;
mod taps;
mod values;

pub use self::backbone::{DEFAULT_MODEL, RunFlags};
pub use self::environment::ignore_empty_variables;
pub use self::gate::{GateFlags, PolicyFlags};
pub use self::limits::LimitFlags;
pub use self::rendering::{StyleFlags, ViewFlags};
pub use self::taps::TapFlags;
pub use self::values::{rate, share};
