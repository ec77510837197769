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
