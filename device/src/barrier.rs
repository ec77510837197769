//! A reusable barrier among a set number of threads.

use core::time::Duration;

use crate::{
    TimedOut,
    arch::Level,
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed, Release},
        fence,
    },
    data::made_of_atomics,
    grid,
    scope::{Agent, Scope},
    wait::{Cohort, Poll, watch, watch_timeout},
    workgroup,
};

/// A meeting point for a set number of threads, which can arrive, do other work, and then wait.
///
/// What a thread wrote before it arrived is visible to all that have waited for the same round.
/// Any lanes may make any call. A count of zero, as in all-zero bytes, means every thread that
/// the scope covers: those of the workgroup for [`Workgroup`](crate::scope::Workgroup), and those
/// of the grid above that. For the whole grid, a [`GridBarrier`](crate::GridBarrier) is faster,
/// and has the host check that the grid fits.
///
/// ```
/// use wavelock::Barrier;
///
/// static STEP: Barrier = Barrier::new(2);
///
/// std::thread::spawn(|| (0..3).for_each(|_| STEP.arrive_and_wait()));
/// for _ in 0..3 {
///     let arrival = STEP.arrive();
///     // Work that the other thread does not need goes here.
///     arrival.wait();
/// }
/// ```
///
/// # Progress
/// Exactly `count` threads take part, and none arrives again before the round is complete. They
/// are all resident at once. The lanes of a wave all arrive before any of them waits, as they do
/// when they make one call together.
#[derive(Debug)]
#[repr(C)]
pub struct Barrier<S: Scope = Agent> {
    /// | bits | meaning |
    /// |---|---|
    /// | 56..64 | the round |
    /// | 32..56 | its arrivals |
    /// | 0..32 | `count` |
    ///
    /// The last to arrive trades `count` arrivals for one round. Nobody waits for that second
    /// trip to memory: `count` arrivals or more already mean the next round.
    state: Atomic<u64, S>,
}

made_of_atomics!(Barrier);

const ONE_ROUND: u32 = 1 << 24;
/// Leaves room for the arrivals of two rounds.
const MAX_COUNT: u32 = ONE_ROUND / 2;

/// The round and its arrivals.
#[inline(always)]
fn tally(state: u64) -> u32 {
    (state >> 32) as u32
}

#[inline(always)]
fn round(tally: u32, count: u32) -> u32 {
    tally.wrapping_add(ONE_ROUND.wrapping_sub(count)) / ONE_ROUND
}

#[inline(always)]
#[track_caller]
const fn initial(count: u32) -> u64 {
    assert!(count <= MAX_COUNT, "a barrier is for at most 2²³ threads");
    count as u64
}

impl<S: Scope> Barrier<S> {
    /// Creates a barrier for `count` threads.
    ///
    /// # Panics
    /// If `count` is more than 2²³, which is several times what any GPU holds at once.
    #[track_caller]
    pub const fn new(count: u32) -> Self {
        Self {
            state: Atomic::new(initial(count)),
        }
    }

    /// Starts again, for `count` threads. Order it against every other call, with
    /// [`workgroup::barrier`] for instance.
    ///
    /// # Panics
    /// As for [`new`](Self::new).
    #[inline(always)]
    #[track_caller]
    pub fn reset(&self, count: u32) {
        self.state.store(initial(count), Relaxed);
    }

