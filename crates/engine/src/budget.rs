//! How much work goes in a pass, and how much memory the cache may have.

use std::sync::Arc;

use tacit_backbone::{Decoder, Error, PAGE_TOKENS, Segment};

use crate::{LoadError, Settings};

const CPU_BATCH_TOKENS: usize = 576;
const CPU_CACHE_BYTES: usize = 1 << 30;
const GPU_BATCH_TOKENS: usize = 4096;

/// Started jobs hold their pages, so together they may be only this many contexts long.
const STARTED_CONTEXTS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub context: usize,
    pub batch_tokens: usize,
    pub cache_bytes: usize,
}

/// What a GPU was left with by a pass at the limits.
struct Trial {
    free_bytes: usize,
    page_bytes: usize,
}

impl Budget {
    pub fn new(decoder: &Decoder, context: usize, settings: &Settings) -> Result<Self, LoadError> {
        if decoder.free_bytes()?.is_some() {
            return Self::on_a_gpu(context, settings, |batch| warm_up(decoder, context, batch));
        }
        Ok(Self {
            context,
            batch_tokens: settings.batch_tokens.unwrap_or(CPU_BATCH_TOKENS),
            cache_bytes: settings.cache_bytes.unwrap_or(CPU_CACHE_BYTES),
        })
    }

    /// Halves the batch until a pass at the limits fits, and gives the cache what is left.
    fn on_a_gpu(
        context: usize,
        settings: &Settings,
        warm_up: impl Fn(usize) -> Result<Trial, Error>,
    ) -> Result<Self, LoadError> {
        let mut batch_tokens = settings.batch_tokens.unwrap_or(GPU_BATCH_TOKENS);
        let too_small = |remedy: &str| {
            LoadError::Settings(format!(
                "the device has too little memory for a context of {context} tokens; lower {remedy}"
            ))
        };
        let Trial { free_bytes, page_bytes } = loop {
            match warm_up(batch_tokens) {
                Err(error) if error.is_out_of_memory() && batch_tokens > PAGE_TOKENS => {
                    batch_tokens /= 2;
                }
                Err(error) if error.is_out_of_memory() => return Err(too_small("--context")),
                trial => break trial?,
            }
        };
        let budget = Self { context, batch_tokens, cache_bytes: 0 };
        // The oldest job may start even when the others are at their limit.
        let in_progress = (budget.started_tokens() + context).div_ceil(PAGE_TOKENS) * page_bytes;
        // A tenth is left for the allocator's fragments.
        let spare = (free_bytes / 10 * 9).checked_sub(in_progress);
        let spare = spare.ok_or_else(|| too_small("--context"))?;
        match settings.cache_bytes.unwrap_or(spare) {
            wanted if wanted > spare => Err(too_small(&format!("--cache-mb to {}", spare >> 20))),
            cache_bytes => Ok(Self { cache_bytes, ..budget }),
        }
    }

    pub fn started_tokens(&self) -> usize {
        STARTED_CONTEXTS * self.context + self.batch_tokens
    }
}

/// A full batch at the end of a full context, whose past is one page over and over.
fn warm_up(decoder: &Decoder, context: usize, batch_tokens: usize) -> Result<Trial, Error> {
    let page = decoder.forward(&[Segment { past: &[], tokens: &[0; PAGE_TOKENS] }])?;
    let page = page.into_iter().flatten().map(Arc::new).next().expect("a page for the tokens");
    let tokens = vec![0; batch_tokens.clamp(1, context)];
    let past = vec![Arc::clone(&page); (context - tokens.len()).div_ceil(PAGE_TOKENS)];
    decoder.forward(&[Segment { past: &past, tokens: &tokens }])?;
    Ok(Trial { free_bytes: decoder.free_bytes()?.unwrap_or(0), page_bytes: page.bytes() })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On a device whose pages take a byte a token.
    fn budget(largest_batch: usize, free_bytes: usize, cache: Option<usize>) -> String {
        let settings = Settings { cache_bytes: cache, ..Settings::default() };
        let budget = Budget::on_a_gpu(1024, &settings, |batch| match batch <= largest_batch {
            true => Ok(Trial { free_bytes, page_bytes: PAGE_TOKENS }),
            false => Err(Error::Device("DriverError(CUDA_ERROR_OUT_OF_MEMORY)".into())),
        });
        budget.map_or_else(
            |error| error.to_string(),
            |budget| format!("{} {}", budget.batch_tokens, budget.cache_bytes),
        )
    }

    #[test]
    fn the_batch_shrinks_until_it_fits_and_the_cache_takes_what_requests_cannot_need() {
        assert_eq!(budget(1500, 10_000, None), format!("1024 {}", 9000 - 4 * 1024));
        assert_eq!(budget(1500, 10_000, Some(7)), "1024 7");
    }

    #[test]
    fn a_device_that_is_too_small_says_what_to_lower() {
        assert!(budget(8, 10_000, None).contains("lower --context"));
        assert!(budget(1500, 4000, None).contains("lower --context"));
        assert!(budget(1500, 10_000, Some(9000)).contains("lower --cache-mb"));
    }

    #[test]
    fn a_warm_up_runs_at_any_limits_and_measures_a_page() {
        use tacit_backbone::{Backend, Checkpoint, Device, Dtype};
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/models/qwen3");
        let checkpoint = Checkpoint::open(folder.as_ref()).unwrap();
        let backend = Backend::Tensors(Device::Cpu, Dtype::Bf16);
        let decoder = Decoder::load(&checkpoint, &[2].into(), backend, 1).unwrap();
        for (context, batch_tokens) in [(300, 100), (10, 4096), (64, 0)] {
            // Two layers' keys and values and one state, each 32 values of two bytes.
            let page_bytes = warm_up(&decoder, context, batch_tokens).unwrap().page_bytes;
            assert_eq!(page_bytes, PAGE_TOKENS * 5 * 32 * 2);
        }
    }
}
