//! Treating a value with padding as plain bytes.

use std::mem::MaybeUninit;

/// Gives each uninitialised byte some fixed value, and leaves the others as they are.
///
/// Padding, and the inside of an empty `OnceLock`, cannot be read as `u8`s. A GPU copies them with
/// the rest, and so must the simulator.
pub(crate) fn freeze(bytes: &mut [MaybeUninit<u8>]) -> &mut [u8] {
    freeze_at(bytes.as_mut_ptr().cast());
    // SAFETY: the assembly stands for a write, to each uninitialised byte, of what the machine's
    // memory holds there.
    unsafe { bytes.assume_init_mut() }
}

/// The same for all the bytes that `start` can reach.
pub(crate) fn freeze_at(start: *mut u8) {
    // SAFETY: it does nothing, but the compiler must assume that it wrote any byte behind the pointer.
    #[cfg(not(miri))]
    unsafe {
        std::arch::asm!("/* {} */", in(reg) start, options(nostack, preserves_flags));
    }
}
