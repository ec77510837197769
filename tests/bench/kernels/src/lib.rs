//! Our side of the benchmark. Every kernel, here and in `peers/`, takes the same arguments.

#![no_std]

#[macro_use]
mod run;
mod mutex;
mod toolbox;
pub mod work;

/// Writes zeros over `cells`.
#[wavelock::kernel]
pub fn touch(cells: wavelock::grid::StrideMut<'_, u64>) {
    cells.for_each(|(_, word)| *word = 0);
}
