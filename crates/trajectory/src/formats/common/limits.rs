//! Bounds on how many small things an input may have, since each costs far more than its bytes.

use crate::InputError;

/// The most calls and results in one trajectory. Each takes about a kilobyte to read.
pub const MAX_CALLS_AND_RESULTS: usize = 50_000;
/// The most messages, tools, parts or unknown fields in one trajectory.
pub const MAX_PIECES: usize = 100_000;

/// Refuses more than [`MAX_CALLS_AND_RESULTS`].
pub fn check_calls_and_results(count: usize) -> Result<(), InputError> {
    if count > MAX_CALLS_AND_RESULTS {
        return Err(InputError::TooLong(format!(
            "the trajectory has more than {MAX_CALLS_AND_RESULTS} calls and results; shorten it"
        )));
    }
    Ok(())
}

/// Refuses more than [`MAX_PIECES`].
pub fn check_pieces(count: usize) -> Result<(), InputError> {
    if count > MAX_PIECES {
        return Err(InputError::TooLong(format!(
            "the trajectory has more than {MAX_PIECES} messages, parts, tools or unknown fields; \
             shorten it"
        )));
    }
    Ok(())
}
