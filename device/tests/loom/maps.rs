//! The hash map, in each layout of its slots.
//!
//! Loom keeps atomics of different sizes apart, so a model uses one view throughout.

use std::{fmt::Debug, hash::Hash};

use wavelock::atomic::Ordering::{Acquire, Relaxed};
use wavelock::collections::{Collection, CountingMap, HashMap, InsertOnlyMap};
use wavelock::{DeviceData, atomic::fence, scope::Agent};

use crate::{Count, check, check_briefly, common::Owned, nothing};

/// A key or a value, made from a number.
trait Data: DeviceData + Copy + Debug + Eq + Hash {
    fn of(number: u32) -> Self;
}

impl Data for u32 {
    fn of(number: u32) -> Self {
        number
    }
}

/// Two words, which show if they are torn. They all have one hash, and so one path and one lock.
#[derive(Clone, Copy, Debug, DeviceData, PartialEq, Eq)]
#[repr(C)]
struct Wide([u32; 2]);

impl Hash for Wide {
    fn hash<H>(&self, _: &mut H) {}
}

impl Data for Wide {
    fn of(number: u32) -> Self {
        Self([number; 2])
    }
}

/// It has one group of eight slots.
type Map<K, V> = Owned<HashMap<'static, K, V>>;

macro_rules! in_each_layout {
    ($model:ident) => {
        $model::<u32, u32>();
        $model::<u32, Wide>();
        $model::<Wide, Wide>();
    };
}

fn set<K: Data, V: Data>(map: &HashMap<K, V>, key: u32, value: u32) {
    map.insert(K::of(key), V::of(value)).unwrap();
}

#[test]
fn an_insertion_publishes_to_a_lookup() {
    fn model<K: Data, V: Data>() {
        check::<(Map<K, V>, Count), 2>(
            nothing,
            [
                |(map, count)| {
                    count.add();
                    set(map, 7, 1);
                },
                |(map, count)| {
                    if let Some(value) = map.get(&K::of(7)) {
                        assert_eq!((value, count.get()), (V::of(1), 1));
                    }
                },
            ],
            nothing,
        );
    }
    in_each_layout!(model);
}

#[test]
fn a_lookup_gets_the_old_value_or_the_new() {
    fn model<K: Data, V: Data>() {
        check_briefly::<Map<K, V>>(
            |map| set(map, 7, 1),
            [
                |map| set(map, 7, 2),
                |map| assert!([1, 2].map(V::of).contains(&map.get(&K::of(7)).unwrap())),
            ],
            |map| assert_eq!(map.get(&K::of(7)), Some(V::of(2))),
        );
    }
    in_each_layout!(model);
}

#[test]
fn the_writers_of_a_key_exclude_each_other() {
    fn model<K: Data, V: Data>() {
        let add = |(map, count): &(Map<K, V>, Count)| {
            let added = map.update_or_insert(K::of(7), V::of(0), |value| {
                assert_eq!(*value, V::of(count.get()));
                count.add();
                *value = V::of(count.get());
            });
            added.unwrap();
        };
        check(nothing, [add, add], |(map, _)| {
            let removed = [(); 2].map(|()| map.remove(&K::of(7)));
            assert_eq!(removed, [Some(V::of(2)), None]);
        });
    }
    in_each_layout!(model);
}

#[test]
fn a_lookup_never_gets_the_value_of_the_next_key_in_its_slot() {
    check_briefly::<Map<Wide, u32>>(
        |map| set(map, 7, 1),
        [
            |map| {
                map.remove(&Wide::of(7));
                set(map, 8, 2);
            },
            |map| assert!(matches!(map.get(&Wide::of(7)), None | Some(1))),
        ],
        nothing,
    );
}

/// It has three groups.
type Packed = Owned<HashMap<'static, u32, u32>, 8>;

fn fill(map: &Packed) {
    (10..34).for_each(|key| set(map, key, 0));
}

