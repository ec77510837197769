//! Primitives at system scope, which host threads use while the kernel does.

use std::thread;

use anyhow::Result;
use contention::system::{self as kernels, Common};
use wavelock::{Latch, Mutex, RwLock, Semaphore};

use crate::case::{Case, Symptom};
use crate::trial::{Tally, Trial};

pub(super) const CASES: &[Case] = &[
    case!(
        system_locks_shared_with_the_host,
        "host threads and a kernel add under the same locks"
    )
    .hardware_shapes(shapes![132 x 256]),
    case!(
        system_mutex_in_device_memory,
        "every thread adds under a system-scope lock"
    ),
    case!(
        broken_system_lock_without_fences,
        "the bare steps of a system-scope lock"
    )
    .must_find(Symptom::Race),
];

const HOST_THREADS: usize = 2;
const HOST_ADDITIONS: usize = 100;

/// Where the link to the host has no atomics, `shared` refuses, and the case is skipped with that.
fn system_locks_shared_with_the_host(trial: &Trial) -> Result<Tally> {
    let shared = trial.shared(Common {
        mutex: Mutex::default(),
        rwlock: RwLock::default(),
        started: Semaphore::new(0),
        host_is_busy: Latch::new(HOST_THREADS as u32),
    })?;
    let common: &Common = &shared;
    thread::scope(|scope| {
        for _ in 0..HOST_THREADS {
            scope.spawn(|| {
                common.started.with(|| common.host_is_busy.count_down(1));
                (0..HOST_ADDITIONS).for_each(|_| common.add());
            });
        }
        let launched = trial.launch(kernels::add_beside_the_host(shared.remote()));
        // If the kernel never started, the threads still have to end.
        common.started.release(1);
        launched
    })?;
    let expected = [(trial.threads() + HOST_THREADS * HOST_ADDITIONS) as u64; 3];
    Ok(
        Tally::matching(expected, common.mutex.with(|totals| *totals)).and(Tally::matching(
            expected,
            common.rwlock.read(|totals| *totals),
        )),
    )
}

fn system_mutex_in_device_memory(trial: &Trial) -> Result<Tally> {
    let totals = trial.zeroed_object()?;
    trial.launch(kernels::add_at_system_scope(&totals))?;
    Ok(Tally::matching(
        [trial.threads() as u64; 3],
        totals.read()?.into_inner(),
    ))
}

fn broken_system_lock_without_fences(trial: &Trial) -> Result<Tally> {
    let (lock, total) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch(kernels::add_without_fences(&lock, &total))?;
    Ok(Tally::new(trial.waves(), total.read()?.into_inner()))
}
