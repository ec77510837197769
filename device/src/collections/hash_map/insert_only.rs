//! The view of a hash map from which no key is removed.
//!
//! Free slots then only fill. So all threads that insert one key meet at the first free slot of its
//! path, and a compare-and-swap decides between them. Keys of this launch lie before any free slot,
//! and older ones are in the groups' counts, so a search is over once it has passed both ends.

use core::hash::Hash;

use super::{
    slot::{EMPTY, RESERVED, Slot},
    table::{Sought, Table},
};
use crate::{
    DeviceData, Mutex,
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed, Release},
        Value, fence,
    },
    collections::{Full, memory::view},
    raw::RawLock,
    scope::Agent,
    sealed::Sealed,
    wait::until,
};

/// A [`HashMap`](super::HashMap) that a kernel removes nothing from.
///
/// Values then stay where they are, so it lends them out and takes no lock. A number comes as an
/// [`Atomic`], and a [`Mutex`] as itself. The value of a new key is zeroed. The host passes `&mut map`.
///
/// ```
/// use wavelock::{Mutex, atomic::Ordering::Relaxed, collections::InsertOnlyMap, grid, kernel};
///
/// #[kernel]
/// pub fn add_up(shops: &[u32], sales: &[f32], totals: InsertOnlyMap<'_, u32, f32>) {
///     for i in grid::stride(shops.len()) {
///         let total = totals.entry(shops[i]).expect("the map has room for every shop");
///         total.fetch_add(sales[i], Relaxed);
///     }
/// }
///
/// /// Keeps the two highest scores of each player. `combine` is fast even if a few have most of them.
/// #[kernel]
/// pub fn rank(players: &[u64], scores: &[u32], best: InsertOnlyMap<'_, u64, Mutex<[u32; 2]>>) {
///     for i in grid::stride(players.len()) {
///         best.entry(players[i]).unwrap().combine(scores[i], |[first, second], score| {
///             (*first, *second) = (score.max(*first), score.min(*first).max(*second));
///         });
///     }
/// }
/// ```
///
/// Finding a key orders no memory; its value's own operations do that.
///
/// # Progress
/// A call waits only for insertions that have begun, and never if the key is a `u32` or an `i32`.
pub struct InsertOnlyMap<'a, K, V> {
    pub(super) table: Table<'a, K, V>,
}

view!(InsertOnlyMap<K, V>);

/// A value that threads can change where it lies: a number that has atomics, a [`Mutex`], or an array
/// of these. It can also be `()`. See [`InsertOnlyMap`] for an example.
#[diagnostic::on_unimplemented(
    message = "an `InsertOnlyMap` cannot lend out a `{Self}`",
    note = "a plain number is lent as an `Atomic`; put anything else in a `Mutex`"
)]
pub trait InPlace: DeviceData + Sealed {
    /// What an [`InsertOnlyMap`] lends it as. It has the same layout.
    type Shared: Sync;
}

impl<T: Value> InPlace for T {
    type Shared = Atomic<T>;
}

impl Sealed for () {}

impl InPlace for () {
    type Shared = ();
}

impl<T, R: RawLock> Sealed for Mutex<T, R> {}

impl<T, R: RawLock> InPlace for Mutex<T, R>
where
    Self: DeviceData + Sync,
{
    type Shared = Self;
}

impl<T: InPlace, const N: usize> Sealed for [T; N] {}

impl<T: InPlace, const N: usize> InPlace for [T; N] {
    type Shared = [T::Shared; N];
}

/// How a search ended.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    Found(u32),
    /// The first free slot, and its tag.
    Vacant(u32, u32),
    Full,
    /// Another thread is inserting what may be this key.
    Again,
}

impl<'a, K: DeviceData + Copy, V: InPlace> InsertOnlyMap<'a, K, V> {
    /// The value of `key`, which is inserted if it is new.
    ///
    /// # Errors
    /// If the key is new and the map is full.
    #[inline(always)]
    pub fn entry(&self, key: K) -> Result<&'a V::Shared, Full<K>>
    where
        K: Eq + Hash,
    {
        let found = self.find(self.table.seek(&key), Some(key), |other| other == key);
        found.map(|(value, _)| value).ok_or(Full(key))
    }

    /// Inserts `key` if it is new, and returns whether it was. Of all the calls with one key, at most
    /// one gets `true`. With `()` as the value, this makes the map a set.
    ///
    /// # Errors
    /// If the key is new and the map is full.
    #[inline(always)]
    pub fn insert(&self, key: K) -> Result<bool, Full<K>>
    where
        K: Eq + Hash,
    {
        let found = self.find(self.table.seek(&key), Some(key), |other| other == key);
        found.map(|(_, is_new)| is_new).ok_or(Full(key))
    }

