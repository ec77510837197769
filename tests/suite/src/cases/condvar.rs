//! Waiting for a condition, for an atomic to change, and for a value to be written once.

use std::collections::HashSet;

use anyhow::Result;
use contention::condvar::{self as kernels, Turns};
use contention::scatter;
use wavelock_host::{Hang, Shape};

use crate::case::{Case, Symptom};
use crate::trial::{Tally, Trial, require};

pub(super) const CASES: &[Case] = &[
    case!(
        condvar_lanes_wait_for_each_other,
        "threads take turns at one call, highest first"
    )
    .shapes(TURNS),
    case!(
        condvar_timeouts_lose_no_wake_up,
        "the same, beside lanes that give up"
    )
    .shapes(TURNS),
    case!(
        condvar_with_guards,
        "waves take turns, and half keep timing out"
    )
    .shapes(shapes![3 x 257]),
    case!(
        broken_condvar_across_a_branch,
        "lanes wait for those in the other arm"
    )
    .shapes(shapes![1 x 2])
    .must_find(Symptom::Hang(Hang::OwnWave)),
    case!(
        condvar_on_an_atomic,
        "`wait` sees a change, and what was written before it"
    ),
    case!(
        once_lock_initialises_once,
        "every thread offers a value, and all see the winner's"
    ),
    case!(
        broken_once_lock_flag_alone,
        "the losers of a swap do not wait for the winner"
    )
    .must_find(Symptom::Race),
];

/// Each turn has every waiting thread of the workgroup look again.
const TURNS: &[Shape] = shapes![2 x 70];

fn each_took(expected: usize, turns: Vec<Turns>) -> Tally {
    let expected = vec![expected as u32; turns.len()];
    Tally::matching(
        expected,
        turns.into_iter().map(|turns| turns.taken.into_inner()),
    )
}

fn condvar_lanes_wait_for_each_other(trial: &Trial) -> Result<Tally> {
    let turns = trial.array(trial.workgroups())?;
    trial.launch(kernels::take_turns_downwards(&turns))?;
    Ok(each_took(trial.block(), turns.read()?))
}

fn condvar_timeouts_lose_no_wake_up(trial: &Trial) -> Result<Tally> {
    let (turns, gave_up) = (trial.array(trial.workgroups())?, trial.zeroed_object()?);
    trial.launch(kernels::take_turns_among_quitters(&turns, &gave_up))?;
    let quitters = trial.workgroups() * (trial.block() / 2);
    Ok(each_took(trial.block().div_ceil(2), turns.read()?)
        .and(Tally::new(quitters, gave_up.read()?.into_inner())))
}

fn condvar_with_guards(trial: &Trial) -> Result<Tally> {
    let turns = trial.array(trial.workgroups())?;
    trial.launch(kernels::take_turns_with_guards(&turns))?;
    Ok(each_took(trial.waves() / trial.workgroups(), turns.read()?))
}

fn broken_condvar_across_a_branch(trial: &Trial) -> Result<Tally> {
    require(trial.block() > 1, "it takes two lanes")?;
    let (even, odd) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch(kernels::wait_across_a_branch(&even, &odd))?;
    Ok(each_took(trial.threads(), vec![odd.read()?]))
}

fn wait_for_news(trial: &Trial, broken: bool) -> Result<Tally> {
    let flags = trial.zeroed_object()?;
    let (news, sum) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch(kernels::wait_for_news(&flags, &news, &sum, broken))?;
    Ok(Tally::new(trial.threads(), sum.read()?.into_inner()))
}

fn condvar_on_an_atomic(trial: &Trial) -> Result<Tally> {
    wait_for_news(trial, false)
}

fn broken_once_lock_flag_alone(trial: &Trial) -> Result<Tally> {
    wait_for_news(trial, true)
}

fn once_lock_initialises_once(trial: &Trial) -> Result<Tally> {
    const CELLS: usize = 7;
    let cells = trial.array(CELLS)?;
    let (runs, right) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch(kernels::initialise(&cells, &runs, &right))?;
    let wanted: HashSet<_> = (0..trial.threads()).map(|i| scatter(i, 0, CELLS)).collect();
    Ok(Tally::new(trial.threads(), right.read()?.into_inner())
        .and(Tally::new(wanted.len(), runs.read()?.into_inner())))
}
