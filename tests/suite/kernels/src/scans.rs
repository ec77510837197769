//! Shuffles, reductions and scans.

use wavelock::grid::{self, StrideMut};
use wavelock::{DeviceData, kernel, wave, workgroup};

use crate::report;

/// The map `x * a + b`, as `[a, b]`.
pub type Affine = [u32; 2];

/// The start of every exclusive scan. It is no identity, so it shows if it is used twice.
pub const INITIAL: Affine = [7, 11];

/// One map and then another: associative, and not commutative.
#[inline(always)]
pub fn then([a, b]: Affine, [c, d]: Affine) -> Affine {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
}

/// The threads whose input is odd combine it in each way, and read the lane that it names.
#[kernel]
pub fn scan_waves(input: &[Affine], results: StrideMut<'_, [Affine; 4]>) {
    let mine = input[grid::thread_index()];
    if mine[0] % 2 == 1 {
        let all = [
            wave::reduce(mine, then),
            wave::inclusive_scan(mine, then),
            wave::exclusive_scan(mine, INITIAL, then),
            wave::shuffle(mine, mine[1]),
        ];
        report(results, all);
    }
}

/// The same threads reduce by each operation for which NVIDIA has an instruction, and by one that
/// only looks like it.
#[kernel]
pub fn reduce_integers(input: &[Affine], results: StrideMut<'_, [u32; 10]>) {
    let [odd, mine] = input[grid::thread_index()];
    if odd % 2 == 1 {
        let all = [
            wave::reduce(mine, u32::wrapping_add),
            wave::reduce(mine | odd | odd << 9 | odd >> 9, |a, b| a & b),
            wave::reduce(mine & odd & odd << 9 & odd >> 9, |a, b| a | b),
            wave::reduce(mine, |a, b| a ^ b),
            wave::reduce(mine, u32::min),
            wave::reduce(mine, u32::max),
            wave::reduce(mine as i32, i32::min) as u32,
            wave::reduce(mine as i32, i32::max) as u32,
            wave::reduce(mine >> 3, u32::saturating_add),
            wave::exclusive_scan(mine, INITIAL[0], u32::wrapping_add),
        ];
        report(results, all);
    }
}

/// Every thread combines its input in each way, with no barrier between the calls.
#[kernel]
pub fn scan_workgroups(input: &[Affine], results: StrideMut<'_, [Affine; 4]>) {
    let mine = input[grid::thread_index()];
    let all = [
        workgroup::reduce(mine, then),
        workgroup::inclusive_scan(mine, then),
        workgroup::exclusive_scan(mine, INITIAL, then),
        [
            workgroup::reduce(mine[1], u32::wrapping_add),
            workgroup::exclusive_scan(mine[1], INITIAL[0], u32::wrapping_add),
        ],
    ];
    report(results, all);
}

/// The end of a segmented sum. Two of its words are all padding.
#[derive(Clone, Copy, Debug, PartialEq, DeviceData)]
#[repr(C)]
pub struct Segment {
    has_start: bool,
    sum: u64,
    last: u8,
}

impl Segment {
    /// That of one thread.
    #[inline(always)]
    pub fn of(thread: usize) -> Self {
        Self {
            has_start: thread.is_multiple_of(23),
            sum: thread as u64,
            last: thread as u8,
        }
    }

    /// Associative.
    #[inline(always)]
    pub fn join(self, next: Self) -> Self {
        if next.has_start {
            return next;
        }
        Self {
            has_start: self.has_start,
            sum: self.sum + next.sum,
            last: next.last,
        }
    }
}

/// Joins the segments of a workgroup's threads, and copies the results whole.
#[kernel]
pub fn reduce_padded(results: StrideMut<'_, [Segment; 2]>) {
    let mine = Segment::of(workgroup::thread_index());
    let both = [
        workgroup::reduce(mine, Segment::join),
        workgroup::inclusive_scan(mine, Segment::join),
    ];
    report(results, both);
}

/// The last thread of each workgroup returns, which it must not.
#[kernel]
pub fn reduce_without_one(results: StrideMut<'_, bool>) {
    if workgroup::thread_index() + 1 < workgroup::size() {
        report(results, workgroup::reduce(true, |a, b| a & b));
    }
}

/// Sums with a function that panics on overflow, and marks each thread that gets a result.
#[kernel]
pub fn reduce_checked(input: &[u32], results: StrideMut<'_, u32>) {
    let add = |a: u32, b| a.checked_add(b).unwrap();
    report(results, wave::reduce(input[grid::thread_index()], add) | 1);
}
