//! Each share strategy hands out each slot once, and leaves no gap.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{array, thread};

use anyhow::{Result, ensure};
use contention::sharing::{self as kernels, NO_PE, NOTHING, PES, Requests, STRATEGIES, Slots};
use fastrand::Rng;
use wavelock::share::{Counter, Global, ShareStrategy};
use wavelock_host::{Remote, Shape};

use crate::case::Case;
use crate::trial::{Tally, Trial};

pub(super) const CASES: &[Case] = &[
    case!(
        share_private,
        "each thread has a counter, chosen by type and by enum"
    )
    .hardware_shapes(SMALLER),
    case!(share_block, "each workgroup has a counter")
        .shapes(SHAPES)
        .hardware_shapes(SMALLER),
    case!(share_grid, "the grid has a counter").shapes(SHAPES),
    case!(share_global, "the system has a counter")
        .shapes(SHAPES)
        .hardware_shapes(SMALLER),
    case!(
        share_among_pes,
        "the lanes of a wave address different PEs' counters"
    )
    .hardware_shapes(SMALLER),
    case!(
        share_pe_out_of_range,
        "a PE that has no counter is an error, and takes no slot"
    )
    .hardware_shapes(SMALLER),
    case!(
        share_one_add_per_wave,
        "the lanes of a wave make one add, and get slots by rank"
    )
    .simulator_only(),
    case!(
        share_global_with_the_host,
        "a host thread takes slots while the kernel does"
    )
    .hardware_shapes(SMALLER),
    case!(
        share_syncthreads,
        "`syncthreads` makes writes visible at the strategy's scope"
    )
    .shapes(shapes![6 x 200, 1 x 200]),
];

const SHAPES: &[Shape] = shapes![5 x 97, 3 x 1, 2 x 1024];
const SMALLER: &[Shape] = shapes![132 x 256];

/// Makes one request, given the round.
type Ask = fn(usize, &mut Rng) -> u32;

/// All lanes ask in the first round, and a random half in the others.
const PLAIN: Ask = |round, rng| {
    if round == 0 || rng.bool() {
        NO_PE
    } else {
        NOTHING
    }
};
const ANY_PE: Ask = |_, rng| rng.u32(..PES as u32);

fn number(strategy: ShareStrategy) -> usize {
    STRATEGIES
        .iter()
        .take_while(|&&other| other != strategy)
        .count()
}

fn take_by_type(
    trial: &Trial,
    strategy: ShareStrategy,
    requests: &Remote<[Requests]>,
) -> Result<Vec<Slots>> {
    let mut slots = trial.per_thread()?;
    let (grid, global) = (trial.zeroed_object()?, trial.zeroed_object()?);
    trial.launch(match strategy {
        ShareStrategy::Private => kernels::take_private(requests, &mut slots),
        ShareStrategy::Block => kernels::take_block(requests, &mut slots),
        ShareStrategy::Grid => kernels::take_grid(&grid, requests, &mut slots),
        _ => kernels::take_global(&global, requests, &mut slots),
    })?;
    Ok(slots.read()?)
}

/// The slots that each counter gave to the threads that share it, and a check of the refusals.
fn by_counter(requests: &[Requests], slots: &[Slots]) -> ([Vec<u64>; PES], Tally) {
    let (mut taken, mut refused) = ([const { Vec::new() }; PES], Tally::new(0, 0));
    for (&request, &slot) in requests.iter().flatten().zip(slots.iter().flatten()) {
        match (request, request as usize) {
            (NOTHING, _) => {}
            (NO_PE, _) => taken[0].push(slot),
            (_, pe @ ..PES) => taken[pe].push(slot),
            (_, pe) => refused = refused.and(Tally::matching([kernels::refusal(pe, PES)], [slot])),
        }
    }
    (taken, refused)
}

fn gap_free((taken, refused): ([Vec<u64>; PES], Tally)) -> Tally {
    let each = taken.map(|slots| Tally::permutation(slots.len(), slots));
    refused.and(each.into_iter().sum())
}

