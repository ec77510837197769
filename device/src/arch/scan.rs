//! What reductions and scans are made of. NVIDIA has short cuts, in a module of its own.

pub(crate) use super::machine::{ROW, active, other_half};
use super::{Chunk, LANES_END_ALONE, Op, SCAN_LDS, lds};

/// A step of a scan: the chunk of a lower lane, and whether there is one and it is `wanted`.
#[inline(always)]
pub(crate) fn from_below(chunk: Chunk, step: u32, wanted: bool) -> (Chunk, bool) {
    let (lower, exists) = super::machine::from_below(chunk, step);
    (lower, exists && wanted)
}

/// Whether [`from_below`] otherwise gives the caller its own chunk.
pub(crate) const OWN_IF_NONE_BELOW: bool = false;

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

/// The workgroup's barrier. Returns whether every thread is known to have arrived, which costs
/// nothing unless it is to `count` them.
#[inline(always)]
pub(crate) fn barrier(count: bool) -> bool {
    super::barrier() & count
}

/// A `condition` on which the whole wave agrees.
#[inline(always)]
pub(crate) fn uniform(condition: bool) -> bool {
    condition
}

/// A place in [`SCAN_LDS`].
#[derive(Clone, Copy)]
pub(crate) struct Address(*mut Chunk);

impl Address {
    /// Best taken outside any branch, where it can be moved out of a loop.
    ///
    /// # Safety
    /// `T` fits in LDS.
    #[inline(always)]
    pub(crate) unsafe fn of<T>(word: u32) -> Self {
        // SAFETY: the caller's promise.
        let first = unsafe { lds::<T, SCAN_LDS>() }.cast::<Chunk>();
        Self(first.wrapping_add(word as usize))
    }

    /// Reads the word that is `offset` words further on.
    ///
    /// # Safety
    /// The word is part of the `T`, and nobody is writing it.
    #[inline(always)]
    pub(crate) unsafe fn load(self, offset: u32) -> Chunk {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(offset as usize).read() }
    }

    /// # Safety
    /// As for [`load`](Self::load), and nobody is reading the word either.
    #[inline(always)]
    pub(crate) unsafe fn store(self, offset: u32, chunk: Chunk) {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(offset as usize).write(chunk) }
    }
}
