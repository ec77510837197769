//! Events, and the sequence lock that one of them is made of.

use core::mem::replace;

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::collections::{Arrivals, EventCount, Handoff, SeqLock};
use wavelock::grid::{self, StrideMut};
use wavelock::{kernel, wait};

use crate::history::play;
use crate::{Large, Op, Payload, Plain, Record, report};

/// Split-K: each thread adds `amount` to its part of a tile, and the last to do so adds the parts to
/// the tile's total. If there are `counts`, it is broken: they stand in for `arrivals`, with no fence.
#[kernel]
pub fn split_k(
    arrivals: &[Arrivals],
    counts: &[Atomic<u32>],
    parts: &[Plain<u64>],
    totals: &[Plain<u64>],
    amount: u64,
) {
    let (me, tiles) = (grid::thread_index() as u32, totals.len() as u32);
    let tile = me % tiles;
    let expected = (parts.len() as u32 - tile).div_ceil(tiles);
    // SAFETY: a part is its thread's until that has arrived.
    unsafe { parts[me as usize].add(amount + u64::from(me)) };
    let is_last = match counts.get(tile as usize) {
        Some(count) => count.fetch_add(1, Relaxed) + 1 == expected,
        None => arrivals[tile as usize].arrive(expected),
    };
    if is_last {
        for part in (0..expected).map(|k| &parts[(tile + k * tiles) as usize]) {
            // SAFETY: the others have arrived, unless the simulator is meant to find a race.
            unsafe { totals[tile as usize].add(part.read()) };
        }
    }
}

/// The threads form stages of `width`. Each waits for all of the stage before, and adds 1 and the
/// cell opposite it there to its own.
#[kernel]
pub fn run_in_stages(done: &[EventCount], cells: &[Plain<u64>], width: u32, round: u32) {
    let me = grid::thread_index() as u32;
    let stage = (me / width) as usize;
    let opposite = (me - me % width).checked_sub(1 + me % width);
    let target = opposite.map_or(0, |_| width);
    // SAFETY: a cell is its thread's until that has been counted.
    done[stage].wait_then(round, target, || unsafe {
        let before = opposite.map_or(0, |thread| cells[thread as usize].read());
        cells[me as usize].add(before + 1);
        done[stage + 1].add(round, 1);
    });
}

/// Chained scans, side by side: each thread adds its input to the sum of the thread `chains` before
/// it. It reports that sum if the sender's plain copy of it agrees.
#[kernel]
pub fn chained_scans(
    input: &[u32],
    sums: &[Handoff<Large>],
    copies: &[Plain<u64>],
    output: StrideMut<'_, u32>,
    round: u32,
) {
    let (me, chains) = (grid::thread_index(), sums.len() - input.len());
    if me < chains {
        sums[me].send(round, Large::new(0));
    }
    // SAFETY: a copy is written before its sum is sent.
    let before = sums[me].wait_then(round, |before| unsafe {
        let (before, copy) = (before.value(), copies[me].read());
        let sum = before + input[me];
        *copies[me + chains].get() = sum.into();
        sums[me + chains].send(round, Large::new(sum));
        Some(before).filter(|&before| u64::from(before) == copy)
    });
    report(output, before.unwrap_or(Record::DAMAGED));
}

/// A `Get` reads the lock at its key, and any other call replaces the value.
#[kernel]
pub fn seq_lock_calls(
    locks: &[SeqLock<Large>],
    records: StrideMut<'_, Record>,
    clock: &Atomic<u32>,
    notes: &[Plain<u64>],
) {
    play(records, clock, notes, |record| {
        let (lock, new) = (&locks[record.key as usize], Large::new(record.value));
        match record.op {
            Op::Get => lock.read().value(),
            _ => lock.update(|old| replace(old, new)).value(),
        }
    });
}

/// Broken: a sequence lock with a plain value and no fences. The first thread adds 1 to both halves,
/// and each reports whether it has read them equal.
#[kernel]
pub fn read_without_fences(
    version: &Atomic<u32>,
    halves: &[Plain<u64>; 2],
    agreed: StrideMut<'_, bool>,
) {
    if grid::thread_index() == 0 {
        version.store(1, Relaxed);
        // SAFETY: none; the simulator is meant to find the race.
        halves.iter().for_each(|half| unsafe { half.add(1) });
        version.store(2, Relaxed);
    }
    let try_read = || {
        let before = version.load(Relaxed);
        // SAFETY: the same.
        let agree = unsafe { halves[0].read() == halves[1].read() };
        (before != 1 && version.load(Relaxed) == before).then_some(agree)
    };
    report(agreed, wait::until(try_read, |agree| agree));
}
