//! rocSHMEM's three tests, at its shapes and at those that it cannot run.

use std::mem::transmute;

use anyhow::{Result, ensure};
use contention::{Lock, counting as kernels};
use wavelock::raw::{ArrayQueueLock, PseudoLock, RawLock, TicketLock};
use wavelock::{DeviceData, Mutex};
use wavelock_host::{Call, Launch, Remote, Shape};

use crate::case::Case;
use crate::trial::{Tally, Trial, unlocked};

pub(super) const CASES: &[Case] = &[
    case!(all_threads_once<_>, "every thread adds 1 to a plain counter").shapes(shapes![
        4 x 256, 3 x 2, 3 x 31, 3 x 32, 3 x 33, 3 x 63, 3 x 64, 3 x 65, 2 x 1024,
        1 x 1, 2 x 1, 8 x 1, 64 x 1, 128 x 1, 256 x 1, 1024 x 1, 2048 x 1, 4096 x 1, 8192 x 1, 65536 x 1,
    ]),
    case!(block_leader_once<_>, "the first thread of each workgroup adds 1").shapes(LEADERS),
    case!(warp_leader_once<_>, "the first lane of each wave adds 1").shapes(LEADERS),
    case!(one_leader_in_each_3d_wave, "waves are cut from the flattened threads of a workgroup")
        .lock::<TicketLock>()
        .shapes(super::geometry::SHAPES),
    case!(two_waves_contend<_>, "waves of one workgroup contending are no misuse")
        .shapes(shapes![1 x 128])
        .hardware_shapes(shapes![1 x 1024]),
    case!(two_kernels_contend<_>, "nor are two kernels, whose threads have the same indices")
        .hardware_shapes(shapes![132 x 256]),
    case!(pseudo_lock_yields, "waiters that often take the long sleep still get the lock")
        .lock::<PseudoLock>(),
    Case::new("wrap_around", WRAP_AROUND, ticket_wrap_around).lock::<TicketLock>(),
    Case::new("wrap_around", WRAP_AROUND, array_queue_wrap_around)
        .lock::<ArrayQueueLock>()
        .shapes(shapes![40 x 97]),
];

const WRAP_AROUND: &str = "the tickets overflow halfway through the launch";

const LEADERS: &[Shape] = shapes![
    8 x 256, 1 x 1, 64 x 1, 3 x 31, 3 x 32, 3 x 33, 3 x 63, 3 x 64, 3 x 65, 2 x 1024
];

/// Launches `kernel` on a counter that starts as all-zero bytes, and expects `additions` of 1.
pub(super) fn count<L: RawLock + DeviceData>(
    trial: &Trial,
    additions: usize,
    kernel: impl FnOnce(&Remote<Mutex<u64, L>>) -> Call<'_>,
) -> Result<Tally> {
    let total = trial.zeroed_object()?;
    trial.launch(kernel(&total))?;
    Ok(Tally::new(additions, unlocked(total.read()?)?))
}

fn all_threads_once<L: Lock>(trial: &Trial) -> Result<Tally> {
    count(trial, trial.threads(), |total| {
        kernels::all_threads_once::<L>(total)
    })
}

fn block_leader_once<L: Lock>(trial: &Trial) -> Result<Tally> {
    count(trial, trial.workgroups(), |total| {
        kernels::block_leader_once::<L>(total)
    })
}

fn warp_leader_once<L: Lock>(trial: &Trial) -> Result<Tally> {
    count(trial, trial.waves(), |total| {
        kernels::warp_leader_once::<L>(total)
    })
}

fn one_leader_in_each_3d_wave(trial: &Trial) -> Result<Tally> {
    warp_leader_once::<TicketLock>(trial)
}

fn two_waves_contend<L: Lock>(trial: &Trial) -> Result<Tally> {
    all_threads_once::<L>(trial)
}

fn two_kernels_contend<L: Lock>(trial: &Trial) -> Result<Tally> {
    let total = trial.zeroed_object()?;
    let add = || kernels::all_threads_once::<L>(&total);
    trial.run(Launch::new(add(), trial.shape).alongside(add(), trial.shape))?;
    Ok(Tally::new(2 * trial.threads(), unlocked(total.read()?)?))
}

fn pseudo_lock_yields(trial: &Trial) -> Result<Tally> {
    count(trial, trial.threads(), |total| {
        kernels::impatient_threads_once(total)
    })
}

fn ticket_wrap_around(trial: &Trial) -> Result<Tally> {
    let next = u32::MAX - trial.waves() as u32 / 2;
    // SAFETY: any bytes are a valid lock. These are two equal halves, and a count of zero.
    let (lock, total) = unsafe {
        (
            transmute::<[u32; 2], TicketLock>([next; 2]),
            transmute::<[u32; 4], Mutex<u64>>([next, next, 0, 0]),
        )
    };
    ensure!(
        lock.try_join() == Some(next),
        "the lock's layout has changed"
    );
    count_from(trial, total)
}

fn array_queue_wrap_around(trial: &Trial) -> Result<Tally> {
    /// The lock's 256-byte channels: the next ticket, then the 32 slots.
    type Channels = [[u64; 32]; 33];

    let next = u64::MAX - trial.waves() as u64 / 2;
    let mut channels = [[0; 32]; 34];
    channels[0][0] = next;
    for served in next - 31..=next {
        channels[1 + served as usize % 32][0] = served;
    }
    let [lock @ .., _count] = channels;
    // SAFETY: any bytes are a valid lock, and a valid count.
    let (lock, total) = unsafe {
        (
            transmute::<Channels, ArrayQueueLock>(lock),
            transmute::<[[u64; 32]; 34], Mutex<u64, ArrayQueueLock>>(channels),
        )
    };
    ensure!(
        lock.try_join() == Some(next),
        "the lock's layout has changed"
    );
    count_from(trial, total)
}

fn count_from<L: Lock>(trial: &Trial, total: Mutex<u64, L>) -> Result<Tally> {
    let total = trial.object(total)?;
    trial.launch(kernels::all_threads_once::<L>(&total))?;
    Ok(Tally::new(trial.threads(), unlocked(total.read()?)?))
}
