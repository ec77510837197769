//! How the members of a cohort share one acquisition.

use core::mem::ManuallyDrop;

use super::Mutex;
use crate::{
    cohort::Cohort,
    job::Job,
    raw::RawLock,
    wave::{self, Lanes},
};

/// The largest value that is relayed. Each four bytes cost a cross-lane move in every turn,
/// whether or not the closure uses them, and an array indexed at run time may spill.
const RELAY_BYTES: usize = 16;

impl<T, R: RawLock> Mutex<T, R> {
    /// Runs each member's `f` on the value, one at a time.
    ///
    /// # Safety
    /// The lanes of `served` call this together, and each one's `cohort` holds the mutex that it
    /// passes as `self`.
    #[inline(always)]
    pub(crate) unsafe fn take_turns<O>(
        &self,
        cohort: Cohort,
        served: Lanes,
        f: impl FnOnce(&mut T) -> O,
    ) -> O {
        if size_of::<T>() <= RELAY_BYTES && wave::size() > 1 && cohort.is_whole_wave() {
            // SAFETY: the caller's promise, and the cohort is the whole wave.
            unsafe { self.relay(cohort.wave, f) }
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.in_place(cohort, served, f) }
        }
    }

    /// Lends the value where it lies. Different cohorts go side by side.
    ///
    /// # Safety
    /// As for [`take_turns`](Self::take_turns).
    #[inline(always)]
    pub(super) unsafe fn in_place<O>(
        &self,
        cohort: Cohort,
        served: Lanes,
        f: impl FnOnce(&mut T) -> O,
    ) -> O {
        // SAFETY: the cohort holds the lock, and no two of its members have the same rank.
        served.take_turns(cohort.rank(), || unsafe {
            self.raw.adopt();
            f(&mut *self.value.get())
        })
    }

    /// Hands the value from lane to lane in registers, sparing each turn a store and a load.
    ///
    /// # Safety
    /// The `lanes` call this together, and hold this mutex.
    #[inline(always)]
    unsafe fn relay<O>(&self, lanes: Lanes, f: impl FnOnce(&mut T) -> O) -> O {
        let home = self.value.get().cast::<ManuallyDrop<T>>();
        let mut job = Job::new(f);
        // SAFETY: the lanes hold the lock. Every lane has a copy of the value, but only the one
        // whose turn it is uses it, and its result replaces the rest. Each lane has one turn.
        unsafe {
            let mut baton = home.read();
            for lane in lanes.iter() {
                if lane == wave::lane() {
                    self.raw.adopt();
                    job.run(|f| f(&mut baton));
                }
                lanes.sync();
                baton = lanes.read(&baton, lane);
            }
            // The lowest lane also releases, so no further sync is needed.
            if lanes.rank() == 0 {
                home.write(baton);
            }
            job.finish()
        }
    }
}