/// Serves the same requests by type and by enum.
fn share(trial: &Trial, strategy: ShareStrategy, ask: Ask) -> Result<Tally> {
    let sharers = match strategy {
        ShareStrategy::Private => 1,
        ShareStrategy::Block => trial.block(),
        _ => trial.threads(),
    };
    let (requests, on_device) = trial.input(|_, rng| array::from_fn(|round| ask(round, rng)))?;
    let check = |slots: Vec<Slots>, way| {
        let groups = requests.chunks(sharers).zip(slots.chunks(sharers));
        let tally: Tally = groups
            .map(|(asked, got)| gap_free(by_counter(asked, got)))
            .sum();
        tally.of(format_args!("{strategy:?}, by {way}"))
    };
    let by_type = check(take_by_type(trial, strategy, &on_device)?, "type");

    let (counters, mut slots) = (trial.array(trial.threads() / sharers)?, trial.per_thread()?);
    trial.launch(kernels::take_by_enum(
        number(strategy),
        &counters,
        &on_device,
        &mut slots,
    ))?;
    Ok(by_type.and(check(slots.read()?, "enum")))
}

fn share_private(trial: &Trial) -> Result<Tally> {
    share(trial, ShareStrategy::Private, PLAIN)
}

fn share_block(trial: &Trial) -> Result<Tally> {
    share(trial, ShareStrategy::Block, PLAIN)
}

fn share_grid(trial: &Trial) -> Result<Tally> {
    share(trial, ShareStrategy::Grid, PLAIN)
}

fn share_global(trial: &Trial) -> Result<Tally> {
    share(trial, ShareStrategy::Global, PLAIN)
}

fn share_among_pes(trial: &Trial) -> Result<Tally> {
    STRATEGIES
        .iter()
        .map(|&strategy| share(trial, strategy, ANY_PE))
        .sum()
}

fn share_pe_out_of_range(trial: &Trial) -> Result<Tally> {
    let ask: Ask = |_, rng| [0, 2, PES as u32, 1 << 31][rng.usize(..4)];
    STRATEGIES
        .iter()
        .map(|&strategy| share(trial, strategy, ask))
        .sum()
}

fn share_one_add_per_wave(trial: &Trial) -> Result<Tally> {
    let (_, requests) = trial.input(|_, _| [NO_PE, NOTHING, NOTHING])?;
    let slots = take_by_type(trial, ShareStrategy::Grid, &requests)?;
    for (thread, [slot, ..]) in slots.iter().enumerate() {
        let first = trial.wave_of(thread).start;
        let by_rank = slots[first][0] + (thread - first) as u64;
        ensure!(
            *slot == by_rank,
            "thread {thread} got slot {slot}, and not {by_rank}"
        );
    }
    Ok(Tally::new(trial.waves(), trial.counts().agent_rmws))
}

fn share_global_with_the_host(trial: &Trial) -> Result<Tally> {
    let counters = trial.shared(<[Counter<Global>; PES]>::default())?;
    let (requests, on_device) = trial.input(|_, rng| array::from_fn(|round| PLAIN(round, rng)))?;
    let mut slots = trial.per_thread()?;
    let (counter, running) = (&counters[0], AtomicBool::new(true));
    let (launched, by_host) = thread::scope(|scope| {
        let host = scope.spawn(|| {
            let mut slots = vec![counter.fetch_incr() as u64];
            while running.load(Relaxed) {
                slots.push(counter.fetch_incr() as u64);
                thread::sleep(Duration::from_micros(20));
            }
            slots
        });
        let launched = trial.launch(kernels::take_global(
            counters.remote(),
            &on_device,
            &mut slots,
        ));
        running.store(false, Relaxed);
        (launched, host.join().expect("taking slots does not panic"))
    });
    launched?;
    let ([mut taken, ..], _) = by_counter(&requests, &slots.read()?);
    taken.extend(by_host);
    Ok(Tally::permutation(counter.get(), taken))
}

fn share_syncthreads(trial: &Trial) -> Result<Tally> {
    let sum_with = |strategy| {
        let (slots, finished) = (trial.per_thread()?, trial.zeroed_object()?);
        let mut sums = trial.per_thread()?;
        trial.launch(kernels::sum_after_syncthreads(
            number(strategy),
            &slots,
            &finished,
            &mut sums,
        ))?;
        let (threads, sum) = (trial.threads(), sums.read()?.iter().sum());
        Ok(Tally::new(threads * (threads + 1) / 2, sum).of(format_args!("{strategy:?}")))
    };
    // A workgroup's scope is enough where it is the whole grid.
    let narrowest = if trial.workgroups() == 1 { 1 } else { 2 };
    STRATEGIES[narrowest..].iter().copied().map(sum_with).sum()
}
