//! The first stage: from bytes to JSON values that keep what was written.

mod documents;
mod parse;
mod value;
mod write;

pub use self::documents::decode_text;
pub(crate) use self::documents::{Documents, read_documents};
pub(crate) use self::parse::mend_surrogates;
pub use self::value::Json;
