//! The first stage: from bytes to JSON values that keep what was written.

mod documents;
mod value;

pub use self::documents::decode_text;
pub(crate) use self::documents::{Documents, read_documents};
pub use self::value::Json;
pub(crate) use self::value::mend_surrogates;
