//! The GPUs that the simulator models, and every way in which they differ.

use std::fmt;
use std::str::FromStr;

use wavelock_gfx::{Architecture, Name, Processor};

use crate::Error;
use crate::isa::CacheBits;

/// Gives each simulated row of `wavelock_gfx`'s table a variant.
macro_rules! targets {
    ($($variant:ident = $name:literal, $about:literal;)*) => {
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
            $(#[doc = $about] $variant,)*
        }

        impl Target {
            /// Every target.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) const fn processor(self) -> &'static Processor {
                match self {
                    $(Self::$variant => const { Processor::named($name).unwrap() },)*
                }
            }
        }
    };
}

// New ones go at the end, because the order is public.
targets! {
    Gfx90a = "gfx90a", "CDNA 2: the Instinct MI200 series.";
    Gfx942 = "gfx942", "CDNA 3: the Instinct MI300 series.";
    Gfx950 = "gfx950", "CDNA 4: the Instinct MI350 series.";
    Gfx1030 = "gfx1030", "RDNA 2: the Radeon RX 6800 and 6900.";
    Gfx1100 = "gfx1100", "RDNA 3: the Radeon RX 7900.";
    Gfx1201 = "gfx1201", "RDNA 4: the Radeon RX 9070.";
    Gfx1031 = "gfx1031", "RDNA 2: the Radeon RX 6700.";
    Gfx1032 = "gfx1032", "RDNA 2: the Radeon RX 6600.";
    Gfx1033 = "gfx1033", "RDNA 2: the Steam Deck.";
    Gfx1034 = "gfx1034", "RDNA 2: the Radeon RX 6400 and 6500.";
    Gfx1035 = "gfx1035", "RDNA 2: the Radeon 660M and 680M.";
    Gfx1036 = "gfx1036", "RDNA 2: the graphics of desktop Ryzen 7000 and 9000.";
    Gfx1101 = "gfx1101", "RDNA 3: the Radeon RX 7700 and 7800.";
    Gfx1102 = "gfx1102", "RDNA 3: the Radeon RX 7600.";
    Gfx1103 = "gfx1103", "RDNA 3: the Radeon 740M, 760M and 780M.";
    Gfx1150 = "gfx1150", "RDNA 3.5: the Radeon 880M and 890M.";
    Gfx1151 = "gfx1151", "RDNA 3.5: the Radeon 8050S and 8060S, in Ryzen AI Max.";
    Gfx1152 = "gfx1152", "RDNA 3.5: the Radeon 840M and 860M.";
    Gfx1153 = "gfx1153", "RDNA 3.5: the Radeon 820M.";
    Gfx1200 = "gfx1200", "RDNA 4: the Radeon RX 9060.";
    Gfx9_4Generic = "gfx9-4-generic", "What CDNA 3 and 4 have in common.";
    Gfx10_3Generic = "gfx10-3-generic", "What all of RDNA 2 has in common.";
    Gfx11Generic = "gfx11-generic", "What RDNA 3 and 3.5 have in common.";
    Gfx12Generic = "gfx12-generic", "What all of RDNA 4 has in common.";
}

/// How far an instruction's effect is meant to reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    Wave,
    Workgroup,
    Agent,
    /// The host and every GPU.
    System,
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

/// How the processors of one architecture behave.
#[derive(Debug)]
pub(crate) struct Spec {
    /// Shader engines, XCDs or shader arrays.
    pub(crate) clusters: usize,
    pub(crate) middle: Middle,
    /// RDNA: CUs come in pairs (WGPs) that a workgroup can span, and waves can have 32 lanes.
    pub(crate) paired_cus: bool,
    /// The scope that the bits of a load, or of a cache instruction, stand for within a GPU.
    pub(crate) scope: fn(CacheBits) -> Scope,
    /// Whether an instruction of agent scope with these bits also reaches other GPUs. The flag says
    /// that it is an atomic update. It is always true where the two scopes are one instruction.
    pub(crate) reaches_system: fn(CacheBits, bool) -> bool,
    /// Whether a release for other GPUs takes a write-back of its own, and an acquire an invalidation.
    pub(crate) system_fences: bool,
    /// Whether stores carry those bits too. If not, an atomic store looks like a plain one.
    pub(crate) scoped_stores: bool,
    /// Whether atomic updates do. If not, they all reach every CU.
    pub(crate) scoped_updates: bool,
    /// Whether workgroup scope has bits even when a workgroup runs on one CU.
    pub(crate) always_marks_workgroup: bool,
    /// Whether stores have a counter of their own to wait on, and do not share that of loads.
    pub(crate) store_counter: bool,
    /// Whether an invalidation counts as a load, and so has to be waited for.
    pub(crate) counts_invalidations: bool,
    /// Whether an atomic that PCIe cannot carry is dropped and returns 0. Otherwise it becomes a
    /// load and a store, which is atomic for the GPU but not for the CPU.
    pub(crate) drops_host_atomics: bool,
    /// Whether `grid.sync()` uses the hardware's barrier, and not a counter in memory.
    pub(crate) grid_barrier: bool,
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
}

