//! Holding several raw locks at once.
//!
//! Everyone takes them in the order of their addresses, so nobody waits for a thread that waits
//! for them. Each lane does so a step at a time, inside the driver's `poll`, so the siblings that
//! it may be waiting for go on being served.
//!
//! That alone is correct but slow in a crowd: each holder of a low lock queues for a higher one
//! behind threads that do the same, and only the highest few locks get any work done. So a lane
//! first waits, holding nothing, until all its locks look free. It does so only for a while, and
//! then queues regardless, so that it cannot starve.

use core::{mem::MaybeUninit, ptr};

use crate::{
    atomic::{
        Ordering::{Acquire, Release},
        fence,
    },
    raw::{Poll, RawLock, TURN_NS},
    unroll::each_index,
    wait::Cohort,
};

/// The longest sleep between two looks at the locks.
const LONGEST_NS: u32 = 32_768;
/// How many looks a lane takes before it queues regardless: about 60 ms of them.
const LOOKS: u32 = 2048;

/// Locks in the order in which to take them. One that is there more than once is taken once.
pub(crate) struct LockSet<'a, R, const N: usize>([&'a R; N]);

impl<R, const N: usize> Clone for LockSet<'_, R, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, const N: usize> Copy for LockSet<'_, R, N> {}

type Claims<R, const N: usize> = [MaybeUninit<<R as RawLock>::Claim>; N];

impl<'a, R: RawLock, const N: usize> LockSet<'a, R, N> {
    #[inline(always)]
    pub(crate) fn new(mut locks: [&'a R; N]) -> Self {
        // An odd-even transposition sort, whose steps do not depend on the data.
        each_index!(pass < N => each_index!(i < N => if i > 0 && (i + pass) % 2 == 1 {
            let (a, b) = (locks[i - 1], locks[i]);
            let swap = ptr::from_ref(a) > ptr::from_ref(b);
            (locks[i - 1], locks[i]) = if swap { (b, a) } else { (a, b) };
        }));
        Self(locks)
    }

    #[inline(always)]
    fn is_repeat(self, i: usize) -> bool {
        i > 0 && ptr::eq(self.0[i - 1], self.0[i])
    }

    #[inline(always)]
    pub(crate) fn has_repeats(self) -> bool {
        let mut any = false;
        each_index!(i < N => any |= self.is_repeat(i));
        any
    }

    #[inline(always)]
    pub(super) fn each(self) -> [&'a R; N] {
        self.0
    }

    /// Groups the active lanes that want exactly the same locks. Also says whether two cohorts
    /// want the same first lock, as some must if the wave has fewer locks than cohorts.
    #[inline(always)]
    pub(crate) fn cohort(self) -> (Cohort, bool) {
        let Some(first) = self.0.first() else {
            return (Cohort::alone(), false);
        };
        let by_first = Cohort::naming(*first);
        let mut cohort = by_first;
        each_index!(i < N => if i > 0 { cohort = cohort.also_naming(self.0[i]) });
        let overlap = !cohort
            .wave
            .ballot(cohort.len() != by_first.len())
            .is_empty();
        (cohort, overlap)
    }

    /// A `poll` for the driver. Once called, it must be called until it is ready.
    #[inline(always)]
    pub(crate) fn contend(self) -> impl FnMut() -> Poll<HoldAll<'a, R, N>> {
        let mut claims: Claims<R, N> = [MaybeUninit::uninit(); N];
        let (mut held, mut joined) = (0_u32, false);
        let mut looks = 0;
        #[inline(always)]
        move || {
            if N > 1 && looks < LOOKS {
                let mut busy = false;
                each_index!(i < N => busy |= self.0[i].is_locked());
                looks = if busy { looks + 1 } else { LOOKS };
                if busy {
                    return Poll::Sleep(LONGEST_NS.min(looks * looks * TURN_NS));
                }
            }
            let mut nap = 0;
            each_index!(i < N => if held == i as u32 {
                let answer = if self.is_repeat(i) {
                    Poll::Ready(())
                } else if joined {
                    // SAFETY: joining wrote the claim.
                    self.0[i].poll(unsafe { claims[i].assume_init_mut() })
                } else {
                    let (claim, answer) = self.0[i].join();
                    claims[i].write(claim);
                    answer
                };
                match answer {
                    Poll::Ready(()) => (held, joined) = (held + 1, false),
                    Poll::Sleep(nanos) => (nap, joined) = (nanos, true),
                }
            });
            match held == N as u32 {
                // SAFETY: every claim has won, and the driver does not poll a winner again.
                true => Poll::Ready(unsafe { HoldAll::new(self, claims) }),
                false => Poll::Sleep(nap),
            }
        }
    }

