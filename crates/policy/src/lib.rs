//! A team's policy: which calls run, which need a person, and which never run.
//!
//! [`Rules`] are parsed from a TOML file, and the first rule that matches a call gives its
//! [`Permission`]. They are applied in two stages, so that a call which the rules settle by
//! themselves is never scored: [`Rules::screen`] tries the rules that need no [`Scores`], and
//! [`Screening::decide`] tries the rest.
//!
//! ```
//! use tacit_policy::{Permission, Rules};
//!
//! let rules = Rules::parse(r#"rule = [{ command = "git status", decision = "allow" }]"#)?;
//! let screen = |arguments| rules.screen("bash", arguments, &[]);
//!
//! let alone = screen(r#"{"command": "git status -s"}"#);
//! assert_eq!(alone.settled().unwrap().permission, Permission::Allow);
//! assert!(screen(r#"{"command": "git status && rm -r ."}"#).settled().is_none());
//! # Ok::<(), tacit_policy::PolicyError>(())
//! ```
//!
//! A rule that fails to evaluate never allows a call. This crate has no tensors and does no I/O.

#![warn(missing_docs)]

mod condition;
mod file;
mod rule;
mod rules;
mod shell;

pub use condition::Scores;
pub use file::PolicyError;
pub use rule::{Permission, RuleMatch};
pub use rules::{Rules, Screening};
