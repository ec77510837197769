//! The cases. Each module launches the kernels of its namesake in `tests/kernels`.

use crate::case::Case;

mod atomics;
mod broken;
mod combining;
mod counting;
mod divergence;
mod geometry;
mod misuse;
mod sharing;
mod steps;
mod values;
mod workgroups;

/// In the order of the results.
const MODULES: &[&[Case]] = &[
    counting::CASES,
    divergence::CASES,
    values::CASES,
    steps::CASES,
    workgroups::CASES,
    combining::CASES,
    misuse::CASES,
    sharing::CASES,
    geometry::CASES,
    atomics::CASES,
    broken::CASES,
];

pub(crate) fn all() -> impl Iterator<Item = &'static Case> {
    MODULES.iter().copied().flatten()
}
