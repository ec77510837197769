//! How many workgroups fit: in truth, and by the runtime's formula.
//!
//! The figures are from AMD's ISA manuals, and on purpose not from the table that the host uses.

use wavelock_sim::Kernel;

use super::gpu::Gpu;
use super::settings::version;

/// In a CU of CDNA, and in a WGP of RDNA.
const SIMDS: u32 = 4;

/// The workgroups that the GPU holds at once.
pub(crate) fn in_truth(gpu: &Gpu, kernel: &Kernel, threads: u32, dynamic_lds: u32) -> u32 {
    const TRAP_HANDLER_SGPRS: u32 = 16;
    let chip = &*gpu.chip;
    let (lds, lds_granule, barriers) = match chip {
        "gfx950" => (160 << 10, 1280, 16),
        _ if gpu.is_rdna() => (128 << 10, 1024, 32),
        _ => (64 << 10, 512, 16),
    };
    let waves = threads.div_ceil(kernel.wave_size);
    let mut each = SIMDS * waves_per_simd(chip, kernel, TRAP_HANDLER_SGPRS) / waves;
    if waves > 1 {
        each = each.min(barriers);
    }
    if let bytes @ 1.. = kernel.lds_bytes + dynamic_lds {
        each = each.min(lds / bytes.next_multiple_of(lds_granule));
    }
    // What ROCr's `HSA_COOP_CU_COUNT` says that a grid can count on: 96 of an MI250X's 110.
    each * match gpu.multiprocessors {
        cus @ 16.. if chip == "gfx90a" => cus / 8 * 8 - 8,
        all => all,
    }
}

/// The workgroups that the runtime believes a multiprocessor to hold. It leaves out the trap
/// handler's registers, the granule of LDS and the barriers.
pub(crate) fn as_reported(gpu: &Gpu, kernel: &Kernel, threads: u32, dynamic_lds: u32) -> u32 {
    let misses_wgp_mode = gpu.is_rdna() && version() < (7, 0);
    let simds = if misses_wgp_mode { SIMDS / 2 } else { SIMDS };
    let waves = simds * waves_per_simd(&gpu.processor, kernel, 0);
    let by_lds = gpu
        .lds_per_workgroup()
        .checked_div(kernel.lds_bytes.saturating_add(dynamic_lds));
    (waves / threads.div_ceil(kernel.wave_size)).min(by_lds.unwrap_or(u32::MAX))
}

fn waves_per_simd(chip: &str, kernel: &Kernel, more_sgprs: u32) -> u32 {
    let vgprs = kernel.vgprs.max(1);
    if !chip.starts_with("gfx1") {
        let sgprs = (kernel.resource_word() >> 6 & 0xf) / 2 * 16 + 16;
        let by_sgprs = 800 / (sgprs + more_sgprs);
        return (512 / vgprs.next_multiple_of(8)).min(by_sgprs).min(8);
    }
    let (file, granule) = match chip {
        "gfx1100" | "gfx1101" | "gfx1151" | "gfx1200" | "gfx1201" => (1536, 24),
        _ => (1024, 16),
    };
    (file / (vgprs * kernel.wave_size / 32).next_multiple_of(granule)).min(16)
}
