//! NumPy's `.npz` files: activations out, and a linear probe's weights in.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::{DType, NpyFile, WriteOptions, WriterBuilder};
use tacit_readout::{Features, Probe, Tap};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

type Arrays = BTreeMap<String, Vec<f32>>;

pub struct NpzWriter(ZipWriter<BufWriter<File>>);

impl NpzWriter {
    pub fn create(path: &Path) -> Result<Self> {
        let file =
            File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self(ZipWriter::new(BufWriter::new(file))))
    }

    /// `values` has one row after another.
    pub fn matrix(&mut self, name: &str, rows: usize, values: &[f32]) -> Result<()> {
        self.array(name, "<f4", &[rows, values.len() / rows.max(1)], values)
    }

    pub fn integers(&mut self, name: &str, values: &[i64]) -> Result<()> {
        self.array(name, "<i8", &[values.len()], values)
    }

    pub fn texts(&mut self, name: &str, texts: &[String]) -> Result<()> {
        let longest = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0).max(1);
        self.array(name, &format!("<U{longest}"), &[texts.len()], texts.iter().map(String::as_str))
    }

    fn array<'a, T: npyz::Serialize + ?Sized + 'a>(
        &mut self,
        name: &str,
        dtype: &str,
        shape: &[usize],
        values: impl IntoIterator<Item = &'a T>,
    ) -> Result<()> {
        let entry = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        self.0.start_file(format!("{name}.npy"), entry.large_file(true))?;
        let shape: Vec<_> = shape.iter().map(|&length| length as u64).collect();
        let options = WriteOptions::<T>::new().dtype(DType::Plain(dtype.parse()?)).shape(&shape);
        let mut array = options.writer(BufWriter::new(&mut self.0)).begin_nd()?;
        values.into_iter().try_for_each(|value| array.push(value))?;
        Ok(array.finish()?)
    }

    pub fn finish(self) -> Result<()> {
        Ok(self.0.finish()?.into_inner()?.sync_all()?)
    }
}

/// Weights under their taps' names, or as `coef` for one `tap`, with a `bias` or an `intercept`.
/// A scaler's `mean` and `scale` are folded in.
pub fn read_probe(bytes: &[u8], tap: Option<Tap>) -> Result<Probe> {
    let mut arrays = read_arrays(bytes)?;
    let names = Vec::from_iter(arrays.keys().cloned()).join(", ");
    let mut take = |names: &[&str]| names.iter().find_map(|name| arrays.remove(*name));
    let bias = take(&["bias", "intercept"]).and_then(|bias| bias.first().copied());
    let mut bias =
        f64::from(bias.with_context(|| format!("it has no bias or intercept, only {names}"))?);
    let mut shared_scaler =
        Some([take(&["mean", "scaler_mean"]), take(&["scale", "scaler_scale", "std"])]);
    if let Some(weights) = take(&["coef", "weights"]) {
        let tap = tap.context("say which features its coef is for, as in --tap 12.last")?;
        arrays.insert(tap.to_string(), weights);
    }
    let taps: Vec<Tap> = arrays.keys().filter_map(|name| name.parse().ok()).collect();
    let is_scaled = shared_scaler.iter().flatten().any(Option::is_some);
    ensure!(taps.len() <= 1 || !is_scaled, "name each tap's scaler after it, as in 12.last.mean");
    let mut features = Features::new();
    for tap in taps {
        let mut weights = arrays.remove(&tap.to_string()).unwrap_or_default();
        let tap_scaler = ["mean", "scale"].map(|part| arrays.remove(&format!("{tap}.{part}")));
        let [means, scales] = shared_scaler.take().filter(|_| is_scaled).unwrap_or(tap_scaler);
        let width = weights.len();
        ensure!(
            [&means, &scales].into_iter().flatten().all(|scaler| scaler.len() == width),
            "the scaler of {tap} is not as long as its weights"
        );
        weights
            .iter_mut()
            .zip(scales.into_iter().flatten())
            .for_each(|(weight, scale)| *weight /= scale);
        let shifts = weights.iter().zip(means.into_iter().flatten());
        bias -= shifts.map(|(&weight, mean)| f64::from(weight) * f64::from(mean)).sum::<f64>();
        features.insert(tap, weights);
    }
    if let Some(other) = arrays.keys().next() {
        bail!(
            "{other} is neither a tap such as 12.last, a coef, a bias, nor a scaler's mean or scale"
        );
    }
    Ok(Probe::new(features, bias as f32)?)
}

/// By their names, without the underscore that ends scikit-learn's.
fn read_arrays(bytes: &[u8]) -> Result<Arrays> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).context("damaged .npz")?;
    let mut arrays = Arrays::new();
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = entry.name()?.trim_end_matches(".npy").trim_end_matches('_').to_owned();
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes)?;
        let array = || NpyFile::new(&bytes[..]);
        let doubles = || {
            Ok::<_, std::io::Error>(
                array()?.into_vec::<f64>()?.into_iter().map(|double| double as f32).collect(),
            )
        };
        let values = array().and_then(NpyFile::into_vec::<f32>).or_else(|_| doubles());
        let values = values.map_err(|_| anyhow!("{name} is not an array of f32 or f64"))?;
        arrays.insert(name, values);
    }
    Ok(arrays)
}
