//! A reusable barrier among a set number of threads.

mod completion;
mod state;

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
    wave, workgroup,
};
pub use completion::CompletingBarrier;
use state::{MAX_COUNT, State, Step};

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
/// Exactly `count` threads take part, or are [arrived for](Self::arrive_for), and none arrives again
/// before the round is complete. They are all resident at once. The lanes of a wave all arrive
/// before any of them waits, as they do when they make one call together.
#[derive(Debug)]
#[repr(C)]
pub struct Barrier<S: Scope = Agent> {
    /// See [`State`].
    state: Atomic<u64, S>,
}

made_of_atomics!(Barrier);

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
        let step = Step::Arrive(cohort.len());
        let found = self.enter(cohort, step);
        // The next round cannot fill up first, since it needs this thread.
        if let Some(closing) = found.closing_after(step).filter(|_| cohort.is_leader()) {
            self.state.fetch_add(closing.addend(), Relaxed);
        }
        self.arrival(found)
    }

    /// Counts the caller in, and blocks until the round is complete.
    #[inline(always)]
    pub fn arrive_and_wait(&self) {
        self.arrive().wait();
    }

    /// Counts `threads` arrivals at once, without waiting.
    ///
    /// ```
    /// let barrier: wavelock::Barrier = wavelock::Barrier::new(3);
    /// let early = barrier.arrive_for(2);
    /// barrier.arrive_and_wait();
    /// early.wait();
    /// ```
    ///
    /// # Panics
    /// If `threads` is zero, or more than the round still needs.
    #[inline(always)]
    #[track_caller]
    pub fn arrive_for(&self, threads: u32) -> Arrival<'_, S> {
        // The caller may stand in for the thread that has yet to close the last round. That one
        // counts on the next round's not filling up without it.
        watch(|| match Self::decode(self.state.load(Relaxed)) {
            state if state.missing() <= 0 && state.count() > 0 => Poll::Sleep(0),
            _ => Poll::Ready(()),
        });
        let cohort = Cohort::naming(self).agreeing_on(threads);
        let step = Step::Arrive(threads_of(cohort, threads));
        let found = self.enter(cohort, step);
        found.check_room_for(step);
        self.close_all(cohort, found.closing_after(step));
        self.arrival(found)
    }

    /// Counts the caller in for this round without waiting, and out of all later ones.
    ///
    /// # Progress
    /// If other lanes of the wave go on to wait, use [`arrive_and_drop_if`](Self::arrive_and_drop_if).
    #[inline(always)]
    pub fn arrive_and_drop(&self) {
        let cohort = Cohort::naming(self);
        let step = Step::Drop(cohort.len());
        self.close_all(cohort, self.enter(cohort, step).closing_after(step));
    }

    /// [`arrive_and_drop`](Self::arrive_and_drop) in the lanes that `leave`, before any lane goes
    /// on. A call just before a `break` or a `return` might run only after the others' wait.
    ///
    /// ```
    /// use wavelock::{Barrier, grid, kernel, scope::Workgroup};
    ///
    /// #[kernel]
    /// pub fn uneven(rounds: &[u32], #[lds] step: &Barrier<Workgroup>) {
    ///     for round in 0.. {
    ///         let done = round == rounds[grid::thread_index()];
    ///         step.arrive_and_drop_if(done);
    ///         if done {
    ///             break;
    ///         }
    ///         step.arrive_and_wait();
    ///     }
    /// }
    /// ```
    #[inline(always)]
    pub fn arrive_and_drop_if(&self, leave: bool) {
        only_if(
            leave,
            #[inline(always)]
            || self.arrive_and_drop(),
        );
    }

    /// A collective: each leader takes `step`, and its cohort learns what it found.
    #[inline(always)]
    fn enter(&self, cohort: Cohort, step: Step) -> State {
        cohort.wave.sync();
        Self::decode(cohort.broadcast(if cohort.is_leader() {
            // Pairs with the acquire in `Arrival::poll`.
            self.state.fetch_add(step.addend(), Release)
        } else {
            0
        }))
    }

    /// Closes a round for a thread that the next may not need, and the next too if it is full.
    #[inline(always)]
    fn close_all(&self, cohort: Cohort, closing: Option<Step>) {
        let mut closing = closing.filter(|_| cohort.is_leader());
        while let Some(step) = closing {
            closing = Self::decode(self.state.fetch_add(step.addend(), Relaxed)).closing_next(step);
        }
        cohort.wave.sync();
    }

    #[inline(always)]
    fn arrival(&self, found: State) -> Arrival<'_, S> {
        Arrival {
            state: &self.state,
            round: found.round(),
            waits_for_closing: false,
        }
    }

    #[inline(always)]
    fn decode(word: u64) -> State {
        let everyone = match S::LEVEL {
            Level::Thread => 1,
            Level::Wave => workgroup::lanes_in_wave(),
            Level::Workgroup => workgroup::size() as u32,
            Level::Agent | Level::System => grid::size() as u32,
        };
        State { word, everyone }
    }
}

/// The arrivals of a `cohort` whose members each arrive for `threads`.
#[inline(always)]
#[track_caller]
fn threads_of(cohort: Cohort, threads: u32) -> u32 {
    assert!(
        (1..=MAX_COUNT).contains(&threads),
        "an arrival is for 1 to 2²³ threads"
    );
    threads * cohort.len()
}

/// Runs `f` in the lanes that are `chosen`, while the others wait.
#[inline(always)]
fn only_if(chosen: bool, f: impl FnOnce()) {
    let lanes = wave::active();
    if chosen {
        f();
    }
    lanes.rejoin();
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
    /// Whether the round lasts until it is closed, as it does with a completion function.
    waits_for_closing: bool,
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
        let state = Barrier::<S>::decode(self.state.load(Relaxed));
        let round = match self.waits_for_closing {
            true => state.closed_rounds(),
            false => state.round(),
        };
        if round != self.round {
            // Pairs with the release in each `enter`, and after a completion function.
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
    fn a_dropped_thread_is_not_waited_for_again() {
        let barrier: Barrier = Barrier::new(3);
        let early = barrier.arrive_for(2);
        assert_ne!(early.poll(), Poll::Ready(()));
        barrier.arrive_and_drop();
        assert_eq!(early.poll(), Poll::Ready(()));
        barrier.arrive_and_drop();
        for _ in 0..600 {
            assert_eq!(barrier.arrive().poll(), Poll::Ready(()));
        }
    }

    #[test]
    fn the_completion_runs_once_a_round_even_if_all_drop() {
        let (barrier, runs): (Barrier, _) = (Barrier::new(3), core::cell::Cell::new(0));
        let step = barrier.with_completion(|| runs.set(runs.get() + 1));
        let early = step.arrive_for(2);
        assert_eq!((runs.get(), early.poll()), (0, Poll::Sleep(0)));
        step.arrive_and_wait();
        assert_eq!((runs.get(), early.poll()), (1, Poll::Ready(())));
        (0..3).for_each(|_| step.arrive_and_drop());
        assert_eq!(runs.get(), 2);
    }

    #[test]
    #[should_panic = "more arrivals than the round needs"]
    fn arriving_for_too_many_panics() {
        let _ = Barrier::<Agent>::new(3).arrive_for(4);
    }
}
