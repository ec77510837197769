//! The ticket queue behind a semaphore.

use core::num::NonZeroU32;

use crate::{
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed},
        fence,
    },
    driver::Poll,
    raw::{TURN_NS, sleep_for},
    scope::Scope,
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

#[inline(always)]
fn balance(state: u64) -> i32 {
    state as i32
}

#[inline(always)]
fn next(state: u64) -> u32 {
    (state.wrapping_sub(balance(state) as u64) >> 32) as u32
}

/// How many tickets from `ticket` on have a permit, or else how many are waiting ahead of it.
#[inline(always)]
fn standing(ticket: u32, state: u64) -> Result<u32, u32> {
    let first_unserved = next(state).wrapping_add_signed(balance(state));
    let ahead = ticket.wrapping_sub(first_unserved);
    match ahead < balance(state).min(0).unsigned_abs() {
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
        balance(self.state.load(Relaxed)).max(0) as u32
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
            // Pairs with the release in `Loan`.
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
        let taken = drawn.min(balance(before).max(0) as u32);
        if taken < drawn {
            self.give(drawn - taken);
        }
        if taken > 0 {
            // Pairs with the release in `Loan`.
            fence::<S>(Acquire);
        }
        taken
    }

    /// Adds `n` permits, and then removes any beyond `MAX`. A thread that takes one in between
    /// might as well have come before the release that was too many.
    #[inline(always)]
    pub(super) fn give(&self, n: u32) {
        let mut state = (self.state.fetch_add(n.into(), Relaxed)).wrapping_add(n.into());
        while MAX < MAX_PERMITS && balance(state) > MAX as i32 {
            let capped = state - u64::from(balance(state) as u32 - MAX);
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
    /// At most doubles the last sleep, and at the speed that the line moved during that, wakes
    /// less than half way to the front. The cohorts ahead are taken to have `len` lanes too.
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
            permits.give(1);
        }
        assert_eq!(permits.take_up_to(3), 1);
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
