//! The hash map on one CPU thread, against `std`'s.

#![cfg(not(loom))]

mod common;

use std::collections::HashMap as Model;
use std::{fmt::Debug, hash::Hash};

use common::Owned;
use fastrand::Rng;
use wavelock::DeviceData;
use wavelock::atomic::Ordering::Relaxed;
use wavelock::collections::{Collection, CountingMap, FrozenMap, Full, HashMap, InsertOnlyMap};

trait Data: DeviceData + Copy + Debug + Eq + Hash + Sync {}

impl<T: DeviceData + Copy + Debug + Eq + Hash + Sync> Data for T {}

/// A key that shares its hash with forty-nine others, which is more than a group counts by class.
#[derive(Clone, Copy, Debug, DeviceData, PartialEq, Eq)]
#[repr(C)]
struct Colliding(u32);

impl Hash for Colliding {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        hasher.write_u32(self.0 / 50);
    }
}

/// Applies one `operation` of nine to both. The first three insert nothing.
fn step<K: Data, V: Data>(
    (map, model): (&HashMap<K, V>, &mut Model<K, V>),
    (key, value): (K, V),
    operation: u32,
) -> Result<(), Full<(K, V)>> {
    let old = model.get(&key).copied();
    let replace = |place: &mut V| std::mem::replace(place, value);
    let (returned, new) = match operation {
        0 => (Ok(map.get(&key)), old),
        1 => (Ok(map.remove(&key)), None),
        2 => (Ok(map.update(&key, replace)), old.and(Some(value))),
        3 | 4 => (map.insert(key, value), Some(value)),
        5 | 6 => (map.insert_if_absent(key, value), old.or(Some(value))),
        _ => {
            let found = map.update_or_insert(key, value, replace);
            assert!(found.is_err() || found == Ok(old.unwrap_or(value)));
            (found.map(|_| old), Some(value))
        }
    };
    assert_eq!(returned?, old, "{key:?}");
    match new {
        Some(new) => model.insert(key, new),
        None => model.remove(&key),
    };
    Ok(())
}

/// Fills a map until it overflows, and drains it again.
fn agrees_at_every_level<K: Data, V: Data>(key: fn(u32) -> K, value: fn(u32) -> V) {
    for capacity in [0, 1, 8, 30, 100] {
        let mut random = Rng::with_seed(capacity.into());
        let (map, mut model) = (Owned::<HashMap<K, V>>::new(capacity as usize), Model::new());
        let keys = 3 * capacity + 24;
        for is_filling in [true, false, true, false] {
            let mut has_overflowed = false;
            for _ in 0..10 * keys {
                let entry = (key(random.u32(..keys)), value(random.u32(..)));
                let operation = random.u32(..if is_filling { 9 } else { 3 });
                if let Err(Full(refused)) = step((&map, &mut model), entry, operation) {
                    assert!(refused == entry && !model.contains_key(&entry.0));
                    assert!(model.len() >= capacity as usize);
                    has_overflowed = true;
                }
            }
            assert_eq!(has_overflowed, is_filling);
            assert_eq!(map.iter().count(), model.len());
            assert_eq!(Model::from_iter(map.iter()), model);
            assert!(map.is_consistent());

            // SAFETY: it is a view of the same map, which nothing else uses meanwhile.
            let frozen = unsafe { FrozenMap::<K, V>::from_raw(map.block, capacity as usize) };
            assert!((0..keys).all(|i| frozen.get(&key(i)) == model.get(&key(i))));
        }
    }
}

#[test]
fn small_entries_agree_with_std() {
    agrees_at_every_level(|i| i, |i| i);
    agrees_at_every_level(|i| 10 - i as i32, |_| ());
}

#[test]
fn small_keys_with_large_values_agree_with_std() {
    agrees_at_every_level(|i| i, |i| [u64::from(i) << 20; 3]);
}

#[test]
fn hashed_keys_agree_with_std() {
    agrees_at_every_level(|i| u64::from(i) << 32, |i| i as u8);
    agrees_at_every_level(|i| [i as u8, (i >> 8) as u8, 0], |i| [i; 5]);
    agrees_at_every_level(Colliding, |i| i);
}

/// Removals leave free slots in front of keys, where an insertion must not put those keys again.
fn counts_between_removals<K: Data>(key: fn(u32) -> K) {
    const CAPACITY: u32 = 100;
    let (mut random, mut model) = (Rng::with_seed(1), Model::new());
    let map = Owned::<HashMap<K, u32>>::new(CAPACITY as usize);
    // SAFETY: they are views of the same map, and take turns.
    let (entries, counts) = unsafe {
        (
            InsertOnlyMap::<K, u32>::from_raw(map.block, CAPACITY as usize),
            CountingMap::<K, u32>::from_raw(map.block, CAPACITY as usize),
        )
    };
    for _ in 0..30 {
        for _ in 0..150 {
            let key = key(random.u32(..2 * CAPACITY));
            let count = entries.get(&key).map(|count| count.load(Relaxed));
            assert_eq!(count, model.get(&key).copied());
            let outcome = match random.bool() {
                true => counts.increment(key),
                false => (entries.entry(key)).map(|count| _ = count.fetch_add(1, Relaxed)),
            };
            match outcome {
                Ok(()) => *model.entry(key).or_insert(0) += 1,
                Err(_) => assert!(count.is_none() && model.len() >= CAPACITY as usize),
            }
        }
        for _ in 0..random.u32(..CAPACITY) {
            let key = key(random.u32(..2 * CAPACITY));
            assert_eq!(map.remove(&key), model.remove(&key));
        }
        assert_eq!(map.iter().count(), model.len());
    }
}

#[test]
fn an_insert_only_view_finds_what_the_other_left() {
    counts_between_removals(|i| i);
    counts_between_removals(u64::from);
    counts_between_removals(Colliding);
}

#[test]
fn a_map_holds_at_least_its_capacity() {
    fn holds<K: Data>(capacity: u32, key: impl Fn(u32) -> K) {
        let map = Owned::<HashMap<K, ()>>::new(capacity as usize);
        let counts = Owned::<CountingMap<K, u32>>::new(capacity as usize);
        for key in (0..capacity).map(key) {
            assert_eq!(map.insert(key, ()), Ok(None), "{key:?} of {capacity}");
            assert_eq!(counts.increment(key), Ok(()), "{key:?} of {capacity}");
        }
    }
    // In the largest, a search visits only some of the groups.
    for capacity in (0..130).chain([255, 256, 1000, 4096, 20_000]) {
        holds(capacity, |i| i);
        holds(capacity, |i| !(i << 16));
        holds(capacity, |i| [i / 64, i % 64]);
    }
}

/// A lane finds its turn by comparing keys, and would never find this one's.
#[test]
#[should_panic = "a key is not equal to itself"]
fn a_key_that_is_not_equal_to_itself_is_refused() {
    #[derive(Clone, Copy, DeviceData, PartialEq)]
    #[repr(C)]
    struct Price(f32);

    impl Eq for Price {}

    impl Hash for Price {
        fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
            hasher.write_u32(self.0.to_bits());
        }
    }

    _ = Owned::<HashMap<Price, u32>>::new(1).insert(Price(f32::NAN), 0);
}
