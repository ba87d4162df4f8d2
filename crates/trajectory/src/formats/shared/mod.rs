//! Readers of the pieces that more than one format carries.
//!
//! LangChain passes on each vendor's own blocks, and proxies mix Chat Completions messages into
//! other formats. These live here so that no format has to use another.

pub mod blocks;
pub mod chat;
pub mod items;
