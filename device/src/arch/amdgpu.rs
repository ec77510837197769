//! AMD GPUs: `core::arch::amdgpu`, and the bitcode that the build script generates.

use core::{arch::amdgpu as gpu, fmt::Display, sync::atomic::Ordering};

use super::{
    Chunk, Level, Op, Word,
    ops::{lds_selector, selector},
};

/// A bit for each lane of a wave.
pub(crate) type Mask = u64;

pub(crate) const IS_GPU: bool = true;

/// A lane that leaves a loop early is parked until its siblings follow.
pub(crate) const LOCK_STEP: bool = true;

/// Whether a lane can end while its siblings go on. `wavelock-build` makes a panic end the whole
/// wave at once. In other builds the lane is masked off until its siblings leave the function.
pub(crate) const LANES_END_ALONE: bool = !cfg!(wavelock_build);

/// Whether many updates of one cache line take longer than a second trip to memory. Across the
/// chiplets of an MI300X, each takes about 28 ns.
pub(crate) const SLOW_LINE_UPDATES: bool = true;

/// A mask for which collectives are cheaper as a constant. Here they ignore it.
pub(crate) const CONSTANT_MASK: Option<u64> = None;

unsafe extern "C" {
    safe fn wavelock_grid_dim(axis: u32) -> u32;
    safe fn wavelock_workgroup_dim(axis: u32) -> u32;
    safe fn wavelock_dispatch_packet() -> u64;
    safe fn wavelock_steady_clock() -> u64;
    safe fn wavelock_is_private(at: *const u8) -> bool;
    safe fn wavelock_is_shared(at: *const u8) -> bool;
    safe fn wavelock_freeze(chunk: Chunk) -> u32;
    safe fn wavelock_end_wave();
    safe fn wavelock_trap();
    safe fn wavelock_launch_lds() -> *mut u8;
    fn wavelock_fence(which: u32);
    fn wavelock_lds(which: u32) -> *mut u8;
}

macro_rules! word {
    ($word:ty: $load:ident, $store:ident, $update:ident, $exchange:ident) => {
        unsafe extern "C" {
            fn $load(at: *mut $word, which: u32) -> $word;
            fn $store(at: *mut $word, new: $word, which: u32);
            fn $update(at: *mut $word, new: $word, which: u32) -> $word;
            fn $exchange(expected: $word, at: *mut $word, new: $word, which: u32) -> $word;
        }

        #[allow(unsafe_op_in_unsafe_fn)] // Each method only passes its contract on.
        impl Word for $word {
            #[inline(always)]
            unsafe fn load(at: *mut Self, level: Level, order: Ordering) -> Self {
                $load(at, selector(level, order))
            }

            #[inline(always)]
            unsafe fn store(at: *mut Self, new: Self, level: Level, order: Ordering) {
                $store(at, new, selector(level, order))
            }

            #[inline(always)]
            unsafe fn update(
                at: *mut Self,
                op: Op,
                new: Self,
                level: Level,
                order: Ordering,
            ) -> Self {
                $update(at, new, op.select(selector(level, order)))
            }

            #[inline(always)]
            unsafe fn exchange(
                at: *mut Self,
                expected: Self,
                new: Self,
                level: Level,
                order: Ordering,
            ) -> Self {
                $exchange(expected, at, new, selector(level, order))
            }
        }
    };
}

word!(u32: wavelock_load32, wavelock_store32, wavelock_update32, wavelock_exchange32);
word!(u64: wavelock_load64, wavelock_store64, wavelock_update64, wavelock_exchange64);

#[inline(always)]
pub(crate) fn fence(level: Level, order: Ordering) {
    if order != Ordering::Relaxed {
        // SAFETY: the bitcode has an arm for every other ordering.
        unsafe { wavelock_fence(selector(level, order)) }
    }
}

#[inline(always)]
pub(crate) fn wave_size() -> u32 {
    gpu::wavefrontsize()
}

#[inline(always)]
pub(crate) fn lane() -> u32 {
    rank(u64::MAX)
}

#[inline(always)]
pub(crate) fn rank(mask: u64) -> u32 {
    let low = gpu::mbcnt_lo(mask as u32, 0);
    match wave_size() {
        32 => low,
        _ => gpu::mbcnt_hi((mask >> 32) as u32, low),
    }
}

#[inline(always)]
pub(crate) fn active() -> u64 {
    gpu::ballot(true)
}

#[inline(always)]
pub(crate) fn ballot(_lanes: u64, vote: bool) -> u64 {
    gpu::ballot(vote)
}