    /// Like [`entry`](Self::entry), for a key that stands for something else, as a position in a text
    /// does for a word. Keys are hashed and compared by their `meaning`, and the map keeps the first.
    ///
    /// All calls on one map must agree on the meaning. The key cannot be a bare `u32` or `i32`, whose
    /// slot has no room for a hash; use `[u32; 1]`.
    #[inline(always)]
    pub fn entry_by<Q: Eq + Hash>(
        &self,
        key: K,
        meaning: impl Fn(K) -> Q,
    ) -> Result<&'a V::Shared, Full<K>> {
        const { Slot::<K, V>::assert_has_hash() };
        let ours = meaning(key);
        let sought = self.table.seek_by_hash(&ours);
        let found = self.find(sought, Some(key), |other| meaning(other) == ours);
        found.map(|(value, _)| value).ok_or(Full(key))
    }

    /// The value of `key`, if it is there.
    #[inline(always)]
    pub fn get(&self, key: &K) -> Option<&'a V::Shared>
    where
        K: Eq + Hash,
    {
        let found = self.find(self.table.seek(key), None, |other| other == *key);
        found.map(|(value, _)| value)
    }

    /// Finds the key, or else inserts `new`. Returns its value, and whether it was inserted.
    #[inline(always)]
    fn find(
        &self,
        sought: Sought,
        new: Option<K>,
        is_it: impl Fn(K) -> bool,
    ) -> Option<(&'a V::Shared, bool)> {
        let attempt = {
            #[inline(always)]
            || loop {
                let outcome = search(&self.table, sought, |slot| slot.tag().load(Relaxed), &is_it);
                match (outcome, new) {
                    (Outcome::Found(index), _) => break Some(Some((index, false))),
                    // This fails only because another insertion has succeeded.
                    (Outcome::Vacant(index, tag), Some(key)) => {
                        if self.try_insert(sought, index, tag, key) {
                            break Some(Some((index, true)));
                        }
                    }
                    (Outcome::Vacant(..) | Outcome::Full, _) => break Some(None),
                    (Outcome::Again, _) => break None,
                }
            }
        };
        // This also brings the lanes together again, which on NVIDIA a loop does not.
        let (index, is_new) = until(attempt, |found| found)?;
        // SAFETY: the slot is on a path, and its value is only ever shared in this form.
        let value = unsafe { self.table.slot(index).value_ptr().cast().as_ref() };
        Some((value, is_new))
    }

    /// Puts `key` in a slot, if that still has the tag `free`.
    #[inline(always)]
    fn try_insert(&self, sought: Sought, index: u32, free: u32, key: K) -> bool {
        // SAFETY: it is on a path.
        let slot = unsafe { self.table.slot(index) };
        let taken = if Slot::<K, V>::KEY_IS_TAG {
            sought.tag
        } else {
            RESERVED
        };
        let is_ours = (slot.tag().compare_exchange(free, taken, Relaxed, Relaxed)).is_ok();
        if is_ours {
            self.table.count_in(sought, index);
            if !Slot::<K, V>::KEY_IS_TAG {
                slot.store_key(key);
                // Pairs with the acquire in `published_key`.
                slot.tag().store(sought.tag, Release);
            }
        }
        is_ours
    }
}

/// Looks for the key, and for where it would be inserted.
#[inline(always)]
pub(super) fn search<K: DeviceData + Copy, V: DeviceData>(
    table: &Table<'_, K, V>,
    sought: Sought,
    load_tag: impl Fn(&Slot<'_, K, V>) -> u32,
    is_it: &impl Fn(K) -> bool,
) -> Outcome {
    let (mut path, mut outcome) = (sought.path, Outcome::Full);
    loop {
        // SAFETY: it is on a path.
        let slot = unsafe { table.slot(path.slot()) };
        let tag = load_tag(&slot);
        if tag == sought.tag && (Slot::<K, V>::KEY_IS_TAG || is_it(published_key(&slot, tag))) {
            return Outcome::Found(path.slot());
        }
        if let Outcome::Full = outcome {
            if tag < RESERVED {
                outcome = Outcome::Vacant(path.slot(), tag);
            } else if !Slot::<K, V>::KEY_IS_TAG && tag == RESERVED {
                return Outcome::Again;
            }
        }
        let is_vacant = matches!(outcome, Outcome::Vacant(..));
        if tag == EMPTY || is_vacant && table.is_last(&path) || !path.advance() {
            return outcome;
        }
    }
}

/// The key of a slot whose `tag`, which is a key's, was just loaded.
#[inline(always)]
fn published_key<K: DeviceData + Copy, V: DeviceData>(slot: &Slot<'_, K, V>, tag: u32) -> K {
    // Pairs with the release in `try_insert`.
    fence::<Agent>(Acquire);
    // SAFETY: the key was stored before its tag, and never changes.
    unsafe { slot.key(tag) }
}
