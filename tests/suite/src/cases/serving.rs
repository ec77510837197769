//! `combine` across workgroups: who serves whom, in what order, and what an early end leaves behind.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use contention::Plain;
use contention::serving::{self as kernels, Desk, Entry, LINE, Log, POISON};
use wavelock::raw::TicketLock;
use wavelock_host::{Buffer, Fault, Object};

use crate::case::{Case, Symptom};
use crate::trial::{Tally, Trial, all_unlocked, require, unlocked};

pub(super) const CASES: &[Case] = &[
    case!(
        combine_serves_other_workgroups,
        "a holder applies the waiters' requests, but only so many"
    )
    .lock::<TicketLock>()
    .shapes(shapes![13 x 35, 81 x 1, 19 x 256])
    .hardware_shapes(shapes![132 x 256, 65 x 1024, 2001 x 1]),
    case!(
        combine_keeps_the_queue_in_order,
        "guards, `with` and several functions are served as they came"
    )
    .lock::<TicketLock>()
    .shapes(shapes![90 x 1])
    .hardware_shapes(shapes![1000 x 1]),
    case!(
        combine_withdraws_on_getting_the_lock,
        "a waiter that nobody served leaves no request in its slot"
    )
    .lock::<TicketLock>()
    .shapes(shapes![12 x 1])
    .hardware_shapes(shapes![200 x 1]),
    case!(
        combine_on_skewed_keys,
        "a few of many locks are hot, and each thread comes back"
    )
    .lock::<TicketLock>()
    .shapes(shapes![9 x 130, 60 x 3])
    .hardware_shapes(shapes![4096 x 256]),
    case!(
        combine_in_lds,
        "locks that have one address in different workgroups"
    )
    .lock::<TicketLock>()
    .shapes(shapes![6 x 512])
    .hardware_shapes(shapes![528 x 1024]),
    case!(
        combine_after_an_early_end,
        "requests that a stop or a panic left posted are not served later"
    )
    .lock::<TicketLock>()
    .shapes(shapes![9 x 35])
    .hardware_shapes(shapes![65 x 256]),
    case!(
        correct_combine_by_hand,
        "requests are posted with a release"
    )
    .simulator_only(),
    case!(broken_combine_by_hand, "control: the same without it").must_find(Symptom::Race),
];

/// The most requests that one acquisition covers: a run of slots, and the holder's own wave.
const MOST_SERVED: usize = 1024 + 64;

/// Checks that the `(request, entry)` pairs are one history of a log, and returns the log.
fn replay(history: impl Iterator<Item = (u32, Entry)>) -> (Tally, Log) {
    let mut history: Vec<_> = history.collect();
    history.sort_by_key(|(_, entry)| entry.found.place());
    let mut log = Log::default();
    let expected = history
        .iter()
        .map(|&(request, _)| log.append(request).found);
    let actual = history.iter().map(|(_, entry)| entry.found);
    (Tally::matching(expected, actual), log)
}

fn replay_to(last: Log, history: impl Iterator<Item = (u32, Entry)>) -> Result<Tally> {
    let (tally, log) = replay(history);
    ensure!(
        !tally.passed() || log == last,
        "the replies are right, but the mutex holds {last:?}, and not {log:?}"
    );
    Ok(tally)
}

fn require_a_queue(trial: &Trial) -> Result<()> {
    require(trial.workgroups() > 8, "it needs a queue of workgroups")?;
    let block = trial.block() as u32;
    let fit = (trial.rig.module()).max_resident_workgroups("queue_twice", block)?;
    require(
        trial.workgroups() <= fit as usize,
        "all its workgroups must be resident at once",
    )
}

/// Runs `queue_twice` to its end, and returns the entries of the threads that queued.
fn queue_twice(trial: &Trial, desk: &Object<Desk>) -> Result<(Tally, Vec<Entry>)> {
    let (requests, on_device) = trial.input(|_, rng| rng.u32(..POISON))?;
    let mut entries = trial.per_thread()?;
    trial.launch(kernels::queue_twice(desk, &on_device, &mut entries))?;
    let entries = entries.read()?.split_off(trial.block());
    let history = requests[trial.block()..].iter().copied();
    let tally = replay_to(unlocked(desk.read()?.log)?, history.zip(entries.clone()))?;
    Ok((tally, entries))
}

/// The tickets wrap around in the middle of each queue.
fn combine_serves_other_workgroups(trial: &Trial) -> Result<Tally> {
    require_a_queue(trial)?;
    let desk = trial.object(Desk::new(u32::MAX - trial.threads() as u32 / 4))?;
    let (tally, entries) = queue_twice(trial, &desk)?;

    let mut applied = HashMap::<u32, usize>::new();
    let mut by_others = 0;
    for (thread, entry) in (trial.block()..).zip(&entries) {
        *applied.entry(entry.by).or_default() += 1;
        by_others += usize::from(!trial.workgroup_of(thread).contains(&(entry.by as usize)));
    }
    let most = applied.into_values().max().unwrap_or(0);
    ensure!(most <= MOST_SERVED, "one holder served {most} requests");
    ensure!(
        by_others >= entries.len() / 4,
        "only {by_others} of {} requests were served by another workgroup",
        entries.len()
    );
    Ok(tally)
}

