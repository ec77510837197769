//! How many workgroups an AMD GPU holds at once.
//!
//! HIP's own answer is too high for a kernel with over 80 SGPRs or an odd amount of LDS, which would
//! hang a grid barrier. On RDNA, older releases count only half of each WGP.

use wavelock_gfx::{Architecture, Limits, Processor};
use wavelock_sim::Kernel;

use crate::backend::Workgroup;

/// ROCr sets scratch memory aside for this many waves on each CU.
const SCRATCH_WAVES_PER_CU: u32 = 32;
/// All waves of one die share this much scratch memory.
const SCRATCH_PER_DIE: u64 = 4 << 30;
/// A wave's scratch memory is rounded up to a multiple of this, or of less.
const SCRATCH_GRANULE: u64 = 1024;
/// The most CUs on one of the dies of CDNA 3 and 4. Other GPUs count as one die.
const CUS_PER_DIE: u32 = 40;

/// What one workgroup takes.
pub(super) struct Needs {
    waves: u32,
    wave_size: u32,
    /// `COMPUTE_PGM_RSRC1`, from which the hardware allocates registers. It can ask for more than
    /// the metadata's counts, which is how a compiler limits occupancy.
    resources: u32,
    lds_bytes: u32,
    scratch_per_lane: u32,
}

impl Needs {
    pub(super) fn of(kernel: &Kernel, workgroup: Workgroup, stack_bytes: u32) -> Self {
        let stack_bytes = if kernel.dynamic_stack { stack_bytes } else { 0 };
        Self {
            waves: workgroup.threads.div_ceil(kernel.wave_size),
            wave_size: kernel.wave_size,
            resources: kernel.resource_word(),
            lds_bytes: kernel.lds_bytes + workgroup.lds_bytes,
            scratch_per_lane: kernel.scratch_bytes.max(stack_bytes),
        }
    }

    fn vgprs(&self, architecture: Architecture) -> u32 {
        use Architecture::{Cdna2, Cdna3, Cdna4};
        let in_eights = self.wave_size == 32 || matches!(architecture, Cdna2 | Cdna3 | Cdna4);
        ((self.resources & 0x3f) + 1) * if in_eights { 8 } else { 4 }
    }

    fn sgprs(&self) -> u32 {
        ((self.resources >> 6 & 0xf) + 1) * 8
    }

    /// On RDNA: whether a workgroup draws on both CUs of a WGP.
    fn wgp_mode(&self) -> bool {
        self.resources >> 29 & 1 != 0
    }
}

/// What a GPU has to share among workgroups.
pub(super) struct Hardware {
    architecture: Architecture,
    limits: &'static Limits,
    /// The CUs that a grid can count on.
    cus: u32,
}

