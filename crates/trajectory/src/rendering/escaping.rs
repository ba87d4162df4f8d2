//! Tokenises content so that none of it is lost, and none of it can end a turn.

use super::renderer::Renderer;
use super::tokenizer::Encoded;
use crate::error::InputError;
use crate::model::WarningKind;

impl Renderer {
    /// Tokenises content with `encode`, after escaping whatever could end a turn or that the
    /// vocabulary cannot spell. Also returns the text as it was read.
    pub(crate) fn encode_content(
        &self,
        mut text: String,
        encode: impl Fn(&str) -> tokenizers::Result<Encoded>,
        mut warn: impl FnMut(WarningKind, String),
    ) -> Result<(String, Vec<u32>), InputError> {
        let encode = |text: &str| {
            encode(text).map_err(|error| {
                InputError::invalid("the text", format!("cannot be tokenised: {error}"))
            })
        };
        // If the template ends a turn with ordinary text, content could forge that ending.
        let marker = self.closing().text.trim();
        if !self.closing().has_control_token() && !marker.is_empty() && text.contains(marker) {
            text = text.replace(marker, &marker.escape_unicode().to_string());
            warn(WarningKind::EscapedText, format!("{marker} was read as escapes"));
        }
        let mut encoded = encode(&text)?;
        if !encoded.is_lossless {
            let unreadable = self.tokenizer.unreadable_characters(&text);
            let escape = |c: char| {
                if unreadable.contains(&c) { c.escape_unicode().to_string() } else { c.into() }
            };
            text = text.chars().map(escape).collect();
            encoded = encode(&text)?;
            let examples: String = unreadable.iter().take(8).map(|&c| escape(c)).collect();
            match encoded.is_lossless {
                true => warn(
                    WarningKind::EscapedText,
                    format!("characters that the tokenizer lacks were read as escapes: {examples}"),
                ),
                false => warn(
                    WarningKind::UnreadText,
                    "the tokenizer cannot spell some of this text".into(),
                ),
            }
        }
        Ok((text, encoded.ids))
    }
}
