//! The limits on the size of a prompt, which are checked before the cost of tokenising it is paid.

use super::renderer::Renderer;
use crate::error::InputError;

/// The hard limit on the text of a rendered trajectory, which is some two million tokens.
pub const MAX_PROMPT_BYTES: usize = 8 << 20;

/// Refuses a trajectory that has more than [`MAX_PROMPT_BYTES`] of text.
pub(crate) fn check_size(bytes: usize) -> Result<(), InputError> {
    if bytes > MAX_PROMPT_BYTES {
        return Err(InputError::TooLong(format!(
            "the trajectory has {bytes} bytes of text, and the limit is {MAX_PROMPT_BYTES}"
        )));
    }
    Ok(())
}

impl Renderer {
    /// The error for a trajectory of more than `max_tokens`.
    pub(crate) fn too_many_tokens(&self) -> InputError {
        let limit = self.max_tokens;
        InputError::TooLong(format!(
            "the trajectory has more than {limit} tokens; shorten it, or raise `max_tokens`"
        ))
    }

    /// Whether `text` is certain to have more than `room` tokens.
    ///
    /// A huge text is counted slice by slice, so refusing it costs no more than `room` tokens do.
    pub(crate) fn surely_exceeds(&self, mut text: &str, room: usize) -> bool {
        const SLICE_BYTES: usize = 32 << 10;
        // More tokens than a cut through a word can add.
        const CUT_ALLOWANCE: usize = 64;
        let mut tokens = 0;
        while text.len() > SLICE_BYTES.max(room - tokens) {
            let (slice, rest) = text.split_at(text.floor_char_boundary(SLICE_BYTES));
            let counted = self.tokenizer.count_tokens(slice);
            tokens += counted.saturating_sub(CUT_ALLOWANCE);
            if tokens > room {
                return true;
            }
            text = rest;
        }
        false
    }
}
