//! Several mutexes at once.

use core::{fmt, time::Duration};

use super::Mutex;
use crate::{
    TimedOut,
    hold::{LockSet, WaveLocks},
    raw::RawLock,
    wait::{Cohort, Deadline, backing_off, drive, drive_timed},
};

/// The error of a call that was given the same mutex more than once. It took no lock.
///
/// ```
/// use wavelock::{Mutex, SameLock};
///
/// let account: Mutex<u32> = Mutex::new(10);
/// assert_eq!(account.with_both(&account, |_, _| ()), Err(SameLock));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SameLock;

impl fmt::Display for SameLock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("one call was given the same mutex more than once")
    }
}

impl core::error::Error for SameLock {}

impl<T, R: RawLock> Mutex<T, R> {
    /// Runs `f` on this value and on `other`'s, under both locks.
    ///
    /// Any lanes may call it, with any mutexes in any order: also two lanes of one wave that want
    /// the same pair crosswise. Those that want the same pair take it once and then go in turn.
    ///
    /// ```
    /// use wavelock::Mutex;
    ///
    /// let accounts: [Mutex<u32>; 2] = [Mutex::new(10), Mutex::new(0)];
    /// let paid = accounts[0].with_both(&accounts[1], |from, to| {
    ///     let amount = 15.min(*from);
    ///     *from -= amount;
    ///     *to += amount;
    ///     amount
    /// });
    /// assert_eq!(paid, Ok(10));
    /// ```
    ///
    /// Neither reference outlives the locks:
    ///
    /// ```compile_fail
    /// # let [a, b] = [0, 0].map(wavelock::Mutex::<u32>::new);
    /// let escaped = a.with_both(&b, |a, _| a);
    /// ```
    ///
    /// # Progress
    /// As for [`with`](Self::with). It takes the locks in the order of their addresses, and holds
    /// the first while it waits for the second. A wave may do so with all the mutexes that its lanes
    /// pass, so code that nests any two of those must use that order too, paired or not.
    #[inline(always)]
    pub fn with_both<U, O>(
        &self,
        other: &Mutex<U, R>,
        f: impl FnOnce(&mut T, &mut U) -> O,
    ) -> Result<O, SameLock> {
        // SAFETY: the locks differ, and the closure runs under both.
        Ok(distinct([&self.raw, &other.raw])?
            .with(|| unsafe { f(&mut *self.as_ptr(), &mut *other.as_ptr()) }))
    }

    /// Like [`with_both`](Self::with_both), for any number of mutexes of one type.
    ///
    /// ```
    /// use wavelock::Mutex;
    ///
    /// let [a, b, c] = [1, 2, 3].map(Mutex::<u32>::new);
    /// Mutex::with_all([&c, &a, &b], |[c, a, b]| (*a, *b, *c) = (*b, *c, *a))?;
    /// assert_eq!([a, b, c].map(Mutex::into_inner), [2, 3, 1]);
    /// # Ok::<(), wavelock::SameLock>(())
    /// ```
    #[inline(always)]
    pub fn with_all<const N: usize, O>(
        mutexes: [&Self; N],
        f: impl FnOnce([&mut T; N]) -> O,
    ) -> Result<O, SameLock> {
        // SAFETY: the locks differ, and the closure runs under them all.
        Ok(distinct(mutexes.map(Self::raw))?.with(|| f(unsafe { Self::values(mutexes) })))
    }

    /// Like [`with_both`](Self::with_both), but gives up as [`with_timeout`](Self::with_timeout)
    /// does. It holds neither lock while it waits.
    #[inline(always)]
    pub fn with_both_timeout<U, O>(
        &self,
        other: &Mutex<U, R>,
        timeout: Duration,
        f: impl FnOnce(&mut T, &mut U) -> O,
    ) -> Result<Result<O, TimedOut>, SameLock> {
        // SAFETY: the locks differ, and the closure runs under both.
        let f = || unsafe { f(&mut *self.as_ptr(), &mut *other.as_ptr()) };
        Ok(distinct([&self.raw, &other.raw])?.with_timeout(timeout, f))
    }

    /// Like [`with_all`](Self::with_all), but gives up as [`with_timeout`](Self::with_timeout)
    /// does. It holds no lock while it waits.
    #[inline(always)]
    pub fn with_all_timeout<const N: usize, O>(
        mutexes: [&Self; N],
        timeout: Duration,
        f: impl FnOnce([&mut T; N]) -> O,
    ) -> Result<Result<O, TimedOut>, SameLock> {
        // SAFETY: the locks differ, and the closure runs under them all.
        let f = || f(unsafe { Self::values(mutexes) });
        Ok(distinct(mutexes.map(Self::raw))?.with_timeout(timeout, f))
    }

    /// # Safety
    /// The mutexes differ, and the caller holds them for as long as it uses the result.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)] // The locks make the references exclusive.
    unsafe fn values<const N: usize>(mutexes: [&Self; N]) -> [&mut T; N] {
        // SAFETY: the caller's promise.
        mutexes.map(|mutex| unsafe { &mut *mutex.as_ptr() })
    }
}

#[inline(always)]
fn distinct<R: RawLock, const N: usize>(locks: [&R; N]) -> Result<LockSet<'_, R, N>, SameLock> {
    let locks = LockSet::new(locks);
    match locks.has_repeats() {
        true => Err(SameLock),
        false => Ok(locks),
    }
}

impl<R: RawLock, const N: usize> LockSet<'_, R, N> {
    /// Runs `f` under all the locks, from any lanes.
    #[inline(always)]
    pub(crate) fn with<O>(self, f: impl FnOnce() -> O) -> O {
        let (cohort, overlap) = self.cohort();
        if overlap && let Some(locks) = WaveLocks::if_few(self, cohort) {
            return locks.with(
                #[inline(always)]
                || {
                    // SAFETY: the wave holds the locks of all its lanes.
                    unsafe { self.adopt() };
                    f()
                },
            );
        }
        // SAFETY: the driver serves a cohort when its leader holds the locks.
        drive(cohort, self.contend(), |_hold, served| unsafe {
            self.take_turns(cohort.among(served), f)
        })
    }

    #[inline(always)]
    fn with_timeout<O>(self, timeout: Duration, f: impl FnOnce() -> O) -> Result<O, TimedOut> {
        let (cohort, deadline) = Deadline::shared(self.cohort().0, timeout);
        let mut poll = backing_off(move || self.try_take());
        let poll = move || deadline.bound(poll());
        // SAFETY: the driver serves a cohort when its leader holds the locks.
        drive_timed(cohort, poll, |_hold, served| unsafe {
            self.take_turns(cohort.among(served), f)
        })
    }

    /// # Safety
    /// The members of `cohort` call this together, and it holds the locks.
    #[inline(always)]
    unsafe fn take_turns<O>(self, cohort: Cohort, f: impl FnOnce() -> O) -> O {
        cohort.take_turns(1, || {
            // SAFETY: the caller's promise.
            unsafe { self.adopt() };
            f()
        })
    }
}
