//! The hash map, in each of its layouts and views, against its sequential model.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use contention::Op::{Get, Insert, InsertIfAbsent, Remove, Update, UpdateOrInsert};
use contention::hash_map::{self as kernels, LargeKey};
use contention::{Large, Op, Payload, Plain, Record};
use fastrand::Rng;
use wavelock::atomic::Atomic;
use wavelock_host::collections::HashMap;
use wavelock_host::{Buffer, Error, Remote, Shape};

use crate::case::{Case, Symptom};
use crate::history::{History, check_map};
use crate::trial::{Tally, Trial, unlocked};

/// A case of `$scenario` in each layout.
macro_rules! layouts {
    ($($scenario:ident, $hardware:expr, $about:literal;)*) => {[$(
        layouts!($scenario, $hardware, $about, "", u32, u32),
        layouts!($scenario, $hardware, $about, "_large_values", u32, Large),
        layouts!($scenario, $hardware, $about, "_large_keys", LargeKey, Large),
    )*]};
    ($scenario:ident, $hardware:expr, $about:literal, $suffix:literal, $key:ty, $value:ty) => {
        Case::new(
            concat!("hash_map_", stringify!($scenario), $suffix),
            $about,
            $scenario::<$key, $value>,
        )
        .shapes(NARROW_AND_WIDE)
        .hardware_shapes($hardware)
    };
}

pub(super) const HISTORIES: &[Case] = &layouts! {
    few_keys, SMALLER, "all calls on the keys from 0 to 5, and the highest";
    churn, shapes![132 x 32, 1056 x 256], "keys come and go beside lookups, and the host grows it";
    full, SMALLER, "there are four keys for each that it has room for";
};

pub(super) const CASES: &[Case] = &[
    case!(
        hash_map_equal_hashes,
        "all calls on keys that have one hash"
    )
    .shapes(shapes![12 x 5])
    .hardware_shapes(shapes![33 x 97]),
    case!(
        hash_map_update_excludes,
        "threads with equal keys add to a plain count in `update`"
    )
    .hardware_shapes(SMALLER),
    case!(
        hash_map_views,
        "counting, growing when full, removing and looking up, in turn"
    )
    .hardware_shapes(shapes![132 x 32, 1056 x 256]),
    case!(
        hash_map_counts_large_keys,
        "every thread counts a key, many of which have one hash"
    ),
    case!(
        hash_map_entry_by,
        "positions stand for words, many of which have one hash"
    ),
    case!(
        broken_hash_map_get_as_a_lock,
        "threads add to a plain count after `get`"
    )
    .shapes(shapes![16 x 1])
    .must_find(Symptom::Race),
];

/// Few calls overlap at the first, which makes its check strict. The second has full waves.
const NARROW_AND_WIDE: &[Shape] = shapes![24 x 3, 3 x 67];
/// For the cases in which all threads want a few locks.
const SMALLER: &[Shape] = shapes![132 x 128];

const MIXED: &[Op] = &[
    Get,
    Get,
    Get,
    Insert,
    InsertIfAbsent,
    Update,
    UpdateOrInsert,
    Remove,
    Remove,
];
const FILLING: &[Op] = &[Get, Insert, InsertIfAbsent, UpdateOrInsert];

/// A map for which there is a kernel that makes a history's calls.
trait Layout {
    fn launch(
        &self,
        trial: &Trial,
        records: &mut Buffer<Record>,
        clock: &Remote<Atomic<u32>>,
        notes: &Remote<[Plain<u64>]>,
    ) -> Result<(), Error>;
}

macro_rules! kernels {
    ($($kernel:ident: $key:ty => $value:ty;)*) => {$(
        impl Layout for HashMap<$key, $value> {
            fn launch(
                &self,
                trial: &Trial,
                records: &mut Buffer<Record>,
                clock: &Remote<Atomic<u32>>,
                notes: &Remote<[Plain<u64>]>,
            ) -> Result<(), Error> {
                trial.launch(kernels::$kernel(self, records, clock, notes))
            }
        }
    )*};
}

kernels! {
    small_map_calls: u32 => u32;
    large_value_map_calls: u32 => Large;
    large_key_map_calls: LargeKey => Large;
}

/// The `n`th key. The first three are also tags of slots, so the table gives them the tags of the next
/// three.
fn key(n: u32) -> u32 {
    match n {
        0..6 => n,
        6 => u32::MAX,
        _ => n.wrapping_mul(0x9e37_79b9),
    }
}