/// Emits no instruction, but the optimiser moves no memory access across it, and cannot merge
/// two copies of it into code that more lanes reach.
#[inline(always)]
pub(crate) fn sync(_lanes: u64) {
    fence(Level::Wave, Ordering::Release);
    gpu::wave_barrier();
    fence(Level::Wave, Ordering::Acquire);
}

#[inline(always)]
pub(crate) fn read_number(_lanes: u64, number: u32, from: u32) -> u32 {
    // SAFETY: the lane is the same for all.
    unsafe { gpu::readlane_u32(number, from) }
}

#[inline(always)]
pub(crate) fn read_lane(_lanes: u64, chunk: Chunk, from: u32) -> Chunk {
    // SAFETY: callers pass the same lane of the wave in all lanes.
    Chunk::new(unsafe { gpu::readlane_u32(wavelock_freeze(chunk), from) })
}

/// `from` is an active lane.
#[inline(always)]
pub(crate) fn shuffle(_lanes: u64, chunk: Chunk, from: u32) -> Chunk {
    let word = wavelock_freeze(chunk);
    // SAFETY: any address is allowed. It counts in bytes.
    let gather = |word| unsafe { gpu::ds_bpermute(from * 4, word) };
    let mut result = gather(word);
    if wave_size() == 32 || !cfg!(any(gfx = "10", gfx = "11")) {
        return Chunk::new(result);
    }

    // On these `ds_bpermute` stays within each half of a wave64.
    let crosses = (from ^ lane()) >= 32;
    #[cfg(gfx = "11")]
    if active() == u64::MAX {
        // SAFETY: gfx11 has it, and every lane is active.
        let across = gather(unsafe { gpu::permlane64_u32(word) });
        return Chunk::new(if crosses { across } else { result });
    }
    let mut readers = gpu::ballot(crosses);
    while readers != 0 {
        // SAFETY: the lanes come from a ballot, so they are active and the same for all.
        let (source, read) = unsafe {
            let source = gpu::readlane_u32(from, readers.trailing_zeros());
            (source, gpu::readlane_u32(word, source))
        };
        if from == source {
            result = read;
        }
        readers &= !gpu::ballot(from == source);
    }
    Chunk::new(result)
}

/// The lanes among which DPP can move a value as part of another instruction.
pub(crate) const ROW: u32 = 16;

/// `word` from the lane that the DPP control `PATTERN` names, or zero if there is none.
#[inline(always)]
fn dpp<const PATTERN: u32>(word: u32) -> u32 {
    // SAFETY: each caller's pattern exists on the processors that it is compiled for.
    unsafe { gpu::update_dpp::<PATTERN, 0xf, 0xf, true>(0, word) }
}

/// In a full wave, the chunk of some lane in the other half of the caller's `2 * half` lanes.
#[inline(always)]
pub(crate) fn other_half(chunk: Chunk, half: u32) -> Chunk {
    const SWAP_NEIGHBOURS: u32 = 0b10_11_00_01;
    const SWAP_PAIRS: u32 = 0b01_00_11_10;
    const ROW_HALF_MIRROR: u32 = 0x141;
    const ROW_MIRROR: u32 = 0x140;

    let word = wavelock_freeze(chunk);
    Chunk::new(match half {
        1 => dpp::<SWAP_NEIGHBOURS>(word),
        2 => dpp::<SWAP_PAIRS>(word),
        4 => dpp::<ROW_HALF_MIRROR>(word),
        _ => dpp::<ROW_MIRROR>(word),
    })
}

/// The chunk from `step` lanes down the row, and whether there is such a lane. From [`ROW`] on, it
/// is from the last lane in the lower half of the caller's `2 * step` lanes. All lanes below the
/// caller are active.
#[inline(always)]
pub(crate) fn from_below(chunk: Chunk, step: u32) -> (Chunk, bool) {
    const ROW_SHR: u32 = 0x110;

    let word = wavelock_freeze(chunk);
    let lower = match step {
        1 => dpp::<{ ROW_SHR + 1 }>(word),
        2 => dpp::<{ ROW_SHR + 2 }>(word),
        4 => dpp::<{ ROW_SHR + 4 }>(word),
        8 => dpp::<{ ROW_SHR + 8 }>(word),
        // SAFETY: gfx9 has `row_bcast:15`. The mask leaves the even rows their own value.
        #[cfg(gfx = "9")]
        16 => unsafe { gpu::update_dpp::<0x142, 0b1010, 0xf, false>(word, word) },
        // SAFETY: the later generations have it. Each lane selects lane 15 of the other row.
        #[cfg(not(gfx = "9"))]
        16 => unsafe { gpu::permlanex16_u32::<false, false>(word, word, !0, !0) },
        // SAFETY: the lane is a constant.
        _ => unsafe { gpu::readlane_u32(word, 31) },
    };
    let exists = if step < ROW {
        lane() % ROW >= step
    } else {
        lane() & step != 0
    };
    (Chunk::new(lower), exists)
}

