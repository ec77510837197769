//! The view of a hash map in which no key changes.

use core::{
    hash::Hash,
    ops::ControlFlow::{Break, Continue},
};

use super::{
    slot::{EMPTY, FIRST_TAG, Head, Slot},
    table::{Sought, Table},
};
use crate::{DeviceData, collections::memory::view, grid};

/// A [`HashMap`](super::HashMap) that a kernel only looks things up in.
///
/// Nothing changes, so its loads are plain ones, and common keys come from the nearest cache. The
/// host passes `&mut map`.
///
/// ```
/// use wavelock::{collections::FrozenMap, grid::StrideMut, kernel};
///
/// #[kernel]
/// pub fn translate(ids: StrideMut<'_, u32>, names: FrozenMap<'_, u32, u32>) {
///     for (_, id) in ids {
///         *id = names.get(id).copied().unwrap_or(u32::MAX);
///     }
/// }
/// ```
pub struct FrozenMap<'a, K, V> {
    pub(super) table: Table<'a, K, V>,
}

view!(FrozenMap<K, V>);

impl<'a, K: DeviceData + Copy, V: DeviceData + Sync> FrozenMap<'a, K, V> {
    /// The value of `key`.
    #[inline(always)]
    pub fn get(&self, key: &K) -> Option<&'a V>
    where
        K: Eq + Hash,
    {
        self.find(self.table.seek(key), |other| other == key)
    }

    /// Like [`get`](Self::get), for a map that was filled by
    /// [`entry_by`](super::InsertOnlyMap::entry_by) with the same `meaning`.
    #[inline(always)]
    pub fn get_by<Q: Eq + Hash>(&self, sought: Q, meaning: impl Fn(K) -> Q) -> Option<&'a V> {
        const { Slot::<K, V>::assert_has_hash() };
        self.find(self.table.seek_by_hash(&sought), |&key| {
            meaning(key) == sought
        })
    }

    /// Every entry, in no particular order.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (K, &'a V)> + use<'a, K, V> {
        self.table.slots(0..).filter_map(entry)
    }

    /// The calling thread's share of [`iter`](Self::iter), as [`grid::stride`] deals it out.
    #[inline(always)]
    pub fn stride(&self) -> impl Iterator<Item = (K, &'a V)> + use<'a, K, V> {
        (self.table.slots(grid::stride(self.table.len()))).filter_map(entry)
    }

    #[inline(always)]
    fn find(&self, sought: Sought, is_it: impl Fn(&K) -> bool) -> Option<&'a V> {
        self.table.search(
            sought,
            #[inline(always)]
            |_, slot| match tag_of(&slot) {
                EMPTY => Break(None),
                tag if tag != sought.tag => Continue(()),
                // SAFETY: the slot has a key, and nobody writes.
                tag => unsafe {
                    match Slot::<K, V>::KEY_IS_TAG || is_it(&slot.frozen_key(tag)) {
                        true => Break(Some(slot.value_ptr().as_ref())),
                        false => Continue(()),
                    }
                },
            },
        )
    }
}

#[inline(always)]
fn tag_of<K: DeviceData + Copy, V: DeviceData>(slot: &Slot<'_, K, V>) -> u32 {
    // SAFETY: nobody writes a head while the map is frozen.
    Head(unsafe { slot.start().cast().read() }).tag()
}

#[inline(always)]
fn entry<K: DeviceData + Copy, V: DeviceData>(slot: Slot<'_, K, V>) -> Option<(K, &V)> {
    let tag = tag_of(&slot);
    // SAFETY: the slot has a key, and nobody writes.
    (tag >= FIRST_TAG).then(|| unsafe { (slot.frozen_key(tag), slot.value_ptr().as_ref()) })
}
