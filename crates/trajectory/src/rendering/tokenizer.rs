//! Tokenises frames, whose control tokens are real, and content, in which they stay text.
//!
//! The `tokenizers` crate would turn a literal `<|im_end|>` in a tool result into the control
//! token, so its stages are run here one by one, without its matching of added tokens.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::thread;

use serde_json::value::RawValue;
use tokenizers::models::bpe::BPE;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::{DecoderWrapper, NormalizerWrapper, PostProcessorWrapper, PreTokenizerWrapper};
use tokenizers::{Model, NormalizedString, Normalizer, OffsetReferential, OffsetType};
use tokenizers::{PreTokenizedString, PreTokenizer, TokenizerImpl};

use crate::error::SetupError;
use crate::text::digest;

/// A backbone's tokenizer, with no truncation or padding.
pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    /// Every added token, flagged special or not, the longest first.
    controls: Vec<(String, u32)>,
    special_ids: HashSet<u32>,
    pub digest: String,
}

/// Text written by the chat template.
pub struct Frame {
    pub text: String,
    pub ids: Vec<u32>,
    /// Each control token's place in `text`, and its id.
    controls: Vec<(Range<usize>, u32)>,
}

impl Frame {
    pub fn has_control_token(&self) -> bool {
        !self.controls.is_empty()
    }
}

/// The tokens of some text.
pub struct Encoded {
    pub ids: Vec<u32>,
    /// False if the vocabulary had no token for some of the text.
    pub is_lossless: bool,
}

impl Tokenizer {
    pub fn from_json(text: &str) -> Result<Self, SetupError> {
        let unusable = |error: &dyn std::fmt::Display| SetupError::Tokenizer(error.to_string());
        // The two run in parallel, since reading a large vocabulary is a third of the start-up time.
        let (inner, digest) = thread::scope(|scope| {
            let digest = scope.spawn(|| digest_of_used_parts(text));
            (parse(text), digest.join().expect("taking a digest does not panic"))
        });
        let mut inner = inner.map_err(|error| unusable(&error))?;
        inner.with_padding(None).with_truncation(None).map_err(|error| unusable(&error))?;
        let digest = digest.map_err(|error| unusable(&error))?;

        let added = inner.get_added_tokens_decoder();
        let special_ids =
            added.iter().filter(|(_, token)| token.special).map(|(&id, _)| id).collect();
        let mut controls: Vec<_> =
            added.into_iter().map(|(id, token)| (token.content, id)).collect();
        controls.retain(|(text, _)| !text.is_empty());
        controls.sort_by_key(|(text, id)| (std::cmp::Reverse(text.len()), *id));
        Ok(Self { inner, controls, special_ids, digest })
    }

    /// Splits words as GPT-2 does, whatever `tokenizer.json` says.
    pub fn split_as_gpt2(&mut self) {
        _ = self.inner.with_pre_tokenizer(Some(ByteLevel::default().add_prefix_space(false)));
    }

    /// Tokenises text of the chat template, with its control tokens.
    pub fn frame(&self, text: String) -> Result<Frame, SetupError> {
        let controls = self.controls_in(&text);
        let encoded = self.encode_around(&text, controls.iter().cloned());
        let ids = encoded.map_err(|error| SetupError::Tokenizer(error.to_string()))?.ids;
        Ok(Frame { text, ids, controls })
    }

    /// A frame that has no control token.
    pub fn plain_frame(&self, text: &str) -> Frame {
        let ids = self.encode_text(text).map(|encoded| encoded.ids).unwrap_or_default();
        Frame { text: text.into(), ids, controls: Vec::new() }
    }

    /// A frame of the BOS token, if the tokenizer adds one, or else an empty frame.
    pub fn start_frame(&self) -> Frame {
        let ids = self.inner.encode("", true).map(|start| start.get_ids().to_vec());
        let text = self.texts(&ids.unwrap_or_default()).concat();
        self.frame(text).unwrap_or_else(|_| self.plain_frame(""))
    }

