//! Reading, rendering and planning, on the tokenizers that `scripts/make_fixtures.py` writes.

mod files;
mod findings;
mod fixture;
mod formats;
mod hidden_content;
mod invariants;
mod invisible_text;
mod json;
mod languages;
mod malformed;
mod overflow;
mod parts;
mod passages;
mod pending;
mod random;
mod real_backbones;
mod rendering;
mod schemas;
mod setup;
mod transcripts;
mod unread;
mod view_checks;
mod view_prompts;
mod views;
mod windows;
