//! A barrier that runs a function between its rounds.

use core::fmt;

use super::{Arrival, Barrier, Step, only_if, threads_of};
use crate::{
    atomic::{
        Ordering::{Acquire, Release},
        fence,
    },
    scope::Scope,
    wait::Cohort,
};

/// A [`Barrier`] and its completion function, from [`Barrier::with_completion`].
pub struct CompletingBarrier<'a, S: Scope, F> {
    barrier: &'a Barrier<S>,
    completion: F,
}

impl<S: Scope> Barrier<S> {
    /// The same barrier, at which the last thread to arrive in each round runs its `completion`
    /// before any wait returns. That sees what all wrote before they arrived, and they see what
    /// it writes.
    ///
    /// ```
    /// use wavelock::Barrier;
    /// use wavelock::atomic::{Atomic, Ordering::Relaxed};
    ///
    /// static STEP: Barrier = Barrier::new(2);
    /// static ROUNDS: Atomic<u32> = Atomic::new(0);
    ///
    /// let work = || {
    ///     let step = STEP.with_completion(|| _ = ROUNDS.fetch_add(1, Relaxed));
    ///     for round in 1..=3 {
    ///         step.arrive_and_wait();
    ///         assert_eq!(ROUNDS.load(Relaxed), round);
    ///     }
    /// };
    /// std::thread::scope(|s| drop((s.spawn(work), s.spawn(work))));
    /// ```
    ///
    /// # Progress
    /// Until the barrier is [`reset`](Self::reset), every thread arrives through one of these.
    /// `completion` must not wait for a thread that takes part.
    #[inline(always)]
    pub fn with_completion<F: Fn()>(&self, completion: F) -> CompletingBarrier<'_, S, F> {
        CompletingBarrier {
            barrier: self,
            completion,
        }
    }
}

impl<'a, S: Scope, F: Fn()> CompletingBarrier<'a, S, F> {
    /// As [`Barrier::arrive`].
    #[inline(always)]
    pub fn arrive(&self) -> Arrival<'a, S> {
        let cohort = Cohort::naming(self.barrier);
        self.take(cohort, Step::Arrive(cohort.len()))
    }

    /// As [`Barrier::arrive_for`].
    #[inline(always)]
    #[track_caller]
    pub fn arrive_for(&self, threads: u32) -> Arrival<'a, S> {
        let cohort = Cohort::naming(self.barrier).agreeing_on(threads);
        self.take(cohort, Step::Arrive(threads_of(cohort, threads)))
    }

    /// As [`Barrier::arrive_and_wait`].
    #[inline(always)]
    pub fn arrive_and_wait(&self) {
        self.arrive().wait();
    }

    /// As [`Barrier::arrive_and_drop`].
    #[inline(always)]
    pub fn arrive_and_drop(&self) {
        let cohort = Cohort::naming(self.barrier);
        let _ = self.take(cohort, Step::Drop(cohort.len()));
    }

    /// As [`Barrier::arrive_and_drop_if`].
    #[inline(always)]
    pub fn arrive_and_drop_if(&self, leave: bool) {
        only_if(
            leave,
            #[inline(always)]
            || self.arrive_and_drop(),
        );
    }

    #[inline(always)]
    #[track_caller]
    fn take(&self, cohort: Cohort, step: Step) -> Arrival<'a, S> {
        let found = self.barrier.enter(cohort, step);
        found.check_room_for(step);
        if let Some(closing) = found.closing_after(step).filter(|_| cohort.is_leader()) {
            // Pairs with the release in each `enter`.
            fence::<S>(Acquire);
            (self.completion)();
            // Pairs with the acquire in `Arrival::poll`.
            self.barrier.state.fetch_add(closing.addend(), Release);
        }
        cohort.wave.rejoin();
        Arrival {
            state: &self.barrier.state,
            round: found.closed_rounds(),
            waits_for_closing: true,
        }
    }
}

impl<S: Scope, F> fmt::Debug for CompletingBarrier<'_, S, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CompletingBarrier")
            .field(&self.barrier.state)
            .finish()
    }
}
