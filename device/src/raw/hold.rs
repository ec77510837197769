//! Holding a raw lock: the one place where locks acquire and release.

use core::{fmt, marker::PhantomData};

use super::{Poll, RawLock};
use crate::{
    atomic::{
        Ordering::{Acquire, Release},
        fence,
    },
    cohort::Cohort,
    driver::drive,
    wave::Solo,
};

/// A lock that the calling lane holds, until this is dropped.
pub(crate) struct Hold<'a, R: RawLock> {
    lock: &'a R,
    claim: R::Claim,
    /// A lock may remember which thread took it.
    not_send: PhantomData<*const ()>,
}

impl<'a, R: RawLock> Hold<'a, R> {
    /// # Safety
    /// `claim` holds `lock`, and nothing else will release it.
    #[inline(always)]
    pub(super) unsafe fn new(lock: &'a R, claim: R::Claim) -> Self {
        // Pairs with the release in the last holder's `drop`. Fencing here rather than in each
        // poll keeps waiters from invalidating caches that other waves are using.
        fence::<R::Scope>(Acquire);
        // SAFETY: the caller's promise.
        unsafe { Self::resume(lock, claim) }
    }

    /// # Safety
    /// The calling lane held `lock` by `claim`, and forgot its `Hold`.
    #[inline(always)]
    pub(super) unsafe fn resume(lock: &'a R, claim: R::Claim) -> Self {
        let not_send = PhantomData;
        Self {
            lock,
            claim,
            not_send,
        }
    }

    /// A `poll` for the driver that contends for `lock`. Once called, it must be called until it
    /// is ready, or a FIFO lock waits for it for ever.
    #[inline(always)]
    pub(crate) fn contend(lock: &'a R) -> impl FnMut() -> Poll<Self> {
        let mut joined = None;
        #[inline(always)]
        move || {
            let (claim, answer) = match joined.take() {
                None => lock.join(),
                Some(mut claim) => {
                    let answer = lock.poll(&mut claim);
                    (claim, answer)
                }
            };
            match answer {
                // SAFETY: the claim has just won, and this closure has let go of it.
                Poll::Ready(()) => Poll::Ready(unsafe { Self::new(lock, claim) }),
                Poll::Sleep(nanos) => {
                    joined = Some(claim);
                    Poll::Sleep(nanos)
                }
            }
        }
    }

    /// Takes `lock` if that needs no waiting.
    #[inline(always)]
    pub(crate) fn try_take(lock: &'a R) -> Option<Self> {
        // SAFETY: the claim has just won.
        lock.try_join()
            .map(|claim| unsafe { Self::new(lock, claim) })
    }

    /// Waits for `lock`.
    #[inline(always)]
    pub(crate) fn take(lock: &'a R, solo: &Solo) -> Self {
        wait_solo(solo, Self::contend(lock))
    }
}

impl<R: RawLock> Drop for Hold<'_, R> {
    #[inline(always)]
    fn drop(&mut self) {
        // Pairs with the acquire in the next holder's `new`.
        fence::<R::Scope>(Release);
        // SAFETY: the claim holds the lock, and this is its last use.
        unsafe { self.lock.release(self.claim) }
    }
}

impl<R: RawLock> fmt::Debug for Hold<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("held")
    }
}

/// Blocks until `poll` is ready, and carries the prize out of the loop, which only a lane with no
/// siblings waiting for it can afford to do.
#[inline(always)]
pub(super) fn wait_solo<W>(_: &Solo, poll: impl FnMut() -> Poll<W>) -> W {
    // SAFETY: a lane that is a cohort of its own is its leader, so it gets the prize.
    drive(Cohort::alone(), poll, |prize, _| unsafe {
        prize.unwrap_unchecked()
    })
}
