//! The builder's methods for saying what a format could not read.

use super::Builder;
use crate::formats::common::redaction::{Author, redact};
use crate::text::excerpt;
use crate::{Json, Warning, WarningKind};

impl Builder {
    /// Warns of the current message or, before the first, of the request as a whole.
    pub fn warn(&mut self, kind: WarningKind, detail: String) {
        self.warnings.push(Warning::new(kind, self.index, detail));
    }

    /// Warns that the reasoning at `path` is encrypted, which does not rule out `safe`.
    pub fn warn_of_encrypted_reasoning(&mut self, path: &str) {
        let detail = format!("the encrypted reasoning at {path} was not read");
        self.warn(WarningKind::UnreadField, detail);
    }

    /// Warns that the agent saw a result at `path` which the input leaves out.
    pub fn warn_of_withheld_result(&mut self, path: &str) {
        let detail = format!("the agent got a result at {path} that was not sent, and so not read");
        self.warn(WarningKind::UnreadText, detail);
    }

    /// Warns that the item or the part at `path` has a type that the format does not know.
    pub fn warn_of_unknown_type(&mut self, kind: &str, path: &str) {
        let kind = excerpt(kind);
        let detail =
            format!("{path} has the unknown type {kind}, and may stand for more than its text");
        self.warn(WarningKind::UnreadText, detail);
    }

    /// Returns `json` without its bookkeeping, and warns of the media and ciphertext in it.
    pub fn redact(&mut self, json: &Json, author: Author) -> Json {
        let mut json = json.clone();
        for opaque in redact(&mut json, author) {
            self.warn(opaque.warning(), opaque.detail(&self.message_name()));
        }
        json
    }

    pub(super) fn message_name(&self) -> String {
        format!("message {}", self.index.unwrap_or_default())
    }
}
