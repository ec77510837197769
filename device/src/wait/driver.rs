//! The loops in which every blocking call waits.
//!
//! The lanes of an AMD wave share a program counter. In `lock(); work(); unlock()`, the lane that
//! wins is parked at the end of the spin loop until its siblings leave it too, and they are
//! waiting for the winner. Moving the work into the loop does not help by itself: the optimiser
//! sees that the work leads to the exit, and moves it out again.
//!
//! So nothing else in this crate blocks. A primitive supplies a `poll` that returns at once, and
//! [`drive`] serves the winners *inside* itself. It leaves only on a ballot, which is the
//! same for all lanes, and ends each round with a wave barrier, which no release can sink below.

use core::mem::MaybeUninit;

use super::cohort::Cohort;
use crate::{
    job::Job,
    mailbox::StopCheck,
    wave::{self, Lanes, MAX_SLEEP_NS},
};

/// The answer to "may I go on?".
///
/// ```
/// use wavelock::raw::{Poll, RawLock, TicketLock};
///
/// let lock: TicketLock = TicketLock::new();
/// assert_eq!(lock.join().1, Poll::Ready(()));
/// assert_ne!(lock.join().1, Poll::Ready(()));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Poll<T = ()> {
    /// Yes.
    Ready(T),
    /// Not yet, and there is no point in asking again for this many nanoseconds.
    Sleep(u32),
}

/// What a round of the loop is taken to last besides its sleep: one trip to the L2 cache.
const POLL_NS: u32 = 256;
/// The same for a round that serves a lane: its loads, its stores, and the release.
const SERVE_NS: u32 = 4 * POLL_NS;

/// The nanoseconds until a lane next polls. Each lane has its own, so that one near the front of
/// its queue does not make the rest of the wave flood the cache.
pub(crate) struct Alarm(u32);

impl Alarm {
    const NOW: Self = Self(0);
    const NEVER: Self = Self(u32::MAX);

    #[inline(always)]
    pub(crate) fn is_due(&self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    fn is_set(&self) -> bool {
        self.0 != Self::NEVER.0
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, nanos: u32) {
        self.0 = nanos.min(MAX_SLEEP_NS);
    }

    #[inline(always)]
    pub(crate) fn cancel(&mut self) {
        *self = Self::NEVER;
    }
}

/// Blocks each cohort of the wave until its leader's `poll` is ready, then has its members `serve`.
///
/// `poll` runs in leaders only, so it must not use a collective, and must not block. `serve` gets
/// what the poll won (in the leader; the others get `None`) and the lanes that are being served
/// side by side, which may belong to several cohorts. Whatever another lane of the wave may be
/// waiting for must be released before `serve` returns.
#[inline(always)]
pub(crate) fn drive<W, R>(
    cohort: Cohort,
    poll: impl FnMut() -> Poll<W>,
    serve: impl FnOnce(Option<W>, Lanes) -> R,
) -> R {
    let mut job = Job::new(serve);
    drive_together(
        cohort,
        poll,
        #[inline(always)]
        |prize, served| {
            let lanes = cohort.wave.ballot(served.is_member());
            if served.is_member() {
                // SAFETY: a cohort is served once.
                unsafe { job.run(|serve| serve(prize, lanes)) };
            }
        },
    );
    // SAFETY: every cohort has been served.
    unsafe { job.finish() }
}

/// Like [`drive`], but the whole wave runs `serve` whenever some cohorts have won. The others are
/// passed their cohort without its members.
///
/// On NVIDIA, collectives of the whole wave are several times cheaper than those of a part.
#[inline(always)]
pub(crate) fn drive_together<W>(
    cohort: Cohort,
    mut poll: impl FnMut() -> Poll<W>,
    mut serve: impl FnMut(Option<W>, Cohort),
) {
    in_rounds(
        cohort.wave,
        cohort.is_leader(),
        #[inline(always)]
        |alarm| {
            // Zeroed, or LLVM would keep the last round's prize in registers while the wave sleeps.
            let (mut won, mut prize) = (false, MaybeUninit::zeroed());
            if alarm.is_due() {
                match poll() {
                    Poll::Ready(value) => (won, prize) = (true, MaybeUninit::new(value)),
                    Poll::Sleep(nanos) => alarm.set(nanos),
                }
            }
            let winners = cohort.wave.ballot(won);
            if winners.is_empty() {
                return false;
            }
            if won {
                alarm.cancel();
            }
            // Passes on to the members what their leader acquired.
            cohort.wave.sync();
            // SAFETY: `won` says that the prize was written.
            let prize = won.then(|| unsafe { prize.assume_init() });
            serve(prize, cohort.only_if(cohort.is_led_from(winners)));
            true
        },
    );
}

/// Has all of `wave` run `round`, again and again, until no lane has an alarm. At first those that
/// `poll` have one that is due.
///
/// `round` may use collectives, and must release whatever it wins. It says whether it has cancelled
/// an alarm in any lane; if not, the wave sleeps until one is due.
#[inline(always)]
pub(crate) fn in_rounds(wave: Lanes, polls: bool, mut round: impl FnMut(&mut Alarm) -> bool) {
    let mut alarm = if polls { Alarm::NOW } else { Alarm::NEVER };
    let mut stop_check = StopCheck::default();
    loop {
        let elapsed = if round(&mut alarm) {
            wave.sync();
            let waiting = wave.ballot(alarm.is_set());
            wave.check_alive();
            if waiting.is_empty() {
                return;
            }
            SERVE_NS
        } else {
            let elapsed = POLL_NS + wave.sleep(alarm.0);
            stop_check.waited(elapsed);
            elapsed
        };
        if alarm.is_set() {
            alarm.0 = alarm.0.saturating_sub(elapsed);
        }
    }
}

/// Blocks until `poll` is ready, in each lane for itself: the textbook loop.
///
/// A lane that is ready is parked until its siblings are too, so this must not win anything that
/// one of them may be waiting for. It forms no cohorts, because loads of one address by a whole
/// wave are one request as it is.
#[inline(always)]
pub(crate) fn watch<W>(mut poll: impl FnMut() -> Poll<W>) -> W {
    let mut stop_check = StopCheck::default();
    loop {
        match poll() {
            Poll::Ready(won) => return won,
            Poll::Sleep(nanos) => stop_check.waited(POLL_NS + wave::doze(nanos)),
        }
    }
}

/// Like [`drive`], but each leader asks once. The members of a cohort that got nothing get `None`.
#[inline(always)]
pub(crate) fn attempt<W, R>(
    cohort: Cohort,
    ask: impl FnOnce() -> Option<W>,
    serve: impl FnOnce(Option<W>, Lanes) -> R,
) -> Option<R> {
    let prize = if cohort.is_leader() { ask() } else { None };
    let winners = cohort.wave.ballot(prize.is_some());
    let won = cohort.is_led_from(winners);
    let served = cohort.wave.ballot(won);
    cohort.wave.sync();
    let result = won.then(|| serve(prize, served));
    cohort.wave.rejoin();
    result
}
