//! Ending a kernel with a named error.
//!
//! A trap would cost the host its queue, and on older ROCm its process. So a faulting wave
//! writes to a [`Mailbox`] in host memory and ends, and the waves that spin on what it held find
//! the note and end too. Under a host that has set up no mailbox, a fault is a trap.

use core::{fmt, panic::Location};

use crate::{
    arch,
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed, Release},
    },
    scope::System,
};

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
    fn from_code(code: u32) -> Option<Self> {
        use Fault::*;
        let all = [Panic, Stopped, RecursiveLock, UnlockByNonOwner];
        all.into_iter().find(|&fault| fault as u32 == code)
    }

    /// Ends the calling wave, and soon the kernel.
    ///
    /// It does not return, but says that it does: see `wavelock_end_wave` in `prelude.ll`.
    #[inline(always)]
    pub(crate) fn raise(self) {
        self.raise_at(None);
    }

    #[inline(always)]
    fn raise_at(self, location: Option<&Location<'_>>) {
        let Some(mailbox) = LINK.mailbox() else {
            return arch::abort(self);
        };
        // A lane that has panicked leaves its lock to a sibling, whose next call looks recursive.
        if self != Self::Panic && LINK.stopping.load(Relaxed) != 0 {
            return arch::end_wave();
        }
        // Among the lanes and waves that fault at once, one writes the report.
        if LINK.claimed.swap(1, Relaxed) == 0 {
            if let Some(location) = location {
                mailbox
                    .file
                    .store(location.file().as_ptr().addr() as u64, Relaxed);
                mailbox
                    .file_len
                    .store(location.file().len() as u32, Relaxed);
                mailbox.line.store(location.line(), Relaxed);
            }
            // Pairs with the acquire in `Mailbox::report`.
            mailbox.fault.store(self as u32, Release);
        }
        mailbox.stop_kernel(self);
        arch::end_wave();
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

/// Ends a waiting wave once its kernel has been asked to stop.
///
/// Reads of host memory queue at about a microsecond each, and hold up every fence behind them:
/// a full GPU that made one for each wave every few milliseconds would do little else. So waves
/// watch a flag in device memory, and only one that has polled far more often than a healthy
/// queue needs goes to the host, on everyone's behalf.
#[derive(Default)]
pub(crate) struct Lookout {
    nanos: u32,
    polls: u32,
}

impl Lookout {
    const DEVICE_EVERY_NS: u32 = 250_000;
    const HOST_EVERY_POLLS: u32 = 8192;

    /// Notes a round of waiting that took `nanos`.
    #[inline(always)]
    pub(crate) fn waited(&mut self, nanos: u32) {
        self.polls += 1;
        self.nanos += nanos;
        if self.nanos < Self::DEVICE_EVERY_NS {
            return;
        }
        self.nanos = 0;
        let Some(mailbox) = LINK.mailbox() else {
            return;
        };
        let mut stop = LINK.stopping.load(Relaxed);
        if self.polls >= Self::HOST_EVERY_POLLS {
            self.polls = 0;
            stop |= mailbox.stop.load(Relaxed);
        }
        if stop != 0 {
            LINK.stopping.store(1, Relaxed);
            mailbox.stopped.store(1, Relaxed);
            arch::end_wave();
        }
    }
}

/// Asks the kernel to stop on behalf of a lane that has panicked but cannot yet say so. If it
/// gets to, its report takes the place of this one.
#[inline(always)]
pub(crate) fn announce_panic() {
    match LINK.mailbox() {
        Some(mailbox) => mailbox.stop_kernel(Fault::Panic),
        None => arch::abort(Fault::Panic),
    }
}

/// The fixed-rate clock, in nanoseconds from an arbitrary start. It ticks every 10 to 40.
///
/// ```
/// let start = wavelock::clock_ns();
/// assert!(wavelock::clock_ns() >= start);
/// ```
#[inline(always)]
pub fn clock_ns() -> u64 {
    arch::clock_ns(|| LINK.tick_ns.load(Relaxed))
}

/// What a loaded module knows of its host, which overwrites the global [`Link::SYMBOL`] with one
/// of these after loading the module and after each fault.
#[derive(Debug)]
#[repr(C)]
pub struct Link {
    mailbox: Atomic<u64>,
    tick_ns: Atomic<u32>,
    /// Whether a fault has been reported.
    claimed: Atomic<u32>,
    /// Whether waiting waves should end.
    stopping: Atomic<u32>,
}

#[unsafe(export_name = "WAVELOCK_LINK")]
static LINK: Link = Link::new(0, None);

// SAFETY: it is `repr(C)` and made of atomics; the address is a number until a GPU follows it.
unsafe impl crate::DeviceData for Link {
    const SYSTEM_SCOPE: bool = false;
}

impl Link {
    /// The name of the global in a module that was built on this crate.
    pub const SYMBOL: &str = "WAVELOCK_LINK";

    /// A link to the [`Mailbox`] at the device address `mailbox`. An AMD GPU's fixed-rate clock
    /// runs at `clock_khz`, which is taken to be the usual 100 MHz if not given.
    pub const fn new(mailbox: u64, clock_khz: Option<core::num::NonZeroU32>) -> Self {
        let tick_ns = match clock_khz {
            Some(khz) => 1_000_000_u32.div_ceil(khz.get()),
            None => 10,
        };
        Self {
            mailbox: Atomic::new(mailbox),
            tick_ns: Atomic::new(tick_ns),
            claimed: Atomic::new(0),
            stopping: Atomic::new(0),
        }
    }

    #[inline(always)]
    fn mailbox(&self) -> Option<&Mailbox> {
        // SAFETY: the host writes the address before any kernel starts, and keeps the mailbox
        // for as long as the module.
        unsafe { (*self.mailbox.as_ptr() as *const Mailbox).as_ref() }
    }
}

/// The fine-grained host memory through which a kernel and its host talk while it runs. It needs
/// only loads and stores, so it works without PCIe atomics. All-zero bytes are an empty mailbox.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Mailbox {
    /// Zero, or the fault for which waiting waves should end.
    stop: Atomic<u32, System>,
    /// Whether any did.
    stopped: Atomic<u32, System>,
    /// Zero, or the first fault that was raised; the rest says where.
    fault: Atomic<u32, System>,
    line: Atomic<u32, System>,
    file: Atomic<u64, System>,
    file_len: Atomic<u32, System>,
}

