//! Readers and writers.

use core::time::Duration;

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::scope::Workgroup;
use wavelock::{Barrier, DeviceData, RwLock, grid, kernel, wave, workgroup};

use crate::{Plain, scatter};

/// Words that every write keeps equal.
pub type Words = [u64; 4];

/// What the threads did.
#[derive(Debug, DeviceData)]
#[repr(C)]
pub struct Log {
    /// Reads that found the words equal.
    pub whole: Atomic<u64>,
    /// Writes.
    pub written: Atomic<u64>,
    /// Calls that did neither.
    pub gave_up: Atomic<u64>,
}

/// How many calls each thread makes.
pub const ROUNDS: u32 = 3;

#[inline(always)]
fn is_whole(words: &Words) -> bool {
    words[0] == words[1] && words[1] == words[2] && words[2] == words[3]
}

#[inline(always)]
fn bump(words: &mut Words) {
    *words = [words[0] + 1, words[1] + 1, words[2] + 1, words[3] + 1];
}

/// In each round one thread in 16 writes to one of the locks, and the rest read.
#[kernel]
pub fn read_mostly(locks: &[RwLock<Words>], log: &Log) {
    for round in 0..ROUNDS {
        let lock = &locks[scatter(grid::thread_index(), round, locks.len())];
        if scatter(grid::thread_index(), ROUNDS + round, 16) == 0 {
            lock.write(bump);
            log.written.fetch_add(1, Relaxed);
        } else if lock.read(is_whole) {
            log.whole.fetch_add(1, Relaxed);
        }
    }
}

/// In each round each wave makes one of the six calls.
#[kernel]
pub fn every_rwlock_call(lock: &RwLock<Words>, log: &Log) {
    for round in 0..ROUNDS {
        let wave = wave::broadcast(grid::thread_index());
        let patience = Duration::from_micros(scatter(wave, ROUNDS + round, 16) as u64);
        let write = |words: &mut Words| {
            bump(words);
            Some(&log.written)
        };
        let read = |words: &Words| is_whole(words).then_some(&log.whole);
        let outcome = match scatter(wave, round, 6) {
            // Nothing but the reader's release waits for the loads of this copy.
            0 => Some(read(&lock.read(|words| *words))),
            1 => lock.try_read(read),
            2 => lock.read_timeout(patience, read).ok(),
            3 => Some(lock.write(write)),
            4 => lock.try_write(write),
            _ => lock.write_timeout(patience, write).ok(),
        };
        if let Some(count) = outcome.unwrap_or(Some(&log.gave_up)) {
            count.fetch_add(1, Relaxed);
        }
    }
}

/// No reader leaves until all those of its workgroup are inside.
#[kernel]
pub fn read_together(lock: &RwLock<Words>, log: &Log, #[lds] inside: &Barrier<Workgroup>) {
    lock.read(|_| inside.arrive_and_wait());
    log.whole.fetch_add(1, Relaxed);
}

/// The threads of a workgroup read over and over, until the first has got in to write.
#[kernel]
pub fn write_among_readers(log: &Log, #[lds] written: &RwLock<u32, Workgroup>) {
    workgroup::leader(|_| {
        // Lets the readers get going.
        wave::sleep(5_000);
        written.write(|written| *written = 1);
    });
    while written.read(|written| *written == 0) {}
    log.whole.fetch_add(1, Relaxed);
}

/// Broken: the first lane of each wave adds 1 as a reader.
#[kernel]
pub fn write_as_a_reader(total: &RwLock<Plain<u64>>) {
    // SAFETY: the simulator is meant to find this race.
    wave::leader(|_| total.read(|total| unsafe { total.add(1) }));
}
