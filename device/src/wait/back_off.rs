//! Exponential back-off.

use super::driver::Poll;

/// A `poll` for a waiter that cannot tell how long it has to go. It sleeps for about a quarter
/// of the time that it has waited, which is also how late it can be.
#[inline(always)]
pub(crate) fn backing_off<W>(mut ask: impl FnMut() -> Option<W>) -> impl FnMut() -> Poll<W> {
    /// A quarter of the trip to memory that each attempt takes.
    const STEP_NS: u32 = 64;
    /// At this pace ten thousand waves, a full GPU, leave one address time to spare for updates.
    const LONGEST_NS: u32 = 32_768;

    let mut nap = 0;
    #[inline(always)]
    move || match ask() {
        Some(won) => Poll::Ready(won),
        None => {
            let now = nap;
            nap = LONGEST_NS.min(nap + nap / 4 + STEP_NS);
            Poll::Sleep(now)
        }
    }
}
