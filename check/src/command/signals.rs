//! Lets a signal end the program first, so that the command can still report and clean up.

use std::ffi::c_int;
use std::process::Child;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

static UNSENT: AtomicI32 = AtomicI32::new(0);
static HAS_COME: AtomicBool = AtomicBool::new(false);

pub(super) fn catch() {
    extern "C" fn note(signal: c_int) {
        UNSENT.store(signal, Relaxed);
        HAS_COME.store(true, Relaxed);
    }
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
        // SAFETY: the handler only stores to atomics.
        unsafe {
            // Under `nohup`, the program has to inherit that the signal is ignored.
            if libc::signal(signal, note as *const () as usize) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
}

pub(super) fn has_come() -> bool {
    HAS_COME.load(Relaxed)
}

/// `child` has not been waited for, so its id is still its own.
pub(super) fn pass_on(child: &Child) {
    if let signal @ 1.. = UNSENT.swap(0, Relaxed) {
        // SAFETY: the call takes no pointer.
        unsafe { libc::kill(child.id() as libc::pid_t, signal) };
    }
}
