//! What a compute unit has to share among its waves.
//!
//! The figures are those of LLVM's `AMDGPUBaseInfo.cpp`, except where a comment names another source.

/// The resources that limit how many waves and workgroups are resident at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The SIMDs of one CU.
    pub simds_per_cu: u32,
    /// 2 on RDNA, where a workgroup in WGP mode draws on a pair of CUs. Otherwise 1.
    pub cus_per_wgp: u32,
    /// The wave slots of one SIMD.
    pub waves_per_simd: u32,
    /// The SGPRs of one SIMD. `None` on RDNA, where each wave slot has a full set of its own.
    pub sgprs_per_simd: Option<u32>,
    /// A wave's SGPRs are rounded up to a multiple of this.
    pub sgpr_granule: u32,
    /// What the trap handler, which ROCm always installs, adds to each wave's SGPRs.
    pub trap_sgprs: u32,
    /// The bytes of LDS in one CU.
    pub lds_per_cu: u32,
    /// The most bytes of LDS that one workgroup can have.
    pub lds_per_workgroup: u32,
    /// A workgroup's LDS is rounded up to a multiple of this many bytes.
    pub lds_granule: u32,
    /// Each workgroup of more than one wave takes one of these.
    pub barriers_per_cu: u32,
    /// In registers of 64 lanes, like the granule.
    vgprs: u32,
    vgpr_granule: u32,
}

impl Limits {
    /// The VGPRs of one SIMD, for waves of `wave_size` lanes. From CDNA 2 on, the AGPRs are among them.
    pub const fn vgprs_per_simd(&self, wave_size: u32) -> u32 {
        self.vgprs * 64 / wave_size
    }

    /// A wave's VGPRs are rounded up to a multiple of this.
    pub const fn vgpr_granule(&self, wave_size: u32) -> u32 {
        self.vgpr_granule * 64 / wave_size
    }
}

pub(crate) const GCN: Limits = Limits {
    simds_per_cu: 4,
    cus_per_wgp: 1,
    waves_per_simd: 10,
    sgprs_per_simd: Some(800),
    sgpr_granule: 16,
    trap_sgprs: 16,
    lds_per_cu: 64 << 10,
    lds_per_workgroup: 64 << 10,
    lds_granule: 512,
    barriers_per_cu: 16,
    vgprs: 256,
    vgpr_granule: 4,
};
pub(crate) const CDNA2: Limits = Limits {
    waves_per_simd: 8,
    vgprs: 512,
    vgpr_granule: 8,
    ..GCN
};
pub(crate) const CDNA4: Limits = Limits {
    lds_per_cu: 160 << 10,
    lds_per_workgroup: 160 << 10,
    lds_granule: 1280,
    ..CDNA2
};
pub(crate) const RDNA1: Limits = Limits {
    simds_per_cu: 2,
    cus_per_wgp: 2,
    waves_per_simd: 20,
    sgprs_per_simd: None,
    vgprs: 512,
    ..GCN
};
/// 128 KiB of VGPRs in each SIMD.
pub(crate) const RDNA2: Limits = Limits {
    waves_per_simd: 16,
    // As in Mesa. LLVM 22 has 512, which is only the unit of the descriptor's field (llvm#219495).
    lds_granule: 1024,
    vgpr_granule: 8,
    ..RDNA1
};
/// 192 KiB of VGPRs in each SIMD: LLVM's `Feature1_5xVGPRs`.
pub(crate) const RDNA3: Limits = Limits {
    vgprs: 768,
    vgpr_granule: 12,
    ..RDNA2
};
