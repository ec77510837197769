//! Waiting for a mutex for a limited time.
//!
//! A waiter cannot leave a FIFO lock's queue, so these calls never join it.

use core::time::Duration;

use super::{Mutex, MutexGuard};
use crate::{
    TimedOut,
    hold::Hold,
    raw::RawLock,
    wait::{Cohort, Deadline, backing_off, drive_timed, watch_timeout},
    wave::Solo,
};

impl<T, R: RawLock> Mutex<T, R> {
    /// Like [`with`](Self::with), but gives up after `timeout`.
    ///
    /// It does not queue, so it needs a moment at which the lock is free: callers that do queue
    /// go first.
    ///
    /// ```
    /// use core::time::Duration;
    /// use wavelock::{Mutex, TimedOut};
    ///
    /// let (mutex, brief) = (Mutex::<u32>::new(1), Duration::from_micros(50));
    /// mutex.with(|_| assert_eq!(mutex.with_timeout(brief, |x| *x), Err(TimedOut)));
    /// assert_eq!(mutex.with_timeout(brief, |x| *x), Ok(1));
    /// ```
    #[inline(always)]
    pub fn with_timeout<O>(
        &self,
        timeout: Duration,
        f: impl FnOnce(&mut T) -> O,
    ) -> Result<O, TimedOut> {
        let (cohort, deadline) = Deadline::shared(Cohort::naming(self), timeout);
        let mut poll = backing_off(|| Hold::try_take(&self.raw));
        let poll = move || deadline.bound(poll());
        // SAFETY: the driver serves a cohort when its leader holds the lock.
        drive_timed(cohort, poll, |_hold, served| unsafe {
            self.take_turns(cohort.among(served), f)
        })
    }

    /// Like [`lock`](Self::lock), but gives up as [`with_timeout`](Self::with_timeout) does.
    #[inline(always)]
    pub fn lock_timeout<'a>(
        &'a self,
        solo: &'a Solo,
        timeout: Duration,
    ) -> Result<MutexGuard<'a, T, R>, TimedOut> {
        watch_timeout(timeout, backing_off(|| self.try_lock(solo)))
    }
}
