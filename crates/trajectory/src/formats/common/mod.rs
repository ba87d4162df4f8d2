//! Helpers for JSON that every format and the builder use. They know nothing of messages.

pub mod base64;
pub mod bookkeeping;
mod fields;
pub mod limits;
pub mod media;
pub mod parts;
pub mod redaction;
pub mod shapes;
pub mod top_level;
mod values;

pub use self::fields::Fields;
pub use self::values::{
    call_id, normalize_json, parse_if_string, snake_case, snake_case_keys, type_of,
};

/// The outcome of reading some of an input.
pub type Result<T> = std::result::Result<T, crate::InputError>;
