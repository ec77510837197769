//! A count that threads wait to see reach zero.

use core::time::Duration;

use crate::{
    TimedOut,
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed, Release},
        fence,
    },
    data::made_of_atomics,
    scope::{Agent, Scope},
    wait::{Cohort, backing_off, watch, watch_timeout},
};

/// A gate that opens for good once it has been counted down to zero.
///
/// What a thread wrote before it counted down is visible to those that find the latch open. Any
/// lanes may make any call. All-zero bytes are an open latch, so [`reset`](Self::reset) one in LDS.
///
/// ```
/// use wavelock::Latch;
///
/// static LOADED: Latch = Latch::new(2);
///
/// std::thread::spawn(|| LOADED.count_down(1));
/// LOADED.arrive_and_wait();
/// assert!(LOADED.try_wait());
/// ```
///
/// A latch of a narrow scope cannot be put where other threads would reach it:
///
/// ```compile_fail,E0277
/// use wavelock::{Latch, scope::Workgroup};
///
/// static LOADED: Latch<Workgroup> = Latch::new(2);
/// ```
#[derive(Debug)]
#[repr(transparent)]
pub struct Latch<S: Scope = Agent> {
    /// Open at zero and below. It is wide so that counting down too far cannot close it again.
    left: Atomic<i64, S>,
}

made_of_atomics!(Latch);

impl<S: Scope> Latch<S> {
    /// Creates a latch that opens once it has been counted down by `count`.
    pub const fn new(count: u32) -> Self {
        Self {
            left: Atomic::new(count as i64),
        }
    }

    /// Starts again from `count`. Order it against every other call, with a barrier for instance.
    #[inline(always)]
    pub fn reset(&self, count: u32) {
        self.left.store(count.into(), Relaxed);
    }

    /// Counts down by `n`, without waiting.
    #[inline(always)]
    pub fn count_down(&self, n: u32) {
        let cohort = Cohort::naming(self).agreeing_on(n);
        cohort.wave.sync();
        if cohort.is_leader() {
            // Pairs with the acquire in `try_wait`.
            self.left
                .fetch_add(-i64::from(n) * i64::from(cohort.len()), Release);
        }
    }

    /// Whether the latch is open.
    #[inline(always)]
    #[must_use]
    pub fn try_wait(&self) -> bool {
        let open = self.left.load(Relaxed) <= 0;
        if open {
            // Pairs with the release in each `count_down`.
            fence::<S>(Acquire);
        }
        open
    }

    /// Blocks until the latch is open.
    ///
    /// # Progress
    /// What is still to be counted must come from other waves, which are running or sure to start.
    #[inline(always)]
    pub fn wait(&self) {
        watch(backing_off(|| self.try_wait().then_some(())));
    }

    /// Like [`wait`](Self::wait), but gives up after `timeout`.
    #[inline(always)]
    pub fn wait_timeout(&self, timeout: Duration) -> Result<(), TimedOut> {
        watch_timeout(timeout, backing_off(|| self.try_wait().then_some(())))
    }

    /// Counts down by one, and then [`wait`](Self::wait)s. The lanes that make this call together
    /// have all counted down before any waits.
    #[inline(always)]
    pub fn arrive_and_wait(&self) {
        self.count_down(1);
        self.wait();
    }
}

/// An open latch.
impl<S: Scope> Default for Latch<S> {
    fn default() -> Self {
        Self::new(0)
    }
}
