//! The probes that are built in, kept from earlier versions, published elsewhere, or broken.

mod broken;
mod built_in;
mod format_versions;
mod published_head;
