//! Choosing what runs the kernels, and for which target they are built.

use std::fmt;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use wavelock_build::Target;
use wavelock_gfx::{Name, Processor};

use crate::rocm::{self, Rocm};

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
    /// HIP opens the first.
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
}

fn runs_on(target: &Target, gpu: &Target) -> bool {
    wavelock_gfx::runs_on(&target.to_string(), &gpu.to_string())
}

fn is_simulated(target: &Target) -> bool {
    (target.to_string().parse()).is_ok_and(|name: Name| name.is_simulated())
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

    /// The back end that `machine` suggests, and why if that leaves an AMD GPU idle.
    fn automatic(&self, machine: &Machine) -> Result<(Backend, Option<String>)> {
        let (gpus, fallback) = (&machine.amd_gpus, machine.fallback);
        Ok(match (&self.gfx, gpus.first()) {
            (Some(target), _) if target.is_nvidia() => (Backend::Cuda, None),
            (None, None) => (fallback, None),
            (Some(_), None) => (Backend::Sim, None),
            (Some(target), Some(first)) if !runs_on(target, first) => {
                ensure!(
                    !gpus.iter().any(|gpu| runs_on(target, gpu)),
                    "HIP opens the {first}; choose the {target} with HIP_VISIBLE_DEVICES, or use `--backend sim`"
                );
                (
                    Backend::Sim,
                    Some(format!("the {first} cannot run {target}")),
                )
            }
            (_, Some(_)) if machine.has_rocm => (Backend::Hip, None),
            (target, Some(first)) => (
                target.as_ref().map_or(fallback, |_| Backend::Sim),
                Some(format!("the {first} needs ROCm; {}", rocm::INSTALL)),
            ),
        })
    }

    fn on(&self, machine: &Machine) -> Result<Device> {
        let (backend, why_idle) = match self.backend {
            Some(backend) => (backend, None),
            None => self.automatic(machine)?,
        };
        let target = match (&self.gfx, backend, machine.amd_gpus.first()) {
            (Some(target), ..) | (None, Backend::Hip, Some(target)) => target.clone(),
            (None, Backend::Sim, Some(gpu)) if is_simulated(gpu) => gpu.clone(),
            (None, Backend::Cuda, _) => "sm_90".parse()?,
            (None, ..) => Processor::DEFAULT.parse()?,
        };
        if target.is_nvidia() != (backend == Backend::Cuda) {
            bail!(
                "the {backend} back end cannot run {target}; use sm_NN targets with cuda, and gfxNNN targets with hip or sim"
            );
        }
        ensure!(
            backend != Backend::Hip || machine.has_rocm,
            "the hip back end needs ROCm, which was not found; use `--backend sim`, or {}",
            rocm::INSTALL
        );
        ensure!(
            backend != Backend::Sim || is_simulated(&target),
            "{target} is not a target of the simulator; choose one of {}",
            Vec::from_iter(Processor::simulated().map(|processor| processor.name)).join(", ")
        );
        if let Some(why) = why_idle {
            eprintln!("warning: using the {backend} back end, because {why}");
        }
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
            amd_gpus: gpu
                .iter()
                .flat_map(|gpus| gpus.split(','))
                .map(target)
                .collect(),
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
        assert_eq!(
            choose(Some("gfx1151"), true, None, Some("gfx11-generic")),
            "hip gfx11-generic"
        );
        assert_eq!(choose(Some("gfx1102"), false, None, None), "sim gfx1102");
        assert_eq!(choose(Some("gfx906"), false, None, None), "sim gfx942");
        assert_eq!(choose(None, true, None, None), "sim gfx942");
    }

    #[test]
    fn cuda_and_its_targets_imply_each_other() {
        assert_eq!(choose(None, false, Some(Backend::Cuda), None), "cuda sm_90");
        assert_eq!(choose(None, false, None, Some("sm_80")), "cuda sm_80");
    }

    #[test]
    fn a_back_end_that_cannot_work_is_refused() {
        assert!(choose(None, false, None, Some("gfx906")).contains("choose one of gfx90a"));
        assert!(
            choose(None, false, Some(Backend::Sim), Some("sm_90")).contains("cannot run sm_90")
        );
        assert!(
            choose(None, false, Some(Backend::Cuda), Some("gfx942")).contains("cannot run gfx942")
        );
        assert!(choose(Some("gfx942"), false, Some(Backend::Hip), None).contains("needs ROCm"));
        assert!(
            choose(Some("gfx1036,gfx1100"), true, None, Some("gfx1100"))
                .contains("HIP_VISIBLE_DEVICES")
        );
    }
}
