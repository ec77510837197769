//! Waiters that give up, and waiters that the host stops.

use core::{mem, time::Duration};

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::raw::ArrayQueueLock;
use wavelock::{
    Barrier, DeviceData, Latch, Mutex, OnceLock, RwLock, Semaphore, grid, kernel, wave,
};

use crate::scatter;

for_each_lock! {
    /// Each wave adds 1 in each lane: patiently, or with one timeout, or with one for each lane.
    pub fn add_or_give_up(total: &Mutex<u64, L>, gave_up: &Atomic<u64>) {
        let micros = match scatter(wave::broadcast(grid::thread_index()), 0, 4) {
            0 => return total.with(|total| *total += 1),
            1 => wave::lane(),
            _ => 20,
        };
        let added = total.with_timeout(Duration::from_micros(micros.into()), |total| *total += 1);
        gave_up.fetch_add(added.is_err().into(), Relaxed);
    }
}

/// Things to wait for that never happen.
#[derive(Debug, DeviceData)]
#[repr(C)]
pub struct Never {
    semaphore: Semaphore,
    latch: Latch,
    barrier: Barrier,
    cell: OnceLock<u32>,
    flag: Atomic<u32>,
}

impl Never {
    /// For a grid of `threads`.
    pub fn new(threads: u32) -> Self {
        Self {
            semaphore: Semaphore::new(0),
            latch: Latch::new(1),
            barrier: Barrier::new(threads + 1),
            cell: OnceLock::new(),
            flag: Atomic::new(0),
        }
    }
}

/// How many checks each thread makes in `wait_in_vain`.
pub const CHECKS: usize = 10;

/// Makes each timed call in vain, and then takes the locks that it gave up on. Counts what goes so.
#[kernel]
pub fn wait_in_vain(
    never: &Never,
    mutexes: &[Mutex<u32>],
    rwlocks: &[RwLock<u32>],
    micros: u32,
    right: &Atomic<u64>,
) {
    let timeout = Duration::from_micros(micros.into());
    let (mutex, rwlock) = (
        &mutexes[grid::thread_index()],
        &rwlocks[grid::thread_index()],
    );
    let check = |passed: bool| right.fetch_add(passed.into(), Relaxed);
    check(never.semaphore.acquire_timeout(timeout).is_err());
    check(never.latch.wait_timeout(timeout).is_err());
    check(never.barrier.arrive().wait_timeout(timeout).is_err());
    check(never.cell.wait_timeout(timeout).is_err());
    check(never.flag.wait_timeout(0, Relaxed, timeout).is_err());
    check(mutex.with(|_| mutex.with_timeout(timeout, |_| ())).is_err());
    check(
        rwlock
            .write(|_| rwlock.read_timeout(timeout, |_| ()))
            .is_err(),
    );
    check(
        rwlock
            .read(|_| rwlock.write_timeout(timeout, |_| ()))
            .is_err(),
    );
    check(rwlock.try_write(|_| ()).is_some());
    check(wave::solo(|solo| mutex.lock_timeout(solo, timeout).is_ok()));
}

/// Waits at `latch`, for long enough that only the host's request should end it, and counts the
/// threads that run on.
#[kernel]
pub fn wait_to_be_stopped(latch: &Latch, ran_on: &Atomic<u64>) {
    let _ = latch.wait_timeout(Duration::from_secs(10));
    ran_on.fetch_add(1, Relaxed);
}

/// Broken: a waiter gives up by walking away from its ticket.
#[kernel]
pub fn abandon_a_ticket(lock: &ArrayQueueLock) {
    wave::leader(|solo| {
        let ticket = lock.take_ticket(solo);
        match ticket.is_my_turn() {
            true => ticket.wait().signal_next(),
            false => mem::forget(ticket),
        }
        lock.lock(solo).signal_next();
    });
}
