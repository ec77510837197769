//! Giving up after a time.

use core::{fmt, time::Duration};

use super::{
    cohort::Cohort,
    driver::{Poll, drive, watch},
};
use crate::{
    mailbox::{clock_ns, end_if_stopped},
    wave::Lanes,
};

/// The error of a call whose name ends in `_timeout`: the time was up, and the call did nothing.
///
/// The time runs on the GPU's fixed-rate clock, from the start of the call. A call tries at least
/// once, however short its timeout, and one that gives up leaves the primitive usable. If the kernel
/// has been [asked to stop](crate::stop_requested), a call that times out ends it instead.
///
/// ```
/// use core::time::Duration;
/// use wavelock::{Semaphore, TimedOut};
///
/// static JOBS: Semaphore = Semaphore::new(0);
///
/// assert_eq!(JOBS.acquire_timeout(Duration::from_micros(50)), Err(TimedOut));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedOut;

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the wait timed out")
    }
}

impl core::error::Error for TimedOut {}

/// A reading of [`clock_ns`] at which to give up.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(u64);

impl Deadline {
    #[inline(always)]
    pub(crate) fn after(timeout: Duration) -> Self {
        Self(clock_ns().saturating_add(nanos(timeout)))
    }

    /// A collective: keeps only cohorts in which the leader's deadline will do for all.
    #[inline(always)]
    pub(crate) fn shared(cohort: Cohort, timeout: Duration) -> (Cohort, Self) {
        (cohort.agreeing_on(nanos(timeout)), Self::after(timeout))
    }

    /// The nanoseconds that are left.
    ///
    /// A wait that times out may be too short for the driver to look for a request to stop, and
    /// is usually tried again. So this looks for one whenever the time is up.
    #[inline(always)]
    fn left(self) -> u64 {
        let left = self.0.saturating_sub(clock_ns());
        if left == 0 {
            end_if_stopped();
        }
        left
    }

    #[inline(always)]
    pub(crate) fn has_passed(self) -> bool {
        self.left() == 0
    }

    /// Cuts the sleep that `answer` asks for short at the deadline, and after it ends the wait.
    #[inline(always)]
    pub(crate) fn bound<W>(self, answer: Poll<W>) -> Poll<Result<W, TimedOut>> {
        match answer {
            Poll::Ready(won) => Poll::Ready(Ok(won)),
            Poll::Sleep(nanos) => match self.left() {
                0 => Poll::Ready(Err(TimedOut)),
                left => Poll::Sleep(left.min(nanos.into()) as u32),
            },
        }
    }
}

/// Stays clear of the 128-bit arithmetic in `Duration::as_nanos`.
#[inline(always)]
fn nanos(timeout: Duration) -> u64 {
    const PER_SECOND: u64 = 1_000_000_000;
    let seconds = timeout.as_secs().min(u64::MAX / PER_SECOND - 1);
    seconds * PER_SECOND + u64::from(timeout.subsec_nanos())
}

/// Like [`watch`], but gives up after `timeout`.
#[inline(always)]
pub(crate) fn watch_timeout<W>(
    timeout: Duration,
    mut poll: impl FnMut() -> Poll<W>,
) -> Result<W, TimedOut> {
    let deadline = Deadline::after(timeout);
    watch(move || deadline.bound(poll()))
}

/// Like [`drive`], but a cohort whose leader's `poll` times out is not served.
#[inline(always)]
pub(crate) fn drive_timed<W, R>(
    cohort: Cohort,
    poll: impl FnMut() -> Poll<Result<W, TimedOut>>,
    serve: impl FnOnce(Option<W>, Lanes) -> R,
) -> Result<R, TimedOut> {
    drive(cohort, poll, |outcome, finished| {
        let prize = outcome.and_then(Result::ok);
        let won = cohort.is_led_from(finished.ballot(prize.is_some()));
        let served = finished.ballot(won);
        won.then(|| serve(prize, served)).ok_or(TimedOut)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_timeout_does_not_wrap_into_the_past() {
        let deadline = Deadline::after(Duration::MAX);
        assert_eq!(deadline.bound(Poll::<()>::Sleep(7)), Poll::Sleep(7));
    }

    #[test]
    fn a_passed_deadline_ends_a_sleep_but_keeps_a_win() {
        let deadline = Deadline::after(Duration::ZERO);
        let timed_out = Poll::Ready(Err(TimedOut));
        assert_eq!(deadline.bound(Poll::<()>::Sleep(7)), timed_out);
        assert_eq!(deadline.bound(Poll::Ready(1)), Poll::Ready(Ok(1)));
    }
}
