//! The GPUs that code can be built for, and their names.

use std::fmt;
use std::str::FromStr;

use wavelock_gfx::Name;

use crate::Error;

/// A GPU to compile for.
///
/// | name | meaning |
/// |---|---|
/// | `gfx942` | any AMD processor that the compiler knows, as code object v5 |
/// | `gfx1100-wave64` | 64 lanes a wave on RDNA, where the default is 32 |
/// | `gfx942-v6` | code object v6, which needs ROCm 6.3 |
/// | `gfx11-generic` | a family of processors; always code object v6 |
/// | `sm_90` | PTX for NVIDIA, from `sm_80` to `sm_121` |
///
/// Case does not matter. The `:xnack` and `:sramecc` modes that `rocminfo` prints are accepted and
/// dropped, because the code runs in every mode.
///
/// ```
/// use wavelock_build::Target;
///
/// let target: Target = "GFX942:sramecc+:xnack-".parse()?;
/// assert_eq!(target.to_string(), "gfx942");
/// # Ok::<(), wavelock_build::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target(pub(crate) Name);

impl Target {
    /// The kinds of AMD GPU in this machine, each once. The first is the one that HIP opens.
    ///
    /// This asks the HIP runtime, or else the Linux driver. Either way it honours
    /// `HSA_OVERRIDE_GFX_VERSION`, and `ROCR_`, `HIP_` and `CUDA_VISIBLE_DEVICES`.
    pub fn present() -> Vec<Self> {
        distinct(wavelock_gfx::present().into_iter().map(Self))
    }

    /// Whether this is an NVIDIA target, for which the code is PTX text.
    pub fn is_nvidia(&self) -> bool {
        self.0.is_nvidia()
    }

    pub(crate) fn processor(&self) -> &str {
        self.0.processor()
    }

    pub(crate) fn triple(&self) -> &'static str {
        if self.is_nvidia() {
            "nvptx64-nvidia-cuda"
        } else {
            "amdgcn-amd-amdhsa"
        }
    }

    pub(crate) fn forces_wave64(&self) -> bool {
        self.0.forces_wave64()
    }

    pub(crate) fn code_object_version(&self) -> u8 {
        self.0.code_object_version()
    }
}

/// The first GPU in this machine, or else gfx942, for the simulator.
impl Default for Target {
    fn default() -> Self {
        let first = wavelock_gfx::present().into_iter().next();
        Self(first.unwrap_or_default())
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Name::from_str(name)
            .map(Self)
            .map_err(|problem| Error::Target {
                name: name.to_owned(),
                problem: problem.to_string(),
            })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The targets in their order, without repeats.
pub(crate) fn distinct(targets: impl IntoIterator<Item = Target>) -> Vec<Target> {
    let mut seen = std::collections::HashSet::new();
    targets
        .into_iter()
        .filter(|target| seen.insert(target.clone()))
        .collect()
}
