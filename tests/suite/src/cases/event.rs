//! Events over several launches, between which nothing is zeroed, and the sequence lock.

use anyhow::Result;
use contention::{Large, Op, Payload, Plain, event as kernels};
use wavelock::collections::SeqLock;

use crate::case::{Case, Symptom};
use crate::history::{History, check_map};
use crate::trial::{Tally, Trial};

pub(super) const CASES: &[Case] = &[
    case!(
        event_last_arrival_sums_a_tile,
        "split-K: the last thread to arrive adds up the parts"
    )
    .shapes(shapes![5 x 97, 600 x 1])
    .hardware_shapes(shapes![4096 x 256]),
    case!(
        event_count_orders_stages,
        "each stage of threads waits for the one before it"
    )
    .shapes(shapes![5 x 97, 600 x 1])
    .hardware_shapes(shapes![4096 x 256]),
    case!(
        event_handoff_chains_scans,
        "each thread waits for a sum, and sends the next"
    )
    .shapes(shapes![3 x 67, 600 x 1])
    .hardware_shapes(shapes![4096 x 256]),
    case!(
        seq_lock_history,
        "readers get whole and current values beside writers"
    )
    .shapes(shapes![5 x 97, 24 x 3])
    .hardware_shapes(shapes![132 x 128]),
    case!(
        broken_event_relaxed_arrivals,
        "split-K with a relaxed count"
    )
    .must_find(Symptom::Race),
    case!(
        broken_seq_lock_without_fences,
        "a version number beside a plain value"
    )
    .shapes(shapes![16 x 1])
    .must_find(Symptom::Race),
];

/// The first round, the next, and the last that there is.
const ROUNDS: [u32; 3] = [0, 1, u32::MAX];

/// How many threads go side by side in a chain: few enough that lanes of one wave wait for each
/// other, unless a chain would then be thousands long.
fn width(trial: &Trial) -> usize {
    7 + trial.threads() / 1000
}

fn split_k(trial: &Trial, tiles: usize, broken: bool) -> Result<Tally> {
    let (arrivals, counts) = (
        trial.array(tiles)?,
        trial.array(tiles * usize::from(broken))?,
    );
    let (parts, totals) = (trial.per_thread()?, trial.array(tiles)?);
    let (mut expected, mut amounts) = (vec![0; tiles], 0);
    for (launch, amount) in (1..).zip([1 << 20, 5, 1 << 30]) {
        let call = kernels::split_k(&arrivals, &counts, &parts, &totals, amount);
        trial.launch(call)?;
        amounts += amount;
        for thread in 0..trial.threads() {
            expected[thread % tiles] += amounts + launch * thread as u64;
        }
    }
    let totals = totals.read()?.into_iter().map(Plain::into_inner);
    Ok(Tally::matching(expected, totals))
}

/// Many lanes of a wave share a tile, and then none do.
fn event_last_arrival_sums_a_tile(trial: &Trial) -> Result<Tally> {
    Ok(split_k(trial, 3, false)?.and(split_k(trial, 67 + trial.threads() / 50, false)?))
}

fn broken_event_relaxed_arrivals(trial: &Trial) -> Result<Tally> {
    split_k(trial, 3, true)
}

fn event_count_orders_stages(trial: &Trial) -> Result<Tally> {
    let width = width(trial);
    let (done, cells) = (
        trial.array(trial.threads().div_ceil(width) + 1)?,
        trial.per_thread()?,
    );
    let mut expected = vec![0_u64; trial.threads()];
    for round in ROUNDS {
        trial.launch(kernels::run_in_stages(&done, &cells, width as u32, round))?;
        for me in 0..trial.threads() {
            let opposite = (me - me % width).checked_sub(1 + me % width);
            expected[me] += 1 + opposite.map_or(0, |thread| expected[thread]);
        }
    }
    let cells = cells.read()?.into_iter().map(Plain::into_inner);
    Ok(Tally::matching(expected, cells))
}

fn event_handoff_chains_scans(trial: &Trial) -> Result<Tally> {
    let (chains, len) = (width(trial), trial.threads());
    let (sums, copies) = (trial.array(len + chains)?, trial.array(len + chains)?);
    let mut output = trial.per_thread()?;
    let scan = |round: u32| {
        let (input, on_device) = trial.input(|_, rng| rng.u32(..1000) + round % 7)?;
        let call = kernels::chained_scans(&on_device, &sums, &copies, &mut output, round);
        trial.launch(call)?;
        let mut expected = vec![0; len];
        for i in chains..len {
            expected[i] = expected[i - chains] + input[i - chains];
        }
        Ok(Tally::matching(expected, output.read()?).of(format!("round {round}")))
    };
    ROUNDS.into_iter().map(scan).sum()
}

/// To the model, each lock is a key that is absent until its first write.
fn seq_lock_history(trial: &Trial) -> Result<Tally> {
    let (locks, mut history) = (trial.array(2)?, History::new(trial, 2)?);
    for reads_per_write in [1, 7] {
        history.record(
            |_, rng| match rng.u32(..=reads_per_write) {
                0 => (Op::Insert, rng.u32(..2)),
                _ => (Op::Get, rng.u32(..2)),
            },
            |records, clock, notes| {
                trial.launch(kernels::seq_lock_calls(&locks, records, clock, notes))
            },
        )?;
    }
    let values = locks.read()?.into_iter().map(SeqLock::into_inner);
    check_map(&history.records, 2, (0..).zip(values.map(Large::value)))?;
    Ok(Tally::checked(history.records.len()))
}

fn broken_seq_lock_without_fences(trial: &Trial) -> Result<Tally> {
    let (version, halves) = (trial.zeroed_object()?, trial.zeroed_object()?);
    let mut agreed = trial.per_thread()?;
    trial.launch(kernels::read_without_fences(&version, &halves, &mut agreed))?;
    Ok(Tally::matching(vec![true; trial.threads()], agreed.read()?))
}