const CDNA2: Spec = Spec {
    clusters: 8,
    middle: Middle::None,
    paired_cus: false,
    scope: |bits| widest(bits.glc, false),
    reaches_system: |_, _| true,
    system_fences: true,
    scoped_stores: false,
    scoped_updates: false,
    counts_invalidations: false,
    always_marks_workgroup: false,
    store_counter: false,
    drops_host_atomics: true,
    grid_barrier: true,
    packed_thread_ids: true,
    ids_in_ttmp: false,
    zeroes_upper_half: true,
    true16: false,
    permute_span: 64,
};
const CDNA3: Spec = Spec {
    middle: Middle::L2,
    scope: |bits| widest(bits.sc1, bits.sc0),
    reaches_system: |bits, is_update| bits.sc1 && (bits.sc0 || is_update),
    scoped_stores: true,
    always_marks_workgroup: true,
    drops_host_atomics: false,
    grid_barrier: false,
    ..CDNA2
};
const RDNA2: Spec = Spec {
    middle: Middle::Gl1,
    paired_cus: true,
    scope: |bits| widest(bits.glc && bits.dlc, bits.glc),
    system_fences: false,
    store_counter: true,
    packed_thread_ids: false,
    zeroes_upper_half: false,
    permute_span: 32,
    ..CDNA2
};
const RDNA3: Spec = Spec {
    grid_barrier: false,
    clusters: 12,
    scope: |bits| widest(bits.glc, false),
    packed_thread_ids: true,
    true16: true,
    ..RDNA2
};
// Its GL1 is only a buffer, but `SCOPE_SE` promises nothing beyond one shader engine, and a cache
// holds code to that promise.
const RDNA4: Spec = Spec {
    grid_barrier: false,
    scope: |bits| widest(bits.scope >= 2, bits.scope == 1),
    reaches_system: |bits, _| bits.scope == 3,
    system_fences: true,
    scoped_stores: true,
    scoped_updates: true,
    counts_invalidations: true,
    drops_host_atomics: false,
    packed_thread_ids: true,
    ids_in_ttmp: true,
    true16: true,
    permute_span: 64,
    ..RDNA2
};

const fn widest(agent: bool, workgroup: bool) -> Scope {
    match (agent, workgroup) {
        (true, _) => Scope::Agent,
        (_, true) => Scope::Workgroup,
        _ => Scope::Wave,
    }
}

impl Target {
    /// The name that compilers use, such as `gfx942`.
    pub const fn name(self) -> &'static str {
        self.processor().name
    }

    pub(crate) const fn spec(self) -> &'static Spec {
        use Architecture::*;
        match self.processor().architecture {
            Cdna2 => &CDNA2,
            Cdna3 | Cdna4 => &CDNA3,
            Rdna2 => &RDNA2,
            Rdna3 | Rdna3_5 => &RDNA3,
            Rdna4 => &RDNA4,
            Gcn5 | Cdna1 | Rdna1 => panic!("only simulated processors have a variant"),
        }
    }
}

impl FromStr for Target {
    type Err = Error;

    /// Ignores case, modes such as `:xnack-`, and variants such as `-wave64`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let unknown = || Error::UnknownTarget(text.to_owned());
        let name = Name::from_str(&wavelock_gfx::normalize(text)).map_err(|_| unknown())?;
        let mut all = Self::ALL.iter().copied();
        all.find(|target| target.name() == name.processor())
            .ok_or_else(unknown)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_targets_are_the_simulated_processors() {
        for processor in Processor::all() {
            let target = processor.name.parse().map(Target::processor).ok();
            assert_eq!(target, processor.is_simulated().then_some(processor));
        }
    }
}
