//! The ticket queue behind a semaphore.

use core::num::NonZeroU32;

use crate::{
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed},
        fence,
    },
    raw::{TURN_NS, sleep_for},
    scope::Scope,
    wait::Poll,
    wave::MAX_SLEEP_NS,
};

pub(super) const MAX_PERMITS: u32 = i32::MAX as u32;

#[repr(transparent)]
pub(super) struct Permits<S: Scope, const MAX: u32> {
    /// The next ticket times 2³², plus the balance.
    ///
    /// | balance | meaning |
    /// |---|---|
    /// | `n >= 0` | every ticket has been served, and `n` permits are left |
    /// | `-n` | the last `n` tickets are waiting |
    ///
    /// Every step is an add, so a crowd never has to retry.
    state: Atomic<u64, S>,
}

/// Handing out a ticket, which draws on the balance.
const ONE_TICKET: u64 = (1 << 32) - 1;

/// The balance is never lower than minus this, which is far more threads than a GPU holds. That
/// leaves as much room above `MAX_PERMITS`, for a release that has yet to remove its excess.
const MOST_WAITING: u32 = 1 << 30;
/// The most permits that are added before any excess is removed. A million threads can do so at
/// once within that room.
const LARGEST_ADD: u64 = 1 << 10;

#[inline(always)]
fn waiting(state: u64) -> u32 {
    match (state as u32).wrapping_neg() {
        waiting @ ..=MOST_WAITING => waiting,
        _ => 0,
    }
}

#[inline(always)]
fn spare(state: u64) -> u32 {
    (state as u32).wrapping_add(waiting(state))
}

#[inline(always)]
fn next(state: u64) -> u32 {
    (state.wrapping_add(waiting(state).into()) >> 32) as u32
}

/// How many tickets from `ticket` on have a permit, or else how many are waiting ahead of it.
#[inline(always)]
fn standing(ticket: u32, state: u64) -> Result<u32, u32> {
    let first_unserved = next(state).wrapping_add(state as u32);
    let ahead = ticket.wrapping_sub(first_unserved);
    match ahead < waiting(state) {
        true => Err(ahead),
        false => Ok(ahead.wrapping_neg()),
    }
}

impl<S: Scope, const MAX: u32> Permits<S, MAX> {
    pub(super) const fn new(permits: u32) -> Self {
        Self {
            state: Atomic::new(permits as u64),
        }
    }

    #[inline(always)]
    pub(super) fn available(&self) -> u32 {
        spare(self.state.load(Relaxed)).min(MAX)
    }

    /// Takes `len` tickets, and returns the state that this leaves.
    #[inline(always)]
    pub(super) fn join(&self, len: u32) -> u64 {
        let step = ONE_TICKET * u64::from(len);
        self.state.fetch_add(step, Relaxed).wrapping_add(step)
    }

    /// A `poll` for the ticket at `index` among the `len` that left the state `joined`. It wins the
    /// number of tickets from there on that have a permit.
    #[inline(always)]
    pub(super) fn wait(
        &self,
        joined: u64,
        len: u32,
        index: u32,
    ) -> impl FnMut() -> Poll<NonZeroU32> {
        let ticket = next(joined).wrapping_sub(len - index);
        let mut ready = standing(ticket, joined).unwrap_or(0);
        let mut pace = Pace::default();
        #[inline(always)]
        move || {
            if ready == 0 {
                match standing(ticket, self.state.load(Relaxed)) {
                    Ok(served) => ready = served,
                    Err(ahead) => return pace.sleep::<S, _>(ahead, len),
                }
            }
            // Pairs with the release in `Semaphore::release` or `Loan`.
            fence::<S>(Acquire);
            Poll::Ready(NonZeroU32::new(ready).unwrap_or(NonZeroU32::MIN))
        }
    }

    /// Takes up to `wanted` spare permits, and no ticket, and returns how many.
    ///
    /// It draws first and repays what was not there. Meanwhile the balance is too low, which can
    /// delay others but lets nobody in.
    #[inline(always)]
    pub(super) fn take_up_to(&self, wanted: u32) -> u32 {
        let drawn = self.available().min(wanted);
        if drawn == 0 {
            return 0;
        }
        let before = self
            .state
            .fetch_add(u64::from(drawn).wrapping_neg(), Relaxed);
        let taken = drawn.min(spare(before));
        if taken < drawn {
            self.give_back(drawn - taken);
        }
        if taken > 0 {
            // Pairs with the release in `Semaphore::release` or `Loan`.
            fence::<S>(Acquire);
        }
        taken
    }

    /// Returns `n` permits that were taken, at most a wave's worth.
    #[inline(always)]
    pub(super) fn give_back(&self, n: u32) {
        if MAX == MAX_PERMITS {
            // No trip back from memory: an excess is no more than was lent, and fits above `MAX`.
            self.state.fetch_add(n.into(), Relaxed);
        } else {
            self.give(1, n);
        }
    }