    /// The text of each token.
    pub fn texts(&self, ids: &[u32]) -> Vec<String> {
        let mut stream = self.inner.decode_stream(false);
        ids.iter().map(|&id| stream.step(id).ok().flatten().unwrap_or_default()).collect()
    }

    /// Tokenises `text` with a frame on each side. Tokens may merge across the joins, as they would
    /// for transformers, but the only control tokens are those of the frames.
    pub fn encode_between(
        &self,
        opening: &Frame,
        text: &str,
        closing: &Frame,
    ) -> tokenizers::Result<Encoded> {
        let shift = opening.text.len() + text.len();
        let after = closing
            .controls
            .iter()
            .map(|(place, id)| (place.start + shift..place.end + shift, *id));
        let controls = opening.controls.iter().cloned().chain(after);
        self.encode_around(&[&opening.text, text, &closing.text].concat(), controls)
    }

    /// Puts `separator`, which must be in no text, inside anything that would be a control token.
    pub fn break_control_tokens(&self, text: &str, separator: char) -> String {
        let mut contents = String::with_capacity(text.len());
        let mut starts = self.control_places(text).map(|(place, _)| place.start).peekable();
        for (offset, character) in text.char_indices() {
            contents.push(character);
            contents.extend(starts.next_if_eq(&offset).map(|_| separator));
        }
        contents
    }

    /// Tokenises a whole prompt as transformers does, with any BOS, except that a control token
    /// broken by `separator` is read as text. Also returns the prompt without the separators.
    pub fn encode_with_broken_controls(
        &self,
        prompt: &str,
        separator: char,
    ) -> tokenizers::Result<(String, Encoded)> {
        let mut text = String::new();
        let mut controls = Vec::new();
        for piece in prompt.split(separator) {
            let shifted = |(place, id): (Range<usize>, _)| {
                (text.len() + place.start..text.len() + place.end, id)
            };
            controls.extend(self.controls_in(piece).into_iter().map(shifted));
            text += piece;
        }
        let mut encoded = self.encode_around(&text, controls.into_iter())?;
        encoded.ids.splice(..0, self.inner.encode("", true)?.get_ids().iter().copied());
        Ok((text, encoded))
    }

    /// The control tokens in `text`, from left to right and without overlaps.
    fn controls_in(&self, text: &str) -> Vec<(Range<usize>, u32)> {
        let mut end = 0;
        let mut controls = Vec::new();
        for (place, id) in self.control_places(text) {
            if end <= place.start {
                end = place.end;
                controls.push((place, id));
            }
        }
        controls
    }

    /// The longest control token at each place where one starts, overlaps included.
    fn control_places(&self, text: &str) -> impl Iterator<Item = (Range<usize>, u32)> {
        let first_characters: HashSet<_> =
            self.controls.iter().flat_map(|(text, _)| text.chars().next()).collect();
        let candidates =
            text.char_indices().filter(move |(_, character)| first_characters.contains(character));
        candidates.filter_map(|(start, _)| {
            let mut controls = self.controls.iter();
            let (control, id) = controls.find(|(control, _)| text[start..].starts_with(control))?;
            Some((start..start + control.len(), *id))
        })
    }

    /// Tokenises `text`, with control tokens at the places in `controls` and nowhere else.
    fn encode_around(
        &self,
        text: &str,
        controls: impl Iterator<Item = (Range<usize>, u32)>,
    ) -> tokenizers::Result<Encoded> {
        let mut encoded = Encoded { ids: Vec::new(), is_lossless: true };
        let mut from = 0;
        for (place, id) in controls {
            self.append_text(&text[from..place.start], &mut encoded)?;
            encoded.ids.push(id);
            from = place.end;
        }
        self.append_text(&text[from..], &mut encoded)?;
        Ok(encoded)
    }

    /// Tokenises content, which has no control tokens.
    pub fn encode_text(&self, text: &str) -> tokenizers::Result<Encoded> {
        self.encode_around(text, std::iter::empty())
    }