/// The map is full, so the new key gets the slot of the removed one. Of the keys that are tried, some
/// have another lock than that one.
#[test]
fn a_slot_is_taken_again_only_after_its_removal() {
    type Shared = (Packed, Count);
    fn insert<const KEY: u32>((map, count): &Shared) {
        if map.insert(KEY, 0).is_ok() {
            assert_eq!(count.get(), 1);
        }
    }
    let remove = |(map, count): &Shared| {
        count.add();
        assert_eq!(map.remove(&10), Some(0));
    };
    for insert in [insert::<40>, insert::<41>, insert::<42>] {
        check_briefly(|(map, _)| fill(map), [remove, insert], nothing);
    }
}

#[test]
fn a_removal_does_not_hide_the_keys_behind_it() {
    check::<Map<Wide, ()>, 2>(
        |map| (1..3).for_each(|key| _ = map.insert(Wide::of(key), ())),
        [
            |map| assert!(map.remove(&Wide::of(1)).is_some()),
            |map| assert!(map.get(&Wide::of(2)).is_some()),
        ],
        nothing,
    );
}

/// The last keys of a full map lie beyond their first group. So a lookup may learn of a removal from
/// that group's count, and never reach the slot.
#[test]
fn a_lookup_that_misses_a_removed_key_comes_after_the_removal() {
    fn model<const KEY: u32>() {
        check_briefly::<(Packed, Count)>(
            |(map, _)| fill(map),
            [
                |(map, count)| {
                    count.add();
                    assert_eq!(map.remove(&KEY), Some(0));
                },
                |(map, count)| {
                    if map.get(&KEY).is_none() {
                        fence::<Agent>(Acquire);
                        assert_eq!(count.get(), 1);
                    }
                },
            ],
            nothing,
        );
    }
    model::<31>();
    model::<32>();
    model::<33>();
}

type Counts<K> = Owned<InsertOnlyMap<'static, K, u32>>;

fn add_one<K: Data>(map: &Counts<K>, key: u32) {
    map.entry(K::of(key)).unwrap().fetch_add(1, Relaxed);
}

fn count_of<K: Data>(map: &Counts<K>, key: u32) -> Option<u32> {
    Some(map.get(&K::of(key))?.load(Relaxed))
}

#[test]
fn two_threads_that_insert_one_key_get_one_entry() {
    fn model<K: Data>() {
        let count = |map: &Counts<K>| add_one(map, 7);
        check(nothing, [count, count], |map| {
            assert_eq!(count_of(map, 7), Some(2));
        });
    }
    model::<u32>();
    model::<Wide>();
}

#[test]
fn two_keys_that_want_one_slot_get_an_entry_each() {
    check::<Counts<Wide>, 2>(
        nothing,
        [|map| add_one(map, 7), |map| add_one(map, 8)],
        |map| assert_eq!([7, 8].map(|key| count_of(map, key)), [Some(1); 2]),
    );
}

#[test]
fn two_threads_that_count_a_new_key_lose_no_count() {
    type Packed = Owned<CountingMap<'static, u32, u32>>;
    let count = |map: &Packed| map.increment(7).unwrap();
    check(nothing, [count, count], |map| {
        // SAFETY: it is a view of the same map, whose threads have ended.
        let map = unsafe { HashMap::<u32, u32>::from_raw(map.block, 1) };
        assert_eq!(Vec::from_iter(map.iter()), [(7, 2)]);
    });
}

#[test]
fn of_two_threads_that_insert_one_key_exactly_one_is_told_so() {
    fn model<K: Data>() {
        type Set<K> = Owned<InsertOnlyMap<'static, K, ()>>;
        let visit = |(set, count): &(Set<K>, Count)| {
            if set.insert(K::of(7)).unwrap() {
                count.add();
            }
        };
        check(nothing, [visit, visit], |(_, count)| {
            assert_eq!(count.get(), 1);
        });
    }
    model::<u32>();
    model::<Wide>();
}
