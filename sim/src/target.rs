//! The GPUs that the simulator models, and every way in which they differ.

use std::fmt;
use std::str::FromStr;

use crate::Error;
use crate::isa::CacheBits;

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

/// How far an instruction's effect is meant to reach. System scope behaves as agent scope does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    Wave,
    Workgroup,
    Agent,
}

/// The cache that lies between a cluster of CUs and the memory that all of them agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Middle {
    None,
    /// A shader array's GL1. Writes pass through it.
    Gl1,
    /// An XCD's L2. Writes stay in it until they are written back.
    L2,
}

/// One row of the table of targets.
#[derive(Debug)]
pub(crate) struct Spec {
    pub(crate) name: &'static str,
    /// Shader engines, XCDs or shader arrays.
    pub(crate) clusters: usize,
    pub(crate) middle: Middle,
    /// RDNA: CUs come in pairs (WGPs) that a workgroup can span, and waves can have 32 lanes.
    pub(crate) paired_cus: bool,
    /// The scope that the bits of a load, or of a cache instruction, stand for.
    pub(crate) scope: fn(CacheBits) -> Scope,
    /// Whether stores carry those bits too. If not, an atomic store looks like a plain one.
    pub(crate) scoped_stores: bool,
    /// Whether workgroup scope has bits even when a workgroup runs on one CU.
    pub(crate) always_marks_workgroup: bool,
    /// Whether stores have a counter of their own to wait on, and do not share that of loads.
    pub(crate) store_counter: bool,
    /// Whether an atomic that PCIe cannot carry is dropped and returns 0. Otherwise it becomes a
    /// load and a store, which is atomic for the GPU but not for the CPU.
    pub(crate) drops_host_atomics: bool,
    /// The most LDS that one workgroup can have.
    pub(crate) lds_bytes: u32,
    /// Whether `v0` holds all three work-item ids, ten bits each.
    pub(crate) packed_thread_ids: bool,
    /// Whether workgroup ids arrive in `ttmp7` and `ttmp9`, and the wave's index in `ttmp8`.
    pub(crate) ids_in_ttmp: bool,
    /// Whether the older 16-bit instructions clear the upper half of their destination.
    pub(crate) zeroes_upper_half: bool,
    /// Whether an operand can name either half of a register.
    pub(crate) true16: bool,
    /// The most lanes that `ds_permute` and `ds_bpermute` reach across.
    pub(crate) permute_span: usize,
    /// Whether `s_trap 2` can do nothing: LLVM's `priv-enabled-trap2-nop-bug`.
    pub(crate) trap_can_be_ignored: bool,
}

const GFX90A: Spec = Spec {
    name: "gfx90a",
    clusters: 8,
    middle: Middle::None,
    paired_cus: false,
    scope: |bits| widest(bits.glc, false),
    scoped_stores: false,
    always_marks_workgroup: false,
    store_counter: false,
    drops_host_atomics: true,
    lds_bytes: 64 << 10,
    packed_thread_ids: true,
    ids_in_ttmp: false,
    zeroes_upper_half: true,
    true16: false,
    permute_span: 64,
    trap_can_be_ignored: false,
};
const GFX942: Spec = Spec {
    name: "gfx942",
    middle: Middle::L2,
    scope: |bits| widest(bits.sc1, bits.sc0),
    scoped_stores: true,
    always_marks_workgroup: true,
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
    middle: Middle::Gl1,
    paired_cus: true,
    scope: |bits| widest(bits.glc && bits.dlc, bits.glc),
    store_counter: true,
    packed_thread_ids: false,
    zeroes_upper_half: false,
    permute_span: 32,
    ..GFX90A
};
const GFX1100: Spec = Spec {
    name: "gfx1100",
    clusters: 12,
    scope: |bits| widest(bits.glc, false),
    packed_thread_ids: true,
    true16: true,
    trap_can_be_ignored: true,
    ..GFX1030
};
// Its GL1 is only a buffer, but `SCOPE_SE` promises nothing beyond one shader engine, and a cache
// holds code to that promise.
const GFX1201: Spec = Spec {
    name: "gfx1201",
    scope: |bits| widest(bits.scope >= 2, bits.scope == 1),
    scoped_stores: true,
    drops_host_atomics: false,
    packed_thread_ids: true,
    ids_in_ttmp: true,
    true16: true,
    permute_span: 64,
    ..GFX1030
};

const fn widest(agent: bool, workgroup: bool) -> Scope {
    match (agent, workgroup) {
        (true, _) => Scope::Agent,
        (_, true) => Scope::Workgroup,
        _ => Scope::Wave,
    }
}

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
