//! The default lock.

use super::{Poll, RawLock, TURN_NS, sleep_for, time_for};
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

/// The state of a [`TicketLock`] at one moment.
#[derive(Clone, Copy, Default)]
pub(crate) struct Queue(u64);

impl Queue {
    /// The next ticket to hand out.
    #[inline(always)]
    pub(crate) fn next(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    fn serving(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    fn len(self) -> u32 {
        self.next().wrapping_sub(self.serving())
    }

    /// The queue once `count` more tickets are out. The carry falls off the end of the word.
    #[inline(always)]
    pub(crate) fn joined_by(self, count: u32) -> Self {
        Self(self.0.wrapping_add(u64::from(count) << 32))
    }

    /// How many tickets come before `ticket`, unless it has been served.
    #[inline(always)]
    pub(crate) fn ahead_of(self, ticket: u32) -> Option<u32> {
        let ahead = ticket.wrapping_sub(self.serving());
        (ahead < self.len()).then_some(ahead)
    }
}

/// A [`TicketLock`], for a contender that takes and serves several tickets at a time.
pub struct Tickets<'a, S: Scope> {
    state: &'a Atomic<u64, S>,
    turn_ns: u32,
}

impl<S: Scope> Tickets<'_, S> {
    /// Takes `count` tickets, and returns the queue as it was before.
    #[inline(always)]
    pub(crate) fn take(&self, count: u32) -> Queue {
        Queue(self.state.fetch_add(Queue(0).joined_by(count).0, Relaxed))
    }

    #[inline(always)]
    pub(crate) fn look(&self) -> Queue {
        Queue(self.state.load(Relaxed))
    }

    /// The least that `turns` hand-overs are expected to take.
    #[inline(always)]
    pub(crate) fn time_for(&self, turns: u32) -> u32 {
        time_for::<S>(turns, self.turn_ns)
    }

    /// Passes the lock from `ticket`, which holds it, to the one that is `count` later.
    #[inline(always)]
    pub(crate) fn pass(&self, ticket: u32, count: u32) {
        // When the low half wraps, this takes back the carry into the high half.
        let step = u64::from(ticket.wrapping_add(count)).wrapping_sub(ticket.into());
        self.state.fetch_add(step, Relaxed);
    }
}

impl<S: Scope, const TURN: u32> TicketLock<S, TURN> {
    /// Creates an unlocked lock.
    pub const fn new() -> Self {
        Self {
            state: Atomic::new(0),
        }
    }

    #[inline(always)]
    fn queue(&self) -> Tickets<'_, S> {
        Tickets {
            state: &self.state,
            turn_ns: TURN,
        }
    }

    #[inline(always)]
    fn answer(ticket: u32, queue: Queue) -> Poll {
        match ticket.wrapping_sub(queue.serving()) {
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
        let before = self.queue().take(1);
        (before.next(), Self::answer(before.next(), before))
    }

    #[inline(always)]
    fn poll(&self, ticket: &mut u32) -> Poll {
        Self::answer(*ticket, self.queue().look())
    }

    #[inline(always)]
    fn try_join(&self) -> Option<u32> {
        let queue = self.queue().look();
        if queue.len() != 0 {
            return None;
        }
        self.state
            .compare_exchange(queue.0, queue.joined_by(1).0, Relaxed, Relaxed)
            .ok()
            .map(|_| queue.next())
    }

    #[inline(always)]
    fn is_locked(&self) -> bool {
        self.queue().look().len() != 0
    }

    #[inline(always)]
    unsafe fn release(&self, ticket: u32) {
        self.queue().pass(ticket, 1);
    }

    #[inline(always)]
    fn tickets(&self) -> Option<Tickets<'_, S>> {
        Some(self.queue())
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
