//! Waiting for an atomic to change.

use core::time::Duration;

use super::{
    back_off::backing_off,
    deadline::{TimedOut, watch_timeout},
    driver::{Poll, watch},
};
use crate::{
    arch,
    atomic::{Atomic, Order, Ordering::Relaxed, Value},
    scope::Scope,
};

impl<T: Value, S: Scope> Atomic<T, S> {
    /// Blocks until a load finds a value other than `old`, and returns that value.
    ///
    /// A change that is undone before the waiter looks goes unseen.
    ///
    /// ```
    /// use wavelock::atomic::{Atomic, Ordering::{Acquire, Release}};
    ///
    /// static ANSWER: Atomic<u32> = Atomic::new(0);
    ///
    /// std::thread::spawn(|| {
    ///     ANSWER.store(42, Release);
    ///     ANSWER.notify_all();
    /// });
    /// assert_eq!(ANSWER.wait(0, Acquire), 42);
    /// ```
    ///
    /// # Progress
    /// The change must come from another wave, which is running or sure to start.
    ///
    /// # Panics
    /// If `order` is `Release` or `AcqRel`.
    #[inline(always)]
    #[track_caller]
    pub fn wait(&self, old: T, order: impl Order) -> T {
        watch(self.change_from(old, order))
    }

    /// Like [`wait`](Self::wait), but gives up after `timeout`.
    #[inline(always)]
    #[track_caller]
    pub fn wait_timeout(
        &self,
        old: T,
        order: impl Order,
        timeout: Duration,
    ) -> Result<T, TimedOut> {
        watch_timeout(timeout, self.change_from(old, order))
    }

    /// Lets at least one [`wait`](Self::wait)er see a change. It costs nothing: no GPU can wake a
    /// wave of another workgroup, so waiters watch the value itself, and miss no wake-up.
    #[inline(always)]
    pub fn notify_one(&self) {}

    /// Like [`notify_one`](Self::notify_one), for every waiter.
    #[inline(always)]
    pub fn notify_all(&self) {}

    #[inline(always)]
    #[track_caller]
    fn change_from(&self, old: T, order: impl Order) -> impl FnMut() -> Poll<T> {
        let order = order.for_load();
        backing_off(move || {
            let new = self.load(Relaxed);
            (new.to_bits() != old.to_bits()).then(|| {
                // Ordering each load instead would invalidate caches while polling.
                arch::fence(S::LEVEL, order);
                new
            })
        })
    }
}