    /// Adds `n` permits, `times` times, and stops at `MAX`.
    #[inline(always)]
    pub(super) fn give(&self, n: u32, times: u32) {
        let total = u64::from(n) * u64::from(times);
        // An add never has to retry, so it goes first and any excess is removed afterwards. A
        // thread that takes a permit in between might as well have come before the last release.
        let (mut state, owed) = match n <= MAX && total <= LARGEST_ADD {
            true => (self.state.fetch_add(total, Relaxed).wrapping_add(total), 0),
            false => (self.state.load(Relaxed), total),
        };
        while owed > 0 || spare(state) > MAX {
            let room = i64::from(MAX) - i64::from(spare(state)) + i64::from(waiting(state));
            let capped = state.wrapping_add_signed(room.min(owed as i64));
            match self.state.compare_exchange(state, capped, Relaxed, Relaxed) {
                Ok(_) => break,
                Err(seen) => state = seen,
            }
        }
    }
}

/// A waiter's sleeps. Its place in line does not say how long it has to go, since that depends on
/// how many permits circulate, so it also watches how fast the line moves.
#[derive(Default)]
struct Pace {
    ahead: u32,
    nap: u32,
}

impl Pace {
    /// The next sleep is at most twice the last. It is also less than half of the time that the
    /// waiter would take to reach the front, if the line kept the speed that it had during the
    /// last sleep. The cohorts ahead are taken to have `len` lanes too.
    #[inline(always)]
    fn sleep<S: Scope, W>(&mut self, ahead: u32, len: u32) -> Poll<W> {
        let moved = self.ahead.saturating_sub(ahead);
        let halvings = (ahead.leading_zeros() + 3).saturating_sub(moved.leading_zeros());
        let by_speed = (2 * (self.nap + TURN_NS)) >> halvings.min(31);
        let Poll::Sleep(by_place) = sleep_for::<S>(ahead >> (len | 1).ilog2(), TURN_NS) else {
            return Poll::Sleep(0);
        };
        (self.ahead, self.nap) = (ahead, by_speed.min(by_place).min(MAX_SLEEP_NS));
        Poll::Sleep(self.nap)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scope::Agent;

    #[test]
    fn tickets_are_served_in_order_across_the_wrap() {
        let permits = Permits::<Agent, MAX_PERMITS> {
            state: Atomic::new(u64::from(u32::MAX - 1) << 32),
        };
        let joined = permits.join(4);
        for served in 0..=4 {
            for index in 0..4 {
                let ready = matches!(permits.wait(joined, 4, index)(), Poll::Ready(_));
                assert_eq!(ready, index < served);
            }
            assert_eq!(permits.take_up_to(1), 0);
            permits.give(1, 1);
        }
        assert_eq!(permits.take_up_to(3), 1);
    }

    fn releases_stop_at<const MAX: u32>() {
        let amounts = [0, 1, 2, 1 << 10, 1 << 26, 1 << 30, MAX_PERMITS, u32::MAX];
        for (start, waiters) in [(0, 0), (0, 3), (MAX - 1, 0), (MAX, 0)] {
            for (n, times) in amounts.into_iter().flat_map(|n| [(n, 1), (n, 64)]) {
                let permits = Permits::<Agent, MAX>::new(start);
                let joined = permits.join(waiters);
                permits.give(n, times);

                let given = u64::from(start) + u64::from(n) * u64::from(times);
                let left = given.saturating_sub(waiters.into()).min(MAX.into());
                let state = permits.state.load(Relaxed);
                assert_eq!(u64::from(spare(state)), left, "{start} + {n} x {times}");
                assert_eq!(next(state), waiters);
                for index in 0..waiters {
                    let ready = matches!(permits.wait(joined, waiters, index)(), Poll::Ready(_));
                    assert_eq!(ready, u64::from(index) < given);
                }
            }
        }
    }

    #[test]
    fn a_release_serves_the_waiters_and_then_stops_at_the_most() {
        releases_stop_at::<1>();
        releases_stop_at::<{ 1 << 30 }>();
        releases_stop_at::<MAX_PERMITS>();
    }

    #[test]
    fn a_permit_that_comes_back_to_a_full_semaphore_does_not_wrap_it() {
        let permits = Permits::<Agent, MAX_PERMITS>::new(MAX_PERMITS);
        permits.give_back(64);
        assert_eq!(
            (permits.available(), permits.take_up_to(2)),
            (MAX_PERMITS, 2)
        );
    }

    #[test]
    fn a_cohort_learns_how_many_of_its_tickets_have_permits() {
        let permits = Permits::<Agent, MAX_PERMITS>::new(3);
        let width = permits.wait(permits.join(8), 8, 0)();
        assert_eq!(width, Poll::Ready(NonZeroU32::new(3).unwrap()));
    }

    #[test]
    fn a_waiter_never_sleeps_past_the_front_of_a_steady_line() {
        for tickets_per_us in [1, 30, 1_000] {
            let (mut pace, mut ahead, mut polls) = (Pace::default(), 100_000, 0);
            while ahead > 2 * tickets_per_us {
                let Poll::<()>::Sleep(nap) = pace.sleep::<Agent, _>(ahead, 32) else {
                    unreachable!()
                };
                let moved = ((nap + TURN_NS) * tickets_per_us).div_ceil(1_000);
                assert!(moved < ahead);
                (ahead, polls) = (ahead - moved, polls + 1);
            }
            assert!(polls < 1_000, "{polls} polls");
        }
    }
}
