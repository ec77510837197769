//! What reductions and scans are made of. NVIDIA has short cuts, in a module of its own.

pub(crate) use super::machine::{ROW, active, barrier as counting_barrier, from_below, other_half};
use super::{Chunk, LANES_END_ALONE, Op, SCAN_LDS, lds};

/// The operation that `f` is known to be, if [`reduce`] has an instruction for it.
#[inline(always)]
pub(crate) fn recognise<T>(_f: &impl Fn(T, T) -> T) -> Option<Op> {
    None
}

#[inline(always)]
pub(crate) unsafe fn reduce(_lanes: u64, _op: Op, _chunk: Chunk) -> Chunk {
    unreachable!("no function is recognised")
}

/// Whether a lane can end in `f` while its siblings go on.
#[inline(always)]
pub(crate) fn can_end_a_lane<T>(_sample: T, _f: &impl Fn(T, T) -> T) -> bool {
    LANES_END_ALONE
}

/// Hides `value` from the optimiser, where that gives better code.
#[inline(always)]
pub(crate) fn opaque<T>(value: T) -> T {
    value
}

/// The workgroup's barrier, with no regard for dead threads.
#[inline(always)]
pub(crate) fn barrier() {
    super::barrier();
}

/// Reads a word of the `T` in [`SCAN_LDS`].
///
/// # Safety
/// `T` fits in LDS, the word is part of it, and nobody is writing the word.
#[inline(always)]
pub(crate) unsafe fn load<T>(word: u32) -> Chunk {
    // SAFETY: the caller's promise.
    unsafe {
        lds::<T, SCAN_LDS>()
            .cast::<Chunk>()
            .add(word as usize)
            .read()
    }
}

/// # Safety
/// As for [`load`], and nobody is reading the word either.
#[inline(always)]
pub(crate) unsafe fn store<T>(word: u32, chunk: Chunk) {
    // SAFETY: the caller's promise.
    unsafe {
        lds::<T, SCAN_LDS>()
            .cast::<Chunk>()
            .add(word as usize)
            .write(chunk)
    }
}
