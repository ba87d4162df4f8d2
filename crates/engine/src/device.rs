//! Which kernels a backbone runs on, and the self-test that they must pass first.

use std::str::FromStr;

use tacit_backbone::{Backend, Comparison, Config};

use crate::{Device, Dtype, LoadError, Settings};

/// The choice between a CUDA device's two paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kernels {
    /// The fused ones where they apply and pass their self-test, and otherwise the plain ones.
    #[default]
    Auto,
    /// Tacit's own, or an error.
    Fused,
    /// candle's tensor operations.
    Plain,
}

/// Compares the device that `settings` choose with the CPU reference, on the kernels that it would
/// try first.
pub fn check_device(settings: &Settings) -> Result<(Device, Dtype, Vec<Comparison>), LoadError> {
    let plain = Backend::choose(settings.device, settings.dtype)?;
    let backend = fused_form(plain, None, settings.kernels)?.unwrap_or(plain);
    Ok((backend.device(), backend.dtype(), tacit_backbone::check(backend)?))
}

/// The backend to run on, and why, if the fused kernels failed and it is the plain one.
pub fn vetted(
    plain: Backend,
    config: &Config,
    settings: &Settings,
) -> Result<(Backend, Option<String>), LoadError> {
    let fused = fused_form(plain, Some(config), settings.kernels)?;
    if plain.device() == Device::Cpu {
        // Not a faster type that is only on trial, which its probes' canaries judge.
        if settings.is_service {
            first_sound(
                None,
                Backend::choose(Device::Cpu, settings.dtype)?,
                settings.kernels,
                problem_with,
            )?;
        }
        return Ok((plain, None));
    }
    let (backend, fallback) = first_sound(fused, plain, settings.kernels, problem_with)?;
    if let Some(why) = &fallback {
        tracing::warn!("{why}, so the slower plain ones are used");
    }
    Ok((backend, fallback))
}

fn fused_form(
    plain: Backend,
    config: Option<&Config>,
    choice: Kernels,
) -> Result<Option<Backend>, LoadError> {
    match (choice, plain.fused(config)) {
        (Kernels::Plain, _) => Ok(None),
        (Kernels::Fused, None) => Err(LoadError::Settings(
            "`Kernels::Fused` needs a CUDA device, bf16, and heads of a multiple of 8 up to 128"
                .into(),
        )),
        (_, fused) => Ok(fused),
    }
}

fn first_sound(
    fused: Option<Backend>,
    plain: Backend,
    choice: Kernels,
    problem_with: impl Fn(Backend) -> Result<Option<String>, LoadError>,
) -> Result<(Backend, Option<String>), LoadError> {
    let mut fallback = None;
    if let Some(fused) = fused {
        let Some(problem) = problem_with(fused)? else { return Ok((fused, None)) };
        let why =
            format!("the fused kernels failed their self-test on {} ({problem})", fused.device());
        if choice == Kernels::Fused {
            return Err(LoadError::Settings(why));
        }
        fallback = Some(why);
    }
    match problem_with(plain)? {
        None => Ok((plain, fallback)),
        // A fault in a kernel leaves the device unusable until the process ends.
        Some(problem) => Err(LoadError::Settings(format!(
            "{}{} failed its self-test in {} ({problem}); see `check_device`, and try `Kernels::Plain` or another `dtype`",
            fallback.map(|why| why + ", and then ").unwrap_or_default(),
            plain.device(),
            plain.dtype()
        ))),
    }
}

fn problem_with(backend: Backend) -> Result<Option<String>, LoadError> {
    let checks = match tacit_backbone::check(backend) {
        Ok(checks) => checks,
        Err(error) if error.is_out_of_memory() => return Err(error.into()),
        Err(error) => return Ok(Some(error.to_string())),
    };
    let failed: Vec<_> =
        checks.iter().filter(|check| !check.passed).map(|check| check.name).collect();
    Ok((!failed.is_empty()).then(|| format!("wrong at {}", failed.join(", "))))
}

impl FromStr for Kernels {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "auto" => Ok(Self::Auto),
            "fused" => Ok(Self::Fused),
            "plain" => Ok(Self::Plain),
            _ => Err("use auto, fused or plain"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: Backend = Backend::Tensors(Device::Cuda(0), Dtype::Bf16);
    const FUSED: Backend = Backend::Fused(0);

    fn chosen(choice: Kernels, broken: &[Backend]) -> Result<(Backend, Option<String>), LoadError> {
        let problem_with = |backend| Ok(broken.contains(&backend).then(|| "wrong at long".into()));
        first_sound(fused_form(PLAIN, None, choice)?, PLAIN, choice, problem_with)
    }

    #[test]
    fn fused_kernels_that_disagree_give_way_to_plain_ones_unless_they_were_forced() {
        assert_eq!(chosen(Kernels::Auto, &[]).unwrap(), (FUSED, None));
        assert_eq!(chosen(Kernels::Plain, &[FUSED]).unwrap(), (PLAIN, None));
        let (backend, why) = chosen(Kernels::Auto, &[FUSED]).unwrap();
        assert!(backend == PLAIN && why.unwrap().contains("wrong at long"));
        assert!(chosen(Kernels::Fused, &[FUSED]).is_err());
        assert!(chosen(Kernels::Auto, &[FUSED, PLAIN]).is_err());
    }
}
