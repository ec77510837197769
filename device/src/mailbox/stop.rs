//! Noticing a request to stop.
//!
//! Reads of host memory queue at about a microsecond each, and hold up every fence behind them:
//! a full GPU that made one for each wave every few milliseconds would do little else. So waves
//! watch a flag in device memory, and now and then one of them reads the mailbox for all.

use super::{
    link::{LINK, clock_ns},
    raise::obey_stop,
};
use crate::atomic::{Atomic, Ordering::Relaxed};

/// Whether the kernel should end: the host has asked it to, through a `Stop` or because its
/// deadline has passed, or another thread has faulted.
///
/// Waits in this crate look for that by themselves. A loop of your own that may never end asks
/// here, and returns. Once any thread has been told `true`, the launch ends in an error, as it
/// would have from a wait.
///
/// Any lanes may call it. It costs two loads from device memory, and sees a request within about
/// a quarter of a millisecond. Threads need not see it at the same time. On a CPU, and under a
/// host other than `wavelock-host`, it is always `false`.
///
/// ```
/// use wavelock::{Mutex, kernel, stop_requested};
///
/// #[kernel]
/// pub fn count_until_stopped(total: &Mutex<u64>) {
///     while !stop_requested() {
///         total.with(|total| *total += 1);
///     }
/// }
/// # assert!(!stop_requested());
/// ```
#[inline(always)]
#[must_use]
pub fn stop_requested() -> bool {
    /// The whole GPU reads the mailbox once in each period of this length.
    const PERIOD_NS: u64 = 1 << 18;
    /// The period in which it last did.
    static LAST_READ: Atomic<u32> = Atomic::new(u32::MAX);

    is_stopping(
        #[inline(always)]
        || {
            let now = (clock_ns() / PERIOD_NS) as u32;
            LAST_READ.load(Relaxed) != now && LAST_READ.swap(now, Relaxed) != now
        },
    )
}

/// Ends the calling wave if [`stop_requested`].
#[inline(always)]
pub(crate) fn end_if_stopped() {
    if stop_requested() {
        obey_stop();
    }
}

/// Reads the flag in device memory, and the mailbox too if `ask_host` says so.
#[inline(always)]
fn is_stopping(ask_host: impl FnOnce() -> bool) -> bool {
    let Some(mailbox) = LINK.mailbox() else {
        return false;
    };
    if LINK.stopping.load(Relaxed) != 0 {
        return true;
    }
    let asked = ask_host() && mailbox.has_stop_request();
    if asked {
        LINK.stopping.store(1, Relaxed);
        mailbox.confirm_stop();
    }
    asked
}

/// Ends a waiting wave once its kernel has been asked to stop.
///
/// It reads no clock and writes nothing, and goes to the host only once it has polled far more
/// often than a healthy queue needs.
#[derive(Default)]
pub(crate) struct StopCheck {
    nanos: u32,
    polls: u32,
}

impl StopCheck {
    const DEVICE_EVERY_NS: u32 = 250_000;
    const HOST_EVERY_POLLS: u32 = 8192;

    /// Notes a whole wait that ended in vain, and is to be made again. It counts for many polls.
    #[inline(always)]
    pub(crate) fn retried(&mut self) {
        self.polls += Self::HOST_EVERY_POLLS / 128;
        self.waited(Self::DEVICE_EVERY_NS / 32);
    }

    /// Notes a round of waiting that took `nanos`.
    #[inline(always)]
    pub(crate) fn waited(&mut self, nanos: u32) {
        self.polls += 1;
        self.nanos += nanos;
        if self.nanos < Self::DEVICE_EVERY_NS {
            return;
        }
        let ask_host = self.polls >= Self::HOST_EVERY_POLLS;
        (self.nanos, self.polls) = (0, if ask_host { 0 } else { self.polls });
        if is_stopping(|| ask_host) {
            obey_stop();
        }
    }
}
