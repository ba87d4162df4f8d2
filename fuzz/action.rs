//! The importers' parser of actions. It is taken by path, as its crate would bring in the backbone.
#![no_main]
#![allow(dead_code)]

#[path = "../crates/lab/src/import/action.rs"]
mod action;
#[path = "../crates/lab/src/import/python.rs"]
mod python;

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = action::Action::parse(text);
});
