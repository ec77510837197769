//! Locks that a workgroup holds or keeps in LDS, and data that a cache could serve stale.

use std::iter;

use anyhow::{Result, ensure};
use contention::Lock;
use contention::workgroups::{self as kernels, BINS, ROUNDS};
use wavelock::raw::TicketLock;
use wavelock_host::{Call, Remote, Shape};

use crate::case::Case;
use crate::trial::{Tally, Trial, unlocked};

pub(super) const CASES: &[Case] = &[
    case!(
        with_workgroup<_>,
        "every wave works under its leader's hold"
    )
    .shapes(shapes![6 x 200, 4 x 1, 2 x 1024]),
    case!(
        leader_locks_for_all_waves,
        "four waves or more read the data, and add without waiting"
    )
    .lock::<TicketLock>()
    .shapes(FOUR_WAVES),
    case!(
        lock_in_lds<_>,
        "a workgroup-scope lock and its counter live in LDS"
    )
    .shapes(shapes![3 x 200, 1 x 1024]),
    case!(
        workgroup_barrier_publishes,
        "each thread reads what another wave wrote"
    )
    .shapes(FOUR_WAVES),
    case!(
        no_scalar_load_beside_lock,
        "data next to its lock is not read with s_load"
    )
    .lock::<TicketLock>(),
    case!(
        no_scalar_load_in_another_static,
        "nor is data in another static"
    )
    .lock::<TicketLock>(),
    case!(
        no_scalar_load_under_lds_lock,
        "nor is global data under a lock in LDS"
    )
    .lock::<TicketLock>()
    .shapes(FOUR_WAVES),
];

const FOUR_WAVES: &[Shape] = shapes![6 x 256];

fn with_workgroup<L: Lock>(trial: &Trial) -> Result<Tally> {
    let bins = trial.zeroed_object()?;
    trial.launch(kernels::fill_bins_together::<L>(&bins))?;
    Ok(Tally::matching(
        [trial.workgroups() as u32; BINS],
        unlocked(bins.read()?)?,
    ))
}

fn leader_locks_for_all_waves(trial: &Trial) -> Result<Tally> {
    let (total, mut seen) = (trial.zeroed_object()?, trial.per_thread()?);
    trial.launch(kernels::read_under_one_hold(&total, &mut seen))?;
    no_scalar_loads(trial)?;
    let (seen, block) = (seen.read()?, trial.block());
    let leaders = || seen.iter().step_by(block);
    let agree = Tally::matching(
        leaders().flat_map(|seen| iter::repeat_n(seen, block)),
        &seen,
    );
    let mut holds: Vec<_> = leaders().flatten().copied().collect();
    holds.push(unlocked(total.read()?)?);
    holds.sort_unstable();
    let totals = (0..=(ROUNDS * trial.threads()) as u64).step_by(block);
    Ok(agree.and(Tally::matching(totals, holds)))
}

fn lock_in_lds<L: Lock>(trial: &Trial) -> Result<Tally> {
    let mut seen = trial.per_thread()?;
    trial.launch(kernels::count_in_lds::<L>(&mut seen))?;
    let expected = iter::repeat_n(trial.block() as u64, trial.threads());
    Ok(Tally::matching(expected, seen.read()?))
}

fn workgroup_barrier_publishes(trial: &Trial) -> Result<Tally> {
    let (slots, mut seen) = (trial.per_thread()?, trial.per_thread()?);
    trial.launch(kernels::swap_across_barrier(&slots, &mut seen))?;
    let firsts = (0..trial.threads()).step_by(trial.block());
    let mirrors = firsts.flat_map(|first| trial.workgroup_of(first).rev());
    let written = |thread| [0, 1].map(|round| (thread * ROUNDS + round) as u64);
    Ok(Tally::matching(mirrors.map(written), seen.read()?))
}

fn no_scalar_loads(trial: &Trial) -> Result<()> {
    let loads = trial.counts().scalar_data_loads;
    ensure!(loads == 0, "{loads} loads went through the scalar cache");
    Ok(())
}

/// The counts that the leaders of waves saw must be consecutive. A static keeps its value from
/// launch to launch, so they may start anywhere.
fn consecutive(waves: usize, seen: &[u64]) -> Tally {
    let first = seen.iter().min().unwrap_or(&0);
    let counts = seen.iter().filter(|&&count| count != u64::MAX);
    Tally::permutation(waves, counts.map(|count| count - first).collect())
}

fn count_in_static(
    trial: &Trial,
    kernel: impl FnOnce(&mut Remote<[u64]>) -> Call<'_>,
) -> Result<Tally> {
    let mut seen = trial.per_thread()?;
    trial.launch(kernel(&mut seen))?;
    no_scalar_loads(trial)?;
    Ok(consecutive(trial.waves(), &seen.read()?))
}

fn no_scalar_load_beside_lock(trial: &Trial) -> Result<Tally> {
    count_in_static(trial, |seen| kernels::count_beside_lock(seen))
}

fn no_scalar_load_in_another_static(trial: &Trial) -> Result<Tally> {
    count_in_static(trial, |seen| kernels::count_in_another_static(seen))
}

fn no_scalar_load_under_lds_lock(trial: &Trial) -> Result<Tally> {
    let (totals, mut seen) = (trial.array(trial.workgroups())?, trial.per_thread()?);
    trial.launch(kernels::count_under_lds_lock(&totals, &mut seen))?;
    no_scalar_loads(trial)?;
    let (seen, waves) = (seen.read()?, trial.waves() / trial.workgroups());
    Ok(seen
        .chunks(trial.block())
        .map(|seen| consecutive(waves, seen))
        .sum())
}
