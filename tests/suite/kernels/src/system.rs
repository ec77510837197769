//! Primitives at system scope, which host threads use while the kernel does.

use wavelock::raw::{Poll, RawLock, TicketLock};
use wavelock::scope::System;
use wavelock::{DeviceData, Latch, Mutex, RwLock, Semaphore, kernel, wave};

use crate::Plain;

/// Counts that every addition keeps equal.
pub type Totals = [u64; 3];

/// Adds 1 to each count.
#[inline(always)]
pub fn add(totals: &mut Totals) {
    *totals = [totals[0] + 1, totals[1] + 1, totals[2] + 1];
}

/// What the host and the kernel share.
#[derive(Debug, DeviceData)]
#[repr(C)]
pub struct Common {
    /// Both sides add to it.
    pub mutex: Mutex<Totals, TicketLock<System>>,
    /// Both sides add to it.
    pub rwlock: RwLock<Totals, System>,
    /// Gets a permit from each thread of the kernel, once that has started.
    pub started: Semaphore<System>,
    /// Opens once the host is adding, so that the two sides overlap.
    pub host_is_busy: Latch<System>,
}

impl Common {
    /// Adds to both, if the readers' totals are equal.
    #[inline(always)]
    pub fn add(&self) {
        self.mutex.combine((), |totals, ()| add(totals));
        if self.rwlock.read(|&[a, b, c]| a == b && b == c) {
            self.rwlock.write(add);
        }
    }
}

/// Every thread adds once.
#[kernel]
pub fn add_beside_the_host(common: &Common) {
    common.started.release(1);
    common.host_is_busy.wait();
    common.add();
}

/// Every thread adds once, under a system-scope lock.
#[kernel]
pub fn add_at_system_scope(totals: &Mutex<Totals, TicketLock<System>>) {
    totals.with(add);
}

/// Broken: the first lane of each wave adds under the bare steps of a lock, which have no fences.
#[kernel]
pub fn add_without_fences(lock: &TicketLock<System>, total: &Plain<u64>) {
    wave::leader(|_| {
        let (mut ticket, mut answer) = lock.join();
        while answer != Poll::Ready(()) {
            wave::sleep(100);
            answer = lock.poll(&mut ticket);
        }
        // SAFETY: the ticket holds the lock, and the simulator is meant to find the race.
        unsafe {
            total.add(1);
            lock.release(ticket);
        }
    });
}
