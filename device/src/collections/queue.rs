//! A bounded queue, after the broker queue of Kerbl and others (2018).
//!
//! Each end hands out consecutive tickets. Ticket `t` uses slot `t % slots`, whose turn number says
//! when. A ticket cannot be given back, so a caller first *claims* room or an item, which can.
//!
//! | a slot's turn | meaning |
//! |---|---|
//! | `2 * lap` | empty, for the push of that lap round the ring |
//! | `2 * lap + 1` | filled, for the pop of that lap |
//!
//! An operation takes effect when it takes its ticket. So the queue is empty exactly when both ends
//! have handed out as many, and full when they differ by its capacity.

use core::{alloc::Layout, cell::UnsafeCell, mem::MaybeUninit, ops::Deref, ptr::NonNull};

use super::{
    Collection, Empty, Full,
    memory::{MAX_CAPACITY, Parts, layout_of, view},
};
use crate::{
    CachePadded,
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed, Release},
        fence,
    },
    scope::{Agent, Scope},
    wait::{Group, until},
};

/// A first-in, first-out queue of a fixed capacity, for any number of producers and consumers.
///
/// The lanes of a wave that call [`push`](Self::push) or [`pop`](Self::pop) together take their
/// places with one update, lowest lane first. What a thread wrote before it pushed an item is visible
/// to the thread that pops it; [`Full`] and [`Empty`] order no memory. With `S` as
/// [`System`](crate::scope::System), host threads use the queue while a kernel does.
///
/// ```
/// use wavelock::{collections::Queue, grid, kernel};
///
/// #[kernel]
/// pub fn keep_odd(input: &[u32], odd: Queue<'_, u32>) {
///     for i in grid::stride(input.len()).filter(|&i| input[i] % 2 == 1) {
///         odd.push(input[i]).expect("the host has made room for all");
///     }
/// }
/// ```
///
/// Neither call waits for room or for an item. To do so, poll with [`wait::until`](crate::wait::until),
/// and use the item inside it. A loop of your own would park the lane that got one.
///
/// ```
/// use wavelock::{collections::Queue, kernel, wait};
///
/// #[kernel]
/// pub fn pass_on(queue: Queue<'_, u32>) {
///     wait::until(|| queue.pop().ok(), |token| queue.push(token + 1).unwrap());
/// }
/// ```
///
/// # Progress
/// A call waits only for calls that have already begun.
pub struct Queue<'a, T, S: Scope = Agent> {
    ends: &'a Ends<S>,
    /// A power of two, so that finding a ticket's slot takes no division.
    slots: &'a [Slot<T, S>],
    capacity: usize,
}

view!(Queue<T, S: Scope>);

#[repr(C)]
struct Ends<S: Scope> {
    push: End<S>,
    pop: End<S>,
}

#[repr(C)]
struct End<S: Scope> {
    /// The tickets that are taken or promised, and for a moment those that were asked for in vain.
    claims: Apart<Atomic<u64, S>>,
    tickets: Apart<Atomic<u64, S>>,
    /// 1 from a claim in vain until there is [`PLENTY`] again. Callers then look before they claim, so
    /// that those who poll write nothing. Otherwise they do not, since a look costs as much as a claim.
    is_scarce: Apart<Atomic<u32, S>>,
}

/// A word that is far from the next. NVIDIA serves the atomics on nearby lines one after another.
#[repr(C)]
struct Apart<T>(CachePadded<T>, [u8; 1024]);

impl<T> Deref for Apart<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// So many tickets that the waves which ask at one moment seldom use them up.
const PLENTY: u64 = 1 << 16;

#[repr(C)]
struct Slot<T, S: Scope> {
    turn: Atomic<u32, S>,
    item: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: the turn gives the item to one thread at a time, and `S` is `Sync` only if it covers the
// whole GPU.
unsafe impl<T: Send, S: Scope + Sync> Sync for Slot<T, S> {}

impl<T, S: Scope> Queue<'_, T, S> {
    /// Adds `item` at the back.
    ///
    /// # Errors
    /// If the queue is full.
    #[inline(always)]
    pub fn push(&self, item: T) -> Result<(), Full<T>> {
        let Ends { push, pop } = self.ends;
        let Some(ticket) = push.ticket(pop, self.capacity as u64) else {
            return Err(Full(item));
        };
        self.in_turn(ticket, false, |place| _ = place.write(item));
        Ok(())
    }

    /// Takes the item at the front.
    ///
    /// # Errors
    /// If the queue is empty.
    #[inline(always)]
    pub fn pop(&self) -> Result<T, Empty> {
        let Ends { push, pop } = self.ends;
        let ticket = pop.ticket(push, 0).ok_or(Empty)?;
        // SAFETY: the slot is filled, and this is the only pop of its lap.
        Ok(self.in_turn(ticket, true, |place| unsafe { place.assume_init_read() }))
    }

    /// The number of items. It may be out of date at once, and orders no memory.
    #[inline(always)]
    pub fn len(&self) -> usize {
        let popped = self.popped();
        (self.pushed().saturating_sub(popped) as usize).min(self.capacity)
    }

