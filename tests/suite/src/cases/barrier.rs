//! Latches, barriers and the grid barrier.

use anyhow::{Result, bail};
use contention::barrier::{self as kernels, ROUNDS};
use wavelock::atomic::Atomic;
use wavelock::{Barrier, Latch};
use wavelock_host::{Error, Launch, RawCall, Shape};

use crate::case::{Case, Symptom};
use crate::trial::{Tally, Trial, require};

pub(super) const CASES: &[Case] = &[
    case!(
        latch_gathers_the_grid,
        "one workgroup waits for what every thread writes"
    ),
    case!(latch_in_lds, "each lane counts down by a number of its own"),
    case!(
        broken_latch_counted_early,
        "threads count down before they write"
    )
    .must_find(Symptom::Race),
    case!(
        barrier_in_lds,
        "a workgroup keeps in step through a zeroed barrier"
    )
    .shapes(shapes![5 x 97, 2 x 1, 1 x 1024]),
    case!(barrier_across_workgroups, "the grid does").hardware_shapes(RESIDENT),
    case!(
        barrier_for_each_team,
        "the lanes of a wave wait at three barriers"
    )
    .hardware_shapes(RESIDENT),
    case!(
        barrier_goes_on_as_threads_drop,
        "lanes leave in different rounds"
    )
    .shapes(shapes![5 x 97, 6 x 1])
    .hardware_shapes(shapes![132 x 256]),
    case!(
        barrier_completes_as_threads_drop,
        "its completion sees every write, and all see the completion's"
    )
    .shapes(shapes![5 x 97, 6 x 1])
    .hardware_shapes(shapes![132 x 256]),
    case!(
        barrier_counts_stand_ins,
        "lanes arrive for several threads, or for none"
    )
    .hardware_shapes(shapes![132 x 256]),
    case!(
        broken_barrier_arrival_alone,
        "threads read between arriving and waiting"
    )
    .must_find(Symptom::Race),
    case!(
        grid_barrier_drains_every_wave,
        "stores and adds in flight land before it opens"
    )
    .shapes(shapes![5 x 97, 1 x 1, 24 x 1, 3 x 512, 33 x 2, 75 x 3])
    .hardware_shapes(RESIDENT),
    case!(
        grid_barrier_refuses_one_too_many,
        "as many workgroups as fit run, and no more"
    )
    .shapes(shapes![1 x 256])
    .hardware_shapes(shapes![1 x 1024]),
    case!(
        grid_barrier_survives_a_timeout,
        "workgroups give up, and then all meet"
    )
    .shapes(shapes![5 x 97, 75 x 1])
    .hardware_shapes(RESIDENT),
    case!(
        grid_barrier_with_impatient_workgroups,
        "some give up and come back while others arrive"
    )
    .shapes(shapes![75 x 1, 5 x 70])
    .hardware_shapes(RESIDENT),
    case!(
        grid_barrier_too_large_times_out,
        "more workgroups than fit, behind the host's back"
    )
    .shapes(shapes![1 x 512])
    .hardware_shapes(&[]),
    case!(
        grid_barrier_stays_shut_on_a_stop,
        "no thread runs on when its leader is stopped"
    )
    .shapes(shapes![3 x 97])
    .hardware_shapes(shapes![132 x 256]),
    case!(
        broken_grid_barrier_left_out,
        "one barrier a round, where it takes two"
    )
    .must_find(Symptom::Race),
];

/// They fit on an H100 at up to 64 registers a thread.
const RESIDENT: &[Shape] = shapes![1056 x 128, 528 x 256];

fn gather(trial: &Trial, broken: bool) -> Result<Tally> {
    let latch = trial.object(Latch::new(trial.threads().try_into()?))?;
    let (slots, sum) = (trial.per_thread()?, trial.zeroed_object()?);
    trial.launch(kernels::gather(&latch, &slots, &sum, broken))?;
    Ok(Tally::new(trial.threads(), sum.read()?.into_inner()))
}

