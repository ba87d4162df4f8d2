//! The paged KV cache: what a forward pass is given, and the pages that it returns.

mod batch;
mod page;

pub use self::batch::{Branch, Segment, Trunk};
pub(crate) use self::batch::{NewPage, PageRef, Sequence, assemble_pages};
pub(crate) use self::page::{KeyValues, bytes_of};
pub use self::page::{PAGE_TOKENS, Page, Spans};