    /// The number of tokens in some content, or 0 if it cannot be tokenised.
    pub fn count_tokens(&self, text: &str) -> usize {
        self.encode_text(text).map_or(0, |encoded| encoded.ids.len())
    }

    fn append_text(&self, mut text: &str, encoded: &mut Encoded) -> tokenizers::Result<()> {
        while !text.is_empty() {
            let (slice, rest) = text.split_at(slice_end(text));
            self.append_slice(slice, encoded)?;
            text = rest;
        }
        Ok(())
    }

    /// Runs only the model's own stages: no added tokens, BOS, truncation or padding.
    fn append_slice(&self, text: &str, encoded: &mut Encoded) -> tokenizers::Result<()> {
        let mut normalized = NormalizedString::from(text);
        if let Some(normalizer) = self.inner.get_normalizer() {
            normalizer.normalize(&mut normalized)?;
        }
        let mut words = PreTokenizedString::from(normalized);
        if let Some(pre_tokenizer) = self.inner.get_pre_tokenizer() {
            pre_tokenizer.pre_tokenize(&mut words)?;
        }
        for (word, ..) in words.get_splits(OffsetReferential::Normalized, OffsetType::None) {
            let tokens = self.inner.get_model().tokenize(word)?;
            // BPE skips a byte that it has no token for, or gives the special unknown token.
            encoded.is_lossless &= tokens.last().map_or(0, |token| token.offsets.1) == word.len()
                && !tokens.iter().any(|token| self.special_ids.contains(&token.id));
            encoded.ids.extend(tokens.iter().map(|token| token.id));
        }
        Ok(())
    }

    /// The characters of `text` that the vocabulary cannot spell.
    pub fn unreadable_characters(&self, text: &str) -> BTreeSet<char> {
        let mut characters: BTreeSet<_> = text.chars().collect();
        characters.retain(|character| {
            !self
                .encode_text(character.encode_utf8(&mut [0; 4]))
                .is_ok_and(|encoded| encoded.is_lossless)
        });
        characters
    }
}

/// Tries BPE first, since the library's reader for any model copies the whole vocabulary twice.
fn parse(file: &str) -> tokenizers::Result<tokenizers::Tokenizer> {
    type Bpe = TokenizerImpl<
        BPE,
        NormalizerWrapper,
        PreTokenizerWrapper,
        PostProcessorWrapper,
        DecoderWrapper,
    >;
    Bpe::from_bytes(file).map(Into::into).or_else(|_| tokenizers::Tokenizer::from_bytes(file))
}

/// A digest of the parts of `tokenizer.json` that decide tokens, however the file is formatted.
fn digest_of_used_parts(file: &str) -> serde_json::Result<String> {
    let parts: HashMap<String, &RawValue> = serde_json::from_str(file)?;
    let mut compact = Vec::new();
    for key in ["added_tokens", "normalizer", "pre_tokenizer", "model"] {
        // Streamed, since building a tree of a large vocabulary would double the time to start.
        serde_transcode::transcode(
            &mut serde_json::Deserializer::from_str(
                parts.get(key).map_or("null", |part| part.get()),
            ),
            &mut serde_json::Serializer::new(&mut compact),
        )?;
    }
    Ok(digest(&String::from_utf8_lossy(&compact)))
}

/// Where the first slice of `text` ends.
///
/// Tokenising takes some 200 bytes of memory for each byte of text, so a huge text is taken in
/// slices. A slice ends between two words if it can, since no token spans such a place.
fn slice_end(text: &str) -> usize {
    const SLICE_BYTES: usize = 256 << 10;
    let Some(after) = text.as_bytes().get(SLICE_BYTES..) else { return text.len() };
    let between_words = |bytes: &[u8]| {
        bytes[0].is_ascii_alphabetic() && bytes[1] == b' ' && bytes[2].is_ascii_alphabetic()
    };
    match after.windows(3).take(SLICE_BYTES).position(between_words) {
        Some(offset) => SLICE_BYTES + offset + 1,
        None => text.floor_char_boundary(2 * SLICE_BYTES),
    }
}
