//! A lazy exit: the deepest layer is finished only for the tokens whose state is read.
//!
//! A pass stops once it has written that layer's keys and values, and pages keep the layer's
//! input. Any token can then be finished later, so a cached page still serves every reader.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use candle_core::{Device, Tensor};

use super::Decoder;
use crate::checkpoint::Rotation;
use crate::error::Result;
use crate::kernels::Paged;
use crate::paging::{PAGE_TOKENS, Page, Spans};

/// This bounds the memory that the layer's activations take.
const TOKENS_AT_ONCE: usize = 512;

/// One position of a sequence.
struct Token<'a> {
    pages: &'a [Arc<Page>],
    position: usize,
}

impl<'a> Token<'a> {
    fn page(&self) -> &'a Page {
        &self.pages[self.position / PAGE_TOKENS]
    }

    fn exit_state(&self) -> &'a OnceLock<Vec<f32>> {
        &self.page().exits[self.position % PAGE_TOKENS]
    }
}

impl Decoder {
    /// Computes the deepest state of every requested token that has none yet.
    pub(super) fn finish_exits<'a>(
        &self,
        kernels: &dyn Paged,
        requests: impl Iterator<Item = &'a Spans<'a>>,
    ) -> Result<()> {
        let mut tokens = Vec::new();
        let mut seen = HashSet::new();
        for Spans { pages, spans, .. } in requests {
            let span_tokens =
                spans.iter().cloned().flatten().map(|position| Token { pages, position });
            tokens.extend(span_tokens.filter(|token| {
                token.exit_state().get().is_none()
                    && seen.insert(std::ptr::from_ref(token.exit_state()))
            }));
        }
        for tokens in tokens.chunks(TOKENS_AT_ONCE) {
            let states = self.threads.install(|| self.run_deepest_layer(kernels, tokens))?;
            for (token, state) in tokens.iter().zip(states.to_vec2()?) {
                token.exit_state().get_or_init(|| state);
            }
        }
        Ok(())
    }

    fn run_deepest_layer(&self, kernels: &dyn Paged, tokens: &[Token]) -> Result<Tensor> {
        let index = self.depth() - 1;
        let input = |token: &Token| {
            let inputs = token.page().tensor(index).expect("a lazy exit keeps its input");
            inputs.narrow(0, token.position % PAGE_TOKENS, 1)
        };
        let inputs: Vec<_> = tokens.iter().map(input).collect::<candle_core::Result<_>>()?;
        let hidden = Tensor::cat(&inputs, 0)?;
        let positions: Vec<_> = tokens.iter().map(|token| token.position).collect();
        let rotation = Rotation::new(&self.frequencies, &positions, &Device::Cpu)?;

        let layer = &self.stack.layers[index];
        let [queries, ..] = layer.project(kernels, &hidden, &rotation)?;
        let mut attended = Vec::new();
        for (row, &Token { pages, position }) in tokens.iter().enumerate() {
            let seen = pages[..=position / PAGE_TOKENS].iter().map(|page| &page.key_values[index]);
            let query = queries.narrow(0, row, 1)?;
            attended.push(kernels.attend(&query, &Vec::from_iter(seen), position)?);
        }
        self.deepest_state(layer.finish(kernels, &hidden, &Tensor::cat(&attended, 0)?)?)
    }
}

/// Returns each span's mean as `[spans, width]`. [`Decoder::finish_exits`] must have run on them.
pub(super) fn means(Spans { pages, spans, .. }: &Spans) -> Result<Tensor> {
    let mut means = Vec::new();
    for span in spans {
        let state =
            |position| Token { pages, position }.exit_state().get().expect("a finished token");
        let states: Vec<&[f32]> = span.clone().map(|position| &state(position)[..]).collect();
        means.push(Tensor::new(states, &Device::Cpu)?.mean(0)?);
    }
    Ok(Tensor::stack(&means, 0)?)
}
