//! Converts probes to and from named tensors.
//!
//! In an ensemble, the names of member `N` start with `N/`. In a guard, the names of each head
//! start with `RISK:`.

use std::collections::BTreeMap;

use safetensors::{Dtype, SafeTensors};

use crate::files;
use crate::probe::{Heads, Inputs, Member, OodDetector, Probe};

const SCALE: &str = "scale";
const SIGNALS: &str = "signals";
const OOD_PREFIX: &str = "familiar";
const SHARE: &str = "share";
const BIAS: &str = "bias";
const HIDDEN_BIAS: &str = "hidden_bias";
const OUTPUT: &str = "output";
/// The suffix, after a tap's name, of a tensor with 1 for each dimension that a network reads.
const MASK: &str = ".mask";

type Tensors = BTreeMap<String, Vec<f32>>;

pub(crate) fn heads_to_safetensors(heads: &Heads) -> Vec<u8> {
    let tensors = heads.iter().flat_map(|(risk, head)| {
        head.to_tensors().into_iter().map(move |(name, values)| (format!("{risk}:{name}"), values))
    });
    serialize(&tensors.collect())
}

pub(crate) fn heads_from_safetensors(bytes: &[u8]) -> Result<Heads, String> {
    let mut by_risk = BTreeMap::<_, Tensors>::new();
    for (name, values) in deserialize(bytes)? {
        let (risk, name) = name.split_once(':').ok_or_else(|| format!("{name} is of no head"))?;
        by_risk.entry(risk.to_owned()).or_default().insert(name.into(), values);
    }
    by_risk.into_iter().map(|(risk, tensors)| Ok((risk, Probe::from_tensors(tensors)?))).collect()
}

fn serialize(tensors: &Tensors) -> Vec<u8> {
    let vectors =
        tensors.iter().map(|(name, values)| (name.clone(), vec![values.len()], &values[..]));
    files::write_tensors(vectors, None)
}

fn deserialize(bytes: &[u8]) -> Result<Tensors, String> {
    let file = SafeTensors::deserialize(bytes)
        .map_err(|error| format!("it is not a safetensors file: {error}"))?;
    let mut tensors = Tensors::new();
    for (name, tensor) in file.iter() {
        let values = match (tensor.dtype(), tensor.shape()) {
            (Dtype::F32, [] | [_] | [1, _]) => files::decode_f32(tensor.data()),
            (Dtype::F64, [] | [_] | [1, _]) => {
                let values = tensor.data().as_chunks().0.iter();
                values.map(|&bytes| f64::from_le_bytes(bytes) as f32).collect()
            }
            _ => return Err(format!("{name} is not a vector of f32 or f64")),
        };
        tensors.insert(name.into(), values);
    }
    Ok(tensors)
}

impl Probe {
    pub(crate) fn to_safetensors(&self) -> Vec<u8> {
        serialize(&self.to_tensors())
    }

    /// Reads a probe from a safetensors file. It accepts f64 values and `[1, width]` matrices too,
    /// which is how scikit-learn keeps its coefficients.
    pub fn from_safetensors(bytes: &[u8]) -> Result<Self, String> {
        Self::from_tensors(deserialize(bytes)?)
    }

    fn to_tensors(&self) -> Tensors {
        let mut tensors = Tensors::from([(SCALE.into(), vec![self.scale])]);
        if !self.signals.is_empty() {
            tensors.insert(SIGNALS.into(), self.signals.clone());
        }
        if let Some(OodDetector { tap, means, scales, prototypes, least_cosine }) =
            self.ood_detector.clone()
        {
            let named = [
                ("means", means),
                ("scales", scales),
                ("least_cosine", vec![least_cosine]),
                (&tap.to_string(), prototypes),
            ];
            tensors.extend(named.map(|(name, values)| (format!("{OOD_PREFIX}/{name}"), values)));
        }
        for (index, (share, member)) in self.members.iter().enumerate() {
            let named = member_to_tensors(member).into_iter();
            match self.members.len() {
                1 => tensors.extend(named),
                _ => {
                    let named = named.chain([(SHARE.into(), vec![*share])]);
                    tensors.extend(named.map(|(name, values)| (format!("{index}/{name}"), values)));
                }
            }
        }
        tensors
    }

    fn from_tensors(tensors: Tensors) -> Result<Self, String> {
        // Members are keyed by the length of their number first, so that 10 sorts after 9.
        let mut members = BTreeMap::<_, Tensors>::new();
        let mut probe_tensors = Tensors::new();
        let mut ood_detector = Tensors::new();
        for (name, values) in tensors {
            match name.split_once('/').unwrap_or(("", &name)) {
                ("", SCALE | SIGNALS) => probe_tensors.insert(name.clone(), values),
                (OOD_PREFIX, name) => ood_detector.insert(name.into(), values),
                (member, name) => members
                    .entry((member.len(), member.to_owned()))
                    .or_default()
                    .insert(name.into(), values),
            };
        }
        let members = members.into_values().map(|mut tensors| {
            Ok((take_number(&mut tensors, SHARE)?.unwrap_or(1.0), member_from_tensors(tensors)?))
        });
        let scale = take_number(&mut probe_tensors, SCALE)?.unwrap_or(1.0);
        let probe = Self::average(members.collect::<Result<_, String>>()?, scale);
        let mut probe = probe.and_then(|probe| {
            probe.with_signals(probe_tensors.remove(SIGNALS).unwrap_or_default())
        });
        if !ood_detector.is_empty() {
            let ood_detector =
                ood_detector_from(ood_detector).ok_or("its familiar/ tensors are not all there")?;
            probe = probe.and_then(|probe| probe.with_ood_detector(ood_detector));
        }
        probe.map_err(|error| error.to_string())
    }
}