/// What a [`Mailbox`] says of a kernel that ended early.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    /// What happened.
    pub fault: Fault,
    /// The device address of the name of the source file, if `file_len` is not zero.
    pub file: u64,
    /// The length of that name in bytes.
    pub file_len: u32,
    /// The line in that file.
    pub line: u32,
}

impl Mailbox {
    /// The device's side of [`request_stop`](Self::request_stop).
    #[inline(always)]
    fn stop_kernel(&self, fault: Fault) {
        self.stop.store(fault as u32, Relaxed);
        LINK.stopping.store(1, Relaxed);
    }

    /// Asks waiting waves to end.
    pub fn request_stop(&self) {
        if self.stop.load(Relaxed) == 0 {
            self.stop.store(Fault::Stopped as u32, Relaxed);
        }
    }

    /// Why the kernel ended early, if it did. One that finished despite a request to stop did not.
    pub fn report(&self) -> Option<Report> {
        // Pairs with the release in `Fault::raise_at`.
        let raised = Fault::from_code(self.fault.load(Acquire));
        let asked = Fault::from_code(self.stop.load(Relaxed))
            .filter(|&fault| fault != Fault::Stopped || self.stopped.load(Relaxed) != 0);
        Some(Report {
            fault: raised.or(asked)?,
            file: self.file.load(Relaxed),
            file_len: self.file_len.load(Relaxed),
            line: self.line.load(Relaxed),
        })
    }

    /// Empties the mailbox, between launches.
    pub fn clear(&self) {
        for word in [&self.stop, &self.stopped, &self.fault, &self.file_len] {
            word.store(0, Relaxed);
        }
    }
}

#[cfg(feature = "panic-handler")]
crate::__gpu_or_cpu!({
    /// Formatting the message would cost every kernel that can panic a stack, so the host gets
    /// only the place.
    #[panic_handler]
    fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
        Fault::Panic.raise_at(info.location());
        loop {
            arch::end_wave();
        }
    }
} {});
