//! The proof that the simulator can tell: broken locks that it must catch, each after the correct
//! twin that it must pass.

use anyhow::Result;
use contention::broken::{self as kernels, Counter};
use wavelock_host::{Backend, Call, Error, Hang, Remote, Shape};

use crate::case::{Case, Symptom, Symptom::Race};
use crate::trial::{Tally, Trial, require};

const OWN_WAVE: Symptom = Symptom::Hang(Hang::OwnWave);
/// The processors on which a workgroup has one first-level cache.
const CDNA: &[&str] = &["gfx90a", "gfx942", "gfx950", "gfx9-4-generic"];
const FOUR_WAVES: &[Shape] = shapes![6 x 256];
const TWO_WAVES: &[Shape] = shapes![2 x 33];

/// A case in which each of `$adders` adds 1 with the kernel `$kernel`.
macro_rules! row {
    ($prefix:ident $kernel:ident, $adders:ident, $about:literal) => {
        Case::new(
            concat!(stringify!($prefix), "_", stringify!($kernel)),
            $about,
            |trial| add(trial, trial.$adders(), |counter| kernels::$kernel(counter)),
        )
        .simulator_only()
    };
}

#[rustfmt::skip]
pub(super) const CASES: &[Case] = &[
    case!(no_lock_loses_counts, "control: without a lock, additions are lost"),

    row!(correct fenced_lock, waves, "a swap lock with both fences"),
    row!(broken no_lock, threads, "control: no lock at all").must_find(Race),
    row!(broken no_acquire, waves, "control: the lock has no acquire").must_find(Race),
    row!(broken no_release, waves, "control: the unlock has no release").must_find(Race),
    row!(broken scalar_load, waves, "control: the data is read with s_load").must_find(Race),

    case!(correct_narrow_scope, "a workgroup-scope lock in one workgroup").shapes(shapes![1 x 256]).simulator_only(),
    row!(broken narrow_scope, waves, "control: the same lock among workgroups").must_find(Race),

    row!(correct every_wave_acquires, workgroups, "a leader locks, and a fenced barrier follows").shapes(FOUR_WAVES),
    row!(broken only_leader_acquires, workgroups, "control, on RDNA: the barrier has no acquire").shapes(FOUR_WAVES)
        .must_find_except_on(Race, CDNA),

    row!(correct textbook_lock_in_turn, threads, "the textbook lock, a lane at a time").shapes(TWO_WAVES),
    row!(broken textbook_lock, threads, "control: lock, work and unlock, in every lane").shapes(TWO_WAVES).must_find(OWN_WAVE),

    row!(correct retry_until_all_done, threads, "a retry loop that the lanes leave together").shapes(TWO_WAVES),
    row!(broken textbook_retry, threads, "control: the work is inside the retry loop").shapes(TWO_WAVES).must_find(OWN_WAVE),

    case!(correct_resident_grid_barrier, "a grid barrier among resident workgroups").simulator_only(),
    case!(broken_oversubscribed_grid_barrier, "control: the same with more workgroups than fit").shapes(shapes![600 x 1])
        .must_find(Symptom::Hang(Hang::NotResident)),
];

fn add(
    trial: &Trial,
    adders: usize,
    kernel: impl FnOnce(&Remote<Counter>) -> Call<'_>,
) -> Result<Tally> {
    let counter = trial.zeroed_object()?;
    trial.launch(kernel(&counter))?;
    Ok(Tally::new(adders, counter.read()?.total.into_inner()))
}

fn no_lock_loses_counts(trial: &Trial) -> Result<Tally> {
    let runs_races = trial.rig.is_hardware() || trial.rig.backend() == Backend::Sim;
    require(
        runs_races,
        "the HIP stand-in takes a race for a failed launch",
    )?;
    require(
        trial.block() > 1,
        "only lanes of one wave are sure to collide",
    )?;
    let counter = trial.zeroed_object()?;
    match trial.launch(kernels::no_lock(&counter)) {
        Err(Error::Findings(found)) if found.iter().all(|race| Race.covers(race.kind)) => {}
        result => result?,
    }
    let counted = Tally::new(trial.threads(), counter.read()?.total.into_inner());
    Ok(Tally::control(counted, "were counted"))
}

fn correct_narrow_scope(trial: &Trial) -> Result<Tally> {
    require(trial.workgroups() == 1, "it is correct only with --grid 1")?;
    add(trial, trial.waves(), |counter| {
        kernels::narrow_scope(counter)
    })
}

fn correct_resident_grid_barrier(trial: &Trial) -> Result<Tally> {
    let (module, block) = (trial.rig.module(), trial.block() as u32);
    let limit = module.max_resident_workgroups("hand_written_grid_barrier", block)?;
    let why = format!("only {limit} workgroups are resident at once");
    require(trial.workgroups() <= limit as usize, &why)?;
    broken_oversubscribed_grid_barrier(trial)
}

fn broken_oversubscribed_grid_barrier(trial: &Trial) -> Result<Tally> {
    let (arrived, passed) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch(kernels::hand_written_grid_barrier(&arrived, &passed))?;
    Ok(Tally::new(trial.threads(), passed.read()?.into_inner()))
}
