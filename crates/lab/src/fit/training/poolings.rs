//! The sets of poolings that a search can try.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use tacit_readout::Pooling;

/// The poolings that one model reads, side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PoolingSet(pub &'static [Pooling]);

impl PoolingSet {
    /// The last token's state.
    pub const LAST: Self = Self(&[Pooling::Last]);
    /// The mean over the tokens.
    pub const MEAN: Self = Self(&[Pooling::Mean]);
    /// The last state and the mean.
    pub const BOTH: Self = Self(&[Pooling::Last, Pooling::Mean]);
    /// Each dimension's maximum over the tokens.
    #[cfg(feature = "max-pooling")]
    pub const MAX: Self = Self(&[Pooling::Max]);
    pub(crate) const NAMED: [(&str, Self); if cfg!(feature = "max-pooling") { 4 } else { 3 }] = [
        ("last", Self::LAST),
        ("mean", Self::MEAN),
        ("both", Self::BOTH),
        #[cfg(feature = "max-pooling")]
        ("max", Self::MAX),
    ];
}

impl FromStr for PoolingSet {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = Self::NAMED.into_iter().find(|(own, _)| *own == name);
        found.map(|(_, poolings)| poolings).ok_or("use last, mean, max, or both for last and mean")
    }
}

impl Display for PoolingSet {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let found = Self::NAMED.into_iter().find(|(_, own)| own == self);
        out.write_str(found.map_or("other", |(name, _)| name))
    }
}
