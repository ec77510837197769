//! Holding a raw lock, with the acquire and release that this takes.

use core::{
    cell::Cell,
    fmt,
    marker::PhantomData,
    mem::{self, MaybeUninit},
};

use crate::{
    atomic::{
        Ordering::{Acquire, Release},
        fence,
    },
    raw::{Poll, RawLock},
    wait::{Cohort, Pace, drive_together, watch},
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

    /// Waits for `lock` on behalf of `cohort`, and holds it while the wave runs `serve`, which must
    /// begin and end by synchronising it. A cohort has members in just one of those calls.
    #[inline(always)]
    pub(crate) fn during(lock: &R, cohort: Cohort, mut serve: impl FnMut(Cohort)) {
        let contender = Contender::new(lock);
        drive_together(
            cohort,
            #[inline(always)]
            || contender.poll(),
            #[inline(always)]
            |won, served| {
                // SAFETY: this lane's poll has just been ready.
                let _hold = unsafe { contender.hold_if(won.is_some()) };
                serve(served);
            },
        );
    }

    /// Takes `lock` if that needs no waiting.
    #[inline(always)]
    pub(crate) fn try_take(lock: &'a R) -> Option<Self> {
        // SAFETY: the claim has just won.
        lock.try_join()
            .map(|claim| unsafe { Self::new(lock, claim) })
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> &'a R {
        self.lock
    }

    /// Waits for `lock`.
    #[inline(always)]
    pub(crate) fn take(lock: &'a R, _: &Solo) -> Self {
        Self::retake(lock)
    }

    /// [`take`](Self::take) for a lane that has shown its [`Solo`] before.
    #[inline(always)]
    pub(crate) fn retake(lock: &'a R) -> Self {
        let contender = Contender::new(lock);
        watch(|| contender.poll());
        // SAFETY: the poll was ready.
        unsafe { contender.hold() }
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

/// A sleep that is this short is taken as it is, which keeps a hand-over quick.
const NEAR_NS: u32 = 4096;

/// A lane on its way to holding a lock.
struct Contender<'a, R: RawLock> {
    lock: &'a R,
    joined: Cell<bool>,
    claim: Cell<MaybeUninit<R::Claim>>,
    /// Each lane that combines has a ticket, and most need no hand-over. So a ticket lock's queue may
    /// move many times faster than its sleeps assume.
    pace: Cell<Pace<5>>,
}

impl<'a, R: RawLock> Contender<'a, R> {
    #[inline(always)]
    fn new(lock: &'a R) -> Self {
        Self {
            lock,
            joined: Cell::new(false),
            claim: Cell::new(MaybeUninit::uninit()),
            pace: Cell::new(Pace::new()),
        }
    }

    /// Once called, it must be called until it is ready, or a FIFO lock waits for it for ever.
    #[inline(always)]
    fn poll(&self) -> Poll {
        let (claim, answer) = if self.joined.replace(true) {
            // SAFETY: joining wrote the claim.
            let mut claim = unsafe { self.claim.get().assume_init() };
            let answer = self.lock.poll(&mut claim);
            (claim, answer)
        } else {
            self.lock.join()
        };
        self.claim.set(MaybeUninit::new(claim));
        match answer {
            Poll::Sleep(nanos) if nanos > NEAR_NS && self.lock.tickets().is_some() => {
                let mut pace = self.pace.get();
                let nanos = pace.next(nanos).max(NEAR_NS);
                self.pace.set(pace);
                Poll::Sleep(nanos)
            }
            answer => answer,
        }
    }

    /// # Safety
    /// The last `poll` was ready, and this is called once.
    #[inline(always)]
    unsafe fn hold(&self) -> Hold<'a, R> {
        // SAFETY: that poll left a claim that holds the lock.
        unsafe { Hold::new(self.lock, self.claim.get().assume_init()) }
    }

    /// # Safety
    /// If `won`, as for [`hold`](Self::hold).
    #[inline(always)]
    unsafe fn hold_if(&self, won: bool) -> MaybeHold<'_, 'a, R> {
        if won {
            // SAFETY: the caller's promise. `MaybeHold` resumes it.
            mem::forget(unsafe { self.hold() });
        }
        MaybeHold(self, won)
    }
}

/// An `Option<Hold>`, which would copy the lock's address into two more registers of each lane.
struct MaybeHold<'c, 'a, R: RawLock>(&'c Contender<'a, R>, bool);

impl<R: RawLock> Drop for MaybeHold<'_, '_, R> {
    #[inline(always)]
    fn drop(&mut self) {
        let Self(contender, held) = *self;
        if held {
            // SAFETY: `hold_if` forgot this hold.
            drop(unsafe { Hold::resume(contender.lock, contender.claim.get().assume_init()) });
        }
    }
}
