//! The ways in which the lanes of a wave can disagree, each of which hangs a textbook lock.

use anyhow::Result;
use contention::{Lock, divergence as kernels};
use fastrand::Rng;
use wavelock::{Mutex, atomic::Atomic, raw::TicketLock};
use wavelock_host::{Call, Remote, Shape};

use crate::case::Case;
use crate::trial::{Tally, Trial, all_unlocked, unlocked};

pub(super) const CASES: &[Case] = &[
    case!(odd_lanes_only<_>, "every second lane adds 1"),
    case!(divergent_lanes<_>, "a random third of the lanes add 1"),
    case!(
        lock_per_lane<_>,
        "each lane of a wave names a different lock"
    ),
    case!(few_locks_per_wave<_>, "each lane names one of three locks"),
    case!(
        many_locks<_>,
        "each lane names one of 150 locks, so that a few coincide"
    ),
    case!(
        both_arms_of_a_branch<_>,
        "even lanes lock in one arm, and odd lanes in the other"
    ),
    case!(
        guards_in_both_arms<_>,
        "the same with guards, whose unlocks invite merging"
    )
    .shapes(shapes![2 x 67])
    .hardware_shapes(SMALLER),
    case!(
        loops_of_unequal_length<_>,
        "each lane locks from zero to four times"
    )
    .hardware_shapes(SMALLER),
    case!(
        two_tier_nesting<_>,
        "each lane locks a bucket, and inside it the total"
    )
    .shapes(shapes![3 x 67])
    .hardware_shapes(SMALLER),
    case!(
        mutex_in_a_local_variable,
        "one address in scratch memory is a lock in each lane"
    )
    .lock::<TicketLock>(),
    case!(
        arms_keep_their_own_results,
        "three arms meet, and there are two ways into one"
    ),
];

/// For the cases in which a wave takes one lock many times.
const SMALLER: &[Shape] = shapes![132 x 128];

/// The choice of a thread that takes no lock.
pub(super) const NONE: u32 = u32::MAX;

/// How many threads made each choice below `len`.
fn histogram(len: usize, choices: &[u32]) -> Vec<u64> {
    let mut counts = vec![0; len];
    for &choice in choices.iter().filter(|&&choice| choice != NONE) {
        counts[choice as usize] += 1;
    }
    counts
}

/// The sum of the counts, once each is known to be right.
fn each_and_sum(expected: Vec<u64>, actual: Vec<u64>) -> Tally {
    let sum = Tally::new(expected.iter().sum::<u64>() as usize, actual.iter().sum());
    let each = Tally::matching(expected, actual);
    if each.passed() { sum } else { each }
}

fn add_to_chosen<L: Lock>(
    trial: &Trial,
    locks: usize,
    choose: impl FnMut(usize, &mut Rng) -> u32,
) -> Result<Tally> {
    let (choices, on_device) = trial.input(choose)?;
    let counters = trial.array(locks)?;
    trial.launch(kernels::add_to_chosen::<L>(&counters, &on_device))?;
    Ok(each_and_sum(
        histogram(locks, &choices),
        all_unlocked(counters.read()?)?,
    ))
}

fn odd_lanes_only<L: Lock>(trial: &Trial) -> Result<Tally> {
    add_to_chosen::<L>(trial, 1, |thread, _| [NONE, 0][thread % trial.block() % 2])
}

fn divergent_lanes<L: Lock>(trial: &Trial) -> Result<Tally> {
    add_to_chosen::<L>(trial, 1, |_, rng| [0, NONE, NONE][rng.usize(..3)])
}

fn lock_per_lane<L: Lock>(trial: &Trial) -> Result<Tally> {
    add_to_chosen::<L>(trial, 64, |thread, _| thread as u32 % 64)
}

fn few_locks_per_wave<L: Lock>(trial: &Trial) -> Result<Tally> {
    add_to_chosen::<L>(trial, 3, |_, rng| rng.u32(..3))
}

fn many_locks<L: Lock>(trial: &Trial) -> Result<Tally> {
    add_to_chosen::<L>(trial, 150, |_, rng| rng.u32(..150))
}

fn both_arms<L: Lock>(
    trial: &Trial,
    kernel: impl FnOnce(&Remote<Mutex<[u32; 2], L>>) -> Call<'_>,
) -> Result<Tally> {
    let words = trial.object(Mutex::new([0, 1]))?;
    trial.launch(kernel(&words))?;
    let threads = trial.threads() as u32;
    let expected = [threads.div_ceil(2), 3_u32.wrapping_pow(threads / 2)];
    Ok(Tally::matching(expected, unlocked(words.read()?)?))
}

fn both_arms_of_a_branch<L: Lock>(trial: &Trial) -> Result<Tally> {
    both_arms(trial, |words| kernels::lock_in_both_arms::<L>(words))
}

fn guards_in_both_arms<L: Lock>(trial: &Trial) -> Result<Tally> {
    both_arms(trial, |words| kernels::guard_in_both_arms::<L>(words))
}

fn loops_of_unequal_length<L: Lock>(trial: &Trial) -> Result<Tally> {
    let (rounds, on_device) = trial.input(|_, rng| rng.u32(..5))?;
    let total = trial.zeroed_object()?;
    trial.launch(kernels::add_in_a_loop::<L>(&total, &on_device))?;
    let additions = rounds.iter().map(|&rounds| rounds as usize).sum();
    Ok(Tally::new(additions, unlocked(total.read()?)?))
}

fn two_tier_nesting<L: Lock>(trial: &Trial) -> Result<Tally> {
    const BUCKETS: usize = 7;
    let (choices, on_device) = trial.input(|_, rng| rng.u32(..BUCKETS as u32))?;
    let (buckets, total) = (trial.array(BUCKETS)?, trial.zeroed_object()?);
    trial.launch(kernels::add_in_two_tiers::<L>(&buckets, &total, &on_device))?;
    let buckets = each_and_sum(histogram(BUCKETS, &choices), all_unlocked(buckets.read()?)?);
    Ok(buckets.and(Tally::new(trial.threads(), unlocked(total.read()?)?)))
}

fn mutex_in_a_local_variable(trial: &Trial) -> Result<Tally> {
    let (choices, on_device) = trial.input(|_, rng| rng.u32(..4))?;
    let mut results = trial.per_thread()?;
    trial.launch(kernels::lock_a_local(&on_device, &mut results))?;
    let expected = (1..)
        .zip(choices)
        .map(|(mark, choice)| [0, 1, 2, 3].map(|mutex| if mutex == choice { mark } else { 0 }));
    Ok(Tally::matching(expected, results.read()?))
}

fn arms_keep_their_own_results(trial: &Trial) -> Result<Tally> {
    let (words, on_device) = trial.input(|_, rng| rng.u64(..))?;
    let (steps, mut results) = (trial.per_thread()?, trial.per_thread()?);
    let call = kernels::take_one_of_three_arms(&on_device, &steps, &mut results);
    trial.launch(call)?;
    let on_cpu = |word| kernels::three_arms(word, &Atomic::new(0));
    let expected = words.into_iter().map(on_cpu);
    Ok(Tally::matching(expected, results.read()?))
}
