//! Memory that a launch which ends early may leave in use, and that the host then clears.

use crate::atomic::{Atomic, Ordering::Relaxed};

/// The address and the length in bytes of that memory, or zeros.
///
/// The kernel names it while it runs. A pointer in the initialiser would keep it in every module.
#[unsafe(export_name = "WAVELOCK_LEFTOVERS")]
static LEFTOVERS: [Atomic<u64>; 2] = [Atomic::new(0), Atomic::new(0)];

/// The name of that global.
pub const LEFTOVERS_SYMBOL: &str = "WAVELOCK_LEFTOVERS";

/// Has the host zero `words` if this launch ends in an error. A module has one such table.
#[inline(always)]
pub(crate) fn clear_after_early_end(words: &'static [Atomic<u64>]) {
    if LEFTOVERS[1].load(Relaxed) == 0 {
        LEFTOVERS[0].store(words.as_ptr().addr() as u64, Relaxed);
        LEFTOVERS[1].store(size_of_val(words) as u64, Relaxed);
    }
}
