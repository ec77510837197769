//! The lock algorithms that a [`Mutex`](crate::Mutex) can be built on.
//!
//! | lock | bytes | order | waiters | misuse |
//! |---|---|---|---|---|
//! | [`TicketLock`], the default | 8 | FIFO | sleep by their place in line | hangs |
//! | [`ArrayQueueLock`] | 8,448 | FIFO | the same, and poll 32 different channels | hangs |
//! | [`PseudoLock`] | 8 | none | spin, and now and then sleep long | a [`Fault`](crate::Fault) |
//! | [`SpinLock`] | 8 | none | spin | a [`Fault`](crate::Fault) |
//!
//! Each takes a [scope](crate::scope) and its sleep lengths as parameters, and is unlocked when
//! all its bytes are zero.

mod array_queue;
mod pseudo;
mod ticket;

pub use array_queue::ArrayQueueLock;
pub use pseudo::{PseudoLock, SpinLock};
pub use ticket::TicketLock;
pub(crate) use ticket::{Queue, Tickets};

use crate::{arch::Level, scope::Scope};
pub use crate::{
    hold::{Ticket, Turn},
    wait::driver::Poll,
};

/// A lock algorithm, as steps that never block.
///
/// The crate supplies the waiting, which is the part that hangs on a GPU when done the usual
/// way, and the acquire and release fences. So every access in an implementation is relaxed.
///
/// ```
/// use wavelock::atomic::{Atomic, Ordering::Relaxed};
/// use wavelock::raw::{Poll, RawLock};
/// use wavelock::{Mutex, scope::Agent};
///
/// struct Flag(Atomic<u32>);
///
/// // SAFETY: only the swap that finds zero wins, and only `release` writes zero.
/// unsafe impl RawLock for Flag {
///     type Scope = Agent;
///     type Claim = ();
///     const UNLOCKED: Self = Self(Atomic::new(0));
///
///     fn join(&self) -> ((), Poll) {
///         ((), self.poll(&mut ()))
///     }
///
///     fn poll(&self, _: &mut ()) -> Poll {
///         self.try_join().map_or(Poll::Sleep(500), Poll::Ready)
///     }
///
///     fn try_join(&self) -> Option<()> {
///         (self.0.swap(1, Relaxed) == 0).then_some(())
///     }
///
///     unsafe fn release(&self, _: ()) {
///         self.0.store(0, Relaxed);
///     }
/// }
///
/// let mutex: Mutex<u32, Flag> = Mutex::new(1);
/// assert_eq!(mutex.with(|x| *x + 1), 2);
/// ```
///
/// # Safety
/// Among threads within `Scope`, at most one claim holds the lock at a time, and the atomic
/// access by which it wins reads what the last `release` wrote, or an update of that. The type is
/// `Sync` only if `Scope` is.
pub unsafe trait RawLock {
    /// The threads that the lock excludes.
    type Scope: Scope;

    /// What a contender remembers between its steps, such as its ticket.
    type Claim: Copy;

    /// A lock that nobody holds.
    const UNLOCKED: Self;

    /// Starts to contend. The caller must go on polling until it holds the lock.
    fn join(&self) -> (Self::Claim, Poll);

    /// Asks whether `claim` now holds the lock.
    fn poll(&self, claim: &mut Self::Claim) -> Poll;

    /// Takes the lock if that needs no waiting, and otherwise leaves no trace.
    fn try_join(&self) -> Option<Self::Claim>;

    /// Lets the next contender in.
    ///
    /// # Safety
    /// `claim` holds this lock, and is not used again.
    unsafe fn release(&self, claim: Self::Claim);

    /// Whether a contender would have to wait just now. [`Mutex::is_locked`](crate::Mutex::is_locked)
    /// reports it, and calls that take several locks use it to stay out of each other's way.
    #[inline(always)]
    fn is_locked(&self) -> bool {
        false
    }

    /// Tells a lock that tracks its owner that the calling lane now works under it. One claim
    /// serves each lane of a cohort in turn.
    ///
    /// # Safety
    /// The lock is held on the caller's behalf.
    #[inline(always)]
    unsafe fn adopt(&self) {}

    /// The queue of a [`TicketLock`]. No other crate can name its type.
    #[doc(hidden)]
    #[inline(always)]
    fn tickets(&self) -> Option<Tickets<'_, Self::Scope>> {
        None
    }
}

/// The default `TURN` of the FIFO locks: less than the fastest hand-over at agent scope, which
/// is three trips to the L2 cache. A waiter that wakes early only polls again, while one that
/// oversleeps stalls everyone behind it.
pub(crate) const TURN_NS: u32 = 256;

/// How long to sleep when at least `turns` holders must come and go first.
#[inline(always)]
pub(crate) fn sleep_for<S: Scope>(turns: u32, turn_ns: u32) -> Poll {
    Poll::Sleep(time_for::<S>(turns, turn_ns))
}

/// The same in nanoseconds, up to about a second.
#[inline(always)]
fn time_for<S: Scope>(turns: u32, turn_ns: u32) -> u32 {
    // Within a workgroup a hand-over stays in LDS or the nearest cache.
    let turn_ns = match S::LEVEL {
        Level::Agent | Level::System => turn_ns,
        _ => turn_ns / 4,
    };
    turns.min((1 << 30) / turn_ns.max(1)) * turn_ns
}
