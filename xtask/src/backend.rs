//! Choosing what runs the kernels, and for which target they are built.

use std::fmt;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use wavelock_build::Target;

use crate::hip::{self, Rocm};

/// The processors that the simulator models. They stand here so that another is refused before it is compiled for.
pub(crate) const SIMULATED: [&str; 6] = [
    "gfx942", "gfx1100", "gfx90a", "gfx950", "gfx1030", "gfx1201",
];

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Backend {
    /// An AMD GPU, through ROCm
    Hip,
    /// An NVIDIA GPU
    Cuda,
    /// The simulator
    Sim,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().unwrap_or_default().get_name())
    }
}

/// What the user asked for.
#[derive(Args, Default)]
pub(crate) struct Choice {
    /// What runs the kernels [default: a GPU if there is one, else sim]
    #[arg(long, ignore_case = true)]
    backend: Option<Backend>,
    /// The target, such as gfx942, gfx1100-wave64 or sm_90 [default: the GPU's, else gfx942]
    #[arg(long)]
    gfx: Option<Target>,
}

/// A back end with a target that it can run.
pub(crate) struct Device {
    pub(crate) backend: Backend,
    pub(crate) target: Target,
}

/// What this machine has.
struct Machine {
    amd_gpus: Vec<Target>,
    has_rocm: bool,
    /// What runs kernels when no AMD GPU can.
    fallback: Backend,
}

impl Machine {
    fn this(fallback: Backend) -> Self {
        Self {
            amd_gpus: Target::present(),
            has_rocm: Rocm::find().is_some(),
            fallback,
        }
    }

    /// Whether HIP can run `target` here, or with `None`, anything at all.
    fn runs(&self, target: Option<&Target>) -> bool {
        let runs =
            |gpu: &Target| target.is_none_or(|target| is_variant_of(target, &gpu.to_string()));
        self.has_rocm && self.amd_gpus.iter().any(runs)
    }
}

fn is_variant_of(target: &Target, processor: &str) -> bool {
    target.to_string().split('-').next() == Some(processor)
}

pub(crate) fn has_nvidia_gpu() -> bool {
    Path::new("/dev/nvidiactl").exists()
}

impl Choice {
    /// The suite is about AMD's code, so it prefers the simulator to an NVIDIA GPU.
    pub(crate) fn for_suite(&self) -> Result<Device> {
        self.on(&Machine::this(Backend::Sim))
    }

    /// The benchmark is about time, so it prefers any GPU to the simulator.
    pub(crate) fn for_bench(&self) -> Result<Device> {
        self.on(&Machine::this(if has_nvidia_gpu() {
            Backend::Cuda
        } else {
            Backend::Sim
        }))
    }

    fn on(&self, machine: &Machine) -> Result<Device> {
        let backend = self.backend.unwrap_or(match &self.gfx {
            Some(target) if target.is_nvidia() => Backend::Cuda,
            target if machine.runs(target.as_ref()) => Backend::Hip,
            Some(_) => Backend::Sim,
            None => machine.fallback,
        });
        let target = match (&self.gfx, backend, machine.amd_gpus.first()) {
            (Some(target), ..) | (None, Backend::Hip, Some(target)) => target.clone(),
            (None, Backend::Cuda, _) => "sm_90".parse()?,
            (None, ..) => "gfx942".parse()?,
        };
        if target.is_nvidia() != (backend == Backend::Cuda) {
            bail!(
                "the {backend} back end cannot run {target}; use sm_NN targets with cuda, and gfxNNN targets with hip or sim"
            );
        }
        ensure!(
            backend != Backend::Hip || machine.has_rocm,
            "the hip back end needs ROCm, which was not found; use `--backend sim`, or {}",
            hip::INSTALL
        );
        ensure!(
            backend != Backend::Sim || SIMULATED.iter().any(|gfx| is_variant_of(&target, gfx)),
            "{target} is not a target of the simulator; choose one of {}",
            SIMULATED.join(", ")
        );
        Ok(Device { backend, target })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(
        gpu: Option<&str>,
        has_rocm: bool,
        backend: Option<Backend>,
        gfx: Option<&str>,
    ) -> String {
        let target = |name: &str| name.parse().unwrap();
        let machine = Machine {
            amd_gpus: gpu.map(target).into_iter().collect(),
            has_rocm,
            fallback: Backend::Sim,
        };
        match (Choice {
            backend,
            gfx: gfx.map(target),
        })
        .on(&machine)
        {
            Ok(device) => format!("{} {}", device.backend, device.target),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn hip_is_chosen_when_a_gpu_and_rocm_can_run_the_target() {
        assert_eq!(choose(Some("gfx1102"), true, None, None), "hip gfx1102");
        assert_eq!(
            choose(Some("gfx1100"), true, None, Some("gfx1100-wave64")),
            "hip gfx1100-wave64"
        );
        assert_eq!(
            choose(Some("gfx1100"), true, None, Some("gfx90a")),
            "sim gfx90a"
        );
        assert_eq!(choose(Some("gfx1102"), false, None, None), "sim gfx942");
        assert_eq!(choose(None, true, None, None), "sim gfx942");
    }

    #[test]
    fn cuda_and_its_targets_imply_each_other() {
        assert_eq!(choose(None, false, Some(Backend::Cuda), None), "cuda sm_90");
        assert_eq!(choose(None, false, None, Some("sm_80")), "cuda sm_80");
    }

    #[test]
    fn a_back_end_that_cannot_work_is_refused() {
        assert!(choose(None, false, None, Some("gfx906")).contains("choose one of gfx942"));
        assert!(
            choose(None, false, Some(Backend::Sim), Some("sm_90")).contains("cannot run sm_90")
        );
        assert!(
            choose(None, false, Some(Backend::Cuda), Some("gfx942")).contains("cannot run gfx942")
        );
        assert!(choose(Some("gfx942"), false, Some(Backend::Hip), None).contains("needs ROCm"));
    }
}
