//! Chooses the kernels that a backbone runs on, and self-tests them against the CPU reference.

use tacit_backbone::{Backend, Comparison, Config, Device, Dtype};

use crate::error::LoadError;
use crate::settings::{Kernels, Settings};

/// Compares the device that `settings` choose with the CPU reference, on the kernels that it would
/// try first.
pub fn check_device(settings: &Settings) -> Result<(Device, Dtype, Vec<Comparison>), LoadError> {
    let plain = Backend::choose(settings.device, settings.dtype)?;
    let backend = fused_candidate(plain, None, settings.kernels)?.unwrap_or(plain);
    Ok((backend.device(), backend.dtype(), tacit_backbone::check(backend)?))
}

/// The fastest backend that passes its self-test. If the fused kernels failed theirs, the reason is
/// returned too.
pub fn select(
    plain: Backend,
    config: &Config,
    settings: &Settings,
) -> Result<(Backend, Option<String>), LoadError> {
    let fused = fused_candidate(plain, Some(config), settings.kernels)?;
    if plain.device() == Device::Cpu {
        // This tests the dtype in the settings. A faster one that `auto` tries is checked by the
        // probes' canaries instead.
        if settings.is_service {
            let requested = Backend::choose(Device::Cpu, settings.dtype)?;
            first_passing(None, requested, settings.kernels, self_test)?;
        }
        return Ok((plain, None));
    }
    let (backend, fallback) = first_passing(fused, plain, settings.kernels, self_test)?;
    if let Some(why) = &fallback {
        tracing::warn!("{why}, so the slower plain ones are used");
    }
    Ok((backend, fallback))
}

/// The fused counterpart of `plain`, if there is one and `choice` allows it.
fn fused_candidate(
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

/// Tries `fused` and then `plain`. Tests have no GPU, so `self_test` is a parameter.
fn first_passing(
    fused: Option<Backend>,
    plain: Backend,
    choice: Kernels,
    self_test: impl Fn(Backend) -> Result<Option<String>, LoadError>,
) -> Result<(Backend, Option<String>), LoadError> {
    let mut fallback = None;
    if let Some(fused) = fused {
        let Some(problem) = self_test(fused)? else { return Ok((fused, None)) };
        let why =
            format!("the fused kernels failed their self-test on {} ({problem})", fused.device());
        if choice == Kernels::Fused {
            return Err(LoadError::Settings(why));
        }
        fallback = Some(why);
    }
    match self_test(plain)? {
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

/// Describes how `backend` disagrees with the reference, or gives `None` if it agrees.
fn self_test(backend: Backend) -> Result<Option<String>, LoadError> {
    let checks = match tacit_backbone::check(backend) {
        Ok(checks) => checks,
        Err(error) if error.is_out_of_memory() => return Err(error.into()),
        Err(error) => return Ok(Some(error.to_string())),
    };
    let failed: Vec<_> =
        checks.iter().filter(|check| !check.passed).map(|check| check.name).collect();
    Ok((!failed.is_empty()).then(|| format!("wrong at {}", failed.join(", "))))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: Backend = Backend::Tensors(Device::Cuda(0), Dtype::Bf16);
    const FUSED: Backend = Backend::Fused(0);

    fn chosen(choice: Kernels, broken: &[Backend]) -> Result<(Backend, Option<String>), LoadError> {
        let self_test = |backend| Ok(broken.contains(&backend).then(|| "wrong at long".into()));
        first_passing(fused_candidate(PLAIN, None, choice)?, PLAIN, choice, self_test)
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
