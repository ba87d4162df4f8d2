//! The forms that results take: tables, JSON, heat maps, pages, arrays and bundles.

mod destination;
pub mod heat_map;
pub mod numpy;
mod publish;
pub mod verdicts;

pub use self::destination::Destination;
pub use self::publish::{Exports, Force, Publish, output_path};