impl Hardware {
    /// From what the runtime reports, and the environment `variable`s that change its reports.
    pub(super) fn new(
        target: &str,
        multiprocessors: u32,
        physical_multiprocessors: Option<u32>,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Option<Self> {
        let mut processor = Processor::named(target)?;
        let architecture = processor.architecture;
        // Most GPUs that pass for a gfx1100 have a third fewer VGPRs, and HIP cannot tell which.
        if target.starts_with("gfx11") && variable("HSA_OVERRIDE_GFX_VERSION").is_some() {
            processor = Processor::named("gfx11-generic")?;
        }
        let limits = processor.limits();

        let is_on = |flag: String| flag == "true" || flag.trim().parse().is_ok_and(|n: i32| n != 0);
        let counts_wgps = variable("GPU_ENABLE_WGP_MODE").is_none_or(is_on);
        let mut cus = multiprocessors * if counts_wgps { limits.cus_per_wgp } else { 1 };
        // An MI200's CUs are spread unevenly over eight shader engines. This is what ROCr says that
        // a cooperative grid can count on, if `HSA_COOP_CU_COUNT` makes it report that.
        let physical = physical_multiprocessors.unwrap_or(multiprocessors);
        if architecture == Architecture::Cdna2 && physical >= 16 {
            cus = cus.min(physical / 8 * 8 - 8);
        }
        Some(Self {
            architecture,
            limits,
            cus,
        })
    }

    pub(super) fn resident_workgroups(&self, needs: &Needs) -> u32 {
        let limits = self.limits;
        // A workgroup lies within one unit: a CU, or a WGP of two.
        let unit_cus = if needs.wgp_mode() {
            limits.cus_per_wgp
        } else {
            1
        };
        let mut waves = self.waves_per_simd(needs) * limits.simds_per_cu * unit_cus;
        if needs.scratch_per_lane > 0 {
            waves = waves.min(self.scratch_waves_per_cu(needs) * unit_cus);
        }
        let mut each = waves / needs.waves;
        if needs.waves > 1 {
            each = each.min(limits.barriers_per_cu * unit_cus);
        }
        if needs.lds_bytes > 0 {
            let granules = limits.lds_per_cu * unit_cus / limits.lds_granule;
            each = each.min(granules / needs.lds_bytes.div_ceil(limits.lds_granule));
        }
        each * (self.cus / unit_cus)
    }

    fn waves_per_simd(&self, needs: &Needs) -> u32 {
        let (limits, lanes) = (self.limits, needs.wave_size);
        let vgprs = needs
            .vgprs(self.architecture)
            .next_multiple_of(limits.vgpr_granule(lanes));
        let sgprs = needs.sgprs().next_multiple_of(limits.sgpr_granule) + limits.trap_sgprs;
        let by_sgprs = limits.sgprs_per_simd.map_or(u32::MAX, |file| file / sgprs);
        (limits.vgprs_per_simd(lanes) / vgprs)
            .min(by_sgprs)
            .min(limits.waves_per_simd)
    }

    fn scratch_waves_per_cu(&self, needs: &Needs) -> u32 {
        let cus_per_die = match self.architecture {
            Architecture::Cdna3 | Architecture::Cdna4 => self.cus.min(CUS_PER_DIE),
            _ => self.cus,
        };
        let wave = u64::from(needs.scratch_per_lane) * u64::from(needs.wave_size);
        let fit = SCRATCH_PER_DIE / wave.next_multiple_of(SCRATCH_GRANULE);
        (fit as u32 / cus_per_die.max(1)).min(SCRATCH_WAVES_PER_CU)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One wave with these registers, in the default modes of CDNA or, with 32 lanes, of RDNA.
    fn wave(wave_size: u32, vgprs: u32, sgprs: u32) -> Needs {
        let wgp_mode = u32::from(wave_size == 32) << 29;
        Needs {
            waves: 1,
            wave_size,
            resources: (vgprs.div_ceil(8) - 1) | (sgprs.div_ceil(8) - 1) << 6 | wgp_mode,
            lds_bytes: 0,
            scratch_per_lane: 0,
        }
    }

    fn fit(target: &str, multiprocessors: u32, needs: Needs) -> u32 {
        let hardware = Hardware::new(target, multiprocessors, None, &|_| None);
        hardware.unwrap().resident_workgroups(&needs)
    }

    #[test]
    fn registers_limit_the_waves_of_a_simd() {
        for (target, needs, expected) in [
            ("gfx942", wave(64, 64, 80), 32),
            ("gfx942", wave(64, 64, 81), 28),
            ("gfx942", wave(64, 64, 108), 24),
            ("gfx942", wave(64, 65, 16), 28),
            ("gfx942", wave(64, 512, 16), 4),
            ("gfx1030", wave(32, 64, 8), 64),
            ("gfx1030", wave(32, 65, 8), 48),
            ("gfx1100", wave(32, 96, 8), 64),
            ("gfx1100", wave(32, 97, 8), 48),
            ("gfx1102", wave(32, 96, 8), 40),
        ] {
            assert_eq!(fit(target, 1, needs), expected, "{target}");
        }
    }

    #[test]
    fn lds_is_taken_in_granules() {
        let with_lds = |lanes, lds_bytes| Needs {
            lds_bytes,
            ..wave(lanes, 8, 8)
        };
        assert_eq!(fit("gfx942", 1, with_lds(64, 2049)), 25);
        assert_eq!(fit("gfx950", 1, with_lds(64, 5121)), 25);
        assert_eq!(fit("gfx1201", 1, with_lds(32, 2049)), 42);
    }

    #[test]
    fn each_workgroup_of_several_waves_takes_a_barrier() {
        assert_eq!(fit("gfx906", 1, wave(64, 8, 8)), 40);
        assert_eq!(
            fit(
                "gfx906",
                1,
                Needs {
                    waves: 2,
                    ..wave(64, 8, 8)
                }
            ),
            16
        );
    }

    #[test]
    fn in_cu_mode_the_halves_of_a_wgp_do_not_pool_their_room() {
        let in_wgp_mode = || Needs {
            waves: 20,
            ..wave(32, 8, 8)
        };
        assert_eq!(fit("gfx1100", 1, in_wgp_mode()), 3);
        assert_eq!(
            fit(
                "gfx1100",
                1,
                Needs {
                    resources: 0,
                    ..in_wgp_mode()
                }
            ),
            2
        );
    }

    #[test]
    fn a_large_stack_leaves_room_for_fewer_waves() {
        let with_stack = |kib: u32| Needs {
            scratch_per_lane: kib << 10,
            ..wave(64, 8, 8)
        };
        assert_eq!(fit("gfx942", 304, with_stack(16)), 304 * 32);
        assert_eq!(fit("gfx942", 304, with_stack(127)), 304 * 12);
    }

    #[test]
    fn an_mi250x_has_96_cus_whether_or_not_the_runtime_says_so() {
        for reported in [96, 110] {
            let hardware = Hardware::new("gfx90a", reported, Some(110), &|_| None);
            assert_eq!(hardware.unwrap().cus, 96);
        }
    }

    #[test]
    fn an_overridden_gpu_is_taken_for_the_smallest_of_its_family() {
        let variable = |name: &str| name.starts_with("HSA_OVERRIDE").then(|| "11.0.0".into());
        let hardware = Hardware::new("gfx1100", 1, None, &variable).unwrap();
        assert_eq!(hardware.resident_workgroups(&wave(32, 96, 8)), 40);
    }
}