    /// Whether [`len`](Self::len) is 0.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The most items that it holds.
    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline(always)]
    pub(super) fn pushed(&self) -> u64 {
        self.ends.push.tickets.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn popped(&self) -> u64 {
        self.ends.pop.tickets.load(Relaxed)
    }

    /// The slot of `ticket`, and its turn number when it is `filled`, or empty, for that ticket.
    #[inline(always)]
    fn place_of(&self, ticket: u64, filled: bool) -> (&Slot<T, S>, u32) {
        let len = self.slots.len();
        let lap = (ticket >> len.trailing_zeros()) as u32;
        // SAFETY: the length is a power of two, so the index is below it.
        let slot = unsafe { self.slots.get_unchecked(ticket as usize & (len - 1)) };
        (slot, lap << 1 | u32::from(filled))
    }

    /// Waits for the turn of `ticket`, lends its slot to `f`, and passes the turn on.
    #[inline(always)]
    fn in_turn<R>(&self, ticket: u64, filled: bool, f: impl FnOnce(&mut MaybeUninit<T>) -> R) -> R {
        let (slot, turn) = self.place_of(ticket, filled);
        until(
            #[inline(always)]
            || (slot.turn.load(Relaxed) == turn).then_some(()),
            #[inline(always)]
            |()| {
                // Pairs with the release below, in the turn before.
                fence::<S>(Acquire);
                // SAFETY: no other ticket has this turn.
                let result = f(unsafe { &mut *slot.item.get() });
                // As a fence, it also keeps this thread's tickets in order for `try_take`.
                fence::<S>(Release);
                slot.turn.store(turn.wrapping_add(1), Relaxed);
                result
            },
        )
    }
}

impl<S: Scope> End<S> {
    /// Takes a ticket, unless this end is already `lead` ahead of the `other`.
    #[inline(always)]
    fn ticket(&self, other: &Self, lead: u64) -> Option<u64> {
        loop {
            let ((first, count), rank) = Group::naming(self).once(
                #[inline(always)]
                |lanes| {
                    until(
                        #[inline(always)]
                        || self.try_take(lanes.into(), other, lead),
                        |tickets| tickets,
                    )
                },
            );
            // Those that a short grant leaves out have yet to see that nothing is left.
            if count == 0 || rank < count {
                return (count > 0).then_some(first + u64::from(rank));
            }
        }
    }

    /// Takes up to `wanted` tickets, and returns the first and their number. That is 0 if there are
    /// none. `None` means that the rest are claimed, by threads that may yet give them back.
    #[inline(always)]
    fn try_take(&self, wanted: u64, other: &Self, lead: u64) -> Option<(u64, u32)> {
        let limit = other.tickets.load(Relaxed) + lead;
        let mut asked = wanted;
        if self.is_scarce.load(Relaxed) != 0 {
            let left = limit.saturating_sub(self.claims.load(Relaxed));
            asked = asked.min(left);
            if left >= PLENTY {
                self.is_scarce.store(0, Relaxed);
            }
        }
        if asked > 0 {
            let got = asked.min(limit.saturating_sub(self.claims.fetch_add(asked, Relaxed)));
            if got < asked {
                self.is_scarce.store(1, Relaxed);
                self.claims.fetch_sub(asked - got, Relaxed);
            }
            if got > 0 {
                return Some((self.tickets.fetch_add(got, Relaxed), got as u32));
            }
        }
        // Both only grow, so in this order the answer was true at the second load. The acquire pairs
        // with the release in `in_turn`.
        let taken = self.tickets.load(Acquire);
        (taken >= other.tickets.load(Relaxed) + lead).then_some((0, 0))
    }

    fn is_consistent(&self) -> bool {
        self.claims.load(Relaxed) == self.tickets.load(Relaxed)
    }
}

impl<'a, T, S: Scope> Queue<'a, T, S> {
    /// # Safety
    /// The next parts are a queue of that capacity.
    #[inline(always)]
    pub(super) unsafe fn from_parts(parts: &mut Parts<'a>, capacity: usize) -> Self {
        // SAFETY: the caller's promise.
        let (ends, slots) = unsafe { (parts.one(), parts.slice(capacity.next_power_of_two())) };
        Self {
            ends,
            slots,
            capacity,
        }
    }
}

impl<T, S: Scope> Collection for Queue<'_, T, S> {
    fn layout(capacity: usize) -> Option<Layout> {
        let slots = (capacity <= MAX_CAPACITY).then(|| capacity.next_power_of_two())?;
        layout_of::<Ends<S>, Slot<T, S>>(slots)
    }

    #[inline(always)]
    unsafe fn from_raw(block: NonNull<u8>, capacity: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::from_parts(&mut Parts::of(block), capacity) }
    }

    fn is_consistent(self) -> bool {
        let (pushed, popped) = (self.pushed(), self.popped());
        let has_its_turn = |ticket| {
            let (slot, turn) = self.place_of(ticket, ticket < pushed);
            slot.turn.load(Relaxed) == turn
        };
        (self.ends.push.is_consistent() && self.ends.pop.is_consistent())
            && (popped..popped + self.slots.len() as u64).all(has_its_turn)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn an_end_looks_before_it_claims_only_while_tickets_are_scarce() {
        // SAFETY: they are atomics and padding.
        let Ends::<Agent> { push, pop } = unsafe { core::mem::zeroed() };
        let is_scarce = || pop.is_scarce.load(Relaxed) == 1;
        assert_eq!((pop.ticket(&push, 0), is_scarce()), (None, true));

        push.tickets.store(PLENTY - 1, Relaxed);
        assert_eq!((pop.ticket(&push, 0), is_scarce()), (Some(0), true));
        push.tickets.store(PLENTY + 1, Relaxed);
        assert_eq!((pop.ticket(&push, 0), is_scarce()), (Some(1), false));
        assert!(pop.is_consistent());
    }
}
