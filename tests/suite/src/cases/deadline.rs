//! Waiters that give up, and waiters that the host stops.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use contention::Lock;
use contention::deadline::{self as kernels, CHECKS, Never};
use wavelock::{Latch, wave};
use wavelock_host::Hang;

use crate::case::{Case, Symptom};
use crate::trial::{Tally, Trial, require};

pub(super) const CASES: &[Case] = &[
    case!(
        deadline_leaves_a_mutex_usable<_>,
        "some waves give up while others queue"
    ),
    case!(
        deadline_ends_every_call,
        "each timed call waits in vain, past a cycle counter's wrap"
    )
    .shapes(shapes![2 x 33]),
    case!(
        deadline_by_the_hosts_request,
        "waiting waves end, and the device runs the next kernel"
    ),
    case!(
        broken_deadline_abandons_a_ticket,
        "a waiter walks away from a FIFO lock"
    )
    .must_find(Symptom::Hang(Hang::EachOther)),
];

fn deadline_leaves_a_mutex_usable<L: Lock>(trial: &Trial) -> Result<Tally> {
    let (total, gave_up) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch(kernels::add_or_give_up::<L>(&total, &gave_up))?;
    let added = total.read()?.try_with(|total| *total);
    let calls = added.context("the mutex was left locked")? + gave_up.read()?.into_inner();
    Ok(Tally::new(trial.threads(), calls))
}

fn deadline_ends_every_call(trial: &Trial) -> Result<Tally> {
    /// The cycle counter of gfx11 wraps in half of this.
    const MICROS: u32 = 1_000;

    require(
        trial.threads() < 1 << 23,
        "a barrier is for at most 2²³ threads",
    )?;
    let never = trial.object(Never::new(trial.threads() as u32))?;
    let (mutexes, rwlocks) = (trial.per_thread()?, trial.per_thread()?);
    let (right, start) = (trial.zeroed_object()?, Instant::now());
    trial.launch(kernels::wait_in_vain(
        &never, &mutexes, &rwlocks, MICROS, &right,
    ))?;
    // Eight of the calls wait, one after another. The simulator's clock is its own.
    let too_soon = start.elapsed() < 8 * Duration::from_micros(MICROS.into());
    ensure!(
        !(too_soon && trial.rig.is_hardware()),
        "a call gave up early"
    );
    Ok(Tally::new(
        trial.threads() * CHECKS,
        right.read()?.into_inner(),
    ))
}

fn deadline_by_the_hosts_request(trial: &Trial) -> Result<Tally> {
    let (shut, open) = (trial.object(Latch::new(1))?, trial.object(Latch::new(0))?);
    let ran_on = trial.zeroed_object()?;
    trial.launch_to_stop(kernels::wait_to_be_stopped(&shut, &ran_on))?;
    trial.launch(kernels::wait_to_be_stopped(&open, &ran_on))?;
    Ok(Tally::new(trial.threads(), ran_on.read()?.into_inner()))
}

fn broken_deadline_abandons_a_ticket(trial: &Trial) -> Result<Tally> {
    let lock = trial.zeroed_object()?;
    trial.launch(kernels::abandon_a_ticket(&lock))?;
    let lock = lock.read()?;
    let is_free = wave::solo(|solo| lock.try_lock(solo).is_some());
    Ok(Tally::new(1, is_free.into()))
}
