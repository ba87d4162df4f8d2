//! A program written against the crates as they were released, at commit 6f0657e.
//!
//! Each crate's module names all that it exported, so a rename, a removal or a new signature fails
//! to compile. Mend that in the crate, with a deprecated alias, and never here.

#![allow(deprecated)]
#![allow(dead_code, reason = "most functions here only have to compile")]
#![allow(clippy::type_complexity, reason = "signatures are spelled out as they were released")]

/// Each type meets the bounds, and is `Send` and `Sync`.
macro_rules! implements {
    ($($type:ty),+ : $($bound:tt)+) => {
        const _: () = {
            const fn holds<T: Send + Sync + $($bound)+>() {}
            $(holds::<$type>();)+
        };
    };
}

/// The public fields of a struct for which outsiders cannot write a literal.
macro_rules! fields {
    ($type:ty { $($field:ident: $of:ty),+ $(,)? }) => {
        const _: fn($type) -> ($($of,)+) = |value| ($(value.$field,)+);
    };
}

mod backbone;
mod engine;
mod lab;
mod programs;
mod readout;
mod server;
mod trajectory;

/// States what an async call gives, and that it can be spawned.
fn resolves_to<T>(_: impl Future<Output = T> + Send) {}
