//! Taps: the places where a backbone's hidden states are read.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// One vector for each tap.
pub type Features = BTreeMap<Tap, Vec<f32>>;

/// How the states of many tokens become one vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", parse_err_ty = String, parse_err_fn = unknown_pooling)]
pub enum Pooling {
    /// The last token's state.
    Last,
    /// The mean of the tokens' states.
    Mean,
    /// The highest value of each dimension. It needs the feature `max-pooling`, because programs
    /// may match the other two with no wildcard.
    #[cfg(feature = "max-pooling")]
    Max,
}

impl Pooling {
    /// Whether this is max pooling. The method exists with or without the feature `max-pooling`.
    pub fn is_max(self) -> bool {
        !matches!(self, Self::Last | Self::Mean)
    }
}

fn unknown_pooling(name: &str) -> String {
    match name {
        "max" => "max pooling needs the feature max-pooling of tacit-readout".into(),
        _ => format!("{name:?} is not a pooling; use last, mean or max"),
    }
}

/// A hidden state and its pooling, written `12.last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tap {
    /// The index into transformers' `hidden_states`, where 0 is the embedding.
    pub layer: usize,
    /// How that layer's states become one vector.
    pub pooling: Pooling,
}

impl Tap {
    /// Returns a tap for each of `poolings` at each of `layers`.
    pub fn grid(layers: impl IntoIterator<Item = usize>, poolings: &[Pooling]) -> Vec<Self> {
        let at = |layer| poolings.iter().map(move |&pooling| Self { layer, pooling });
        layers.into_iter().flat_map(at).collect()
    }
}

impl Display for Tap {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.layer, self.pooling)
    }
}

impl FromStr for Tap {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let malformed = || format!("{name:?} is not a tap such as 12.last");
        let (layer, pooling) = name.split_once('.').ok_or_else(malformed)?;
        Ok(Self { layer: layer.parse().map_err(|_| malformed())?, pooling: pooling.parse()? })
    }
}

impl<'de> Deserialize<'de> for Tap {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?.parse().map_err(de::Error::custom)
    }
}

impl Serialize for Tap {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}
