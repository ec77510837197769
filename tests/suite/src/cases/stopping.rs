//! A loop of waits, each too short to notice a request to stop, still ends on one.

use anyhow::{Context, Result};
use contention::stopping::{self as kernels, Stuck};
use wavelock_host::{Call, Remote};

use crate::case::Case;
use crate::trial::{Tally, Trial, require};

macro_rules! table {
    ($($micros:tt: $($kernel:ident),*;)*) => {&[$($(
        Case::new(
            concat!("stop_", stringify!($kernel)),
            "the loop ends when the host asks it to",
            |trial| stop(trial, &$micros, |stuck| kernels::$kernel(stuck)),
        )
        .shapes(shapes![2 x 70])
        .hardware_shapes(shapes![33 x 97]),
    )*)*]};
}

pub(super) const CASES: &[Case] = table! {
    [0, 50]: with_timeout, lock_timeout, with_both_timeout, read_timeout, acquire_timeout,
        semaphore_with_timeout, wait_then_timeout, condvar_timeout, latch_timeout, once_timeout,
        atomic_timeout, barrier_timeout, grid_barrier_timeout, behind_a_leader;
    [0]: own_loop, notified_in_vain;
};

fn stop(trial: &Trial, timeouts: &[u32], kernel: fn(&Remote<Stuck>) -> Call<'_>) -> Result<Tally> {
    require(
        trial.workgroups() > 1 && trial.threads() <= 1 << 14,
        "it needs two workgroups or more, all resident at once",
    )?;
    for &micros in timeouts {
        let stuck = trial.object(Stuck::new(micros))?;
        (trial.launch_to_stop(kernel(&stuck)))
            .with_context(|| format!("with timeouts of {micros} us"))?;
    }
    Ok(Tally::new(1, 1))
}
