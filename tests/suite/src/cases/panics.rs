//! A panic in any lane, at any point of any call, is reported with its line, and no thread gets
//! what the dead one owed.

use anyhow::{Context, Result, ensure};
use contention::panics::Point::{After, Before, Inside};
use contention::panics::{self as kernels, LINE, MAX_WORKGROUPS, Point, Scene};
use wavelock::GridBarrier;
use wavelock_host::{Call, Fault, Remote};

use crate::case::Case;
use crate::trial::{Tally, Trial, require};

type Kernel = for<'a> fn(&'a Remote<Scene>, &'a Remote<GridBarrier>) -> Call<'a>;

const ANYWHERE: &[Point] = &[Before, Inside, After];
/// For a call that runs no closure.
const OUTSIDE: &[Point] = &[Before, After];

macro_rules! table {
    ($($points:ident: $($kernel:ident),*;)*) => {&[$($(
        Case::new(
            concat!("panic_in_", stringify!($kernel)),
            "its line is reported, and nobody gets what the dead thread owed",
            |trial| panic_at_each(trial, $points, |scene, barrier| kernels::$kernel(scene, barrier)),
        )
        .shapes(shapes![2 x 70])
        .hardware_shapes(shapes![33 x 97]),
    )*)*]};
}

pub(super) const CASES: &[Case] = table! {
    ANYWHERE: with, with_large, with_pseudo, with_nested, try_with, with_timeout, with_both,
        lock_table, guard, combine, combine_mixed, combine_workgroup, with_workgroup, write, read,
        semaphore_with, acquire_then, condvar_condition, condvar_then, once_lock, certain_panic,
        after_unlock, either_test, search, before_endless_loop;
    OUTSIDE: latch, barrier, grid_barrier, grid_barrier_timeout, workgroup_barrier, syncthreads,
        endless_second_loop;
};

/// The culprit is a workgroup's leader, then a later lane of its wave, then the last thread.
fn panic_at_each(trial: &Trial, points: &[Point], kernel: Kernel) -> Result<Tally> {
    require(
        trial.workgroups() <= MAX_WORKGROUPS && trial.threads() <= 1 << 14,
        "all its threads must be resident at once",
    )?;
    let culprits = [0, 5.min(trial.block() - 1), trial.threads() - 1];
    let launches = points
        .iter()
        .flat_map(|&point| culprits.map(|culprit| (point, culprit)));
    let tallies = launches.map(|(point, culprit)| {
        panic_once(trial, point, culprit, kernel)
            .with_context(|| format!("thread {culprit} panics {point:?} the call"))
    });
    tallies.sum()
}

fn panic_once(trial: &Trial, point: Point, culprit: usize, kernel: Kernel) -> Result<Tally> {
    let scene = trial.object(Scene::new(trial.threads() as u32, culprit, point))?;
    let barrier = trial.zeroed_object()?;
    let place = trial.launch_to_fault(kernel(&scene, &barrier), Fault::Panic)?;
    let line = format!("panics.rs:{LINE}");
    ensure!(
        place.as_ref().is_some_and(|place| place.ends_with(&line)),
        "the panic was placed at {place:?}"
    );
    let leaks = scene.read()?.leaks.into_inner();
    ensure!(leaks == 0, "{leaks} threads got what it owed");
    Ok(Tally::new(1, 1))
}
