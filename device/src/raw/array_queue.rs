//! The array-based queue lock.

use core::fmt;

use super::{Poll, RawLock, TURN_NS, sleep_for};
use crate::{
    DeviceData,
    atomic::{Atomic, Ordering::Relaxed},
    scope::{Agent, CrossWave, Scope},
};

const SLOTS: usize = 32;

/// Memory is interleaved over an AMD GPU's channels in steps of 256 bytes.
#[repr(C, align(256))]
struct Channel<S: Scope>(Atomic<u64, S>);

/// A FIFO lock whose next 32 waiters each poll a memory channel of their own.
///
/// Waiters further back sleep `TURN` nanoseconds for each waiter ahead of those. Besides backing
/// a [`Mutex`](crate::Mutex), it can be used alone, whole or a step at a time:
///
/// ```
/// use wavelock::{raw::ArrayQueueLock, wave};
///
/// static LOCK: ArrayQueueLock = ArrayQueueLock::new();
///
/// wave::leader(|solo| {
///     let turn = LOCK.lock(solo);
///     let ticket = LOCK.take_ticket(solo);
///     assert!(!ticket.is_my_turn());
///     turn.signal_next();
///     ticket.wait().signal_next();
/// });
/// ```
#[repr(C)]
pub struct ArrayQueueLock<S: Scope = Agent, const TURN: u32 = TURN_NS> {
    /// The next ticket to hand out.
    next: Channel<S>,
    /// Slot `i` holds the last ticket `t` to have been let in with `t % SLOTS == i`, or zero.
    /// Ticket `t` holds the lock from when its slot holds `t` until it writes `t + 1` to the next.
    slots: [Channel<S>; SLOTS],
}

impl<S: Scope, const TURN: u32> ArrayQueueLock<S, TURN> {
    /// Creates an unlocked lock.
    pub const fn new() -> Self {
        Self {
            next: Channel(Atomic::new(0)),
            slots: [const { Channel(Atomic::new(0)) }; SLOTS],
        }
    }

    /// The next ticket. Its holder must wait for its turn, and pass that on.
    #[inline(always)]
    pub(crate) fn next_ticket(&self) -> u64 {
        self.next.0.fetch_add(1, Relaxed)
    }

    #[inline(always)]
    fn slot(&self, ticket: u64) -> &Atomic<u64, S> {
        &self.slots[ticket as usize % SLOTS].0
    }

    #[inline(always)]
    pub(crate) fn answer(&self, ticket: u64) -> Poll {
        match ticket.wrapping_sub(self.slot(ticket).load(Relaxed)) {
            0 => Poll::Ready(()),
            // The queue may have moved on by almost a lap since this slot was written.
            behind => sleep_for::<S>((behind as u32).saturating_sub(SLOTS as u32), TURN),
        }
    }
}

// SAFETY: each ticket is handed out once, and only the holder of the one before lets it in.
unsafe impl<S: Scope, const TURN: u32> RawLock for ArrayQueueLock<S, TURN> {
    type Scope = S;
    type Claim = u64;
    const UNLOCKED: Self = Self::new();

    #[inline(always)]
    fn join(&self) -> (u64, Poll) {
        let ticket = self.next_ticket();
        (ticket, self.answer(ticket))
    }

    #[inline(always)]
    fn poll(&self, ticket: &mut u64) -> Poll {
        self.answer(*ticket)
    }

    #[inline(always)]
    fn try_join(&self) -> Option<u64> {
        let ticket = self.next.0.load(Relaxed);
        if self.answer(ticket) != Poll::Ready(()) {
            return None;
        }
        self.next
            .0
            .compare_exchange(ticket, ticket.wrapping_add(1), Relaxed, Relaxed)
            .ok()
    }

    #[inline(always)]
    fn is_locked(&self) -> bool {
        self.answer(self.next.0.load(Relaxed)) != Poll::Ready(())
    }

    #[inline(always)]
    unsafe fn release(&self, ticket: u64) {
        let next = ticket.wrapping_add(1);
        self.slot(next).store(next, Relaxed);
    }
}

// SAFETY: it is `repr(C)` and made of atomics.
unsafe impl<S: CrossWave, const TURN: u32> DeviceData for ArrayQueueLock<S, TURN> {
    const SYSTEM_SCOPE: bool = Atomic::<u64, S>::SYSTEM_SCOPE;
    crate::data::fingerprint!("ArrayQueueLock", Atomic<u64, S>);
}

impl<S: Scope, const TURN: u32> Default for ArrayQueueLock<S, TURN> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Scope, const TURN: u32> fmt::Debug for ArrayQueueLock<S, TURN> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArrayQueueLock")
            .field("next", &self.next.0)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_slot_has_a_channel_of_its_own() {
        let lock: ArrayQueueLock = ArrayQueueLock::new();
        let address = |ticket| lock.slot(ticket).as_ptr().addr();
        assert_eq!(address(0) % 256, 0);
        assert_eq!(address(1) - address(0), 256);
        assert_eq!(address(32), address(0));
    }

    #[test]
    fn tickets_are_served_in_order_across_the_wrap() {
        let start = u64::MAX - 40;
        let lock: ArrayQueueLock = ArrayQueueLock::new();
        lock.next.0.store(start, Relaxed);
        for past in start - 31..=start {
            lock.slot(past).store(past, Relaxed);
        }

        let tickets = [(); 80].map(|()| lock.join().0);
        for (turn, &ticket) in tickets.iter().enumerate() {
            for (ahead, &waiter) in tickets[turn..].iter().enumerate() {
                match lock.answer(waiter) {
                    Poll::Ready(()) => assert_eq!(ahead, 0),
                    Poll::Sleep(nanos) => assert!(nanos < ahead as u32 * TURN_NS),
                }
            }
            assert_eq!(lock.try_join(), None);
            // SAFETY: this ticket is the one that was ready.
            unsafe { lock.release(ticket) };
        }
        assert_eq!(lock.try_join(), Some(39));
    }
}
