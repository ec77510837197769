//! The kernels that the tests of `wavelock-host` launch.

#![no_std]

pub mod collections;
pub mod mismatched;
pub mod names;
pub mod params;
pub mod platform;
pub mod slices;

use wavelock::atomic::Atomic;
use wavelock::atomic::Ordering::{Acquire, Relaxed, Release};
use wavelock::grid::{self, StrideMut};
use wavelock::raw::{SpinLock, TicketLock};
use wavelock::scope::System;
use wavelock::{DeviceData, GridBarrier, Mutex, kernel, wave, workgroup};

/// Adds each input, times `scale`, to the total.
#[kernel]
pub fn sum(total: &Mutex<u64>, input: &[u32], scale: u32) {
    for i in grid::stride(input.len()) {
        total.with(|total| *total += u64::from(input[i] * scale));
    }
}

/// Copies arguments of every size, which the padding between them must not disturb.
#[kernel]
pub fn echo(a: u8, b: u64, c: i16, d: f32, e: bool, f: f64, out: StrideMut<'_, [u64; 6]>) {
    for (_, out) in out {
        *out = [
            a.into(),
            b,
            c as u64,
            d.to_bits().into(),
            e.into(),
            f.to_bits(),
        ];
    }
}

/// Writes each thread's position in the grid at its flat index.
#[kernel]
pub fn positions(out: StrideMut<'_, [u32; 3]>) {
    for (_, out) in out {
        *out = grid::thread_id();
    }
}

/// Stores `3 * from[i] + salt`, so that a chain of these tells their order.
#[kernel]
pub fn step(from: &[u32], to: StrideMut<'_, u32>, salt: u32) {
    for (i, to) in to {
        *to = from[i].wrapping_mul(3).wrapping_add(salt);
    }
}

/// Counts its launches in a static.
#[kernel]
pub fn count_launches(out: &Atomic<u32>) {
    static LAUNCHES: Atomic<u32> = Atomic::new(0);
    out.store(LAUNCHES.fetch_add(1, Relaxed) + 1, Relaxed);
}

/// Reads `input[index]`, and panics under the lock if there is none.
#[kernel]
pub fn add_at(total: &Mutex<u64>, input: &[u32], index: usize) {
    total.with(|total| *total += u64::from(input[index]));
}

/// The line of that panic.
pub const ADD_AT_LINE: u32 = line!() - 4;

/// Takes a lock that it holds.
#[kernel]
pub fn lock_twice(lock: &SpinLock) {
    workgroup::leader(|solo| {
        lock.lock(solo);
        lock.lock(solo);
    });
}

/// Takes a lock and ends, so that whoever wants it next waits for ever.
#[kernel]
pub fn abandon(total: &Mutex<u64>) {
    workgroup::leader(|solo| core::mem::forget(total.lock(solo)));
}

/// Waits for a flag by hand, and so never looks whether it should stop. Workgroup 1 panics instead.
#[kernel]
pub fn spin_deaf(flag: &Atomic<u32, System>) {
    assert!(workgroup::index() != 1);
    while flag.load(Relaxed) == 0 {
        wave::sleep(1000);
    }
}

/// Workgroup 0 waits for the mutex, and can be stopped. The others spin on the flag, and cannot.
#[kernel]
pub fn half_deaf(total: &Mutex<u64>, flag: &Atomic<u32, System>) {
    if workgroup::index() == 0 {
        total.with(|total| *total += 1);
    }
    while flag.load(Relaxed) == 0 {
        wave::sleep(1000);
    }
}

/// Writes one word from every thread, with no lock.
///
/// # Safety
/// It is a data race, for the simulator to find.
#[kernel]
pub unsafe fn race(word: &Atomic<u32>) {
    // SAFETY: none, on purpose.
    unsafe { *word.as_ptr() += 1 };
}

/// What a kernel and host threads share.
#[derive(Default, DeviceData)]
#[repr(C)]
pub struct Meeting {
    /// Set by the kernel once it runs.
    pub started: Atomic<u32, System>,
    /// Both sides add to it.
    pub total: Mutex<u64, TicketLock<System>>,
}

/// Says that it has started, then adds 1 from each thread.
#[kernel]
pub fn meet(meeting: &Meeting) {
    meeting.started.store(1, Release);
    meeting.total.with(|total| *total += 1);
}

/// Waits until `workgroups` workgroups, of any kernels, have started.
#[kernel]
pub fn roll_call(roll: &Atomic<u32>, workgroups: u32) {
    workgroup::leader(|_| {
        roll.fetch_add(1, Release);
        while roll.load(Acquire) < workgroups {
            wave::sleep(1000);
        }
    });
}

/// Waits for the whole grid.
#[kernel]
pub fn gather(barrier: &GridBarrier) {
    barrier.wait();
}

/// Adds 1 under each lock, or else panics under the first.
#[kernel]
pub fn add_to_each(locks: &[Mutex<u64>], fail: bool) {
    for lock in locks {
        lock.with(|value| {
            assert!(!fail);
            *value += 1;
        });
    }
}
