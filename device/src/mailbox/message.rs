//! The mailbox itself, in host memory.

use core::panic::Location;

use super::fault::Fault;
use crate::{
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed, Release},
    },
    scope::System,
};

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

/// The kernel's side.
impl Mailbox {
    #[inline(always)]
    pub(super) fn has_stop_request(&self) -> bool {
        self.stop.load(Relaxed) != 0
    }

    #[inline(always)]
    pub(super) fn confirm_stop(&self) {
        self.stopped.store(1, Relaxed);
    }

    /// Only one thread of a launch may call this.
    #[inline(always)]
    pub(super) fn post(&self, fault: Fault, location: Option<&Location<'_>>) {
        if let Some(location) = location {
            let file = location.file();
            self.file.store(file.as_ptr().addr() as u64, Relaxed);
            self.file_len.store(file.len() as u32, Relaxed);
            self.line.store(location.line(), Relaxed);
        }
        // Pairs with the acquire in `report`.
        self.fault.store(fault as u32, Release);
    }
}

/// The host's side.
impl Mailbox {
    /// Asks waiting waves to end.
    pub fn request_stop(&self) {
        if self.stop.load(Relaxed) == 0 {
            self.stop.store(Fault::Stopped as u32, Relaxed);
        }
    }

    /// Why the kernel ended early, if it did. One that finished despite a request to stop did not.
    pub fn report(&self) -> Option<Report> {
        // Pairs with the release in `post`.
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

    /// Whether it holds neither a fault nor a request to stop.
    pub fn is_empty(&self) -> bool {
        self.fault.load(Relaxed) == 0 && self.stop.load(Relaxed) == 0
    }

    /// Empties the mailbox, between launches.
    pub fn clear(&self) {
        for word in [&self.stop, &self.stopped, &self.fault, &self.file_len] {
            word.store(0, Relaxed);
        }
    }
}
