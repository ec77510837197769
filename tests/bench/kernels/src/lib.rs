//! Our side of the benchmark. The contenders in a workload, here and in `peers/`, take the same
//! arguments.

#![no_std]

#[macro_use]
mod run;
pub mod collections;
pub mod collectives;
mod keyed;
mod mutex;
mod toolbox;
pub mod work;

/// Writes zeros over `cells`.
#[wavelock::kernel]
pub fn touch(cells: wavelock::grid::StrideMut<'_, u64>) {
    cells.for_each(|(_, word)| *word = 0);
}

/// Adds one of `steps` to the total, which is next to no work.
#[wavelock::kernel]
pub fn tick(total: &wavelock::atomic::Atomic<u32>, steps: &[u32], index: usize) {
    total.fetch_add(steps[index], wavelock::atomic::Ordering::Relaxed);
}
