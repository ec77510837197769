//! Counting and binary semaphores.

mod permits;

use core::{fmt, num::NonZeroU32, time::Duration};

use permits::{MAX_PERMITS, Permits};

use crate::{
    DeviceData, TimedOut,
    atomic::{Atomic, Ordering::Release, fence},
    scope::{Agent, CrossWave, Scope},
    wait::{Cohort, Deadline, Poll, attempt, backing_off, drive, drive_timed, watch_timeout},
};

/// A count of permits, which threads take and give back.
///
/// | call | use it |
/// |---|---|
/// | [`with`](Self::with) | to limit how many threads do something at once |
/// | [`acquire`](Self::acquire), [`release`](Self::release) | to signal from one wave to another |
/// | [`acquire_then`](Self::acquire_then) | the same, when a wave may want more permits than there can be |
///
/// Any lanes may make any call, and those that wait are served in order. What a thread wrote
/// before it released is visible to one that takes that permit. All-zero bytes are a semaphore
/// with no permits.
///
/// A release that would leave more than `MAX` permits leaves `MAX`, which by default is 2³¹ - 1.
///
/// ```
/// use wavelock::Semaphore;
///
/// static PORTS: Semaphore = Semaphore::new(2);
///
/// PORTS.with(|| {
///     assert!(PORTS.try_acquire());
///     assert!(!PORTS.try_acquire());
///     PORTS.release(1);
/// });
/// ```
#[repr(transparent)]
pub struct Semaphore<S: Scope = Agent, const MAX: u32 = MAX_PERMITS> {
    permits: Permits<S, MAX>,
}

/// A [`Semaphore`] that holds at most one permit.
///
/// ```
/// use wavelock::BinarySemaphore;
///
/// static SIGNAL: BinarySemaphore = BinarySemaphore::new(0);
///
/// SIGNAL.release(1);
/// SIGNAL.release(1);
/// SIGNAL.acquire();
/// assert!(!SIGNAL.try_acquire());
/// ```
///
/// ```compile_fail,E0080
/// static SIGNAL: wavelock::BinarySemaphore = wavelock::BinarySemaphore::new(2);
/// ```
pub type BinarySemaphore<S = Agent> = Semaphore<S, 1>;

// SAFETY: it is one atomic.
unsafe impl<S: CrossWave, const MAX: u32> DeviceData for Semaphore<S, MAX> {
    const SYSTEM_SCOPE: bool = Atomic::<u64, S>::SYSTEM_SCOPE;
    crate::data::fingerprint!("Semaphore", Atomic<u64, S>; MAX);
}

impl<S: Scope, const MAX: u32> Semaphore<S, MAX> {
    /// Creates a semaphore that holds `permits`.
    ///
    /// # Panics
    /// If that is more than `MAX`.
    #[track_caller]
    pub const fn new(permits: u32) -> Self {
        const { assert!(0 < MAX && MAX <= MAX_PERMITS, "`MAX` is from 1 to 2³¹ - 1") };
        assert!(permits <= MAX, "more permits than the semaphore's `MAX`");
        Self {
            permits: Permits::new(permits),
        }
    }

    /// Takes a permit, runs `f`, and gives the permit back.
    ///
    /// The lanes of a wave that name the same semaphore queue as one. They run as many at a time
    /// as there were permits for, and pass those on among themselves.
    ///
    /// # Progress
    /// As for [`Mutex::with`](crate::Mutex::with), if there is a permit to go round.
    #[inline(always)]
    pub fn with<O>(&self, f: impl FnOnce() -> O) -> O {
        let cohort = Cohort::naming(self);
        let mut poll = self.permits.wait(self.join(cohort), cohort.len(), 0);
        let poll = move || match poll() {
            // The cohort's other tickets are next in line, so they are served by its own releases.
            Poll::Ready(width) => Poll::Ready((width, Loan(&self.permits, cohort.len()))),
            Poll::Sleep(nanos) => Poll::Sleep(nanos),
        };
        drive(cohort, poll, |prize, served| {
            let width = prize.as_ref().map_or(NonZeroU32::MIN, |prize| prize.0);
            let cohort = cohort.among(served);
            let width = cohort.broadcast(width);
            cohort.take_turns(width.get(), f)
        })
    }

    /// Like [`with`](Self::with), but returns `None` in the lanes for which there is no permit.
    #[inline(always)]
    #[must_use]
    pub fn try_with<O>(&self, f: impl FnOnce() -> O) -> Option<O> {
        let ask = || self.try_acquire().then(|| Loan(&self.permits, 1));
        attempt(Cohort::alone(), ask, |_loan, _| f())
    }

