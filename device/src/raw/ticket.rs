//! The default lock.

use super::{Poll, RawLock, TURN_NS, sleep_for};
use crate::{
    DeviceData,
    atomic::{Atomic, Ordering::Relaxed},
    scope::{Agent, CrossWave, Scope},
};

/// A FIFO lock in eight bytes, whose waiters sleep in proportion to their place in line.
///
/// A waiter sleeps `TURN` nanoseconds for each waiter ahead of it (a quarter of that within a
/// workgroup). Raise it if critical sections are always long; keep it below the shortest.
///
/// ```
/// use wavelock::{Mutex, raw::TicketLock, scope::Agent};
///
/// static USUAL: Mutex<u32> = Mutex::new(0);
/// static PATIENT: Mutex<u32, TicketLock<Agent, 5_000>> = Mutex::new(0);
///
/// PATIENT.with(|x| *x += 1);
/// ```
#[derive(Debug)]
#[repr(transparent)]
pub struct TicketLock<S: Scope = Agent, const TURN: u32 = TURN_NS> {
    /// | bits | meaning |
    /// |---|---|
    /// | 32..64 | the next ticket to hand out |
    /// | 0..32 | the ticket being served |
    ///
    /// The lock is free when the two are equal. They share a word so that taking a ticket also
    /// shows whether it is up, which makes an uncontended lock one trip to memory.
    state: Atomic<u64, S>,
}

/// Handing out a ticket. Its carry falls off the end of the word.
const ONE_TICKET: u64 = 1 << 32;

#[inline(always)]
fn next(state: u64) -> u32 {
    (state >> 32) as u32
}

#[inline(always)]
fn serving(state: u64) -> u32 {
    state as u32
}

impl<S: Scope, const TURN: u32> TicketLock<S, TURN> {
    /// Creates an unlocked lock.
    pub const fn new() -> Self {
        Self {
            state: Atomic::new(0),
        }
    }

    #[inline(always)]
    fn answer(ticket: u32, state: u64) -> Poll {
        match ticket.wrapping_sub(serving(state)) {
            0 => Poll::Ready(()),
            // The holder may be about to leave, so only the waiters count.
            ahead => sleep_for::<S>(ahead - 1, TURN),
        }
    }
}

// SAFETY: each ticket is handed out once and served once, with fewer than 2³² outstanding.
unsafe impl<S: Scope, const TURN: u32> RawLock for TicketLock<S, TURN> {
    type Scope = S;
    type Claim = u32;
    const UNLOCKED: Self = Self::new();

    #[inline(always)]
    fn join(&self) -> (u32, Poll) {
        let state = self.state.fetch_add(ONE_TICKET, Relaxed);
        (next(state), Self::answer(next(state), state))
    }

    #[inline(always)]
    fn poll(&self, ticket: &mut u32) -> Poll {
        Self::answer(*ticket, self.state.load(Relaxed))
    }

    #[inline(always)]
    fn try_join(&self) -> Option<u32> {
        let state = self.state.load(Relaxed);
        if next(state) != serving(state) {
            return None;
        }
        let taken = state.wrapping_add(ONE_TICKET);
        self.state
            .compare_exchange(state, taken, Relaxed, Relaxed)
            .ok()
            .map(next)
    }

    #[inline(always)]
    fn is_locked(&self) -> bool {
        let state = self.state.load(Relaxed);
        next(state) != serving(state)
    }

    #[inline(always)]
    unsafe fn release(&self, ticket: u32) {
        // When the low half wraps, this takes back the carry into the high half.
        let step = u64::from(ticket.wrapping_add(1)).wrapping_sub(ticket.into());
        self.state.fetch_add(step, Relaxed);
    }
}

// SAFETY: it is one atomic.
unsafe impl<S: CrossWave, const TURN: u32> DeviceData for TicketLock<S, TURN> {
    const SYSTEM_SCOPE: bool = Atomic::<u64, S>::SYSTEM_SCOPE;
    crate::data::fingerprint!("TicketLock", Atomic<u64, S>);
}

impl<S: Scope, const TURN: u32> Default for TicketLock<S, TURN> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tickets_are_served_in_order_across_the_wrap() {
        let start = u64::from(u32::MAX - 1);
        let lock: TicketLock = TicketLock {
            state: Atomic::new(start << 32 | start),
        };
        let mut tickets = [(); 4].map(|()| lock.join().0);
        for turn in 0..4_usize {
            let waiting = tickets[turn..].iter_mut().map(|ticket| lock.poll(ticket));
            let expected = [
                Poll::Ready(()),
                Poll::Sleep(0),
                Poll::Sleep(TURN_NS),
                Poll::Sleep(2 * TURN_NS),
            ];
            assert!(waiting.eq(expected.into_iter().take(4 - turn)));
            assert_eq!(lock.try_join(), None);
            // SAFETY: the poll above found this ticket ready.
            unsafe { lock.release(tickets[turn]) };
        }
        assert_eq!(lock.try_join(), Some(2));
    }
}
