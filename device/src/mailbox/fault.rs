//! The reasons for which a kernel ends early.

use core::fmt;

/// Why a kernel ended early. Afterwards its locks may be held and its results are unspecified.
///
/// `wavelock-host` returns a fault as an error. On a CPU it is a panic.
///
/// ```should_panic
/// use wavelock::{Mutex, raw::SpinLock};
///
/// let mutex: Mutex<u32, SpinLock> = Mutex::new(0);
/// mutex.with(|_| mutex.with(|_| ())); // Fault::RecursiveLock
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// A thread panicked.
    Panic = 1,
    /// The host asked the kernel to stop while it was waiting.
    Stopped,
    /// A thread tried to take a lock that it holds.
    RecursiveLock,
    /// A thread tried to unlock a lock that it does not hold.
    UnlockByNonOwner,
}

impl Fault {
    pub(super) fn from_code(code: u32) -> Option<Self> {
        use Fault::*;
        let all = [Panic, Stopped, RecursiveLock, UnlockByNonOwner];
        all.into_iter().find(|&fault| fault as u32 == code)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Panic => "a thread panicked",
            Self::Stopped => "the kernel was waiting when the host asked it to stop",
            Self::RecursiveLock => "recursive lock: a thread tried to take a lock that it holds",
            Self::UnlockByNonOwner => {
                "unlock by a non-owner: a thread tried to unlock a lock that it does not hold"
            }
        })
    }
}

impl core::error::Error for Fault {}
