//! An [`ArrayQueueLock`] used alone, whole or a step at a time.

use super::one::Hold;
use crate::{
    raw::{ArrayQueueLock, Poll, TURN_NS},
    scope::{Agent, Scope},
    wait::watch,
    wave::Solo,
};

impl<S: Scope, const TURN: u32> ArrayQueueLock<S, TURN> {
    /// Takes a ticket and waits for its turn.
    ///
    /// # Progress
    /// As for [`Mutex::lock`](crate::Mutex::lock).
    #[inline(always)]
    pub fn lock<'a>(&'a self, solo: &'a Solo) -> Turn<'a, S, TURN> {
        self.take_ticket(solo).wait()
    }

    /// Takes a turn if that needs no waiting.
    #[inline(always)]
    #[must_use]
    pub fn try_lock<'a>(&'a self, _: &'a Solo) -> Option<Turn<'a, S, TURN>> {
        Hold::try_take(self).map(Turn)
    }

    /// Joins the queue, without waiting.
    #[inline(always)]
    pub fn take_ticket<'a>(&'a self, solo: &'a Solo) -> Ticket<'a, S, TURN> {
        let number = self.next_ticket();
        Ticket {
            lock: self,
            number,
            _solo: solo,
        }
    }
}

/// A place in the queue of an [`ArrayQueueLock`].
///
/// Everyone behind it depends on it, so dropping it waits for its turn and passes that on.
#[derive(Debug)]
#[must_use = "dropping a ticket waits for its turn"]
pub struct Ticket<'a, S: Scope = Agent, const TURN: u32 = TURN_NS> {
    lock: &'a ArrayQueueLock<S, TURN>,
    number: u64,
    _solo: &'a Solo,
}

impl<'a, S: Scope, const TURN: u32> Ticket<'a, S, TURN> {
    /// How many tickets were handed out before this one, modulo 2⁶⁴.
    #[inline(always)]
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Whether [`wait`](Self::wait) would return at once.
    #[inline(always)]
    pub fn is_my_turn(&self) -> bool {
        self.lock.answer(self.number) == Poll::Ready(())
    }

    /// Waits for this ticket's turn.
    #[inline(always)]
    pub fn wait(self) -> Turn<'a, S, TURN> {
        // SAFETY: the ticket is forgotten, so it is not redeemed again.
        unsafe { core::mem::ManuallyDrop::new(self).redeem() }
    }

    /// # Safety
    /// Called once for a ticket.
    #[inline(always)]
    unsafe fn redeem(&self) -> Turn<'a, S, TURN> {
        watch(|| self.lock.answer(self.number));
        // SAFETY: the ticket is up, and this is its one use.
        Turn(unsafe { Hold::new(self.lock, self.number) })
    }
}

impl<S: Scope, const TURN: u32> Drop for Ticket<'_, S, TURN> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `wait` forgets the ticket, so this one has not been redeemed.
        unsafe { self.redeem() }.signal_next();
    }
}

/// A ticket whose turn has come: it holds its [`ArrayQueueLock`] until it is signalled or dropped.
///
/// Only the lock makes one, and it cannot be used twice:
///
/// ```compile_fail,E0382
/// # use wavelock::{raw::ArrayQueueLock, wave};
/// # static LOCK: ArrayQueueLock = ArrayQueueLock::new();
/// wave::leader(|solo| {
///     let turn = LOCK.lock(solo);
///     turn.signal_next();
///     turn.signal_next();
/// });
/// ```
#[derive(Debug)]
#[must_use = "dropping a turn unlocks at once"]
pub struct Turn<'a, S: Scope = Agent, const TURN: u32 = TURN_NS>(Hold<'a, ArrayQueueLock<S, TURN>>);

impl<S: Scope, const TURN: u32> Turn<'_, S, TURN> {
    /// Unlocks, letting the next ticket in.
    #[doc(alias = "unlock")]
    #[inline(always)]
    pub fn signal_next(self) {
        drop(self.0);
    }
}
