//! Readers and writers.

use anyhow::Result;
use contention::rwlock::{self as kernels, Log, ROUNDS, Words};
use wavelock::RwLock;

use crate::case::{Case, Symptom};
use crate::trial::{Tally, Trial};

pub(super) const CASES: &[Case] = &[
    case!(
        rwlock_read_mostly,
        "no reader sees half a write, and no write is lost"
    ),
    case!(
        rwlock_one_of_several,
        "the same, with the lanes of a wave on three locks"
    ),
    case!(
        rwlock_every_call,
        "the same, among waves that try, time out and wait"
    ),
    case!(
        rwlock_readers_run_together,
        "a workgroup's readers are all inside at once"
    ),
    case!(
        rwlock_writer_does_not_starve,
        "a writer gets past readers that never let up"
    ),
    case!(
        broken_rwlock_reader_writes,
        "a reader adds to a plain counter"
    )
    .must_find(Symptom::Race),
];

/// Expects every call to have read whole words, written, or given up; and the locks to be free.
fn audit(trial: &Trial, locks: &[RwLock<Words>], log: Log) -> Tally {
    let [whole, written, gave_up] = [log.whole, log.written, log.gave_up].map(|n| n.into_inner());
    let kept = (locks.iter()).filter_map(|lock| lock.try_write(|words| words.iter().sum::<u64>()));
    Tally::new(trial.threads() * ROUNDS as usize, whole + written + gave_up)
        .and(Tally::new(4 * written as usize, kept.sum()))
}

fn read_mostly(trial: &Trial, len: usize) -> Result<Tally> {
    let (locks, log) = (trial.array(len)?, trial.zeroed_object()?);
    trial.launch(kernels::read_mostly(&locks, &log))?;
    Ok(audit(trial, &locks.read()?, log.read()?))
}

fn rwlock_read_mostly(trial: &Trial) -> Result<Tally> {
    read_mostly(trial, 1)
}

fn rwlock_one_of_several(trial: &Trial) -> Result<Tally> {
    read_mostly(trial, 3)
}

fn rwlock_every_call(trial: &Trial) -> Result<Tally> {
    let (lock, log) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch(kernels::every_rwlock_call(&lock, &log))?;
    Ok(audit(trial, &[lock.read()?], log.read()?))
}

fn rwlock_readers_run_together(trial: &Trial) -> Result<Tally> {
    let (lock, log) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch(kernels::read_together(&lock, &log))?;
    Ok(Tally::new(trial.threads(), log.read()?.whole.into_inner()))
}

fn rwlock_writer_does_not_starve(trial: &Trial) -> Result<Tally> {
    let log = trial.zeroed_object()?;
    trial.launch(kernels::write_among_readers(&log))?;
    Ok(Tally::new(trial.threads(), log.read()?.whole.into_inner()))
}

fn broken_rwlock_reader_writes(trial: &Trial) -> Result<Tally> {
    let total = trial.zeroed_object()?;
    trial.launch(kernels::write_as_a_reader(&total))?;
    Ok(Tally::new(
        trial.waves(),
        total.read()?.into_inner().into_inner(),
    ))
}
