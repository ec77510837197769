//! Exact mutex semantics: replayed on the CPU in the order that they claim, the requests must give
//! the same replies and the same final value.

use anyhow::{Result, ensure};
use contention::Lock;
use contention::combining::{self as kernels, Chain, Reply};
use fastrand::Rng;
use wavelock::{Mutex, raw::TicketLock};
use wavelock_host::{Call, Remote, Shape};

use super::divergence::NONE;
use crate::case::Case;
use crate::trial::{Tally, Trial, all_unlocked, unlocked};

pub(super) const CASES: &[Case] = &[
    case!(
        with_replies_to_each_lane,
        "each lane gets its own closure's result"
    )
    .lock::<TicketLock>(),
    case!(combine<_>, "every thread makes a request of one mutex").shapes(PARTIAL),
    case!(
        combine_divergent_lanes<_>,
        "a random half of the lanes make a request"
    )
    .hardware_shapes(SMALLER),
    case!(
        combine_on_several_locks<_>,
        "the lanes of a wave name three mutexes"
    )
    .hardware_shapes(SMALLER),
    case!(combine_large_value, "the value is too large for registers")
        .lock::<TicketLock>()
        .shapes(shapes![3 x 67])
        .hardware_shapes(SMALLER),
    case!(
        combine_workgroup<_>,
        "one thread applies the requests of its workgroup, in order"
    )
    .shapes(PARTIAL),
    case!(
        combine_mixes_with_with,
        "guards, `with` and both forms of combining share one mutex"
    )
    .lock::<TicketLock>()
    .hardware_shapes(SMALLER),
];

const PARTIAL: &[Shape] = shapes![5 x 97, 3 x 1, 3 x 7, 2 x 1024];
const SMALLER: &[Shape] = shapes![132 x 256];

/// Checks each thread's reply, and the `last` value of the chain that gave them.
fn replay<'a, const N: usize>(
    replies: impl Iterator<Item = (usize, &'a Reply)>,
    last: Chain<N>,
) -> Result<Tally> {
    let mut replies: Vec<_> = replies.map(|(thread, &reply)| (reply, thread)).collect();
    replies.sort_unstable_by_key(|(reply, _)| reply.place);
    let mut chain = Chain::EMPTY;
    let expected = replies
        .iter()
        .map(|&(_, thread)| chain.append(thread as u32));
    let tally = Tally::matching(expected, replies.iter().map(|&(reply, _)| reply));
    ensure!(
        !tally.passed() || last == chain,
        "the replies are right, but the mutex holds {last:?}, and not {chain:?}"
    );
    Ok(tally)
}

fn with_replies_to_each_lane(trial: &Trial) -> Result<Tally> {
    let (chain, mut replies) = (trial.zeroed_object()?, trial.per_thread()?);
    trial.launch(kernels::append_in_turn(&chain, &mut replies))?;
    replay(replies.read()?.iter().enumerate(), unlocked(chain.read()?)?)
}

fn append_to_chosen<const N: usize, L: Lock>(
    trial: &Trial,
    choose: impl FnMut(usize, &mut Rng) -> u32,
    kernel: impl for<'a> FnOnce(
        &'a Remote<[Mutex<Chain<N>, L>]>,
        &'a Remote<[u32]>,
        &'a mut Remote<[Reply]>,
    ) -> Call<'a>,
) -> Result<Tally> {
    let (choices, on_device) = trial.input(choose)?;
    let (chains, mut replies) = (trial.array(3)?, trial.per_thread()?);
    trial.launch(kernel(&chains, &on_device, &mut replies))?;
    let replies = replies.read()?;
    let check = |(chain, last)| {
        let all = replies.iter().enumerate();
        replay(all.filter(|&(thread, _)| choices[thread] == chain), last)
    };
    (0..).zip(all_unlocked(chains.read()?)?).map(check).sum()
}

fn combine_on<L: Lock>(trial: &Trial, choose: fn(usize, &mut Rng) -> u32) -> Result<Tally> {
    append_to_chosen(trial, choose, |chains, choices, replies| {
        kernels::combine_on_chosen::<L>(chains, choices, replies)
    })
}

fn combine<L: Lock>(trial: &Trial) -> Result<Tally> {
    combine_on::<L>(trial, |_, _| 0)
}

fn combine_divergent_lanes<L: Lock>(trial: &Trial) -> Result<Tally> {
    combine_on::<L>(trial, |_, rng| if rng.bool() { 0 } else { NONE })
}

fn combine_on_several_locks<L: Lock>(trial: &Trial) -> Result<Tally> {
    combine_on::<L>(trial, |_, rng| rng.u32(..3))
}

fn combine_large_value(trial: &Trial) -> Result<Tally> {
    append_to_chosen(
        trial,
        |_, _| 0,
        |chains, choices, replies| kernels::combine_on_large(chains, choices, replies),
    )
}

fn combine_workgroup<L: Lock>(trial: &Trial) -> Result<Tally> {
    let (chain, mut replies) = (trial.zeroed_object()?, trial.per_thread()?);
    trial.launch(kernels::combine_as_workgroup::<L>(&chain, &mut replies))?;
    let replies = replies.read()?;
    let is_one_run = |group: &[Reply]| group.is_sorted_by(|a, b| a.place + 1 == b.place);
    ensure!(
        replies.chunks(trial.block()).all(is_one_run),
        "a workgroup's requests were not applied in order, under one hold"
    );
    replay(replies.iter().enumerate(), unlocked(chain.read()?)?)
}

fn combine_mixes_with_with(trial: &Trial) -> Result<Tally> {
    let (_, ways) = trial.input(|_, rng| rng.u32(..16))?;
    let (chain, mut replies) = (trial.zeroed_object()?, trial.per_thread()?);
    trial.launch(kernels::append_every_way(&chain, &ways, &mut replies))?;
    let replies = replies.read()?;
    let all = replies.as_flattened().iter().enumerate();
    replay(
        all.map(|(i, reply)| (i / 3, reply)),
        unlocked(chain.read()?)?,
    )
}