/// Runs `queue_in_order` on a fresh desk.
fn queue_in_order(trial: &Trial, desk: &mut Object<Desk>, ways: &Buffer<u32>) -> Result<Tally> {
    require(trial.block() == 1, "it orders workgroups of one thread")?;
    require_a_queue(trial)?;
    desk.write(Desk::new(0))?;
    let mut entries = trial.per_thread()?;
    trial.launch(kernels::queue_in_order(desk, ways, &mut entries))?;
    let entries = entries.read()?.split_off(1);
    let places = entries.iter().map(|entry| entry.found.place());
    let in_order = Tally::matching(0..entries.len() as u32, places);
    Ok(in_order.and(replay_to(unlocked(desk.read()?.log)?, (1..).zip(entries))?))
}

fn combine_keeps_the_queue_in_order(trial: &Trial) -> Result<Tally> {
    // In runs, so that a holder has some to serve, and then meets one that it must not.
    let mut way = 2;
    let (_, ways) = trial.input(|_, rng| {
        if rng.u32(..4) == 0 {
            way = rng.u32(..6);
        }
        way
    })?;
    queue_in_order(trial, &mut trial.zeroed_object()?, &ways)
}

/// `with` and `combine` alternate, so each request is posted and none is served. Then they change
/// places, and a request that was left behind would take the turn of a `with`.
fn combine_withdraws_on_getting_the_lock(trial: &Trial) -> Result<Tally> {
    let mut desk = trial.zeroed_object()?;
    let alternate = |shift| {
        let (_, ways) = trial.input(|thread, _| 1 + (thread as u32 + shift) % 2)?;
        queue_in_order(trial, &mut desk, &ways)
    };
    (0..2).map(alternate).sum()
}

fn combine_on_skewed_keys(trial: &Trial) -> Result<Tally> {
    const LOGS: usize = 512;
    // Each doubling of the key gets the same share, as with Zipf's law.
    let key = |rng: &mut fastrand::Rng| (LOGS as f64).powf(rng.f64()) as u32 - 1;
    let (keys, on_device) = trial.input(|_, rng| [key(rng), key(rng), key(rng)])?;
    let (logs, entries) = (trial.array(LOGS)?, trial.per_thread()?);
    trial.launch(kernels::append_to_three(&logs, &on_device, &entries))?;

    let mut histories = vec![Vec::new(); LOGS];
    for (thread, (keys, entries)) in (0..).zip(keys.into_iter().zip(entries.read()?)) {
        for (key, entry) in keys.into_iter().zip(entries.map(Plain::into_inner)) {
            histories[key as usize].push((thread, entry));
        }
    }
    let logs = all_unlocked(logs.read()?)?.into_iter().zip(histories);
    logs.map(|(log, history)| replay_to(log, history.into_iter()))
        .sum()
}

fn combine_in_lds(trial: &Trial) -> Result<Tally> {
    let mut entries = trial.per_thread()?;
    trial.launch(kernels::append_in_lds(&mut entries))?;
    let history: Vec<_> = (0..).zip(entries.read()?).collect();
    let workgroups = history.chunks(trial.block());
    Ok(workgroups.map(|one| replay(one.iter().copied()).0).sum())
}

/// Each launch that ends early is followed by one on the same tickets, and so in the same slots.
fn combine_after_an_early_end(trial: &Trial) -> Result<Tally> {
    require_a_queue(trial)?;
    let (mut desk, mut entries) = (trial.object(Desk::stuck())?, trial.per_thread::<Entry>()?);
    let (_, all_poison) = trial.input(|_, _| POISON)?;
    trial.launch_to_stop(kernels::queue_twice(&desk, &all_poison, &mut entries))?;
    desk.write(Desk::new(0))?;
    let mut tally = queue_twice(trial, &desk)?.0.of("after a stop");

    // A holder that dies of its own request leaves the others posted. One that dies of another's
    // has taken them.
    let culprit = 6 * trial.block() - 1;
    let (_, one_poison) = trial.input(|thread, _| if thread == culprit { POISON } else { 0 })?;
    for requests in [all_poison, one_poison] {
        let mut entries = trial.per_thread::<Entry>()?;
        desk.write(Desk::new(0))?;
        let call = kernels::queue_twice(&desk, &requests, &mut entries);
        let place = trial.launch_to_fault(call, Fault::Panic)?;
        ensure!(
            place
                .as_ref()
                .is_some_and(|place| place.ends_with(&format!("serving.rs:{LINE}"))),
            "the panic was reported at {place:?}"
        );
        ensure!(
            entries.read()?[culprit] == Entry::default(),
            "the request that panicked got a reply"
        );
        desk.write(Desk::new(0))?;
        tally = tally.and(queue_twice(trial, &desk)?.0.of("after a panic"));
    }
    Ok(tally)
}

fn combine_by_hand(trial: &Trial, broken: bool) -> Result<Tally> {
    require(trial.workgroups() <= 64, "its workgroups must be resident")?;
    let (requests, tags) = (
        trial.array(trial.workgroups())?,
        trial.array(trial.workgroups())?,
    );
    let total = trial.zeroed_object()?;
    trial.launch(kernels::combine_by_hand(&requests, &tags, &total, broken))?;
    Ok(Tally::new(
        trial.workgroups() - 1,
        total.read()?.into_inner(),
    ))
}

fn correct_combine_by_hand(trial: &Trial) -> Result<Tally> {
    combine_by_hand(trial, false)
}

fn broken_combine_by_hand(trial: &Trial) -> Result<Tally> {
    combine_by_hand(trial, true)
}
