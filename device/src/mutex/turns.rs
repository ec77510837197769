//! How the members of a cohort share one acquisition.

use core::{mem::MaybeUninit, ptr};

use super::Mutex;
use crate::{
    arch,
    job::Job,
    raw::RawLock,
    wait::Cohort,
    wave::{self, Lanes},
};

/// The largest value that is relayed. Each four bytes cost a register, and a cross-lane move in
/// every turn; up to here that is cheaper than the store and the load that it replaces.
const RELAY_BYTES: usize = 64;

impl<T, R: RawLock> Mutex<T, R> {
    /// Runs each member's `f` on the value, one at a time.
    ///
    /// # Safety
    /// The members of `cohort` call this together, and it holds this mutex.
    #[inline(always)]
    pub(crate) unsafe fn take_turns<O>(&self, cohort: Cohort, f: impl FnOnce(&mut T) -> O) -> O {
        if size_of::<T>() <= RELAY_BYTES && wave::size() > 1 && cohort.is_whole_wave() {
            // SAFETY: the caller's promise, and the cohort is the whole wave.
            unsafe { self.relay(cohort, f) }
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.in_place(cohort, f) }
        }
    }

    /// Lends the value where it lies. Different cohorts go side by side.
    ///
    /// # Safety
    /// As for [`take_turns`](Self::take_turns).
    #[inline(always)]
    pub(super) unsafe fn in_place<O>(&self, cohort: Cohort, f: impl FnOnce(&mut T) -> O) -> O {
        // SAFETY: the cohort holds the lock, and no two of its members have the same rank.
        cohort.take_turns(1, || unsafe {
            self.raw.adopt();
            f(&mut *self.value.get())
        })
    }

    /// Hands the value from lane to lane in registers, sparing each turn a store and a load.
    ///
    /// # Safety
    /// The `cohort` is the whole wave, and holds this mutex.
    #[inline(always)]
    unsafe fn relay<O>(&self, cohort: Cohort, f: impl FnOnce(&mut T) -> O) -> O {
        let home = self.value.get().cast::<MaybeUninit<T>>();
        let mut job = Job::new(f);
        let (lanes, mine, turns) = (cohort.wave, cohort.rank(), cohort.wave.count());
        let mut chain = Chain::new(lanes);
        // SAFETY: the lanes hold the lock. Each has a copy of the value, but uses it only in its
        // one turn, when it has just been replaced with the latest. Only the last copy goes home.
        unsafe {
            lanes.sync();
            let mut baton = home.read();
            let mut latest = ptr::read(&baton);
            for turn in 0.. {
                if turn == mine {
                    baton = ptr::read(&latest);
                    self.raw.adopt();
                    job.run(|f| f(baton.assume_init_mut()));
                }
                // In lock step, a wasted last move costs less than a second branch in each turn.
                let is_last = turn + 1 == turns;
                if arch::LOCK_STEP || !is_last {
                    lanes.rejoin();
                    latest = chain.pass(&baton);
                }
                if is_last {
                    break;
                }
            }
            if mine == turns - 1 {
                home.write(baton);
            }
            lanes.rejoin();
            job.finish()
        }
    }
}

/// The way from each lane of a set to the next.
struct Chain {
    lanes: Lanes,
    /// The lanes that have not yet passed the value on.
    rest: Lanes,
}

impl Chain {
    #[inline(always)]
    fn new(lanes: Lanes) -> Self {
        Self { lanes, rest: lanes }
    }

    /// In the lane whose turn is next, the `value` of the one before it. In other lanes, anything.
    ///
    /// # Safety
    /// The lanes call this together, once after each turn.
    #[inline(always)]
    unsafe fn pass<T>(&mut self, value: &MaybeUninit<T>) -> MaybeUninit<T> {
        // SAFETY: a `MaybeUninit` may hold anything, and owns nothing.
        unsafe {
            // In lock step, one lane is cheap to read and a different one for each is dear.
            // Elsewhere they cost the same, and the second needs no work between turns.
            if arch::LOCK_STEP {
                let from = self.rest.lowest();
                self.rest.take_run(from, 1);
                self.lanes.read(value, from)
            } else {
                self.lanes.shuffle(value, self.lanes.previous())
            }
        }
    }
}
