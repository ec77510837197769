//! Kernels that share plain slices, in device memory and in LDS.

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::grid::{self, StrideMut};
use wavelock::raw::TicketLock;
use wavelock::scope::Workgroup;
use wavelock::{GridBarrier, LockTable, LockedSlice, SharedSlice, Tile, kernel, workgroup};

/// Copies row `from[i]` of `rows` to row `i` of `out`.
#[kernel]
pub fn gather_rows(from: &[u32], rows: SharedSlice<'_, [u32; 16]>, out: SharedSlice<'_, u32>) {
    for i in grid::stride(from.len()) {
        // SAFETY: nobody writes `rows`, and each `i` has its own part of `out`.
        unsafe {
            let row = rows.read(from[i] as usize);
            out.slice_mut(16 * i..16 * (i + 1)).copy_from_slice(&row);
        }
    }
}

/// The line on which that reads a row.
pub const GATHER_LINE: u32 = line!() - 7;

/// Counts each key under a lock, which is the right one only if `skew` is 0.
///
/// # Safety
/// Any other `skew` is a data race, for the simulator to find.
#[kernel]
pub unsafe fn count_by_key(
    keys: &[u32],
    table: &LockTable<64>,
    counts: SharedSlice<'_, u32>,
    skew: usize,
) {
    for i in grid::stride(keys.len()) {
        let key = keys[i] as usize;
        // SAFETY: without a skew, whoever counts this key holds its lock.
        table.with(key + skew * i, || unsafe { *counts.ptr(key) += 1 });
    }
}

/// Counts each move in its source, and then moves one unit from there to its target.
#[kernel]
pub fn move_units(moves: &[[u32; 2]], cells: LockedSlice<'_, [i32; 2], 4>) {
    for i in grid::stride(moves.len()) {
        let [from, to] = moves[i].map(|cell| cell as usize);
        cells.with(from, |[_, seen]| *seen += 1);
        let _ = cells.with_all([from, to], |[from, to]| {
            from[0] -= 1;
            to[0] += 1;
        });
    }
}

/// Sums the `input` from each thread's index on, a tile at a time.
#[inline(always)]
fn suffix_sum(input: &[u32], tile: &mut Tile<'_, u32>) -> u32 {
    let (mut sum, size) = (0, tile.len());
    for (number, chunk) in input.chunks(size).enumerate() {
        let near = tile.fill(chunk.len(), |i| chunk[i]);
        let skipped = grid::thread_index().saturating_sub(number * size);
        sum += near.iter().skip(skipped).sum::<u32>();
    }
    sum
}

/// Stores the sums of the suffixes of `input`, one for each thread.
#[kernel]
pub fn suffix_sums(
    input: &[u32],
    out: StrideMut<'_, u32>,
    #[lds(len = 64)] mut tile: Tile<'_, u32>,
) {
    let sum = suffix_sum(input, &mut tile);
    out.for_each(|(_, out)| *out = sum);
}

/// Likewise, with a tile whose size the host chooses.
#[kernel]
pub fn suffix_sums_in(#[lds] mut tile: Tile<'_, u32>, input: &[u32], out: StrideMut<'_, u32>) {
    let sum = suffix_sum(input, &mut tile);
    out.for_each(|(_, out)| *out = sum);
}

/// Fills a tile twice. The threads from `first_absent` on wait at plain barriers instead of the
/// second time, and go on reading.
#[kernel]
pub fn refill_without(
    first_absent: usize,
    out: &Atomic<u32>,
    #[lds(len = 256)] mut tile: Tile<'_, u32>,
) {
    let near = tile.fill(256, |_| 1);
    if workgroup::thread_index() < first_absent {
        out.fetch_max(tile.fill(256, |_| 2)[0] - 1, Relaxed);
    } else {
        workgroup::barrier();
        workgroup::barrier();
        out.fetch_max(near[0], Relaxed);
    }
}

/// Has every thread add to each element of each kind of LDS, and stores their sums.
#[kernel]
pub fn every_kind_of_lds(
    out: StrideMut<'_, [u64; 5]>,
    #[lds] bytes: SharedSlice<'_, u8>,
    #[lds] single: &Atomic<u32, Workgroup>,
    #[lds] wide: &[Atomic<u64, Workgroup>],
    #[lds(len = 3)] fixed: &[Atomic<u32, Workgroup>],
    #[lds] locked: LockedSlice<'_, u16, 2, TicketLock<Workgroup>>,
) {
    for i in workgroup::stride(bytes.len()) {
        // SAFETY: each thread has its own indices.
        unsafe { bytes.write(i, bytes.read(i) + 1) };
    }
    single.fetch_add(2, Relaxed);
    wide.iter().for_each(|each| _ = each.fetch_add(3, Relaxed));
    fixed.iter().for_each(|each| _ = each.fetch_add(4, Relaxed));
    (0..locked.len()).for_each(|i| locked.with(i, |each| *each += 5));
    workgroup::barrier();
    // SAFETY: nobody writes after the barrier.
    let bytes = unsafe { bytes.slice(0..bytes.len()) };
    for (_, out) in out {
        *out = [
            bytes.iter().map(|&each| u64::from(each)).sum(),
            single.load(Relaxed).into(),
            wide.iter().map(|each| each.load(Relaxed)).sum(),
            fixed.iter().map(|each| u64::from(each.load(Relaxed))).sum(),
            (0..locked.len())
                .map(|i| locked.with(i, |each| u64::from(*each)))
                .sum(),
        ];
    }
}

/// Waits for the whole grid, each workgroup of which has some LDS.
#[kernel]
pub fn gather_with_lds(barrier: &GridBarrier, #[lds] _room: SharedSlice<'_, u8>) {
    barrier.wait();
}
