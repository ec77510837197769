//! The bounded queue, against its sequential model.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{iter, thread};

use anyhow::{Context, Result, ensure};
use contention::{Large, Op, Payload, Record, queue as kernels};
use wavelock::{atomic::Atomic, scope::System};
use wavelock_host::Hang;

use crate::case::{Case, Symptom};
use crate::history::{History, calls_per_launch, check_queue, insert_or_remove, planned};
use crate::trial::{Tally, Trial, require};

pub(super) const CASES: &[Case] = &[
    case!(
        bounded_queue_history,
        "random pushes and pops fill it, go round it and empty it"
    )
    .shapes(shapes![5 x 97, 24 x 3])
    .hardware_shapes(shapes![132 x 32, 1056 x 256]),
    case!(
        bounded_queue_waits_for_siblings,
        "producers and consumers wait for each other in one call"
    )
    .hardware_shapes(shapes![132 x 128]),
    case!(
        bounded_queue_worker_loops,
        "threads wait for a few tokens, in both arms of a branch"
    )
    .shapes(shapes![3 x 67, 600 x 1])
    .hardware_shapes(shapes![132 x 128]),
    case!(
        bounded_queue_shared_with_the_host,
        "host threads and a kernel both push and pop"
    )
    .shapes(shapes![3 x 37])
    .hardware_shapes(shapes![33 x 97]),
    case!(
        broken_bounded_queue_blocking_pop,
        "lanes wait for a token in a loop of their own"
    )
    .shapes(shapes![1 x 8])
    .must_find(Symptom::Hang(Hang::OwnWave)),
];

fn bounded_queue_history(trial: &Trial) -> Result<Tally> {
    let with_capacity = |capacity| {
        let (queue, mut history) = (trial.queue(capacity)?, History::new(trial, 3)?);
        for percent in [85, 50, 15] {
            history.record(
                |_, rng| (insert_or_remove(percent, rng), 0),
                |records, clock, notes| {
                    trial.launch(kernels::queue_calls(&queue, records, clock, notes))
                },
            )?;
        }
        let left = queue.read()?.into_iter().map(Large::value);
        check_queue(&history.records, capacity, left)?;
        history.ensure_some(Op::Insert, Record::FULL)?;
        history.ensure_some(Op::Remove, Record::NOTHING)?;
        let pushed = history.count(Op::Insert, Record::NOTHING);
        ensure!(pushed > capacity.next_power_of_two(), "it never wrapped");
        anyhow::Ok(Tally::checked(history.records.len()))
    };
    // Less than a wave, a ring with no slot to spare, and many waves.
    ([1, 16, calls_per_launch(trial) / 5].into_iter())
        .map(|len| with_capacity(len).with_context(|| format!("with a capacity of {len}")))
        .sum()
}

/// Each thread makes one call, and neighbours make opposite ones. So no thread has to wait for a
/// workgroup that starts later.
fn bounded_queue_waits_for_siblings(trial: &Trial) -> Result<Tally> {
    let (queue, clock) = (trial.queue(3)?, trial.zeroed_object()?);
    let ops = [Op::Insert, Op::Remove];
    let (_, mut records) = trial.input(|i, _| planned(ops[i % 2], 0, i as u32 + 1))?;
    let notes = trial.array(trial.threads() + 1)?;
    let call = kernels::waiting_queue_calls(&queue, &mut records, &clock, &notes);
    trial.launch(call)?;
    let left = queue.read()?.into_iter().map(Large::value);
    check_queue(&records.read()?, 3, left)?;
    Ok(Tally::checked(trial.threads()))
}

/// On NVIDIA, parts of a warp drift apart between the rounds of its loop and meet again with
/// different masks. That happens in about one launch in three.
fn bounded_queue_worker_loops(trial: &Trial) -> Result<Tally> {
    let launches = if trial.rig.is_hardware() { 30 } else { 1 };
    (0..launches).map(|_| borrow_tokens(trial)).sum()
}

fn borrow_tokens(trial: &Trial) -> Result<Tally> {
    let len = 3 + trial.threads() / 500;
    let (mut tokens, counts) = (trial.queue(len)?, trial.array(len)?);
    tokens.extend(0..len as u32)?;
    trial.launch(kernels::borrow_tokens(&tokens, &counts))?;
    let total: u64 = (counts.read()?.into_iter().map(|count| count.into_inner())).sum();
    let (first, second) = (trial.threads().div_ceil(3), (trial.threads() + 1) / 3);
    let left = tokens.read()?.into_iter().map(u64::from).collect();
    Ok(Tally::new(first, total & 0xffff_ffff)
        .and(Tally::new(2 * second, total >> 32))
        .and(Tally::permutation(len, left)))
}

fn broken_bounded_queue_blocking_pop(trial: &Trial) -> Result<Tally> {
    require(trial.block() > 1, "it takes two lanes")?;
    let (mut tokens, counts) = (trial.queue(1)?, trial.array(1)?);
    tokens.extend([0])?;
    trial.launch(kernels::borrow_tokens_in_own_loop(&tokens, &counts))?;
    let count = counts.read()?.remove(0).into_inner();
    Ok(Tally::new(trial.threads(), count))
}

/// Each thread of the kernel makes one call, until it succeeds. For as long as any is left, one host
/// thread pushes and another pops.
fn bounded_queue_shared_with_the_host(trial: &Trial) -> Result<Tally> {
    const CAPACITY: usize = 5;
    /// Leaves the kernel some of the items, and keeps the history short.
    const HOST_PAUSE: Duration = Duration::from_micros(100);

    let queue = trial.shared_queue::<Large>(CAPACITY)?;
    let clock = trial.shared(Atomic::<u32, System>::new(0))?;
    // Whole workgroups push or pop, so that they need the host.
    let (_, mut on_device) = trial.input(|i, _| match i / trial.block() % 2 {
        0 => planned(Op::Remove, 0, 0),
        _ => planned(Op::Insert, 0, i as u32 + 1),
    })?;
    let (has_ended, threads) = (AtomicBool::new(false), trial.threads());
    let on_host = |op| {
        let (mut records, mut value) = (Vec::new(), threads as u32);
        while !has_ended.load(Relaxed) {
            value += 1;
            let mut record = planned(op, 0, value);
            record.time(&clock, |_| match op {
                Op::Insert => (queue.push(Large::new(value)))
                    .map_or_else(|full| full.0.refused(value), |()| Record::NOTHING),
                _ => Large::found(queue.pop().ok()),
            });
            records.push(record);
            thread::sleep(HOST_PAUSE);
        }
        records
    };
    let mut records = thread::scope(|scope| {
        let hosts = [Op::Insert, Op::Remove].map(|op| scope.spawn(move || on_host(op)));
        let call =
            kernels::queue_calls_beside_the_host(queue.remote(), &mut on_device, clock.remote());
        let launched = trial.launch(call);
        has_ended.store(true, Relaxed);
        let records = hosts.map(|host| host.join().expect("the queue does not panic"));
        launched.map(|()| records.concat())
    })?;
    records.extend(on_device.read()?);
    let left = iter::from_fn(|| queue.pop().ok()).map(Large::value);
    check_queue(&records, CAPACITY, left)?;
    Ok(Tally::checked(trial.threads()))
}
