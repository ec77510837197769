//! The view of a hash map that only counts.

use core::hash::Hash;

use super::{
    InsertOnlyMap,
    insert_only::{Outcome, search},
    slot::Slot,
    table::{Sought, Table},
};
use crate::{
    DeviceData,
    atomic::{Ordering::Relaxed, Value},
    collections::{Full, memory::view},
    wait::Group,
};

/// A [`HashMap`](super::HashMap) in which a kernel only counts keys. The host passes `&mut map`.
///
/// It is fastest if the keys and the counts are 32-bit integers: one update then inserts a key
/// together with its first count.
///
/// ```
/// use wavelock::{collections::CountingMap, grid, kernel};
///
/// #[kernel]
/// pub fn count(keys: &[u32], counts: CountingMap<'_, u32, u32>) {
///     for i in grid::stride(keys.len()) {
///         counts.increment(keys[i]).expect("the map has room for every key");
///     }
/// }
/// ```
///
/// # Progress
/// As for an [`InsertOnlyMap`].
pub struct CountingMap<'a, K, V> {
    pub(super) table: Table<'a, K, V>,
}

view!(CountingMap<K, V>);

impl<K: DeviceData + Copy + Eq + Hash, V: Value + From<u8>> CountingMap<'_, K, V> {
    /// Adds 1 to the count of `key`, which starts at 0 and wraps round. The lanes that have equal
    /// keys share one update. It orders no memory.
    ///
    /// # Errors
    /// If the key is new and the map is full.
    #[inline(always)]
    pub fn increment(&self, key: K) -> Result<(), Full<K>> {
        let table = self.table;
        if Slot::<K, V>::HAS_COUNT_IN_HEAD {
            let sought = table.seek(&key);
            let (fits, _) = Group::with_key(table.identity(), sought.lane_key(false)).once(
                #[inline(always)]
                |lanes| self.add_in_head(sought, lanes),
            );
            return if fits { Ok(()) } else { Err(Full(key)) };
        }
        let count = InsertOnlyMap { table }.entry(key)?;
        Group::naming(count).once(
            #[inline(always)]
            |lanes| _ = count.fetch_add(V::from(lanes as u8), Relaxed),
        );
        Ok(())
    }

    /// Returns whether there was room.
    #[inline(always)]
    fn add_in_head(&self, sought: Sought, amount: u32) -> bool {
        // SAFETY: each index below is on a path.
        let slot = |index| unsafe { self.table.slot(index) };
        loop {
            match search(&self.table, sought, |slot| slot.head().tag(), &|_| true) {
                Outcome::Found(index) => {
                    slot(index).add_to_count(amount);
                    return true;
                }
                // This fails only because another insertion has succeeded.
                Outcome::Vacant(index, free) => {
                    if slot(index).try_start_count(free, sought.tag, amount) {
                        self.table.count_in(sought, index);
                        return true;
                    }
                }
                Outcome::Full | Outcome::Again => return false,
            }
        }
    }
}
