//! Ending a wave early, so that the rest of the kernel follows.
//!
//! None of these functions returns once it has ended the wave, but they say that they do: see
//! `wavelock_end_wave` in `prelude.ll`.

use core::panic::Location;

use super::{fault::Fault, link::LINK};
use crate::{
    arch,
    atomic::{
        Atomic,
        Ordering::{Relaxed, Release},
        fence,
    },
    scope::Workgroup,
};

/// In `Link::ended`: a wave has obeyed a request to stop.
const STOPPED: u32 = 1;
/// In `Link::ended`: a wave has faulted, and the first to do so writes the report.
const FAULTED: u32 = 2;

impl Fault {
    /// Reports this fault, and ends the calling wave.
    #[inline(always)]
    pub(crate) fn raise(self) {
        self.report(None, || ());
        end_wave();
    }

    /// Only the first thread of a launch to fault calls `describe`.
    #[inline(always)]
    fn report(self, location: Option<&Location<'_>>, describe: impl FnOnce()) {
        match LINK.mailbox() {
            None => arch::abort(self),
            Some(mailbox) => {
                if LINK.ended.fetch_or(FAULTED, Relaxed) & FAULTED == 0 {
                    mailbox.post(self, location);
                    LINK.stopping.store(1, Relaxed);
                    // Last, since formatting runs user code, which may panic in its turn.
                    describe();
                }
            }
        }
    }
}

/// Ends the calling wave, which has seen a request to stop.
#[inline(always)]
pub(super) fn obey_stop() {
    LINK.ended.fetch_or(STOPPED, Relaxed);
    end_wave();
}

#[inline(always)]
fn end_wave() {
    // A wave that ends counts as arriving at its workgroup's barrier. This is the release that
    // `arch::barrier` would have made, so that those who pass the barrier see `LINK.ended`.
    fence::<Workgroup>(Release);
    arch::end_wave();
}

/// After a workgroup barrier: ends the calling wave if the barrier may have opened only because
/// another wave ended early.
#[inline(always)]
pub(crate) fn end_if_another_has() {
    // SAFETY: the word is only ever accessed atomically. Workgroup scope lets the nearest cache
    // answer; what a wave of another workgroup writes may then be missed, and is not needed.
    let ended = unsafe { Atomic::<u32, Workgroup>::from_ptr(LINK.ended.as_ptr()) };
    if ended.load(Relaxed) != 0 {
        arch::end_wave();
    }
}

#[cfg(feature = "panic-handler")]
crate::__gpu_or_cpu!({
    #[panic_handler]
    fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
        report_panic(info);
        end_wave();
        // SAFETY: the wave has ended. With debug assertions, `unreachable_unchecked` would call
        // this handler, which could then not be inlined.
        unsafe { core::intrinsics::unreachable() }
    }

    /// Formatting the message costs every kernel that can panic a stack, so unless the build asks for
    /// that, the host gets only the file and the line.
    ///
    /// In a build for debugging this can panic too. Inlined, it would give the handler several ends,
    /// and lanes with nothing to report could reach theirs first and end the wave.
    #[cfg_attr(any(debug_assertions, wavelock_panic_messages), inline(never))]
    #[cfg_attr(not(any(debug_assertions, wavelock_panic_messages)), inline(always))]
    fn report_panic(info: &core::panic::PanicInfo<'_>) {
        Fault::Panic.report(info.location(), || {
            #[cfg(wavelock_panic_messages)]
            super::console::describe_panic([arch::workgroup_id(), arch::thread_id()], &info.message());
        });
    }
} {});
