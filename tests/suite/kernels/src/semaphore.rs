//! Semaphores as locks, as limits and as signals.

use core::time::Duration;

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::{BinarySemaphore, DeviceData, Semaphore, grid, kernel, wave, workgroup};

use crate::{Plain, scatter};

/// Every thread adds 1 under a permit.
#[kernel]
pub fn add_with_a_permit(semaphore: &Semaphore, total: &Plain<u64>) {
    // SAFETY: there is one permit, unless the simulator is meant to find a race.
    semaphore.with(|| unsafe { total.add(1) });
}

/// The first lane of each wave adds 1 between `acquire` and `release`; if `broken`, all do.
#[kernel]
pub fn add_between_calls(semaphore: &BinarySemaphore, total: &Plain<u64>, broken: bool) {
    if broken || wave::is_leader() {
        semaphore.acquire();
        // SAFETY: there is one permit.
        unsafe { total.add(1) };
        semaphore.release(1);
    }
}

/// Each wave adds 1 in each lane through one of the calls, and counts the lanes that gave up.
#[kernel]
pub fn every_semaphore_call(
    semaphore: &BinarySemaphore,
    total: &Plain<u64>,
    gave_up: &Atomic<u64>,
) {
    // SAFETY: there is one permit.
    let add = || unsafe { total.add(1) };
    let added = match scatter(wave::broadcast(grid::thread_index()), 0, 4) {
        0 => semaphore.try_with(add).is_some(),
        1 => {
            semaphore.with(add);
            true
        }
        _ => (semaphore.with_timeout(Duration::from_micros(30), add)).is_ok(),
    };
    gave_up.fetch_add(u64::from(!added), Relaxed);
}

/// The threads that are under a permit.
#[derive(Debug, DeviceData)]
#[repr(C)]
pub struct Room {
    /// How many there are.
    pub inside: Atomic<u64>,
    /// The most that there have been.
    pub most: Atomic<u64>,
    /// How many have come and gone.
    pub visits: Atomic<u64>,
}

/// Every thread visits the room under a permit.
#[kernel]
pub fn visit_with_a_permit(semaphore: &Semaphore, room: &Room) {
    semaphore.with(|| {
        let inside = room.inside.fetch_add(1, Relaxed) + 1;
        room.most.fetch_max(inside, Relaxed);
        room.visits.fetch_add(1, Relaxed);
        room.inside.fetch_sub(1, Relaxed);
    });
}

/// Every thread tries once for a permit, and counts it.
#[kernel]
pub fn try_for_a_permit(semaphore: &Semaphore, taken: &Atomic<u64>) {
    taken.fetch_add(semaphore.try_acquire().into(), Relaxed);
}

/// The first thread to come writes 1 and releases a permit for each. All add up what they read.
#[kernel]
pub fn signal_everyone(
    ready: &Semaphore,
    first: &Atomic<u32>,
    news: &Plain<u64>,
    sum: &Atomic<u64>,
) {
    wave::leader(|_| {
        if first.swap(1, Relaxed) == 0 {
            // SAFETY: nobody reads without a permit.
            unsafe { news.add(1) };
            ready.release(grid::size() as u32);
        }
    });
    ready.acquire();
    // SAFETY: the write came before any permit.
    sum.fetch_add(unsafe { news.read() }, Relaxed);
}

/// Within a workgroup, each thread waits at one call for the one *above* it, and notes its place.
#[kernel]
pub fn signal_downwards(turns: &[Semaphore], places: &[Plain<u64>]) {
    let (me, place) = (grid::thread_index(), &places[grid::thread_index()]);
    let is_last = workgroup::thread_index() + 1 == workgroup::size();
    turns[me].release(is_last.into());
    // SAFETY: a thread writes its own place, and then the one below, before it signals that one.
    turns[me].acquire_then(|| unsafe {
        place.add(1);
        if !workgroup::is_leader() {
            places[me - 1].add(place.read());
            turns[me - 1].release(1);
        }
    });
}
