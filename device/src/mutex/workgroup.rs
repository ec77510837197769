//! A workgroup holding a mutex as one.

use super::Mutex;
use crate::{
    Fault, arch,
    hold::Hold,
    raw::RawLock,
    wave::{self, Solo},
    workgroup,
};

impl<T, R: RawLock> Mutex<T, R> {
    /// Takes the lock once for the whole workgroup, and runs `f` in all its threads at once.
    ///
    /// The lock keeps other workgroups out. Sharing the value *within* the workgroup is up to
    /// `f`, which is why it gets a pointer; it may use [`workgroup::barrier`].
    ///
    /// ```
    /// use wavelock::{Mutex, workgroup};
    ///
    /// static HISTOGRAM: Mutex<[u32; 512]> = Mutex::new([0; 512]);
    ///
    /// // SAFETY: every thread makes the call, and each touches bins of its own.
    /// unsafe {
    ///     HISTOGRAM.with_workgroup(|bins| workgroup::stride(512).for_each(|i| (*bins)[i] += 1));
    /// }
    /// ```
    ///
    /// # Safety
    /// Every thread of the workgroup makes this call together, on the same mutex.
    ///
    /// # Progress
    /// As for [`lock`](Self::lock).
    #[inline(always)]
    pub unsafe fn with_workgroup<O>(&self, f: impl FnOnce(*mut T) -> O) -> O {
        // SAFETY: every thread makes this call.
        let hold = unsafe { while_others_wait(|solo| Hold::take(&self.raw, solo)) };
        let result = f(self.value.get());
        check_all_here();
        workgroup::barrier();
        workgroup::leader(|_| drop(hold));
        result
    }
}

/// Runs `f` in the workgroup's first thread, between two barriers.
///
/// The first keeps it from taking a lock that a slower wave still needs on its way here. The
/// second passes on what it acquired, also to waves behind the other L0 cache of an RDNA
/// workgroup processor.
///
/// # Safety
/// Every thread of the workgroup makes this call together.
#[inline(always)]
pub(super) unsafe fn while_others_wait<O>(f: impl FnOnce(&Solo) -> O) -> Option<O> {
    check_all_here();
    workgroup::barrier();
    let result = workgroup::leader(f);
    workgroup::barrier();
    result
}

/// Ends a wave that lacks a lane, in a call that every thread has promised to make. That lane has
/// panicked, as [`Lanes::check_alive`](wave::Lanes::check_alive) explains.
#[inline(always)]
fn check_all_here() {
    let can_be_masked_off = arch::LOCK_STEP && arch::LANES_END_ALONE;
    if can_be_masked_off && wave::active().count() != workgroup::lanes_in_wave() {
        Fault::Panic.raise();
    }
}