/// Makes a launch for each of the `phases`, on a map that has been grown to its capacity.
fn check<'a, K: Payload, V: Payload>(
    trial: &'a Trial,
    phases: &[(usize, &[Op])],
    key: impl Fn(&mut Rng) -> u32,
) -> Result<History<'a>>
where
    HashMap<K, V>: Layout,
{
    let mut map = trial.hash_map::<K, V>(phases[0].0)?;
    let mut history = History::new(trial, phases.len())?;
    for &(capacity, ops) in phases {
        map.grow(capacity)?;
        history.record(
            |_, rng| (ops[rng.usize(..ops.len())], key(rng)),
            |records, clock, notes| map.launch(trial, records, clock, notes),
        )?;
    }
    let left = map.read()?.into_iter();
    let left = left.map(|(key, value)| (key.value(), value.value()));
    check_map(&history.records, phases[0].0, left)?;
    Ok(history)
}

fn few_keys<K: Payload, V: Payload>(trial: &Trial) -> Result<Tally>
where
    HashMap<K, V>: Layout,
{
    let history = check::<K, V>(trial, &[(7, MIXED)], |rng| key(rng.u32(..7)))?;
    Ok(Tally::checked(history.records.len()))
}

/// The first launch nearly fills it, so that many keys lie outside their own groups.
fn churn<K: Payload, V: Payload>(trial: &Trial) -> Result<Tally>
where
    HashMap<K, V>: Layout,
{
    let keys = 50 + trial.threads() / 4;
    let phases = [(keys, FILLING), (keys, MIXED), (keys + 9, MIXED)];
    let history = check::<K, V>(trial, &phases, |rng| key(rng.u32(..keys as u32)))?;
    Ok(Tally::checked(history.records.len()))
}

fn full<K: Payload, V: Payload>(trial: &Trial) -> Result<Tally>
where
    HashMap<K, V>: Layout,
{
    let history = check::<K, V>(trial, &[(20, MIXED)], |rng| key(rng.u32(..80)))?;
    history.ensure_some(Insert, Record::FULL)?;
    Ok(Tally::checked(history.records.len()))
}

fn hash_map_equal_hashes(trial: &Trial) -> Result<Tally> {
    let history = check::<LargeKey, Large>(trial, &[(20, MIXED)], |rng| rng.u32(..20))?;
    Ok(Tally::checked(history.records.len()))
}

/// How often each of `keys` comes.
fn counts_of(keys: &[u32]) -> BTreeMap<u32, u32> {
    let mut counts = BTreeMap::new();
    for &key in keys {
        *counts.entry(key).or_default() += 1;
    }
    counts
}

fn add_in_update(trial: &Trial, broken: bool) -> Result<Tally> {
    let (keys, on_device) = trial.input(|_, rng| key(rng.u32(..7)))?;
    let (mut map, counts) = (trial.hash_map(7)?, trial.array(7)?);
    map.extend((0..7).map(|n| (key(n), n)))?;
    trial.launch(kernels::add_in_update(&on_device, &map, &counts, broken))?;
    let expected = counts_of(&keys);
    let expected = (0..7).map(|n| expected.get(&key(n)).map_or(0, |&count| count.into()));
    let counts = counts.read()?.into_iter().map(Plain::into_inner);
    Ok(Tally::matching(expected, counts))
}

fn hash_map_update_excludes(trial: &Trial) -> Result<Tally> {
    add_in_update(trial, false)
}

fn broken_hash_map_get_as_a_lock(trial: &Trial) -> Result<Tally> {
    add_in_update(trial, true)
}

/// A number below `len`, which is one of the first few about half of the time.
fn skewed(len: usize, rng: &mut Rng) -> u32 {
    let len = if rng.bool() { len.min(7) } else { len };
    rng.u32(..len as u32)
}

/// Counts `keys`, and doubles the map until all have fitted.
fn count(trial: &Trial, keys: &Buffer<u32>, map: &mut HashMap<u32, u32>) -> Result<()> {
    let (_, mut pending) = trial.input(|_, _| true)?;
    loop {
        trial.launch(kernels::count_keys(keys, &mut pending, map))?;
        let entries = BTreeMap::from_iter(map.read()?);
        let refused = keys.read()?.into_iter().zip(pending.read()?);
        let refused = Vec::from_iter(refused.filter_map(|(key, is)| is.then_some(key)));
        if refused.is_empty() {
            return Ok(());
        }
        ensure!(
            entries.len() >= map.capacity() && !refused.iter().any(|key| entries.contains_key(key)),
            "a key was refused although there was room"
        );
        map.grow(2 * map.capacity())?;
    }
}