/// Whether `address` is in scratch memory, where it names a different object in each lane.
#[inline(always)]
pub(crate) fn is_private(address: *const u8) -> bool {
    wavelock_is_private(address)
}

/// Whether `address` names the same object in every thread.
#[inline(always)]
pub(crate) fn is_global(address: *const u8) -> bool {
    !wavelock_is_private(address) && !wavelock_is_shared(address)
}

pub(crate) use core::ptr::write as write_lds;

/// Sleeps for the shortest time that any lane asks for, and returns it.
///
/// It always sleeps a little: gfx9 runs its oldest wave first, so a spinning wave could starve
/// the one it waits for.
#[inline(always)]
pub(crate) fn sleep(_lanes: u64, nanos: u32) -> u32 {
    /// `s_sleep` counts in 64 clocks. The supported GPUs peak at 1.7 to 3 GHz; this is 2.
    const UNIT_NS: u32 = 32;

    /// The length is an immediate, so a long sleep is made of fixed naps.
    #[inline(always)]
    fn naps<const UNITS: u32>(nanos: u32, slept: &mut u32) {
        while gpu::ballot(nanos < *slept + UNITS * UNIT_NS) == 0 {
            gpu::s_sleep::<UNITS>();
            *slept += UNITS * UNIT_NS;
        }
    }

    gpu::s_sleep::<1>();
    let mut slept = UNIT_NS;
    naps::<127>(nanos, &mut slept);
    naps::<24>(nanos, &mut slept);
    naps::<4>(nanos, &mut slept);
    slept
}

#[inline(always)]
pub(crate) fn thread_id() -> [u32; 3] {
    [
        gpu::workitem_id_x(),
        gpu::workitem_id_y(),
        gpu::workitem_id_z(),
    ]
}

#[inline(always)]
pub(crate) fn workgroup_id() -> [u32; 3] {
    [
        gpu::workgroup_id_x(),
        gpu::workgroup_id_y(),
        gpu::workgroup_id_z(),
    ]
}

#[inline(always)]
pub(crate) fn workgroup_dim() -> [u32; 3] {
    [
        wavelock_workgroup_dim(0),
        wavelock_workgroup_dim(1),
        wavelock_workgroup_dim(2),
    ]
}

#[inline(always)]
pub(crate) fn grid_dim() -> [u32; 3] {
    [
        wavelock_grid_dim(0),
        wavelock_grid_dim(1),
        wavelock_grid_dim(2),
    ]
}

/// No two running kernels share a dispatch packet; the id tells apart those that reuse one.
#[inline(always)]
pub(crate) fn launch_id() -> u64 {
    wavelock_dispatch_packet() ^ (gpu::dispatch_id() << 48)
}

/// Returns whether every thread is known to have arrived. Here a wave that has ended counts as
/// arriving, and there is no telling.
#[inline(always)]
pub(crate) fn barrier() -> bool {
    fence(Level::Workgroup, Ordering::Release);
    gpu::s_barrier();
    fence(Level::Workgroup, Ordering::Acquire);
    false
}

/// # Safety
/// `T` is at most `MAX_LDS_BYTES` long.
#[inline(always)]
pub(crate) unsafe fn lds<T, const ARENA: u8>() -> *mut T {
    let which = const { lds_selector(ARENA, size_of::<T>()) };
    // SAFETY: the bitcode has a variable for every size up to the limit.
    unsafe { wavelock_lds(which).cast() }
}

/// The LDS that the host has sized at launch.
#[inline(always)]
pub(crate) fn launch_lds() -> *mut u8 {
    wavelock_launch_lds()
}

/// The fixed-rate clock. The cycle counters wrap within a millisecond on gfx11.
#[inline(always)]
pub(crate) fn clock_ns(from_ticks: impl FnOnce(u64) -> u64) -> u64 {
    from_ticks(wavelock_steady_clock())
}

/// LLVM does that anyway.
#[inline(always)]
pub(crate) fn limit_registers() {}

/// Makes any bits, padding included, a number.
#[inline(always)]
pub(crate) fn freeze(chunk: Chunk) -> u32 {
    wavelock_freeze(chunk)
}

#[inline(always)]
pub(crate) fn end_wave() {
    wavelock_end_wave();
}

#[inline(always)]
pub(crate) fn abort(_why: impl Display) {
    wavelock_trap();
}
