//! The cases. Each module launches the kernels of its namesake in `tests/suite/kernels`.

use crate::case::Case;

mod atomics;
mod barrier;
mod broken;
mod combining;
mod condvar;
mod counting;
mod deadline;
mod divergence;
mod event;
mod geometry;
mod hash_map;
mod math;
mod misuse;
mod panics;
mod pool;
mod queue;
mod rwlock;
mod scans;
mod semaphore;
mod serving;
mod several;
mod sharing;
mod steps;
mod stopping;
mod system;
mod together;
mod transitive;
mod values;
mod work_queue;
mod workgroups;

/// In the order of the results.
const MODULES: &[&[Case]] = &[
    counting::CASES,
    divergence::CASES,
    values::CASES,
    together::CASES,
    steps::CASES,
    workgroups::CASES,
    transitive::CASES,
    combining::CASES,
    serving::CASES,
    misuse::CASES,
    panics::CASES,
    several::CASES,
    rwlock::CASES,
    semaphore::CASES,
    barrier::CASES,
    condvar::CASES,
    deadline::CASES,
    stopping::CASES,
    system::CASES,
    queue::CASES,
    work_queue::CASES,
    pool::CASES,
    hash_map::HISTORIES,
    hash_map::CASES,
    event::CASES,
    sharing::CASES,
    geometry::CASES,
    scans::CASES,
    math::CASES,
    atomics::CASES,
    broken::CASES,
];

pub(crate) fn all() -> impl Iterator<Item = &'static Case> {
    MODULES.iter().copied().flatten()
}