/// The second count meets the slots that removals have freed, in front of keys that are still there.
fn hash_map_views(trial: &Trial) -> Result<Tally> {
    let len = trial.threads() / 4 + 1;
    let (keys, on_device) = trial.input(|_, rng| key(skewed(len, rng)))?;
    let (mut map, once) = (trial.hash_map(len / 2 + 1)?, counts_of(&keys));
    let mut found = trial.per_thread()?;
    let mut expect = |map: &mut HashMap<_, _>, times: [u32; 2]| {
        let count = |key: u32| once[&key] * times[key as usize % 2];
        let total = trial.zeroed_object()?;
        trial.launch(kernels::look_up_counts(&on_device, map, &mut found, &total))?;
        let mut entries = map.read()?;
        entries.sort_unstable();
        let expected = once.keys().map(|&key| (key, count(key)));
        let sum = expected.clone().map(|(_, count)| count as usize).sum();
        let tally = Tally::matching(expected.filter(|&(_, count)| count > 0), entries)
            .and(Tally::matching(keys.iter().map(|&k| count(k)), found.read()?).of("lookups"))
            .and(Tally::new(sum, total.read()?.into_inner()).of("the sum"));
        anyhow::Ok(tally)
    };

    count(trial, &on_device, &mut map)?;
    let counted = expect(&mut map, [1, 1])?.of("counted");
    let total = trial.zeroed_object()?;
    trial.launch(kernels::remove_odd_keys(&map, &total))?;
    let visited = Tally::new(trial.threads(), total.read()?.into_inner()).of("visited");
    let removed = expect(&mut map, [1, 0])?.of("removed");
    count(trial, &on_device, &mut map).context("counting again")?;
    let again = expect(&mut map, [2, 1])?.of("counted again");
    Ok(counted.and(visited).and(removed).and(again))
}

/// How many different [`LargeKey`]s a trial has.
fn vocabulary(trial: &Trial) -> usize {
    (trial.threads() / 8 + 1).min(1 << 16)
}

/// The number of one of `len` [`LargeKey`]s, each ten of which have one hash.
fn colliding(len: usize, rng: &mut Rng) -> u32 {
    let n = skewed(len, rng);
    (n / 10) << 16 | (n % 10)
}

fn hash_map_counts_large_keys(trial: &Trial) -> Result<Tally> {
    let len = vocabulary(trial);
    let (keys, on_device) = trial.input(|_, rng| colliding(len, rng))?;
    let mut counts = trial.hash_map(len)?;
    trial.launch(kernels::count_large_keys(&on_device, &mut counts))?;
    let entries = counts.read()?.into_iter();
    let mut entries = Vec::from_iter(entries.map(|(key, count)| (key.value(), count)));
    entries.sort_unstable();
    let expected = counts_of(&keys).into_iter();
    let expected = expected.map(|(key, count)| (key, u64::from(count)));
    Ok(Tally::matching(expected, entries))
}

/// It notes the second half of the words, grows, and notes them all.
fn hash_map_entry_by(trial: &Trial) -> Result<Tally> {
    let (len, half) = (vocabulary(trial), trial.threads() / 2);
    let (words, on_device) = trial.input(|_, rng| colliding(len, rng))?;
    let (mut index, mut found) = (trial.hash_map(len)?, trial.per_thread()?);
    let mut expected = BTreeMap::<u32, [u64; 2]>::new();
    for first in [half, 0] {
        trial.launch(kernels::index_words(&on_device, first, &mut index))?;
        index.grow(index.capacity() + 20)?;
        for (i, &word) in words.iter().enumerate().skip(first) {
            let [count, sum] = expected.entry(word).or_default();
            (*count, *sum) = (*count + 1, *sum + i as u64);
        }
    }
    trial.launch(kernels::look_up_words(&on_device, &mut index, &mut found))?;
    let found = Tally::matching(words.iter().map(|word| expected[word][0]), found.read()?);
    let entry = |([at], value): ([u32; 1], _)| Ok((words[at as usize], unlocked(value)?));
    let mut entries = (index.read()?.into_iter().map(entry)).collect::<Result<Vec<_>>>()?;
    entries.sort_unstable();
    Ok(Tally::matching(expected, entries).and(found.of("lookups")))
}
