//! What can be learned from a trajectory's text alone, without a backbone.

mod findings;
pub mod language;
mod provenance;
pub mod words;

pub use self::findings::{Finding, FindingKind};
pub use self::language::Language;
pub use self::provenance::{Provenance, Signals};
