//! rocSHMEM's three tests, at its shapes and at those that it cannot run.

use anyhow::Result;
use contention::{Lock, counting as kernels};
use wavelock::Mutex;
use wavelock_host::{Call, Remote, Shape};

use crate::case::Case;
use crate::trial::{Tally, Trial};

pub(super) const CASES: &[Case] = &[
    case!(all_threads_once<_>, "every thread adds 1 to a plain counter").shapes(shapes![
        4 x 256, 3 x 2, 3 x 31, 3 x 32, 3 x 33, 3 x 63, 3 x 64, 3 x 65, 2 x 1024,
        1 x 1, 2 x 1, 8 x 1, 64 x 1, 128 x 1, 256 x 1, 1024 x 1, 2048 x 1, 4096 x 1, 8192 x 1, 65536 x 1,
    ]),
    case!(block_leader_once<_>, "the first thread of each workgroup adds 1").shapes(LEADERS),
    case!(warp_leader_once<_>, "the first lane of each wave adds 1").shapes(LEADERS),
];

const LEADERS: &[Shape] = shapes![
    8 x 256, 1 x 1, 64 x 1, 3 x 31, 3 x 32, 3 x 33, 3 x 63, 3 x 64, 3 x 65, 2 x 1024
];

/// Launches `kernel` on a counter that starts as all-zero bytes, and expects `additions` of 1.
pub(super) fn count<L: Lock>(
    trial: &Trial,
    additions: usize,
    kernel: impl FnOnce(&Remote<Mutex<u64, L>>) -> Call<'_>,
) -> Result<Tally> {
    let total = trial.zeroed_object()?;
    trial.launch(kernel(&total))?;
    Ok(Tally::new(additions, total.read()?.into_inner()))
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