    /// Takes all the locks if that needs no waiting, and otherwise none.
    #[inline(always)]
    pub(crate) fn try_take(self) -> Option<HoldAll<'a, R, N>> {
        let (mut claims, mut held) = ([MaybeUninit::uninit(); N], 0);
        each_index!(i < N => if held == i {
            if self.is_repeat(i) {
                held += 1;
            } else if let Some(claim) = self.0[i].try_join() {
                claims[i].write(claim);
                held += 1;
            }
        });
        if held == N {
            // SAFETY: every claim has won.
            return Some(unsafe { HoldAll::new(self, claims) });
        }
        if held > 0 {
            // A lock may be released by a store, which passes on nothing that was not acquired.
            fence::<R::Scope>(Acquire);
            // SAFETY: those claims have won, and are dropped here.
            unsafe { self.release(&claims, held) };
        }
        None
    }

    /// Tells each lock that the calling lane now works under it.
    ///
    /// # Safety
    /// They are held on the caller's behalf.
    #[inline(always)]
    pub(crate) unsafe fn adopt(self) {
        // SAFETY: the caller's promise.
        each_index!(i < N => unsafe { self.0[i].adopt() });
    }

    /// # Safety
    /// `claims` hold the first `held` locks, and are not used again.
    #[inline(always)]
    unsafe fn release(self, claims: &Claims<R, N>, held: usize) {
        // Pairs with the acquire of each lock's next holder.
        fence::<R::Scope>(Release);
        each_index!(i < N => if i < held && !self.is_repeat(i) {
            // SAFETY: the caller's promise.
            unsafe { self.0[i].release(claims[i].assume_init()) };
        });
    }
}

/// Like a [`Hold`](super::Hold) on each lock of a set, but with one pair of fences for them all.
pub(crate) struct HoldAll<'a, R: RawLock, const N: usize> {
    locks: LockSet<'a, R, N>,
    claims: Claims<R, N>,
}

impl<'a, R: RawLock, const N: usize> HoldAll<'a, R, N> {
    /// # Safety
    /// `claims` hold `locks`, and nothing else will release them.
    #[inline(always)]
    unsafe fn new(locks: LockSet<'a, R, N>, claims: Claims<R, N>) -> Self {
        // Pairs with the release of each lock's last holder.
        fence::<R::Scope>(Acquire);
        Self { locks, claims }
    }
}

impl<R: RawLock, const N: usize> Drop for HoldAll<'_, R, N> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the claims hold the locks, and this is their last use.
        unsafe { self.locks.release(&self.claims, N) }
    }
}

#[cfg(test)]
mod tests {
    use core::array;

    use super::*;
    use crate::raw::TicketLock;

    #[test]
    fn every_choice_of_five_locks_is_put_in_address_order() {
        let locks: [TicketLock; 5] = Default::default();
        for choice in 0..5_usize.pow(5) {
            let mut picked: [_; 5] = array::from_fn(|i| &locks[choice / 5_usize.pow(i as u32) % 5]);
            let set = LockSet::new(picked);
            picked.sort_unstable_by_key(|lock| ptr::from_ref(*lock));
            assert_eq!(set.0.map(ptr::from_ref), picked.map(ptr::from_ref));
        }
    }
}
