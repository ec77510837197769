//! The hash map, in each of its layouts and views.

use core::hash::{Hash, Hasher};
use core::mem::replace;

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::collections::{CountingMap, FrozenMap, Full, HashMap, InsertOnlyMap};
use wavelock::grid::{self, StrideMut};
use wavelock::{DeviceData, Mutex, kernel};

use crate::history::play;
use crate::{Large, Op, Payload, Plain, Record};

/// A large key. Those whose numbers agree in the high 16 bits have one hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceData)]
#[repr(C)]
pub struct LargeKey([u32; 3]);

impl Hash for LargeKey {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.0[0]);
    }
}

impl Payload for LargeKey {
    #[inline(always)]
    fn new(number: u32) -> Self {
        Self([number >> 16, number & 3, number & 0xfffc])
    }

    #[inline(always)]
    fn value(self) -> u32 {
        self.0[0] << 16 | self.0[1] | self.0[2]
    }
}

#[inline(always)]
fn call<K: Payload + Eq + Hash, V: Payload>(map: HashMap<'_, K, V>, record: &Record) -> u32 {
    let (key, new) = (K::new(record.key), V::new(record.value));
    let result = match record.op {
        Op::Get => Ok(map.get(&key)),
        Op::Insert => map.insert(key, new),
        Op::InsertIfAbsent => map.insert_if_absent(key, new),
        Op::Update => Ok(map.update(&key, |old| replace(old, new))),
        Op::UpdateOrInsert => (map.update_or_insert(key, new, |old| replace(old, new)))
            .map(|old| Some(old).filter(|old| old.value() != record.value)),
        Op::Remove => Ok(map.remove(&key)),
    };
    match result {
        Ok(old) => V::found(old),
        Err(Full((returned, value))) if returned == key => value.refused(record.value),
        Err(_) => Record::DAMAGED,
    }
}

macro_rules! layouts {
    ($($name:ident: $key:ty => $value:ty;)*) => {$(
        /// Makes the calls on a map of this layout.
        #[kernel]
        pub fn $name(
            map: HashMap<'_, $key, $value>,
            records: StrideMut<'_, Record>,
            clock: &Atomic<u32>,
            notes: &[Plain<u64>],
        ) {
            play(records, clock, notes, #[inline(always)] |record| call(map, record));
        }
    )*};
}

layouts! {
    small_map_calls: u32 => u32;
    large_value_map_calls: u32 => Large;
    large_key_map_calls: LargeKey => Large;
}

/// Each thread adds 1 to the plain count of its key, in that key's `update`. If `broken`, it only
/// looks the key up.
#[kernel]
pub fn add_in_update(
    keys: &[u32],
    map: HashMap<'_, u32, u32>,
    counts: &[Plain<u64>],
    broken: bool,
) {
    let key = keys[grid::thread_index()];
    // SAFETY: other writers of the key wait, unless the simulator is meant to find a race.
    let add = |index: u32| unsafe { counts[index as usize].add(1) };
    match broken {
        true => map.get(&key).map(add),
        false => map.update(&key, |index| add(*index)),
    };
}

/// Counts each key that is `pending`, which it stays if there is no room.
#[kernel]
pub fn count_keys(keys: &[u32], pending: StrideMut<'_, bool>, counts: CountingMap<'_, u32, u32>) {
    for (i, pending) in pending {
        *pending = *pending && counts.increment(keys[i]) == Err(Full(keys[i]));
    }
}

/// Counts keys that do not fit in a word with their counts.
#[kernel]
pub fn count_large_keys(keys: &[u32], counts: CountingMap<'_, LargeKey, u64>) {
    let key = LargeKey::new(keys[grid::thread_index()]);
    counts.increment(key).expect("there is room for every key");
}

/// Removes the odd keys, and adds up the counts of all.
#[kernel]
pub fn remove_odd_keys(counts: HashMap<'_, u32, u32>, total: &Atomic<u64>) {
    for (key, count) in counts.stride() {
        if key % 2 == 0 || counts.remove(&key) == Some(count) {
            total.fetch_add(count.into(), Relaxed);
        }
    }
}

/// Looks up each key, and adds up the counts of all.
#[kernel]
pub fn look_up_counts(
    keys: &[u32],
    counts: FrozenMap<'_, u32, u32>,
    found: StrideMut<'_, u32>,
    total: &Atomic<u64>,
) {
    for (i, found) in found {
        *found = u32::found(counts.get(&keys[i]).copied());
    }
    let mine = counts.stride().map(|(_, &count)| u64::from(count)).sum();
    total.fetch_add(mine, Relaxed);
}

/// A position in a text, which stands for the word there.
pub type Position = [u32; 1];
/// How often a word came, and the sum of its positions.
pub type Occurrences = Mutex<[u64; 2]>;

/// Notes each of the `words` from `first` on.
#[kernel]
pub fn index_words(words: &[u32], first: usize, index: InsertOnlyMap<'_, Position, Occurrences>) {
    for i in grid::stride(words.len() - first).map(|i| first + i) {
        let entry = index.entry_by([i as u32], |[at]| LargeKey::new(words[at as usize]));
        (entry.expect("there is room for every word"))
            .with(|[count, sum]| (*count, *sum) = (*count + 1, *sum + i as u64));
    }
}

/// Finds the count of each word.
#[kernel]
pub fn look_up_words(
    words: &[u32],
    index: FrozenMap<'_, Position, Occurrences>,
    found: StrideMut<'_, u64>,
) {
    let meaning = |[at]: Position| LargeKey::new(words[at as usize]);
    for (i, found) in found {
        if let Some(entry) = index.get_by(LargeKey::new(words[i]), meaning) {
            *found = entry.with(|[count, _]| *count);
        }
    }
}
