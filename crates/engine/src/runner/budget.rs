//! Sizes the batch, the context and the prefix cache to fit the device's memory.

use std::sync::Arc;

use tacit_backbone::{Backend, Decoder, Error, PAGE_TOKENS, Segment};

use crate::error::LoadError;
use crate::settings::Settings;

const CPU_BATCH_TOKENS: usize = 576;
const CPU_CACHE_BYTES: usize = 1 << 30;
const GPU_BATCH_TOKENS: usize = 4096;
const MIN_CONTEXT: usize = 4096;

/// Started jobs hold their pages, so together they may be only this many contexts long.
const STARTED_CONTEXTS: usize = 2;

/// The limits that the scheduler keeps to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub context: usize,
    pub batch_tokens: usize,
    pub cache_bytes: usize,
    /// Whether a pass copies the keys and values that it attends to, as a GPU's plain kernels do.
    pub copies_past: bool,
}

/// A GPU's memory after a warm-up pass.
struct MemoryUse {
    free_bytes: usize,
    page_bytes: usize,
}

impl Budget {
    pub fn new(
        decoder: &Decoder,
        backend: Backend,
        context: usize,
        settings: &Settings,
    ) -> Result<Self, LoadError> {
        if decoder.free_bytes()?.is_some() {
            // Only a service is worth a full warm-up. Other callers just measure a page.
            let measure = |budget: &Self| match settings.is_service {
                true => warm_up(decoder, budget),
                false => warm_up(decoder, &Self { context: 1, ..*budget }),
            };
            let mut budget = Self::fit_to_gpu(context, settings, measure)?;
            budget.copies_past = !matches!(backend, Backend::Fused(_));
            // Without a full warm-up, half of the spare memory is reserved for passes.
            if !settings.is_service && settings.cache_bytes.is_none() {
                budget.cache_bytes /= 2;
            }
            return Ok(budget);
        }
        Ok(Self {
            context,
            batch_tokens: settings.batch_tokens.unwrap_or(CPU_BATCH_TOKENS),
            cache_bytes: settings.cache_bytes.unwrap_or(CPU_CACHE_BYTES),
            copies_past: false,
        })
    }

    /// Halves the context, unless the user chose it, and then the batch, until a pass at those
    /// limits fits. The cache gets what is left.
    fn fit_to_gpu(
        context: usize,
        settings: &Settings,
        warm_up: impl Fn(&Self) -> Result<MemoryUse, Error>,
    ) -> Result<Self, LoadError> {
        let batch_tokens = settings.batch_tokens.unwrap_or(GPU_BATCH_TOKENS);
        let mut budget = Self { context, batch_tokens, cache_bytes: 0, copies_past: true };
        let too_small = |remedy: &str| {
            LoadError::Settings(format!("the device has too little memory; lower {remedy}"))
        };
        let spare = loop {
            match warm_up(&budget).map(|memory| budget.spare_bytes(&memory)) {
                Ok(Some(spare)) => break spare,
                Err(error) if !error.is_out_of_memory() => return Err(error.into()),
                _ if settings.context.is_none() && budget.context > MIN_CONTEXT => {
                    budget.context /= 2
                }
                _ if budget.batch_tokens > PAGE_TOKENS => budget.batch_tokens /= 2,
                _ => return Err(too_small(&format!("`context` from {}", budget.context))),
            }
        };
        match settings.cache_bytes.unwrap_or(spare) {
            wanted if wanted > spare => {
                Err(too_small(&format!("`cache_bytes` to {} MiB", spare >> 20)))
            }
            cache_bytes => Ok(Self { cache_bytes, ..budget }),
        }
    }

    /// The free memory that jobs in progress cannot need. A tenth is reserved for fragmentation.
    fn spare_bytes(&self, memory: &MemoryUse) -> Option<usize> {
        // The oldest job may start even when the others are at their limit.
        let pages = (self.max_started_tokens() + self.context).div_ceil(PAGE_TOKENS);
        (memory.free_bytes / 10 * 9).checked_sub(pages * memory.page_bytes)
    }

