//! Several locks at once: named together, nested, and chosen from a table.

use anyhow::Result;
use contention::several::{self as kernels, Account};
use contention::{Lock, Plain, scatter};
use wavelock::Mutex;
use wavelock::atomic::Atomic;
use wavelock::raw::TicketLock;
use wavelock_host::{Call, Hang, Remote, Shape};

use crate::case::{Case, Symptom};
use crate::trial::{Tally, Trial, require};

pub(super) const CASES: &[Case] = &[
    case!(
        with_both_random_pairs<_>,
        "each thread pays between two of many accounts"
    )
    .shapes(shapes![3 x 97])
    .hardware_shapes(ONE_EACH),
    case!(
        with_both_on_few_accounts<_>,
        "a wave takes each of a dozen locks once, for all its lanes"
    )
    .shapes(shapes![3 x 97])
    .hardware_shapes(shapes![33 x 128]),
    case!(
        with_both_crosswise,
        "the lanes of a wave want the same pairs in both orders"
    ),
    case!(with_both_extends_to_four, "`with_all` on four accounts")
        .shapes(shapes![3 x 97])
        .hardware_shapes(ONE_EACH),
    case!(
        with_both_gives_up_cleanly,
        "a timed call that fails holds neither lock"
    )
    .shapes(shapes![3 x 97])
    .hardware_shapes(ONE_EACH),
    case!(
        with_both_by_nesting_two_tiers,
        "`with` on a bucket, and inside it on a total"
    )
    .hardware_shapes(ONE_EACH),
    case!(
        broken_with_both_by_nesting,
        "`with` inside `with`, on a lock that a sibling holds"
    )
    .shapes(shapes![1 x 2])
    .must_find(Symptom::Hang(Hang::OwnWave)),
    case!(
        broken_with_both_on_one_lock,
        "`with` inside `with`, on the same lock"
    )
    .shapes(shapes![1 x 1])
    .must_find(Symptom::Hang(Hang::EachOther)),
    case!(
        lock_table_by_address,
        "one cell and then two, which often share a lock"
    )
    .shapes(shapes![3 x 97])
    .hardware_shapes(ONE_EACH),
    case!(
        lock_table_by_key,
        "each thread adds to a cell under its index"
    ),
    case!(broken_lock_table_key, "the key does not name the cell").must_find(Symptom::Race),
];

/// One workgroup for each SM of an H100, where lanes seldom share an acquisition.
const ONE_EACH: &[Shape] = shapes![132 x 256];

/// Has each thread pay from the first of its `picks` among `len` accounts to each of the others.
fn transfers<L: Lock>(
    trial: &Trial,
    (len, picks): (usize, u32),
    kernel: impl for<'a> FnOnce(&'a Remote<[Mutex<Account, L>]>, &'a Remote<Atomic<u64>>) -> Call<'a>,
) -> Result<Tally> {
    let (accounts, refused) = (trial.array(len)?, trial.zeroed_object()?);
    trial.launch(kernel(&accounts, &refused))?;

    let (mut expected, mut repeats) = (vec![Account::default(); len], 0);
    for thread in 0..trial.threads() {
        let picked: Vec<_> = (0..picks).map(|n| scatter(thread, n, len)).collect();
        if (1..picked.len()).any(|i| picked[..i].contains(&picked[i])) {
            repeats += 1;
            continue;
        }
        for &to in &picked[1..] {
            let [from, to] = expected.get_disjoint_mut([picked[0], to])?;
            from.pay(to, thread);
        }
    }
    let actual = accounts.read()?.into_iter().map(Mutex::into_inner);
    Ok(Tally::matching(expected, actual).and(Tally::new(repeats, refused.read()?.into_inner())))
}

/// Enough accounts that most pairs differ, and few enough that most are contended.
fn many(trial: &Trial) -> usize {
    (trial.threads() / 4).clamp(8, 8192)
}

fn with_both_random_pairs<L: Lock>(trial: &Trial) -> Result<Tally> {
    transfers(trial, (many(trial), 2), |accounts, refused| {
        kernels::transfer::<L>(accounts, refused)
    })
}

fn with_both_on_few_accounts<L: Lock>(trial: &Trial) -> Result<Tally> {
    transfers(trial, (12, 2), |accounts, refused| {
        kernels::transfer::<L>(accounts, refused)
    })
}

fn with_both_crosswise(trial: &Trial) -> Result<Tally> {
    transfers(trial, (3, 2), |accounts, refused| {
        kernels::transfer::<TicketLock>(accounts, refused)
    })
}

fn with_both_extends_to_four(trial: &Trial) -> Result<Tally> {
    transfers(trial, (many(trial), 4), |accounts, refused| {
        kernels::transfer_among_four(accounts, refused)
    })
}

fn with_both_gives_up_cleanly(trial: &Trial) -> Result<Tally> {
    transfers(trial, (many(trial), 2), |accounts, refused| {
        kernels::transfer_timed(accounts, refused)
    })
}

fn with_both_by_nesting_two_tiers(trial: &Trial) -> Result<Tally> {
    let mut expected = [Account::default(); 5];
    let (accounts, bank) = (trial.array(expected.len())?, trial.zeroed_object()?);
    trial.launch(kernels::nest_in_two_tiers(&accounts, &bank))?;

    let mut takings = Account::default();
    for thread in 0..trial.threads() {
        expected[scatter(thread, 0, expected.len())].pay(&mut takings, thread);
    }
    let actual = accounts.read()?.into_iter().chain([bank.read()?]);
    let expected = expected.into_iter().chain([takings]);
    Ok(Tally::matching(expected, actual.map(Mutex::into_inner)))
}

fn nest(trial: &Trial, step: u32) -> Result<Tally> {
    let locks = trial.zeroed_object()?;
    trial.launch(kernels::nest_side_by_side(&locks, step))?;
    let sum = locks.read()?.map(Mutex::into_inner).iter().sum();
    Ok(Tally::new(trial.threads(), sum))
}

fn broken_with_both_by_nesting(trial: &Trial) -> Result<Tally> {
    require(trial.block() > 1, "it takes two lanes")?;
    nest(trial, 1)
}

fn broken_with_both_on_one_lock(trial: &Trial) -> Result<Tally> {
    nest(trial, 0)
}

/// Expects each cell to count the threads that chose it, in any of their `picks`.
fn visits(trial: &Trial, picks: u32, cells: Vec<Plain<u64>>) -> Tally {
    let mut expected = vec![0; cells.len()];
    for thread in 0..trial.threads() {
        (0..picks).for_each(|n| expected[scatter(thread, n, cells.len())] += 1);
    }
    Tally::matching(expected, cells.into_iter().map(Plain::into_inner))
}

fn lock_table_by_address(trial: &Trial) -> Result<Tally> {
    let (cells, table) = (trial.array(40)?, trial.zeroed_object()?);
    trial.launch(kernels::table_by_address(&cells, &table))?;
    Ok(visits(trial, 3, cells.read()?))
}

fn by_key(trial: &Trial, broken: bool) -> Result<Tally> {
    let (cells, table) = (trial.array(40)?, trial.zeroed_object()?);
    trial.launch(kernels::table_by_key(&cells, &table, broken))?;
    Ok(visits(trial, 1, cells.read()?))
}

fn lock_table_by_key(trial: &Trial) -> Result<Tally> {
    by_key(trial, false)
}

fn broken_lock_table_key(trial: &Trial) -> Result<Tally> {
    by_key(trial, true)
}
