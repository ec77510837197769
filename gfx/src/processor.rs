//! The table of AMD processors, as in LLVM's "User Guide for AMDGPU Backend".

use Architecture::*;

use crate::limits::{CDNA2, CDNA4, GCN, Limits, RDNA1, RDNA2, RDNA3};

/// Processors that share an instruction set and a memory model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// Vega, and the graphics of Ryzen 2000 to 5000.
    Gcn5,
    /// Instinct MI100.
    Cdna1,
    /// Instinct MI200.
    Cdna2,
    /// Instinct MI300.
    Cdna3,
    /// Instinct MI350.
    Cdna4,
    /// Radeon RX 5000.
    Rdna1,
    /// Radeon RX 6000, and the graphics of Ryzen 6000 and of desktop Ryzen 7000 and 9000.
    Rdna2,
    /// Radeon RX 7000, and the graphics of Ryzen 7040 and 8000.
    Rdna3,
    /// The graphics of Ryzen AI 300 and Max. It adds scalar floating point to RDNA 3.
    Rdna3_5,
    /// Radeon RX 9000.
    Rdna4,
}

/// An AMD processor, or a generic one: the least that the members of a family have in common.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Processor {
    /// The name that compilers use, such as `gfx942`.
    pub name: &'static str,
    /// Its instruction set and memory model.
    pub architecture: Architecture,
    limits: &'static Limits,
    /// The generic processor whose code it runs too.
    pub(crate) family: Option<&'static str>,
}

#[rustfmt::skip]
const TABLE: &[Processor] = &[
    row("gfx900",          Gcn5,    &GCN,   Some("gfx9-generic")),
    row("gfx902",          Gcn5,    &GCN,   Some("gfx9-generic")),
    row("gfx904",          Gcn5,    &GCN,   Some("gfx9-generic")),
    row("gfx906",          Gcn5,    &GCN,   Some("gfx9-generic")),
    row("gfx909",          Gcn5,    &GCN,   Some("gfx9-generic")),
    row("gfx90c",          Gcn5,    &GCN,   Some("gfx9-generic")),
    row("gfx9-generic",    Gcn5,    &GCN,   None),
    row("gfx908",          Cdna1,   &GCN,   None),
    row("gfx90a",          Cdna2,   &CDNA2, None),
    row("gfx942",          Cdna3,   &CDNA2, Some("gfx9-4-generic")),
    row("gfx950",          Cdna4,   &CDNA4, Some("gfx9-4-generic")),
    row("gfx9-4-generic",  Cdna3,   &CDNA2, None),
    row("gfx1010",         Rdna1,   &RDNA1, Some("gfx10-1-generic")),
    row("gfx1011",         Rdna1,   &RDNA1, Some("gfx10-1-generic")),
    row("gfx1012",         Rdna1,   &RDNA1, Some("gfx10-1-generic")),
    row("gfx1013",         Rdna1,   &RDNA1, Some("gfx10-1-generic")),
    row("gfx10-1-generic", Rdna1,   &RDNA1, None),
    row("gfx1030",         Rdna2,   &RDNA2, Some("gfx10-3-generic")),
    row("gfx1031",         Rdna2,   &RDNA2, Some("gfx10-3-generic")),
    row("gfx1032",         Rdna2,   &RDNA2, Some("gfx10-3-generic")),
    row("gfx1033",         Rdna2,   &RDNA2, Some("gfx10-3-generic")),
    row("gfx1034",         Rdna2,   &RDNA2, Some("gfx10-3-generic")),
    row("gfx1035",         Rdna2,   &RDNA2, Some("gfx10-3-generic")),
    row("gfx1036",         Rdna2,   &RDNA2, Some("gfx10-3-generic")),
    row("gfx10-3-generic", Rdna2,   &RDNA2, None),
    row("gfx1100",         Rdna3,   &RDNA3, Some("gfx11-generic")),
    row("gfx1101",         Rdna3,   &RDNA3, Some("gfx11-generic")),
    row("gfx1102",         Rdna3,   &RDNA2, Some("gfx11-generic")),
    row("gfx1103",         Rdna3,   &RDNA2, Some("gfx11-generic")),
    row("gfx1150",         Rdna3_5, &RDNA2, Some("gfx11-generic")),
    row("gfx1151",         Rdna3_5, &RDNA3, Some("gfx11-generic")),
    row("gfx1152",         Rdna3_5, &RDNA2, Some("gfx11-generic")),
    row("gfx1153",         Rdna3_5, &RDNA2, Some("gfx11-generic")),
    row("gfx11-generic",   Rdna3,   &RDNA2, None),
    row("gfx1200",         Rdna4,   &RDNA3, Some("gfx12-generic")),
    row("gfx1201",         Rdna4,   &RDNA3, Some("gfx12-generic")),
    row("gfx12-generic",   Rdna4,   &RDNA3, None),
];

const fn row(
    name: &'static str,
    architecture: Architecture,
    limits: &'static Limits,
    family: Option<&'static str>,
) -> Processor {
    Processor {
        name,
        architecture,
        limits,
        family,
    }
}

impl Processor {
    /// What is simulated when nothing asks for another.
    pub const DEFAULT: &str = "gfx942";

    /// Every processor in the table. Code can be built for others too, if the compiler knows them.
    pub fn all() -> &'static [Self] {
        TABLE
    }

    /// Those that the simulator models.
    pub fn simulated() -> impl Iterator<Item = &'static Self> {
        TABLE.iter().filter(|processor| processor.is_simulated())
    }

    /// The processor of this name. [`Name`](crate::Name) reads what users write.
    pub const fn named(name: &str) -> Option<&'static Self> {
        let mut rest = TABLE;
        while let [first, others @ ..] = rest {
            if first.name.eq_ignore_ascii_case(name) {
                return Some(first);
            }
            rest = others;
        }
        None
    }

    /// What each of its compute units has.
    pub const fn limits(&self) -> &'static Limits {
        self.limits
    }

    /// Whether the simulator models it: CDNA 2 to 4 and RDNA 2 to 4.
    pub const fn is_simulated(&self) -> bool {
        !matches!(self.architecture, Gcn5 | Cdna1 | Rdna1)
    }

    /// Whether `s_trap 2` can do nothing on it: LLVM's `FeaturePrivEnabledTrap2NopBug`.
    pub const fn has_trap_bug(&self) -> bool {
        matches!(self.architecture, Rdna3)
    }
}