fn latch_gathers_the_grid(trial: &Trial) -> Result<Tally> {
    gather(trial, false)
}

fn broken_latch_counted_early(trial: &Trial) -> Result<Tally> {
    gather(trial, true)
}

fn latch_in_lds(trial: &Trial) -> Result<Tally> {
    let (slots, sum) = (trial.per_thread()?, trial.zeroed_object()?);
    trial.launch(kernels::meet_at_a_latch(&slots, &sum))?;
    Ok(Tally::new(trial.threads(), sum.read()?.into_inner()))
}

/// Expects each of the `threads` to have counted every round as right.
fn in_step(threads: usize, right: Atomic<u64>) -> Tally {
    Tally::new(threads * ROUNDS as usize, right.into_inner())
}

fn barrier_in_lds(trial: &Trial) -> Result<Tally> {
    let (slots, right) = (trial.per_thread()?, trial.zeroed_object()?);
    trial.launch(kernels::step_in_workgroup(&slots, &right))?;
    Ok(in_step(trial.threads(), right.read()?))
}

fn step_in_teams(trial: &Trial, sizes: &[u32], broken: bool) -> Result<Tally> {
    let (slots, right) = (trial.per_thread()?, trial.zeroed_object()?);
    let barriers = trial.buffer_from(sizes.iter().map(|&size| Barrier::new(size)))?;
    let call = kernels::step_in_teams(&barriers, &slots, &right, broken);
    trial.launch(RawCall::from(call).cooperative())?;
    Ok(in_step(trial.threads(), right.read()?))
}

fn barrier_across_workgroups(trial: &Trial) -> Result<Tally> {
    step_in_teams(trial, &[0], false)
}

fn broken_barrier_arrival_alone(trial: &Trial) -> Result<Tally> {
    step_in_teams(trial, &[0], true)
}

fn drop_out(trial: &Trial, completes: bool) -> Result<Tally> {
    let tally = |count| -> Result<Tally> {
        let (barrier, slots) = (trial.object(Barrier::new(count))?, trial.per_thread()?);
        let (totals, counted) = (trial.zeroed_object()?, trial.zeroed_object()?);
        let right = trial.zeroed_object()?;
        let call = kernels::drop_out(&barrier, &slots, &totals, &counted, &right, completes);
        trial.launch(RawCall::from(call).cooperative())?;
        // Each thread that stays for a round sees all the writes so far.
        let (mut writes, mut expected) = (0, 0);
        for round in 0..ROUNDS {
            let left = (0..trial.threads()).filter(|&thread| kernels::stay(thread) > round);
            let left = left.count();
            writes += left;
            expected += left * writes;
        }
        Ok(Tally::new(expected, right.read()?.into_inner()))
    };
    Ok(tally(0)?.and(tally(trial.threads().try_into()?)?))
}

fn barrier_goes_on_as_threads_drop(trial: &Trial) -> Result<Tally> {
    drop_out(trial, false)
}

fn barrier_completes_as_threads_drop(trial: &Trial) -> Result<Tally> {
    drop_out(trial, true)
}

fn barrier_counts_stand_ins(trial: &Trial) -> Result<Tally> {
    // The shares are equal in the first workgroup, and random elsewhere.
    let mut owed = 0;
    let (shares, buffer) = trial.input(|thread, rng| {
        owed += 1;
        let pays = if thread < trial.block() {
            thread % 2 == 1
        } else {
            rng.bool()
        };
        if pays || thread + 1 == trial.threads() {
            std::mem::take(&mut owed)
        } else {
            0
        }
    })?;
    let (barrier, arrived) = (trial.zeroed_object()?, trial.zeroed_object()?);
    let right = trial.zeroed_object()?;
    let call = kernels::stand_in(&barrier, &buffer, &arrived, &right);
    trial.launch(RawCall::from(call).cooperative())?;
    let present = shares.iter().filter(|&&share| share > 0).count();
    Ok(Tally::new(2 * present, right.read()?.into_inner()))
}

