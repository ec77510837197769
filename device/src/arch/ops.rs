//! The vocabulary that the architectures share with each other and with the build script.

use core::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release};

/// A scope as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Thread,
    Wave,
    Workgroup,
    Agent,
    System,
}

/// A read-modify-write on the bits of a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Swap,
    Add,
    Sub,
    And,
    Or,
    Xor,
    Max,
    Min,
    SignedMax,
    SignedMin,
    FloatAdd,
}

/// The arena of LDS that a kernel asks for. Variables of different arenas never overlap.
pub(crate) const KERNEL_LDS: u8 = 0;
/// The arena of LDS that a collective borrows for the length of one call.
pub(crate) const LIBRARY_LDS: u8 = 1;
/// The arena of LDS for the counters and locks that come with a kernel's slices.
pub(crate) const HEADER_LDS: u8 = 2;
/// The arena of a workgroup's reductions and scans. A wave may still read its slot after another
/// wave has returned, so they cannot borrow [`LIBRARY_LDS`].
pub(crate) const SCAN_LDS: u8 = 3;

/// The most LDS that a workgroup can have on every supported AMD target.
pub(crate) const MAX_LDS_BYTES: usize = 64 << 10;
/// The alignment of an array queue's slots.
pub(crate) const MAX_LDS_ALIGN: usize = 256;

/// What `order` asks of the read in a read-modify-write.
pub(crate) const fn load_part(order: Ordering) -> Ordering {
    match order {
        Release => Relaxed,
        AcqRel => Acquire,
        other => other,
    }
}

/// LDS variables cannot be generic, so they come in fixed sizes: four to each doubling, which
/// wastes less than a fifth.
pub(crate) const fn lds_size(bytes: usize) -> usize {
    let step = bytes.next_power_of_two() / 8;
    bytes.next_multiple_of(if step < 16 { 16 } else { step })
}

/// Names the LDS variable of `arena` that holds `bytes`.
pub(crate) const fn lds_selector(arena: u8, bytes: usize) -> u32 {
    lds_size(if bytes == 0 { 1 } else { bytes }) as u32 + arena as u32
}

/// Names one spelling of an atomic instruction.
pub(crate) const fn selector(level: Level, order: Ordering) -> u32 {
    (level as u32) << 3 | order as u32
}

impl Op {
    /// Extends a [`selector`] with this operation.
    pub(crate) const fn select(self, selector: u32) -> u32 {
        (self as u32) << 6 | selector
    }
}
