//! Turns labelled records or stores into what the lab works on: features, or a probe's scores.

mod cases;
mod extractor;
mod stores;

pub use self::cases::Scoring;
pub use self::extractor::Extractor;
pub use self::stores::{check_model, store_among};