fn barrier_for_each_team(trial: &Trial) -> Result<Tally> {
    require(
        trial.threads() <= 1 << 23,
        "a barrier is for at most 2²³ threads",
    )?;
    let mut sizes = [0; 3];
    for thread in 0..trial.threads() {
        sizes[kernels::team(thread, trial.threads(), sizes.len())] += 1;
    }
    step_in_teams(trial, &sizes, false)
}

fn step_in_grid(trial: &Trial, shape: Shape, broken: bool) -> Result<Tally> {
    let threads = shape.threads() as usize;
    let (barrier, slots) = (trial.zeroed_object()?, trial.array(threads)?);
    let (added, right) = (trial.zeroed_object()?, trial.zeroed_object()?);
    let call = kernels::step_in_grid(&barrier, &slots, &added, &right, broken);
    trial.run(Launch::new(call, shape))?;
    Ok(in_step(threads, right.read()?))
}

fn grid_barrier_drains_every_wave(trial: &Trial) -> Result<Tally> {
    step_in_grid(trial, trial.shape, false)
}

fn broken_grid_barrier_left_out(trial: &Trial) -> Result<Tally> {
    step_in_grid(trial, trial.shape, true)
}

/// How many workgroups of the trial's size fit.
fn fit(trial: &Trial, kernel: &str) -> Result<u32> {
    Ok((trial.rig.module()).max_resident_workgroups(kernel, trial.block() as u32)?)
}

fn grid_barrier_refuses_one_too_many(trial: &Trial) -> Result<Tally> {
    let most = fit(trial, "step_in_grid")?;
    let run = |workgroups| step_in_grid(trial, Shape::new(workgroups, trial.block() as u32), false);
    match run(most + 1).map_err(anyhow::Error::downcast) {
        Err(Ok(Error::NotResident { limit, .. })) if limit == most => run(most),
        other => bail!("{most} workgroups fit, but one more gave {other:?}"),
    }
}

fn grid_barrier_survives_a_timeout(trial: &Trial) -> Result<Tally> {
    let gave_up = trial.object(Latch::new((trial.threads() - trial.block()).try_into()?))?;
    let barrier = trial.zeroed_object()?;
    let (met, right) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch(kernels::meet_late(&barrier, &gave_up, &met, &right))?;
    Ok(Tally::new(trial.threads(), right.read()?.into_inner()))
}

fn grid_barrier_with_impatient_workgroups(trial: &Trial) -> Result<Tally> {
    const PHASES: u32 = 6;
    let (barrier, met) = (trial.zeroed_object()?, trial.array(PHASES as usize)?);
    let (right, salt) = (trial.zeroed_object()?, trial.seed as u32);
    trial.launch(kernels::meet_impatiently(&barrier, &met, salt, &right))?;
    let expected = trial.threads() * PHASES as usize;
    Ok(Tally::new(expected, right.read()?.into_inner()))
}

fn grid_barrier_too_large_times_out(trial: &Trial) -> Result<Tally> {
    // Well over the limit.
    let shape = Shape::new(
        2 * fit(trial, "meet_unannounced")? + 1,
        trial.block() as u32,
    );
    let (barrier, outcomes) = (trial.zeroed_object()?, trial.zeroed_object()?);
    let call = kernels::meet_unannounced(&barrier, 0, 50, &outcomes);
    trial.run(Launch::new(call, shape))?;
    let [_, gave_up] = outcomes.read()?.map(Atomic::into_inner);
    Ok(Tally::new(shape.threads() as usize, gave_up))
}

fn grid_barrier_stays_shut_on_a_stop(trial: &Trial) -> Result<Tally> {
    require(
        trial.workgroups() > 1,
        "one workgroup must wait for another",
    )?;
    let (barrier, outcomes) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch_to_stop(kernels::meet_unannounced(
        &barrier, 1, 10_000_000, &outcomes,
    ))?;
    Ok(Tally::matching(
        [0, 0],
        outcomes.read()?.map(Atomic::into_inner),
    ))
}
