//! The driver loop, for each lane by itself.

use super::{back_off::backing_off, cohort::Cohort, driver::drive};

/// Calls `poll` until it gives something, and returns what `serve` makes of that.
///
/// Any lanes may call it, each with a condition of its own. A lane is served as soon as it is ready,
/// while its siblings go on waiting, so they may wait for what `serve` does. Between polls a lane
/// sleeps for about a quarter of the time that it has waited. The wait ends the wave if the host
/// asks the kernel to stop.
///
/// ```
/// use wavelock::atomic::{Atomic, Ordering::{Acquire, Relaxed, Release}, fence};
/// use wavelock::{grid, scope::Agent, wait};
///
/// static TURN: Atomic<usize> = Atomic::new(0);
///
/// // Each thread waits for the one before it, which is usually a lane of the same wave.
/// let me = grid::thread_index();
/// wait::until(
///     || (TURN.load(Relaxed) == me).then_some(()),
///     |()| {
///         fence::<Agent>(Acquire);
///         TURN.store(me + 1, Release);
///     },
/// );
/// # assert_eq!(TURN.load(Relaxed), 1);
/// ```
///
/// It orders no memory. Poll with relaxed loads and acquire in `serve`, because on a GPU each
/// acquire empties a cache.
///
/// # Progress
/// A lane that has been served returns only when its siblings have been too. So `serve` must do all
/// that another thread may be waiting for, and neither closure may wait for another caller's `serve`.
/// What `poll` waits for must come from this call, or from another wave that is running or sure to
/// start.
#[inline(always)]
pub fn until<W, R>(poll: impl FnMut() -> Option<W>, serve: impl FnOnce(W) -> R) -> R {
    drive(
        Cohort::alone(),
        backing_off(poll),
        // SAFETY: a lane that is alone leads its cohort, and so has what its poll won.
        #[inline(always)]
        |won, _| serve(unsafe { won.unwrap_unchecked() }),
    )
}