    /// Counts the caller in, without waiting.
    #[inline(always)]
    pub fn arrive(&self) -> Arrival<'_, S> {
        Cohort::gather(
            self,
            #[inline(always)]
            |cohort| self.arrive_as(cohort),
        )
    }

    #[inline(always)]
    fn arrive_as(&self, cohort: Cohort) -> Arrival<'_, S> {
        let add = |amount: u32, order| self.state.fetch_add(u64::from(amount) << 32, order);
        cohort.wave.sync();
        // Pairs with the acquire in `Arrival::poll`.
        let found = cohort.broadcast(if cohort.is_leader() {
            add(cohort.len(), Release)
        } else {
            0
        });

        let count = if found as u32 == 0 {
            Self::everyone()
        } else {
            found as u32
        };
        let (before, after) = (tally(found), tally(found).wrapping_add(cohort.len()));
        if cohort.is_leader() && round(after, count) != round(before, count) {
            add(ONE_ROUND.wrapping_sub(count), Relaxed);
        }
        Arrival {
            state: &self.state,
            round: round(before, count),
            count,
        }
    }

    /// Counts the caller in, and blocks until the round is complete.
    #[inline(always)]
    pub fn arrive_and_wait(&self) {
        self.arrive().wait();
    }

    #[inline(always)]
    fn everyone() -> u32 {
        match S::LEVEL {
            Level::Thread => 1,
            Level::Wave => workgroup::lanes_in_wave(),
            Level::Workgroup => workgroup::size() as u32,
            Level::Agent | Level::System => grid::size() as u32,
        }
    }
}

/// A barrier for every thread that `S` covers.
impl<S: Scope> Default for Barrier<S> {
    fn default() -> Self {
        Self::new(0)
    }
}

/// A thread's arrival in one round of a [`Barrier`]. A thread that need not wait drops it.
///
/// ```
/// use core::time::Duration;
/// use wavelock::{Barrier, TimedOut};
///
/// let barrier: Barrier = Barrier::new(2);
/// let first = barrier.arrive();
/// assert_eq!(first.wait_timeout(Duration::from_micros(50)), Err(TimedOut));
/// std::thread::scope(|s| drop(s.spawn(|| barrier.arrive_and_wait())));
/// first.wait();
/// ```
///
/// It is good for its own round only:
///
/// ```compile_fail,E0382
/// # let barrier: wavelock::Barrier = wavelock::Barrier::new(1);
/// let arrival = barrier.arrive();
/// arrival.wait();
/// arrival.wait();
/// ```
#[derive(Debug)]
#[must_use = "arriving does not wait"]
pub struct Arrival<'a, S: Scope = Agent> {
    state: &'a Atomic<u64, S>,
    round: u32,
    count: u32,
}

impl<S: Scope> Arrival<'_, S> {
    /// Blocks until the round is complete.
    ///
    /// # Progress
    /// As for [`Barrier`].
    #[inline(always)]
    pub fn wait(self) {
        watch(|| self.poll());
    }

    /// Like [`wait`](Self::wait), but gives up after `timeout`. The arrival still counts, and can
    /// be waited on again.
    #[inline(always)]
    pub fn wait_timeout(&self, timeout: Duration) -> Result<(), TimedOut> {
        watch_timeout(timeout, || self.poll())
    }

    #[inline(always)]
    fn poll(&self) -> Poll {
        if round(tally(self.state.load(Relaxed)), self.count) != self.round {
            // Pairs with the release in each `arrive`.
            fence::<S>(Acquire);
            return Poll::Ready(());
        }
        // Measured on an H200, any sleep costs more in lateness than it saves in traffic.
        Poll::Sleep(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_complete_across_the_wrap() {
        let barrier: Barrier = Barrier::new(3);
        for _ in 0..600 {
            let early = [barrier.arrive(), barrier.arrive()];
            assert_ne!(early[1].poll(), Poll::Ready(()));
            barrier.arrive_and_wait();
            assert_eq!(early[0].poll(), Poll::Ready(()));
        }
    }

    #[test]
    fn a_round_is_complete_before_its_last_arrival_has_tidied_up() {
        for count in [1, 3, MAX_COUNT] {
            assert_eq!(round(count - 1, count), 0);
            assert_eq!(round(count, count), 1);
            assert_eq!(round(2 * count - 1, count), 1);
            assert_eq!(round(ONE_ROUND + count - 1, count), 1);
        }
    }
}
