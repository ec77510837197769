//! Semaphores as locks, as limits and as signals.

use std::iter;

use anyhow::{Result, ensure};
use contention::{Plain, semaphore as kernels};
use wavelock::scope::Agent;
use wavelock::{BinarySemaphore, Semaphore};
use wavelock_host::Hang;

use crate::case::{Case, Symptom};
use crate::trial::{Tally, Trial, require};

pub(super) const CASES: &[Case] = &[
    case!(
        semaphore_of_one_is_a_lock,
        "every thread adds 1 to a plain counter"
    ),
    case!(
        semaphore_acquire_and_release,
        "the first lane of each wave does, between two calls"
    ),
    case!(
        semaphore_every_call,
        "the same, among waves that try, time out and wait"
    ),
    case!(
        semaphore_limits_the_crowd,
        "no more than five threads are under five permits"
    ),
    case!(
        semaphore_hands_out_each_permit,
        "all try once, and just as many win as can"
    ),
    case!(
        semaphore_signals_other_waves,
        "one release publishes a value to every thread"
    ),
    case!(
        semaphore_signals_siblings,
        "each lane waits at one call for the lane above it"
    ),
    case!(broken_semaphore_of_two, "two permits guard a plain counter")
        .shapes(shapes![16 x 1])
        .must_find(Symptom::Race),
    case!(
        broken_semaphore_whole_wave,
        "a wave acquires more permits than there are"
    )
    .shapes(shapes![1 x 8])
    .must_find(Symptom::Hang(Hang::OwnWave)),
];

/// Expects `semaphore` to be left with exactly `permits`.
fn left<const MAX: u32>(permits: usize, semaphore: Semaphore<Agent, MAX>) -> Tally {
    let taken = iter::repeat_with(|| semaphore.try_acquire()).take_while(|&taken| taken);
    Tally::new(permits, taken.take(permits + 1).count() as u64)
}

fn add_under(trial: &Trial, permits: u32) -> Result<Tally> {
    let (semaphore, total) = (
        trial.object(Semaphore::new(permits))?,
        trial.zeroed_object()?,
    );
    trial.launch(kernels::add_with_a_permit(&semaphore, &total))?;
    let added = Tally::new(trial.threads(), total.read()?.into_inner());
    Ok(added.and(left(permits as usize, semaphore.read()?)))
}

fn semaphore_of_one_is_a_lock(trial: &Trial) -> Result<Tally> {
    add_under(trial, 1)
}

fn broken_semaphore_of_two(trial: &Trial) -> Result<Tally> {
    add_under(trial, 2)
}

fn add_between_calls(trial: &Trial, broken: bool) -> Result<Tally> {
    let (semaphore, total) = (
        trial.object(BinarySemaphore::new(1))?,
        trial.zeroed_object()?,
    );
    trial.launch(kernels::add_between_calls(&semaphore, &total, broken))?;
    Ok(Tally::new(trial.waves(), total.read()?.into_inner()).and(left(1, semaphore.read()?)))
}

fn semaphore_acquire_and_release(trial: &Trial) -> Result<Tally> {
    add_between_calls(trial, false)
}

fn broken_semaphore_whole_wave(trial: &Trial) -> Result<Tally> {
    require(trial.block() > 1, "it takes two lanes")?;
    add_between_calls(trial, true)
}

fn semaphore_every_call(trial: &Trial) -> Result<Tally> {
    let semaphore = trial.object(BinarySemaphore::new(1))?;
    let (total, gave_up) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch(kernels::every_semaphore_call(&semaphore, &total, &gave_up))?;
    let calls = total.read()?.into_inner() + gave_up.read()?.into_inner();
    Ok(Tally::new(trial.threads(), calls).and(left(1, semaphore.read()?)))
}

fn semaphore_limits_the_crowd(trial: &Trial) -> Result<Tally> {
    let (semaphore, room) = (trial.object(Semaphore::new(5))?, trial.zeroed_object()?);
    trial.launch(kernels::visit_with_a_permit(&semaphore, &room))?;
    let room = room.read()?;
    let most = room.most.into_inner();
    ensure!(most <= 5, "{most} threads were inside at once");
    ensure!(
        most > 1 || trial.block() < 5,
        "the threads went one at a time"
    );
    Ok(Tally::new(trial.threads(), room.visits.into_inner()).and(left(5, semaphore.read()?)))
}

fn semaphore_hands_out_each_permit(trial: &Trial) -> Result<Tally> {
    let permits = trial.threads().div_ceil(3);
    let semaphore = trial.object(Semaphore::new(permits.try_into()?))?;
    let taken = trial.zeroed_object()?;
    trial.launch(kernels::try_for_a_permit(&semaphore, &taken))?;
    Ok(Tally::new(permits, taken.read()?.into_inner()).and(left(0, semaphore.read()?)))
}

fn semaphore_signals_other_waves(trial: &Trial) -> Result<Tally> {
    let (ready, first) = (trial.zeroed_object()?, trial.zeroed_object()?);
    let (news, sum) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch(kernels::signal_everyone(&ready, &first, &news, &sum))?;
    Ok(Tally::new(trial.threads(), sum.read()?.into_inner()).and(left(0, ready.read()?)))
}

fn semaphore_signals_siblings(trial: &Trial) -> Result<Tally> {
    let (turns, places) = (trial.per_thread()?, trial.per_thread()?);
    trial.launch(kernels::signal_downwards(&turns, &places))?;
    let expected = (0..trial.threads()).map(|i| (trial.block() - i % trial.block()) as u64);
    let places = places.read()?.into_iter().map(Plain::into_inner);
    Ok(Tally::matching(expected, places))
}
