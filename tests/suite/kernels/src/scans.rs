//! Shuffles, reductions and scans.

use wavelock::grid::{self, StrideMut};
use wavelock::{kernel, wave, workgroup};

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
