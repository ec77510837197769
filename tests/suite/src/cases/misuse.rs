//! Misuse and panics reach the host as named errors, and not as hangs. Each case counts the
//! launches that ended as they should.

use std::mem::transmute_copy;

use anyhow::{Result, ensure};
use contention::Lock;
use contention::misuse::{self as kernels, ROUNDS};
use wavelock_host::{Fault, Object, Shape};

use crate::case::Case;
use crate::trial::{Tally, Trial, require, unlocked};

pub(super) const CASES: &[Case] = &[
    case!(recursive_lock<PseudoLock, SpinLock>, "locking twice is an error, while others wait")
        .hardware_shapes(SMALLER),
    case!(unlock_by_non_owner<PseudoLock, SpinLock>, "another thread's unlock is an error, and leaves the lock held"),
    case!(unlock_from_another_kernel<PseudoLock, SpinLock>, "so is one by the same thread index in a later launch"),
    case!(unlock_of_a_free_lock<PseudoLock, SpinLock>, "so is one that follows no lock"),
    case!(
        panic_reaches_the_host,
        "a panic is an error that names its file"
    ),
    case!(
        panic_under_a_lock<_>,
        "a panic inside `with`, in a loop, ends the waiters too"
    )
    .shapes(shapes![5 x 97, 1 x 2])
    .hardware_shapes(SMALLER),
    case!(
        illegal_ordering_is_refused,
        "a release load, chosen at run time, panics"
    ),
];

const SMALLER: &[Shape] = shapes![132 x 256];
const NOBODY: usize = usize::MAX;

/// Has `misuse` blame a wave's first lane, then a later lane of the same wave, then the last thread.
fn for_each_culprit(trial: &Trial, misuse: impl Fn(usize) -> Result<()>) -> Result<Tally> {
    let culprits = [0, 5.min(trial.block() - 1), trial.threads() - 1];
    let ended_well = |culprit| match misuse(culprit) {
        Ok(()) => Ok(Tally::new(1, 1)),
        Err(error) => Err(error.context(format!("with thread {culprit} at fault"))),
    };
    culprits.into_iter().map(ended_well).sum()
}

fn recursive_lock<L: Lock>(trial: &Trial) -> Result<Tally> {
    for_each_culprit(trial, |culprit| {
        let (first, second) = (trial.zeroed_object()?, trial.zeroed_object()?);
        trial.launch_to_fault(
            kernels::lock_twice::<L>(&first, culprit),
            Fault::RecursiveLock,
        )?;
        trial.launch_to_fault(
            kernels::guard_twice::<L>(&second, culprit),
            Fault::RecursiveLock,
        )?;
        Ok(())
    })
}

/// The word that says who holds a lock that knows its owner.
fn owner<L: Lock>(lock: &Object<L>) -> Result<u64> {
    // SAFETY: the lock is that one word.
    Ok(unsafe { transmute_copy(&lock.read()?) })
}

/// Has `culprit` unlock after `holder` has locked, and returns the lock's owner afterwards.
fn unlock_wrongly<L: Lock>(
    trial: &Trial,
    lock: &Object<L>,
    holder: usize,
    culprit: usize,
) -> Result<u64> {
    let unlock = kernels::lock_then_unlock::<L>(lock, holder, culprit);
    trial.launch_to_fault(unlock, Fault::UnlockByNonOwner)?;
    owner(lock)
}

fn unlock_by_non_owner<L: Lock>(trial: &Trial) -> Result<Tally> {
    require(trial.block() > 1, "it needs two threads in a workgroup")?;
    for_each_culprit(trial, |culprit| {
        let holder = trial
            .workgroup_of(culprit)
            .find(|&thread| thread != culprit);
        let lock = trial.zeroed_object::<L>()?;
        let owner = unlock_wrongly(trial, &lock, holder.unwrap_or(NOBODY), culprit)?;
        ensure!(owner != 0, "the unlock freed the lock");
        Ok(())
    })
}

fn unlock_from_another_kernel<L: Lock>(trial: &Trial) -> Result<Tally> {
    for_each_culprit(trial, |thread| {
        let lock = trial.zeroed_object()?;
        trial.launch(kernels::lock_then_unlock::<L>(&lock, thread, NOBODY))?;
        let before = owner(&lock)?;
        let after = unlock_wrongly(trial, &lock, NOBODY, thread)?;
        ensure!(
            before != 0 && after == before,
            "the owner went from {before:#x} to {after:#x}"
        );
        Ok(())
    })
}

fn unlock_of_a_free_lock<L: Lock>(trial: &Trial) -> Result<Tally> {
    for_each_culprit(trial, |culprit| {
        let lock = trial.zeroed_object::<L>()?;
        unlock_wrongly(trial, &lock, NOBODY, culprit)?;
        trial.launch(kernels::lock_then_unlock::<L>(&lock, culprit, culprit))?;
        ensure!(
            owner(&lock)? == 0,
            "its owner could not unlock it afterwards"
        );
        Ok(())
    })
}

fn panic_reaches_the_host(trial: &Trial) -> Result<Tally> {
    let words = trial.array(1)?;
    for_each_culprit(trial, |culprit| {
        let read = kernels::index_out_of_bounds(&words, culprit);
        let place = trial
            .launch_to_fault(read, Fault::Panic)?
            .unwrap_or_default();
        ensure!(
            place.contains("misuse.rs:"),
            "the panic was placed at {place:?}"
        );
        Ok(())
    })
}

fn panic_under_a_lock<L: Lock>(trial: &Trial) -> Result<Tally> {
    let panics = for_each_culprit(trial, |culprit| {
        let total = trial.zeroed_object()?;
        let add = kernels::panic_under_lock::<L>(&total, culprit, ROUNDS);
        trial.launch_to_fault(add, Fault::Panic).map(drop)
    })?;
    // The request to stop must not outlive its launch.
    let total = trial.zeroed_object()?;
    trial.launch(kernels::panic_under_lock::<L>(&total, NOBODY, ROUNDS))?;
    let total = unlocked(total.read()?)?;
    ensure!(
        total as usize == ROUNDS * trial.threads(),
        "the next launch counted {total}"
    );
    Ok(panics)
}

fn illegal_ordering_is_refused(trial: &Trial) -> Result<Tally> {
    let word = trial.zeroed_object()?;
    trial.launch(kernels::load_with_release(&word, NOBODY))?;
    for_each_culprit(trial, |culprit| {
        let load = kernels::load_with_release(&word, culprit);
        trial.launch_to_fault(load, Fault::Panic).map(drop)
    })
}
