//! Loads a decoder from a checkpoint, and reports progress while a large one is converted.

use std::sync::{LazyLock, Once};

use tacit_backbone::{Backend, Checkpoint, Decoder, Dtype, Error, LoadOptions};
use tacit_readout::{Pooling, Tap};

use crate::error::LoadError;
use crate::progress::Progress;
use crate::settings::Settings;

/// A backbone with more operations for each token than this takes seconds to convert.
const MIN_OPERATIONS_FOR_PROGRESS: f64 = 1e9;

/// Loads the layers that `taps` need.
pub fn load(
    checkpoint: &Checkpoint,
    taps: &[Tap],
    backend: Backend,
    settings: &Settings,
) -> Result<Decoder, LoadError> {
    let depth = taps.iter().map(|tap| tap.layer).max().unwrap_or(0);
    // Weights that are packed already report no progress, and then there is nothing to announce.
    let conversion = LazyLock::new(|| {
        tracing::info!("Converting {depth} layers of weights to {}", backend.dtype());
        Progress::start("Converting")
    });
    let show = |share| conversion.report(share);
    let is_large =
        depth as f64 * checkpoint.config().operations(0, 1) > MIN_OPERATIONS_FOR_PROGRESS;

    let mut options = LoadOptions::default();
    options.progress = is_large.then_some(&show);
    options.packed_weights = settings.packed_weights.as_deref();
    // A lazy exit finishes the deepest layer only for tokens that are read. A mean reads them all.
    options.lazy_exit = taps.iter().all(|tap| tap.layer < depth || tap.pooling == Pooling::Last);

    let layers = taps.iter().map(|tap| tap.layer).collect();
    let load =
        |options| Decoder::load_with(checkpoint, &layers, backend, settings.threads.get(), options);
    match load(options) {
        Err(error @ Error::TooLittleDisk(_)) if settings.dtype == Dtype::I8 => {
            Err(LoadError::Settings(format!(
                "{error}; choose another folder with `packed_weights`, or use `packed_weights: None`"
            )))
        }
        // A cache that is read-only, or sized for the checkpoint, only makes for a slower start.
        Err(error @ (Error::Unwritable { .. } | Error::TooLittleDisk(_))) => {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| tracing::warn!("{error}; they will be converted at every start"));
            tacit_backbone::require_memory(checkpoint.config(), depth, backend, false)?;
            options.packed_weights = None;
            Ok(load(options)?)
        }
        loaded => Ok(loaded?),
    }
}
