//! The locks that know their owner.

use super::{Poll, RawLock, sleep_for};
use crate::{
    DeviceData, Fault,
    atomic::{Atomic, Ordering::Relaxed},
    grid::thread_token,
    scope::{Agent, CrossWave, Scope},
};

const FREE: u64 = 0;

/// The default sleep between attempts: about one hand-over.
const PAUSE_NS: u32 = 1024;
/// The long sleep: twice the longest `s_sleep`, so that it stands out from the short one.
const YIELD_NS: u32 = 8192;

/// A compare-and-swap lock that turns misuse into a named error.
///
/// Locking it again while holding it is [`Fault::RecursiveLock`], and unlocking it without
/// holding it is [`Fault::UnlockByNonOwner`]. It is not fair, and slower than a
/// [`TicketLock`](super::TicketLock) under contention.
///
/// A waiter sleeps `PAUSE` nanoseconds between attempts, and yields with a long sleep after every
/// `K` that fail; never, if `K` is zero.
///
/// ```
/// use wavelock::{raw::PseudoLock, scope::Agent, wave};
///
/// static LOCK: PseudoLock<Agent, 1024> = PseudoLock::new();
///
/// wave::leader(|solo| {
///     LOCK.lock(solo);
///     assert!(!LOCK.try_lock(solo));
///     LOCK.unlock();
/// });
/// ```
#[derive(Debug)]
#[repr(transparent)]
pub struct PseudoLock<S: Scope = Agent, const K: u32 = 65_536, const PAUSE: u32 = PAUSE_NS> {
    /// | value | meaning |
    /// |---|---|
    /// | `FREE` | unlocked |
    /// | a thread's token | that thread is working under the lock |
    ///
    /// The token names a lane, not a wave or a workgroup, and differs between kernels. Only a
    /// thread itself writes its token, so one that reads it back does hold the lock.
    owner: Atomic<u64, S>,
}

/// A [`PseudoLock`] that never takes the long sleep.
///
/// ```
/// use wavelock::{Mutex, raw::SpinLock};
///
/// static TOTAL: Mutex<u32, SpinLock> = Mutex::new(0);
///
/// TOTAL.with(|total| *total += 1);
/// ```
pub type SpinLock<S = Agent, const PAUSE: u32 = PAUSE_NS> = PseudoLock<S, 0, PAUSE>;

impl<S: Scope, const K: u32, const PAUSE: u32> PseudoLock<S, K, PAUSE> {
    /// Creates an unlocked lock.
    pub const fn new() -> Self {
        Self {
            owner: Atomic::new(FREE),
        }
    }

    /// Whether the calling thread is working under the lock.
    #[inline(always)]
    pub(crate) fn is_mine(&self) -> bool {
        self.owner.load(Relaxed) == thread_token()
    }

    /// Returns the owner that is in the way.
    #[inline(always)]
    fn grab(&self) -> Result<u64, u64> {
        self.owner
            .compare_exchange(FREE, thread_token(), Relaxed, Relaxed)
    }

    #[inline(always)]
    fn failed(failures: &mut u32) -> Poll {
        if K != 0 {
            *failures += 1;
            if *failures == K {
                *failures = 0;
                return Poll::Sleep(YIELD_NS);
            }
        }
        sleep_for::<S>(1, PAUSE)
    }
}

// SAFETY: only the compare-and-swap that finds `FREE` wins, and only `release` writes `FREE`.
unsafe impl<S: Scope, const K: u32, const PAUSE: u32> RawLock for PseudoLock<S, K, PAUSE> {
    type Scope = S;
    /// The failed attempts since the last long sleep.
    type Claim = u32;
    const UNLOCKED: Self = Self::new();

    #[inline(always)]
    fn join(&self) -> (u32, Poll) {
        let Err(owner) = self.grab() else {
            return (0, Poll::Ready(()));
        };
        if owner == thread_token() {
            Fault::RecursiveLock.raise();
        }
        let mut failures = 0;
        let answer = Self::failed(&mut failures);
        (failures, answer)
    }

    #[inline(always)]
    fn poll(&self, failures: &mut u32) -> Poll {
        // Loads first: the cache serves those side by side, but updates one at a time.
        if !self.is_locked() && self.grab().is_ok() {
            Poll::Ready(())
        } else {
            Self::failed(failures)
        }
    }

    #[inline(always)]
    fn try_join(&self) -> Option<u32> {
        self.grab().is_ok().then_some(0)
    }

    #[inline(always)]
    fn is_locked(&self) -> bool {
        self.owner.load(Relaxed) != FREE
    }

    #[inline(always)]
    unsafe fn release(&self, _: u32) {
        self.owner.store(FREE, Relaxed);
    }

    #[inline(always)]
    unsafe fn adopt(&self) {
        self.owner.store(thread_token(), Relaxed);
    }
}

// SAFETY: it is one atomic.
unsafe impl<S: CrossWave, const K: u32, const PAUSE: u32> DeviceData for PseudoLock<S, K, PAUSE> {
    const SYSTEM_SCOPE: bool = Atomic::<u64, S>::SYSTEM_SCOPE;
    crate::data::fingerprint!("PseudoLock", Atomic<u64, S>);
}

impl<S: Scope, const K: u32, const PAUSE: u32> Default for PseudoLock<S, K, PAUSE> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sleeps<R: RawLock>(lock: R) -> [Poll; 7] {
        lock.try_join().unwrap();
        let mut claim = R::UNLOCKED.try_join().unwrap();
        [(); 7].map(|()| lock.poll(&mut claim))
    }

    #[test]
    fn a_pseudo_lock_yields_after_every_k_failures() {
        let (short, long) = (Poll::Sleep(PAUSE_NS), Poll::Sleep(YIELD_NS));
        let expected = [short, short, long, short, short, long, short];
        assert_eq!(sleeps(PseudoLock::<Agent, 3>::new()), expected);
    }

    #[test]
    fn a_spin_lock_never_yields() {
        assert_eq!(sleeps(SpinLock::<Agent, 100>::new()), [Poll::Sleep(100); 7]);
    }
}
