//! A lane of `combine` that waits for its turn, or for its reply.

use core::marker::PhantomData;

use super::slots::{RUN, Ring, Slot, WINDOW};
use crate::{
    atomic::{Ordering::Acquire, fence},
    raw::{Queue, Tickets},
    scope::Scope,
    wait::{Cohort, Pace},
};

/// The lane right behind the holder does not post: the holder has seen no queue, and will not look.
const NEAREST: u32 = 2;

/// Waiters sleep for at most a quarter of a hand-over for each ticket ahead, since most need none.
/// They start at an eighth of that, which is less than the smallest section takes.
type Sleeps = Pace<3>;

/// A ticket, in a queue whose requests are `Q` and whose replies are `A`.
pub(super) struct Waiter<'a, S: Scope, Q, A> {
    tickets: Tickets<'a, S>,
    ring: Ring,
    has_ring: bool,
    ticket: u32,
    /// The caller's place in its cohort.
    rank: u32,
    /// The queue as it was last seen.
    queue: Queue,
    /// Whether that was when it joined, just now.
    is_new: bool,
    has_posted: bool,
    /// Whether the cohort ends a run of slots. Then it never posts, and so gets the lock.
    will_hold: bool,
    sleeps: Sleeps,
    messages: PhantomData<fn(Q) -> A>,
}

impl<'a, S: Scope, Q: Copy, A: Copy> Waiter<'a, S, Q, A> {
    /// A collective: takes a ticket for each lane.
    ///
    /// # Safety
    /// The `ring` is that of this lock, and of a function from `Q` to `A`.
    #[inline(always)]
    pub(super) unsafe fn join(
        tickets: Tickets<'a, S>,
        cohort: Cohort,
        (ring, has_ring): (Ring, bool),
    ) -> Self {
        let before = cohort.broadcast(match cohort.is_leader() {
            true => tickets.take(cohort.len()),
            false => Queue::default(),
        });
        // Orders each member's polls after that update. In a queue from before it, its ticket would
        // look served.
        cohort.wave.sync();
        Self {
            tickets,
            ring,
            has_ring,
            ticket: before.next().wrapping_add(cohort.rank()),
            rank: cohort.rank(),
            queue: before.joined_by(cohort.len()),
            is_new: true,
            has_posted: false,
            will_hold: ring.ends_run(before.next(), cohort.len()) || !has_ring,
            sleeps: Sleeps::new(),
            messages: PhantomData,
        }
    }

    #[inline(always)]
    fn slot(&self) -> Slot {
        self.ring.slot(self.ticket)
    }

    /// Looks at the queue, and says whether this lane holds the lock.
    #[inline(always)]
    pub(super) fn poll(&mut self) -> bool {
        if !self.is_new {
            self.queue = self.tickets.look();
        }
        self.is_new = false;
        self.queue.ahead_of(self.ticket) == Some(0) && !self.was_served_long_ago()
    }

    /// Whether the ticket that is up is another with the same number, 2³² later.
    #[inline(always)]
    fn was_served_long_ago(&self) -> bool {
        self.has_posted && {
            // Pairs with the release of the holder that would have taken the request.
            fence::<S>(Acquire);
            !self.slot().is_posted()
        }
    }

    /// For a lane whose poll has just failed: its reply, if it has been served.
    #[inline(always)]
    pub(super) fn take_reply(&self) -> Option<A> {
        if let Some(1..) = self.queue.ahead_of(self.ticket) {
            return None;
        }
        // Pairs with the release of the holder that served it.
        fence::<S>(Acquire);
        // SAFETY: a ticket is passed over only if it was posted, and has been served.
        Some(unsafe { self.slot().collect() })
    }

    /// For a lane that has no reply: posts `request` if it can, and returns how long to sleep.
    #[inline(always)]
    pub(super) fn wait(&mut self, request: Q) -> u32 {
        // The same for the whole cohort, so that it wakes together.
        let ahead = self
            .queue
            .ahead_of(self.ticket)
            .unwrap_or(0)
            .saturating_sub(self.rank);
        if self.will_hold {
            // Everyone waits for this lane, and the run in front of it may end at any moment.
            return self.tickets.time_for(ahead.saturating_sub(RUN)) / 64;
        }
        if !self.has_posted && ahead >= NEAREST && ahead + self.rank < WINDOW {
            // SAFETY: the ticket is within the window, and ends no run.
            self.has_posted = unsafe { self.slot().post(request) };
        }
        self.sleeps
            .next(self.tickets.time_for(ahead.saturating_sub(1)) / 4)
    }

    /// Takes back the request, if it was posted.
    ///
    /// # Safety
    /// This lane or an earlier one of its cohort has just got the lock.
    #[inline(always)]
    pub(super) unsafe fn withdraw(&self) {
        if self.has_posted {
            // SAFETY: the caller's promise.
            unsafe { self.slot().withdraw() };
        }
    }

    /// The ticket after the `count` that start with this lane's, if somebody may have posted it.
    #[inline(always)]
    pub(super) fn ticket_behind(&self, count: u32) -> Option<u32> {
        let ticket = self.ticket.wrapping_add(count);
        (ticket != self.queue.next() && self.has_ring).then_some(ticket)
    }

    /// Passes the lock on.
    ///
    /// # Safety
    /// This lane holds it, and the `count` tickets that start with its own have been served.
    #[inline(always)]
    pub(super) unsafe fn pass(&self, count: u32) {
        self.tickets.pass(self.ticket, count);
    }
}