    /// Like [`with`](Self::with), but gives up after `timeout`. It does not queue, so callers that
    /// do go first.
    #[inline(always)]
    pub fn with_timeout<O>(&self, timeout: Duration, f: impl FnOnce() -> O) -> Result<O, TimedOut> {
        let deadline = Deadline::after(timeout);
        let mut poll = backing_off(|| self.try_acquire().then(|| Loan(&self.permits, 1)));
        let poll = move || deadline.bound(poll());
        drive_timed(Cohort::alone(), poll, |_loan, _| f())
    }

    /// Takes a permit.
    ///
    /// # Progress
    /// The lanes that make this call together return together, once each has its permit. So those
    /// must come from other waves, which are running or sure to start: 64 lanes that acquire from
    /// 8 permits, and release afterwards, hang. That takes [`with`](Self::with).
    #[inline(always)]
    pub fn acquire(&self) {
        let cohort = Cohort::naming(self);
        let last = cohort.len() - 1;
        let poll = self.permits.wait(self.join(cohort), cohort.len(), last);
        drive(cohort, poll, |_, _| ());
    }

    /// Takes a permit and runs `f`, which does not wait for the other lanes to get theirs.
    ///
    /// ```
    /// use wavelock::{Mutex, Semaphore};
    ///
    /// static SLOT: Mutex<u32> = Mutex::new(0);
    /// static EMPTY: Semaphore = Semaphore::new(1);
    /// static FULL: Semaphore = Semaphore::new(0);
    ///
    /// EMPTY.acquire_then(|| {
    ///     SLOT.with(|slot| *slot = 7);
    ///     FULL.release(1);
    /// });
    /// assert!(FULL.try_acquire());
    /// ```
    ///
    /// # Progress
    /// The permit may come from another wave, or from the `f` of another lane at this call. It can
    /// never come from a lane in another arm of a branch. `f` must not wait for another thread.
    #[inline(always)]
    pub fn acquire_then<O>(&self, f: impl FnOnce() -> O) -> O {
        let cohort = Cohort::naming(self);
        let joined = cohort.broadcast(self.join(cohort));
        let poll = self.permits.wait(joined, cohort.len(), cohort.rank());
        drive(cohort.disbanded(), poll, |_, _| f())
    }

    /// Takes a permit if that needs no waiting. It can miss one that is released during the call.
    #[inline(always)]
    #[must_use]
    pub fn try_acquire(&self) -> bool {
        let cohort = Cohort::naming(self);
        let taken = match cohort.is_leader() {
            true => self.permits.take_up_to(cohort.len()),
            false => 0,
        };
        // Passes on to the members what their leader acquired.
        cohort.wave.sync();
        cohort.rank() < cohort.broadcast(taken)
    }

    /// Like [`acquire`](Self::acquire), but gives up after `timeout`. It does not queue, so callers
    /// that do go first.
    #[inline(always)]
    pub fn acquire_timeout(&self, timeout: Duration) -> Result<(), TimedOut> {
        watch_timeout(timeout, backing_off(|| self.try_acquire().then_some(())))
    }

    /// Adds `n` permits. The caller need not have taken any.
    #[inline(always)]
    pub fn release(&self, n: u32) {
        let cohort = Cohort::naming(self).agreeing_on(n);
        cohort.wave.sync();
        if cohort.is_leader() {
            // Pairs with the acquires in `Permits`.
            fence::<S>(Release);
            self.permits.give(n, cohort.len());
        }
    }

    /// Has the leader take a ticket for each member. Only the leader's result means anything.
    #[inline(always)]
    fn join(&self, cohort: Cohort) -> u64 {
        match cohort.is_leader() {
            true => self.permits.join(cohort.len()),
            false => 0,
        }
    }
}

/// Permits that are released when this is dropped, which on a CPU may be by a panic.
struct Loan<'a, S: Scope, const MAX: u32>(&'a Permits<S, MAX>, u32);

impl<S: Scope, const MAX: u32> Drop for Loan<'_, S, MAX> {
    #[inline(always)]
    fn drop(&mut self) {
        // Pairs with the acquires in `Permits`.
        fence::<S>(Release);
        self.0.give_back(self.1);
    }
}

/// A semaphore with no permits.
impl<S: Scope, const MAX: u32> Default for Semaphore<S, MAX> {
    fn default() -> Self {
        Self::new(0)
    }
}

impl<S: Scope, const MAX: u32> fmt::Debug for Semaphore<S, MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore")
            .field("permits", &self.permits.available())
            .finish()
    }
}
