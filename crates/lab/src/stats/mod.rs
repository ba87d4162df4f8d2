//! Metrics, intervals and tests on plain numbers, which both fitting and evaluation use.

mod bootstrap;
mod mcnemar;
mod metrics;
mod summary;

pub use self::bootstrap::{Bootstrap, Interval, Rate, interval};
pub use self::mcnemar::mcnemar;
pub use self::metrics::{
    Confusion, Measures, WeightedScore, auroc, auroc_of_sorted, reliability, roc,
};
pub use self::summary::{argmax, dense_ranks, mean, rank_count};
