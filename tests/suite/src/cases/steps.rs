//! FIFO order, and the ways to lock other than `with`.

use anyhow::{Result, ensure};
use contention::{Lock, steps as kernels};
use wavelock::Mutex;
use wavelock::raw::ArrayQueueLock;
use wavelock_host::Shape;

use super::counting::count;
use crate::case::Case;
use crate::trial::{Tally, Trial, require, unlocked};

pub(super) const CASES: &[Case] = &[
    case!(fifo_order<TicketLock, ArrayQueueLock>, "waves get the lock in the order that they asked")
        .shapes(LINE),
    case!(unfair_order<SpinLock>, "control: with a compare-and-swap lock, some overtake")
        .shapes(LINE)
        .simulator_only(),
    case!(try_with_once<_>, "those that are let in, and only those, add 1"),
    case!(try_with_until_it_succeeds<_>, "a retry loop lets every lane in").hardware_shapes(SMALLER),
    case!(try_lock_refuses_while_held<_>, "a guard makes its own thread's next try fail")
        .hardware_shapes(SMALLER),
    case!(guards_nest<_>, "each lane in turn holds two guards")
        .shapes(shapes![2 x 67])
        .hardware_shapes(SMALLER),
    case!(explicit_lock_and_unlock<PseudoLock, SpinLock>, "a raw lock guards data beside it"),
    case!(array_queue_steps, "take a ticket, ask, wait and signal, or drop the ticket")
        .lock::<ArrayQueueLock>()
        .shapes(LINE)
        .hardware_shapes(SMALLER),
];

/// More waves than the array queue has slots.
const LINE: &[Shape] = shapes![25 x 65];
/// For the cases in which waiters do not back off, or each lane locks for itself.
const SMALLER: &[Shape] = shapes![132 x 64];
/// How many waves line up before the first lets go. Every GPU holds as many at once.
const CROWD: usize = 40;

fn fifo_order<L: Lock>(trial: &Trial) -> Result<Tally> {
    let (lock, queue) = (trial.zeroed_object()?, trial.zeroed_object()?);
    let crowd = trial.waves().min(CROWD) as u64;
    trial.launch(kernels::stand_in_line::<L>(&lock, &queue, crowd))?;
    Ok(Tally::new(
        trial.waves(),
        queue.read()?.in_order.into_inner(),
    ))
}

fn unfair_order<L: Lock>(trial: &Trial) -> Result<Tally> {
    require(
        trial.waves() >= CROWD,
        "so few waves might keep their order by chance",
    )?;
    let in_order = fifo_order::<L>(trial)?;
    Ok(Tally::control(in_order, "were served in order"))
}

/// The additions that were made, which must be as many as were reported.
fn try_to_add<L: Lock>(trial: &Trial, attempts: u64) -> Result<Tally> {
    let (total, successes) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch(kernels::try_to_add::<L>(&total, attempts, &successes))?;
    let successes = successes.read()?.into_inner() as usize;
    Ok(Tally::new(successes, unlocked(total.read()?)?))
}

fn try_with_once<L: Lock>(trial: &Trial) -> Result<Tally> {
    let added = try_to_add::<L>(trial, 1)?;
    ensure!(added.expected > 0, "a free lock let nobody in");
    Ok(added)
}

fn try_with_until_it_succeeds<L: Lock>(trial: &Trial) -> Result<Tally> {
    let added = try_to_add::<L>(trial, u64::MAX)?;
    Ok(Tally::new(trial.threads(), added.actual).and(added))
}

fn try_lock_refuses_while_held<L: Lock>(trial: &Trial) -> Result<Tally> {
    count(trial, trial.waves(), |total| kernels::try_twice::<L>(total))
}

fn guards_nest<L: Lock>(trial: &Trial) -> Result<Tally> {
    let from = trial.object(Mutex::new(trial.threads() as u64))?;
    let to = trial.zeroed_object()?;
    trial.launch(kernels::hand_over_hand::<L>(&from, &to))?;
    let left = Tally::new(0, unlocked(from.read()?)?);
    Ok(left.and(Tally::new(trial.threads(), unlocked(to.read()?)?)))
}

fn explicit_lock_and_unlock<L: Lock>(trial: &Trial) -> Result<Tally> {
    let (lock, total) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch(kernels::lock_add_unlock::<L>(&lock, &total))?;
    Ok(Tally::new(trial.waves(), total.read()?.into_inner()))
}

fn array_queue_steps(trial: &Trial) -> Result<Tally> {
    let lock = trial.zeroed_object()?;
    let (last, in_order) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch(kernels::walk_the_array_queue(&lock, &last, &in_order))?;
    Ok(Tally::new(trial.waves(), in_order.read()?.into_inner()))
}