    /// The limit on the total length of a batch's sequences. Where a pass copies their keys and
    /// values, the warm-up has shown only that one context fits.
    pub fn max_attended_tokens(&self) -> usize {
        if self.copies_past { self.context } else { usize::MAX }
    }

    /// The limit on the total length of the jobs that have started and not finished.
    pub fn max_started_tokens(&self) -> usize {
        STARTED_CONTEXTS * self.context + self.batch_tokens
    }
}

/// Runs the largest pass allowed: a full batch at the end of a full context. The past is one page
/// repeated, so that it need not be computed.
fn warm_up(decoder: &Decoder, budget: &Budget) -> Result<MemoryUse, Error> {
    let Budget { context, batch_tokens, .. } = *budget;
    decoder.release_unused()?;
    let page = decoder.forward(&[Segment { past: &[], tokens: &[0; PAGE_TOKENS] }])?;
    let page = page.into_iter().flatten().map(Arc::new).next().expect("a page for the tokens");
    let tokens = vec![0; batch_tokens.clamp(1, context)];
    let past = vec![Arc::clone(&page); (context - tokens.len()).div_ceil(PAGE_TOKENS)];
    decoder.forward(&[Segment { past: &past, tokens: &tokens }])?;
    Ok(MemoryUse { free_bytes: decoder.free_bytes()?.unwrap_or(0), page_bytes: page.bytes() })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On a device whose pages take a byte a token.
    fn budget(largest_batch: usize, free_bytes: usize, cache: Option<usize>) -> String {
        let settings = Settings { cache_bytes: cache, ..Settings::default() };
        let budget = Budget::fit_to_gpu(1024, &settings, |tried| {
            match tried.batch_tokens <= largest_batch {
                true => Ok(MemoryUse { free_bytes, page_bytes: PAGE_TOKENS }),
                false => Err(Error::Device("DriverError(CUDA_ERROR_OUT_OF_MEMORY)".into())),
            }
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
    fn a_context_that_the_user_did_not_choose_shrinks_first() {
        let measure = |_: &Budget| Ok(MemoryUse { free_bytes: 40_000, page_bytes: PAGE_TOKENS });
        let budget = Budget::fit_to_gpu(32_768, &Settings::default(), measure).unwrap();
        assert_eq!((budget.context, budget.batch_tokens), (8192, GPU_BATCH_TOKENS));
        let chosen = Settings { context: 32_768.try_into().ok(), ..Settings::default() };
        assert!(Budget::fit_to_gpu(32_768, &chosen, measure).is_err());
    }

    #[test]
    fn a_device_that_is_too_small_says_what_to_lower() {
        assert!(budget(8, 10_000, None).contains("lower `context`"));
        assert!(budget(1500, 3000, None).contains("lower `context`"));
        assert!(budget(1500, 10_000, Some(9000)).contains("lower `cache_bytes`"));
    }

    #[test]
    fn a_warm_up_runs_at_any_limits_and_measures_a_page() {
        use tacit_backbone::{Checkpoint, Device, Dtype};
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/models/qwen3");
        let checkpoint = Checkpoint::open(folder.as_ref()).unwrap();
        let backend = Backend::Tensors(Device::Cpu, Dtype::Bf16);
        let decoder = Decoder::load(&checkpoint, &[2].into(), backend, 1).unwrap();
        for (context, batch_tokens) in [(300, 100), (10, 4096), (64, 0)] {
            // Two layers' keys and values and one state, each 32 values of two bytes.
            let page_bytes = warm_up(
                &decoder,
                &Budget { context, batch_tokens, cache_bytes: 0, copies_past: true },
            )
            .unwrap()
            .page_bytes;
            assert_eq!(page_bytes, PAGE_TOKENS * 5 * 32 * 2);
        }
    }
}
