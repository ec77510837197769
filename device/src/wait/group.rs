//! Cohorts, in a form that safe code cannot misuse.
//!
//! A cohort's collectives must be called by exactly the lanes that formed it. So a [`Group`] is only
//! a key, and each of its methods forms the cohort, uses it and is done with it.

use core::mem::MaybeUninit;

use super::{back_off::backing_off, cohort::Cohort, driver::drive_together};
use crate::job::Job;

/// The lanes of a wave that make the same call with the same key. The lowest leads.
///
/// Any lanes may call its methods, in any branch, and different groups are served side by side. On
/// NVIDIA, lanes that reach the call at different times form different groups, so use a group to
/// save work and never to exclude others.
///
/// ```
/// use wavelock::atomic::{Atomic, Ordering::Relaxed};
/// use wavelock::wait::Group;
///
/// static TAIL: Atomic<u32> = Atomic::new(0);
///
/// // One update takes a ticket for each lane.
/// let (first, rank) = Group::naming(&TAIL).once(|lanes| TAIL.fetch_add(lanes, Relaxed));
/// let ticket = first + rank;
/// # assert_eq!(ticket, 0);
/// ```
#[derive(Debug)]
pub struct Group<'a, T> {
    object: &'a T,
    key: Option<u64>,
}

impl<'a, T> Group<'a, T> {
    /// The lanes that pass the same `object`, by its address.
    #[inline(always)]
    pub fn naming(object: &'a T) -> Self {
        Self { object, key: None }
    }

    /// The lanes that pass the same `object` and the same `key`.
    #[inline(always)]
    pub fn with_key(object: &'a T, key: u64) -> Self {
        let key = Some(key);
        Self { object, key }
    }

    /// Runs `f` in the leader, with the number of lanes in the group. Each lane gets the result, and
    /// its own place in the group, counted from 0.
    ///
    /// What the members did before the call happens before `f`, and `f` before what they do next. So
    /// one fence in `f` acquires or releases for them all.
    ///
    /// # Progress
    /// No lane returns until `f` has returned in every group of the call.
    #[inline(always)]
    pub fn once<R: Copy + Send + 'static>(self, f: impl FnOnce(u32) -> R) -> (R, u32) {
        let cohort = self.cohort();
        let mut result = MaybeUninit::zeroed();
        cohort.wave.sync();
        if cohort.is_leader() {
            result.write(f(cohort.len()));
        }
        cohort.wave.rejoin();
        // SAFETY: the leader has written its result.
        let result = unsafe { cohort.broadcast(result).assume_init() };
        (result, cohort.rank())
    }

    /// Passes a value round the group, in registers.
    ///
    /// The leader calls `open` until it gives the value, waiting as [`until`](super::until) does.
    /// Each member then has its `turn` with it, lowest first, and the leader gives it to `close`. Each
    /// lane gets the results of its own `turn` and of the leader's `close`.
    ///
    /// ```
    /// use wavelock::atomic::{Atomic, Ordering::{Acquire, Release}};
    /// use wavelock::wait::Group;
    ///
    /// /// A number that is 0 while somebody is using it.
    /// static SEED: Atomic<u32> = Atomic::new(1);
    ///
    /// let (drawn, ()) = Group::naming(&SEED).take_turns(
    ///     || Some(SEED.swap(0, Acquire)).filter(|&seed| seed != 0),
    ///     |seed| core::mem::replace(seed, seed.wrapping_mul(69_069)),
    ///     |seed| SEED.store(seed, Release),
    /// );
    /// # assert_eq!(drawn, 1);
    /// ```
    ///
    /// Each closure happens before the next, as in [`once`](Self::once).
    ///
    /// # Progress
    /// As for [`until`](super::until), with `turn` and `close` in place of `serve`.
    #[inline(always)]
    pub fn take_turns<V, R, A>(
        self,
        open: impl FnMut() -> Option<V>,
        turn: impl FnOnce(&mut V) -> R,
        close: impl FnOnce(V) -> A,
    ) -> (R, A)
    where
        V: Copy + Send + 'static,
        A: Copy + Send + 'static,
    {
        let cohort = self.cohort();
        let (mut turn, mut close) = (Job::new(turn), Job::new(close));
        cohort.wave.sync();
        drive_together(
            cohort,
            backing_off(open),
            #[inline(always)]
            |opened, served| {
                let leads = opened.is_some();
                let value = opened.map_or(MaybeUninit::zeroed(), MaybeUninit::new);
                // SAFETY: a cohort is served once, and each member has one turn. The leader starts
                // with the value, and has it again at the end.
                unsafe {
                    let value = pass_round(
                        served,
                        value,
                        #[inline(always)]
                        |value| {
                            turn.run(
                                #[inline(always)]
                                |turn| turn(value.assume_init_mut()),
                            )
                        },
                    );
                    if leads {
                        close.run(
                            #[inline(always)]
                            |close| close(value.assume_init()),
                        );
                    }
                }
            },
        );
        let mut answer = MaybeUninit::zeroed();
        // SAFETY: every cohort has been served, and so its leader has an answer.
        unsafe {
            if cohort.is_leader() {
                answer.write(close.finish());
            }
            (turn.finish(), cohort.broadcast(answer).assume_init())
        }
    }

    #[inline(always)]
    fn cohort(self) -> Cohort {
        let cohort = Cohort::naming(self.object);
        match self.key {
            Some(key) => cohort.also_passing(key),
            None => cohort,
        }
    }
}

/// A collective: calls `f` once in each member, on the leader's `value` as the last member left it.
/// The leader gets it back.
#[inline(always)]
fn pass_round<V: Copy + Send>(cohort: Cohort, mut value: V, mut f: impl FnMut(&mut V)) -> V {
    let (lanes, mine, last) = (cohort.wave, cohort.rank(), cohort.len() - 1);
    // The turn after which the value comes to this lane.
    let before = if mine == 0 { last } else { mine - 1 };
    let has_company = !lanes.ballot(cohort.is_member() && last > 0).is_empty();
    for turn in 0_u32.. {
        if cohort.is_member() && turn == mine {
            f(&mut value);
        }
        lanes.rejoin();
        if !has_company {
            break;
        }
        let passed = cohort.rotate(value);
        if turn == before {
            value = passed;
        }
        if lanes.ballot(cohort.is_member() && turn < last).is_empty() {
            break;
        }
    }
    value
}
