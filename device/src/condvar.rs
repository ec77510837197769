//! Waiting for a mutex's value to be right.

use core::time::Duration;

use crate::{
    Mutex, MutexGuard, TimedOut,
    atomic::{Atomic, Ordering::Relaxed},
    data::made_of_atomics,
    job::Job,
    mailbox::StopCheck,
    raw::RawLock,
    scope::{Agent, Scope},
    wait::{Cohort, Deadline, Poll, backing_off, watch, watch_timeout},
    wave,
};

/// Lets threads wait, without holding a mutex, until its value meets a condition.
///
/// A notification reaches every thread that is waiting, so none is lost on a waiter that is about
/// to time out. All-zero bytes are a `Condvar`.
///
/// ```
/// use wavelock::{Condvar, Mutex};
///
/// static STOCK: Mutex<u32> = Mutex::new(0);
/// static DELIVERED: Condvar = Condvar::new();
///
/// std::thread::spawn(|| {
///     STOCK.with(|stock| *stock += 5);
///     DELIVERED.notify_all();
/// });
/// DELIVERED.wait_then(&STOCK, |stock| *stock >= 3, |stock| *stock -= 3);
/// assert_eq!(STOCK.with(|stock| *stock), 2);
/// ```
#[derive(Debug)]
#[repr(transparent)]
pub struct Condvar<S: Scope = Agent> {
    /// How many notifications there have been. A waiter reads it under the mutex, so it misses
    /// none that follows a later change to the value, and the mutex does all the ordering.
    epoch: Atomic<u32, S>,
}

made_of_atomics!(Condvar);

impl<S: Scope> Condvar<S> {
    /// Creates a condition variable.
    pub const fn new() -> Self {
        Self {
            epoch: Atomic::new(0),
        }
    }

    /// Waits until `condition` holds of the value, and runs `f` on it under the same acquisition.
    ///
    /// Any lanes may call it. Each checks its condition at once, and again after a notification.
    ///
    /// # Progress
    /// The lanes of a wave that make this call together may wait for each other, in any order.
    /// They return together, so an `f` that makes another's condition true must notify before it
    /// ends. Lanes in different arms of a branch can never wait for each other: a wave runs one
    /// arm to its end first. Otherwise as for [`Mutex::with`].
    #[inline(always)]
    pub fn wait_then<T, R: RawLock, O>(
        &self,
        mutex: &Mutex<T, R>,
        condition: impl FnMut(&T) -> bool,
        f: impl FnOnce(&mut T) -> O,
    ) -> O {
        // SAFETY: with no deadline, a lane leaves only once it has run `f`.
        unsafe { self.retry(mutex, condition, None, f).unwrap_unchecked() }
    }

    /// Like [`wait_then`](Self::wait_then), but gives up if the condition is still false after
    /// `timeout`. To look at the value it queues for the mutex, however long that takes.
    #[inline(always)]
    pub fn wait_then_timeout<T, R: RawLock, O>(
        &self,
        mutex: &Mutex<T, R>,
        condition: impl FnMut(&T) -> bool,
        timeout: Duration,
        f: impl FnOnce(&mut T) -> O,
    ) -> Result<O, TimedOut> {
        self.retry(mutex, condition, Some(Deadline::after(timeout)), f)
            .ok_or(TimedOut)
    }

    /// Unlocks, waits for a notification, and locks again. Call it in a loop that checks the value.
    ///
    /// ```
    /// use wavelock::{Condvar, Mutex, wave};
    ///
    /// static READY: Mutex<bool> = Mutex::new(false);
    /// static CHANGED: Condvar = Condvar::new();
    ///
    /// std::thread::spawn(|| {
    ///     READY.with(|ready| *ready = true);
    ///     CHANGED.notify_one();
    /// });
    /// wave::leader(|solo| {
    ///     let mut ready = READY.lock(solo);
    ///     while !*ready {
    ///         ready = CHANGED.wait(ready);
    ///     }
    /// });
    /// ```
    ///
    /// # Progress
    /// The notification must come from another wave, which is running or sure to start.
    #[inline(always)]
    pub fn wait<'a, T, R: RawLock>(&self, guard: MutexGuard<'a, T, R>) -> MutexGuard<'a, T, R> {
        let poll = self.next_notification();
        MutexGuard::unlocked(guard, || watch(poll)).0
    }

    /// Like [`wait`](Self::wait), but stops waiting for a notification after `timeout`. Either way
    /// it locks again.
    #[inline(always)]
    pub fn wait_timeout<'a, T, R: RawLock>(
        &self,
        guard: MutexGuard<'a, T, R>,
        timeout: Duration,
    ) -> (MutexGuard<'a, T, R>, Result<(), TimedOut>) {
        let poll = self.next_notification();
        MutexGuard::unlocked(guard, || watch_timeout(timeout, poll))
    }

    /// Wakes at least one waiter. It costs the same as [`notify_all`](Self::notify_all).
    #[inline(always)]
    pub fn notify_one(&self) {
        self.notify_all();
    }

    /// Wakes every waiter. Call it after changing the value, under the mutex or not.
    #[inline(always)]
    pub fn notify_all(&self) {
        let cohort = Cohort::naming(self);
        cohort.wave.sync();
        if cohort.is_leader() {
            self.epoch.fetch_add(1, Relaxed);
        }
    }

    /// A `poll` for the next notification. The caller holds the mutex.
    #[inline(always)]
    fn next_notification(&self) -> impl FnMut() -> Poll {
        let seen = self.epoch.load(Relaxed);
        backing_off(move || (self.epoch.load(Relaxed) != seen).then_some(()))
    }

    /// Has the wave take turns between checking conditions and waiting for any lane's notification.
    #[inline(always)]
    fn retry<T, R: RawLock, O>(
        &self,
        mutex: &Mutex<T, R>,
        mut condition: impl FnMut(&T) -> bool,
        deadline: Option<Deadline>,
        f: impl FnOnce(&mut T) -> O,
    ) -> Option<O> {
        let lanes = wave::active();
        let expired = move || deadline.is_some_and(Deadline::has_passed);
        let mut job = Job::new(f);
        let (mut waiting, mut due, mut seen) = (true, true, 0);
        // Notifications can keep each wait below too short to look for a request to stop.
        let mut stop_check = StopCheck::default();
        loop {
            if due {
                let last_look = expired();
                (waiting, seen) = mutex.with(|value| {
                    let met = condition(value);
                    if !met && !last_look {
                        return (true, self.epoch.load(Relaxed));
                    }
                    // SAFETY: the lane now stops waiting, so it is never due again.
                    unsafe { job.run(|f| met.then(|| f(value))) };
                    (false, 0)
                });
            }
            lanes.rejoin();
            if lanes.ballot(waiting).is_empty() {
                // SAFETY: a lane stops waiting only by running the job.
                return unsafe { job.finish() };
            }
            stop_check.retried();
            // Every lane gets the same answers, so they all poll together, and may take a ballot.
            due = watch(backing_off(move || {
                let due = waiting && (self.epoch.load(Relaxed) != seen || expired());
                (!lanes.ballot(due).is_empty()).then_some(due)
            }));
        }
    }
}

impl<S: Scope> Default for Condvar<S> {
    fn default() -> Self {
        Self::new()
    }
}
