//! The GPUs that the simulator models, and every way in which they differ.

use std::fmt;
use std::str::FromStr;

use crate::Error;

/// A GPU that the simulator can model.
///
/// ```
/// use wavelock_sim::Target;
///
/// let target: Target = "GFX942:xnack-".parse()?;
/// assert_eq!(target, Target::Gfx942);
/// assert_eq!(target.name(), "gfx942");
/// # Ok::<(), wavelock_sim::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Target {
    /// CDNA 2: the Instinct MI200 series.
    Gfx90a,
    /// CDNA 3: the Instinct MI300 series.
    Gfx942,
    /// CDNA 4: the Instinct MI350 series.
    Gfx950,
    /// RDNA 2: the Radeon RX 6800 and 6900.
    Gfx1030,
    /// RDNA 3: the Radeon RX 7900.
    Gfx1100,
    /// RDNA 4: the Radeon RX 9070.
    Gfx1201,
}

/// A family of targets that share their encodings and the meaning of their scope bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Generation {
    Cdna2,
    /// CDNA 3 and 4.
    Cdna3,
    Rdna2,
    Rdna3,
    Rdna4,
}

/// One row of the table of targets.
#[derive(Debug)]
pub(crate) struct Spec {
    pub(crate) name: &'static str,
    pub(crate) generation: Generation,
    /// Dies that each have an L2 of their own.
    pub(crate) xcds: u32,
    /// Whether each shader array has a GL1 that can hold stale lines.
    pub(crate) gl1: bool,
    /// Whether CUs come in pairs (WGPs), so that one workgroup can span two L0 caches.
    pub(crate) paired_cus: bool,
    /// The most LDS that one workgroup can have.
    pub(crate) lds_bytes: u32,
    /// Whether `v0` holds all three work-item ids, ten bits each.
    pub(crate) packed_thread_ids: bool,
    /// Whether the hardware sets up scratch, so that no SGPR carries the wave's offset into it.
    pub(crate) architected_scratch: bool,
    /// Whether workgroup ids arrive in `ttmp7` and `ttmp9`, and the wave's index in `ttmp8`.
    pub(crate) ids_in_ttmp: bool,
    /// Whether an atomic that PCIe cannot carry is dropped and returns 0. Otherwise it becomes a
    /// load and a store, which is atomic for the GPU but not for the CPU.
    pub(crate) drops_host_atomics: bool,
}

const GFX90A: Spec = Spec {
    name: "gfx90a",
    generation: Generation::Cdna2,
    xcds: 1,
    gl1: false,
    paired_cus: false,
    lds_bytes: 64 << 10,
    packed_thread_ids: true,
    architected_scratch: false,
    ids_in_ttmp: false,
    drops_host_atomics: true,
};
const GFX942: Spec = Spec {
    name: "gfx942",
    generation: Generation::Cdna3,
    xcds: 8,
    architected_scratch: true,
    drops_host_atomics: false,
    ..GFX90A
};
const GFX950: Spec = Spec {
    name: "gfx950",
    lds_bytes: 160 << 10,
    ..GFX942
};
const GFX1030: Spec = Spec {
    name: "gfx1030",
    generation: Generation::Rdna2,
    gl1: true,
    paired_cus: true,
    packed_thread_ids: false,
    ..GFX90A
};
const GFX1100: Spec = Spec {
    name: "gfx1100",
    generation: Generation::Rdna3,
    packed_thread_ids: true,
    architected_scratch: true,
    ..GFX1030
};
const GFX1201: Spec = Spec {
    name: "gfx1201",
    generation: Generation::Rdna4,
    gl1: false,
    ids_in_ttmp: true,
    drops_host_atomics: false,
    ..GFX1100
};

impl Target {
    /// Every target.
    pub const ALL: &[Self] = &[
        Self::Gfx90a,
        Self::Gfx942,
        Self::Gfx950,
        Self::Gfx1030,
        Self::Gfx1100,
        Self::Gfx1201,
    ];

    /// The name that compilers use, such as `gfx942`.
    pub const fn name(self) -> &'static str {
        self.spec().name
    }

    pub(crate) const fn spec(self) -> &'static Spec {
        match self {
            Self::Gfx90a => &GFX90A,
            Self::Gfx942 => &GFX942,
            Self::Gfx950 => &GFX950,
            Self::Gfx1030 => &GFX1030,
            Self::Gfx1100 => &GFX1100,
            Self::Gfx1201 => &GFX1201,
        }
    }
}

impl FromStr for Target {
    type Err = Error;

    /// Ignores case, and feature suffixes such as `:xnack-`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.split_once(':').map_or(text, |(name, _)| name).trim();
        Self::ALL
            .iter()
            .copied()
            .find(|target| target.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::UnknownTarget(text.to_owned()))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