fn ood_detector_from(mut tensors: Tensors) -> Option<OodDetector> {
    let means = tensors.remove("means")?;
    let scales = tensors.remove("scales")?;
    let least_cosine = take_number(&mut tensors, "least_cosine").ok()??;
    let (tap, prototypes) = tensors.pop_first()?;
    Some(OodDetector { tap: tap.parse().ok()?, means, scales, prototypes, least_cosine })
}

fn member_to_tensors(member: &Member) -> Tensors {
    let mut tensors = Tensors::new();
    let (Member::Linear { bias, .. } | Member::Network { bias, .. }) = member;
    tensors.insert(BIAS.into(), vec![*bias]);
    match member {
        Member::Linear { weights, .. } => {
            tensors.extend(weights.iter().map(|(tap, weights)| (tap.to_string(), weights.clone())));
        }
        Member::Network { inputs, hidden_bias, output, .. } => {
            tensors.insert(HIDDEN_BIAS.into(), hidden_bias.clone());
            tensors.insert(OUTPUT.into(), output.clone());
            for (tap, Inputs { is_read, weights }) in inputs {
                tensors.insert(
                    format!("{tap}{MASK}"),
                    is_read.iter().map(|&read| read.into()).collect(),
                );
                tensors.insert(tap.to_string(), weights.clone());
            }
        }
    }
    tensors
}

fn member_from_tensors(mut tensors: Tensors) -> Result<Member, String> {
    let missing = |name: &str| format!("it has no {name}");
    let bias = take_number(&mut tensors, BIAS)?.ok_or_else(|| missing(BIAS))?;
    let Some(output) = tensors.remove(OUTPUT) else {
        let weights = tensors.into_iter().map(|(name, weights)| Ok((name.parse()?, weights)));
        return Ok(Member::Linear { weights: weights.collect::<Result<_, String>>()?, bias });
    };
    let hidden_bias = tensors.remove(HIDDEN_BIAS).ok_or_else(|| missing(HIDDEN_BIAS))?;
    let mut inputs = BTreeMap::new();
    // A tap's name sorts before its mask's.
    while let Some((name, weights)) = tensors.pop_first() {
        let mask = name.clone() + MASK;
        let is_read = tensors.remove(&mask).ok_or_else(|| missing(&mask))?;
        let is_read = is_read.into_iter().map(|flag| flag != 0.0).collect();
        inputs.insert(name.parse()?, Inputs { is_read, weights });
    }
    Ok(Member::Network { inputs, hidden_bias, output, bias })
}

fn take_number(tensors: &mut Tensors, name: &str) -> Result<Option<f32>, String> {
    match tensors.remove(name).as_deref() {
        None => Ok(None),
        Some(&[number]) => Ok(Some(number)),
        Some(_) => Err(format!("{name} is not one number")),
    }
}

#[cfg(test)]
mod tests {
    use safetensors::tensor::TensorView;

    use super::*;

    fn from_f64(shape: &[usize], slopes: &[f64]) -> Result<Probe, String> {
        let slopes: Vec<_> = slopes.iter().flat_map(|slope| slope.to_le_bytes()).collect();
        let bias = 0.25_f64.to_le_bytes();
        let tensors = [
            ("2.last", TensorView::new(Dtype::F64, shape.into(), &slopes).unwrap()),
            (BIAS, TensorView::new(Dtype::F64, vec![1], &bias).unwrap()),
        ];
        Probe::from_safetensors(&safetensors::serialize(tensors, None).unwrap())
    }

    #[test]
    fn coefficients_are_read_as_scikit_learn_keeps_them() {
        let expected = Probe::new([("2.last".parse().unwrap(), vec![0.1, -3.0])].into(), 0.25);
        assert_eq!(from_f64(&[1, 2], &[0.1, -3.0]), Ok(expected.unwrap()));
    }

    #[test]
    fn a_row_for_each_class_or_a_weight_past_f32_is_refused() {
        assert!(from_f64(&[2, 1], &[0.1, -3.0]).unwrap_err().contains("2.last is not a vector"));
        let not_finite = crate::probe::ReadoutError::WeightsNotFinite.to_string();
        assert_eq!(from_f64(&[1, 2], &[0.1, 1e300]), Err(not_finite));
    }
}
