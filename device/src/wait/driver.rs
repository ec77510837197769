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
/// The alarm of a lane that has no polling to do.
const NEVER: u32 = u32::MAX;

/// Blocks each cohort of the wave until its leader's `poll` is ready, then has its members `serve`.
///
/// `poll` runs in leaders only, so it must not use a collective, and must not block. `serve` gets
/// what the poll won (in the leader; the others get `None`) and the lanes that are being served
/// side by side, which may belong to several cohorts. Whatever another lane of the wave may be
/// waiting for must be released before `serve` returns.
#[inline(always)]
pub(crate) fn drive<W, R>(
    cohort: Cohort,
    mut poll: impl FnMut() -> Poll<W>,
    serve: impl FnOnce(Option<W>, Lanes) -> R,
) -> R {
    let mut job = Job::new(serve);
    let mut waiting = cohort.wave;
    // Nanoseconds until this lane next polls. Each lane has its own, so that one near the front
    // of its queue does not make the rest of the wave flood the cache.
    let mut alarm = if cohort.is_leader() { 0 } else { NEVER };
    let mut stop_check = StopCheck::default();
    loop {
        // Zeroed, or LLVM would keep the last round's prize in registers while the wave sleeps.
        let (mut won, mut prize) = (false, MaybeUninit::zeroed());
        if alarm == 0 {
            match poll() {
                Poll::Ready(value) => (won, prize, alarm) = (true, MaybeUninit::new(value), NEVER),
                Poll::Sleep(nanos) => alarm = nanos.min(MAX_SLEEP_NS),
            }
        }

        let winners = cohort.wave.ballot(won);
        let elapsed = if winners.is_empty() {
            let elapsed = POLL_NS + cohort.wave.sleep(alarm);
            stop_check.waited(elapsed);
            elapsed
        } else {
            // SAFETY: a leader that has won never polls again, so its cohort is served once, and
            // `won` says that the prize was written.
            let (served, _) = serve_winners(cohort, winners, |served| unsafe {
                job.run(|serve| serve(won.then(|| prize.assume_init()), served));
            });
            waiting = waiting.without(served);
            if waiting.is_empty() {
                // SAFETY: every lane has been served.
                return unsafe { job.finish() };
            }
            SERVE_NS
        };
        if alarm != NEVER {
            alarm = alarm.saturating_sub(elapsed);
        }
    }
}

/// [`drive`] with a short cut for a wave that is one cohort, at the price of compiling `serve` twice.
///
/// Such a wave has nobody to serve while it waits. That takes two ballots and a barrier out of
/// each hand-over, where the whole queue pays for them.
#[inline(always)]
pub(crate) fn drive_direct<R>(
    cohort: Cohort,
    mut poll: impl FnMut() -> Poll,
    serve: impl FnOnce(Cohort) -> R,
) -> R {
    if !cohort.is_whole_wave() {
        return drive(
            cohort,
            poll,
            #[inline(always)]
            |_, _| serve(cohort),
        );
    }
    cohort.wave.specialise(
        #[inline(always)]
        |wave| {
            let cohort = Cohort::whole(wave);
            // Every lane goes round the loop. NVIDIA's would not rejoin a leader that spun alone.
            watch(
                #[inline(always)]
                || {
                    let nanos = match cohort.is_leader().then(&mut poll) {
                        Some(Poll::Sleep(nanos)) => nanos.min(MAX_SLEEP_NS),
                        _ => NEVER,
                    };
                    match cohort.broadcast(nanos) {
                        NEVER => Poll::Ready(()),
                        nanos => Poll::Sleep(nanos),
                    }
                },
            );
            // A leader that has ended sent no answer.
            wave.check_alive();
            let result = serve(cohort);
            wave.rejoin();
            result
        },
    )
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
    serve_winners(cohort, winners, |served| serve(prize, served)).1
}

/// Runs `serve` in the cohorts whose leaders are among `winners`, and returns their lanes too.
#[inline(always)]
fn serve_winners<R>(
    cohort: Cohort,
    winners: Lanes,
    serve: impl FnOnce(Lanes) -> R,
) -> (Lanes, Option<R>) {
    let chosen = cohort.is_led_from(winners);
    let served = cohort.wave.ballot(chosen);
    let mut result = None;
    if chosen {
        // Passes on to the members what their leader acquired.
        cohort.sync();
        result = Some(serve(served));
    }
    cohort.wave.rejoin();
    (served, result)
}
