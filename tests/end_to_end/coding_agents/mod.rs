//! The hook, and the replay and review of past calls.

mod hook;
mod hook_settings;
mod replaying;
mod reviewing;
