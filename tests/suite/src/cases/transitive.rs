//! Happens-before through two scopes: waves release to their leader, which releases for them all.

use std::iter;

use anyhow::Result;
use contention::transitive::{self as kernels, Leaders};
use wavelock::atomic::Atomic;
use wavelock_host::{Call, RawCall, Remote, Shape};

use crate::case::Case;
use crate::trial::{Tally, Trial};

pub(super) const CASES: &[Case] = &[
    case!(
        leader_releases_after_a_barrier,
        "its atomic, latch or semaphore covers every wave's adds"
    )
    .shapes(FOUR_WAVES)
    .hardware_shapes(RESIDENT),
    case!(
        leader_releases_after_lds_atomics,
        "the same, when the waves meet through LDS"
    )
    .shapes(FOUR_WAVES)
    .hardware_shapes(RESIDENT),
];

const FOUR_WAVES: &[Shape] = shapes![4 x 256];
const RESIDENT: &[Shape] = shapes![132 x 256];

type Kernel = for<'a> fn(
    &'a Remote<[Atomic<u32>]>,
    &'a Remote<Leaders>,
    u32,
    &'a mut Remote<[u32]>,
) -> Call<'a>;

fn every_way(trial: &Trial, kernel: Kernel) -> Result<Tally> {
    let all = trial.workgroups() as u32;
    let one_way = |way| {
        let (bins, mut seen) = (trial.array(trial.block())?, trial.per_thread()?);
        let leaders = trial.object(Leaders::new(all))?;
        trial.launch(RawCall::from(kernel(&bins, &leaders, way, &mut seen)).cooperative())?;
        let expected = iter::repeat_n(all, trial.threads());
        Ok(Tally::matching(expected, seen.read()?).of(format!("way {way}")))
    };
    (0..Leaders::WAYS).map(one_way).sum()
}

fn leader_releases_after_a_barrier(trial: &Trial) -> Result<Tally> {
    every_way(trial, |bins, leaders, way, seen| {
        kernels::through_the_barrier(bins, leaders, way, seen)
    })
}

fn leader_releases_after_lds_atomics(trial: &Trial) -> Result<Tally> {
    every_way(trial, |bins, leaders, way, seen| {
        kernels::through_lds(bins, leaders, way, seen)
    })
}
