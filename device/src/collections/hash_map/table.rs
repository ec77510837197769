//! The memory of a hash map, and the search that all its views share.
//!
//! It is open addressing in groups of slots. Each group counts the keys that went past it because it
//! was full, as in Folly's F14, and a search ends at a group that none did. A removal takes its key
//! out of those counts, so that it leaves no trace outside its own group.
//!
//! In a nearly full table whose keys come and go, some key has gone past almost every group. So the
//! keys are also counted in three classes, and a search looks only at its own.

use core::{alloc::Layout, hash::Hash, marker::PhantomData, mem, ops::ControlFlow, ptr::NonNull};

use super::{
    path::{GROUP, Path, hash_of},
    slot::{FIRST_TAG, Head, Slot},
};
use crate::{
    DeviceData,
    atomic::{Atomic, Ordering::Relaxed},
    collections::memory::MAX_CAPACITY,
};

/// In a group's header: a writer is at work on a key whose path starts here.
pub(super) const LOCKED: u32 = 1;
/// The next 19 bits count the keys that went past. That is enough for all the slots of the paths that
/// go on from one group, which have at most 29 different strides.
const ONE_KEY: u32 = 1 << 1;
/// Some of these bits are set if that count is 16 or more. Those of the classes may have overflowed then.
const MANY_KEYS: u32 = (1 << 20) - 16 * ONE_KEY;

/// The top 12 bits have a count for each class. This is 1 in that of `path`.
#[inline(always)]
fn one_of_class(path: &Path) -> u32 {
    1 << (20 + 4 * path.class(3))
}

/// All the slots, and then a header for each group.
///
/// A small key may equal a tag that has another meaning. Those three keys have the last group to
/// themselves, where their tags are higher.
pub(super) struct Table<'a, K, V> {
    slots: NonNull<u8>,
    /// Without the last.
    groups: u32,
    /// Invariant, as a `Cell` is.
    borrow: PhantomData<&'a mut (K, V)>,
}

impl<K, V> Clone for Table<'_, K, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K, V> Copy for Table<'_, K, V> {}

// SAFETY: it is a shared reference to atomics. Each view that lends a `&V` asks for `Sync` there.
unsafe impl<K: Send, V: Send> Send for Table<'_, K, V> {}
// SAFETY: the same.
unsafe impl<K: Send, V: Send> Sync for Table<'_, K, V> {}

/// What a search knows of its key.
#[derive(Clone, Copy)]
pub(super) struct Sought {
    pub(super) tag: u32,
    pub(super) path: Path,
}

impl Sought {
    /// What lanes are grouped by. It is equal if their tags and their `flag`s are.
    #[inline(always)]
    pub(super) fn lane_key(&self, flag: bool) -> u64 {
        // The three lowest keys borrow the tags of the next three, and differ only in their group.
        u64::from(self.path.group() << 1 | u32::from(flag)) << 32 | u64::from(self.tag)
    }
}

/// A ninth of the slots stay free at `capacity`, since the last ones take long to find.
#[inline(always)]
fn groups_for(capacity: usize) -> u32 {
    (capacity + capacity / 8).div_ceil(GROUP as usize) as u32 | 1
}

impl<'a, K: DeviceData + Copy, V: DeviceData> Table<'a, K, V> {
    pub(super) fn layout(capacity: usize) -> Option<Layout> {
        let groups = (capacity <= MAX_CAPACITY).then(|| groups_for(capacity) as usize + 1)?;
        let group = Slot::<K, V>::SIZE.checked_mul(GROUP as usize)? + size_of::<u32>();
        // No group of small slots then lies across two lines of a cache.
        Layout::from_size_align(group.checked_mul(groups)?, Slot::<K, V>::ALIGN.max(128)).ok()
    }

    /// # Safety
    /// As for [`Collection::from_raw`](crate::collections::Collection::from_raw).
    #[inline(always)]
    pub(super) unsafe fn from_raw(slots: NonNull<u8>, capacity: usize) -> Self {
        Self {
            slots,
            groups: groups_for(capacity),
            borrow: PhantomData,
        }
    }

    /// The number of slots.
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        (self.groups as usize + 1) * GROUP as usize
    }

    /// # Safety
    /// `index` is below `len`, as any from a path through this table is.
    #[inline(always)]
    pub(super) unsafe fn slot(&self, index: u32) -> Slot<'a, K, V> {
        let bias = if index / GROUP == self.groups {
            FIRST_TAG
        } else {
            0
        };
        // SAFETY: the caller's promise.
        unsafe { Slot::new(self.slots.add(index as usize * Slot::<K, V>::SIZE), bias) }
    }

    /// Those of the slots with these `indices` that exist.
    #[inline(always)]
    pub(super) fn slots(
        self,
        indices: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = Slot<'a, K, V>> {
        // SAFETY: the index is checked.
        indices.map_while(move |i| (i < self.len()).then(|| unsafe { self.slot(i as u32) }))
    }

    /// # Safety
    /// `group` is on a path through this table.
    #[inline(always)]
    pub(super) unsafe fn header(&self, group: u32) -> &'a Atomic<u32> {
        // SAFETY: the headers follow the slots.
        unsafe {
            let headers = self.slots.add(self.len() * Slot::<K, V>::SIZE).cast();
            headers.add(group as usize).as_ref()
        }
    }

    /// An address that tells this table from others.
    #[inline(always)]
    pub(super) fn identity(&self) -> &'a Atomic<u32> {
        // SAFETY: every table has a first group.
        unsafe { self.header(0) }
    }

    #[inline(always)]
    pub(super) fn seek(&self, key: &K) -> Sought
    where
        K: Hash,
    {
        match Slot::<K, V>::KEY_IS_TAG {
            // SAFETY: the key is a 32-bit integer.
            true => self.seek_tag(unsafe { mem::transmute_copy(key) }),
            false => self.seek_by_hash(key),
        }
    }

    /// For a key that is not its own tag, and stands for `meaning`.
    #[inline(always)]
    pub(super) fn seek_by_hash(&self, meaning: &impl Hash) -> Sought {
        self.seek_tag(hash_of(meaning).max(FIRST_TAG))
    }

    #[inline(always)]
    fn seek_tag(&self, tag: u32) -> Sought {
        let path = Path::new(tag, self.groups);
        match tag < FIRST_TAG {
            true => Sought {
                tag: tag + FIRST_TAG,
                path: path.only_through(self.groups),
            },
            false => Sought { tag, path },
        }
    }

    /// Calls `visit` on each slot that the key may be in, until it breaks.
    #[inline(always)]
    pub(super) fn search<R>(
        &self,
        Sought { mut path, .. }: Sought,
        mut visit: impl FnMut(u32, Slot<'a, K, V>) -> ControlFlow<Option<R>>,
    ) -> Option<R> {
        loop {
            // SAFETY: it is on a path.
            let slot = unsafe { self.slot(path.slot()) };
            if let ControlFlow::Break(found) = visit(path.slot(), slot) {
                return found;
            }
            if self.is_last(&path) || !path.advance() {
                return None;
            }
        }
    }

    /// Whether no key of its class that has been counted lies beyond this slot of `path`.
    #[inline(always)]
    pub(super) fn is_last(&self, path: &Path) -> bool {
        let ours = MANY_KEYS | (15 * one_of_class(path));
        // SAFETY: it is on a path.
        path.is_leaving_group() && unsafe { self.header(path.group()) }.load(Relaxed) & ours == 0
    }

    /// Reserves the first free slot for a key that the table lacks.
    #[inline(always)]
    pub(super) fn reserve(&self, sought: Sought) -> Option<(u32, Head)> {
        let mut path = sought.path;
        loop {
            // SAFETY: it is on a path.
            if let Some(head) = unsafe { self.slot(path.slot()) }.try_reserve() {
                self.count_in(sought, path.slot());
                return Some((path.slot(), head));
            }
            if !path.advance() {
                return None;
            }
        }
    }

    /// Counts the key in `slot` as having gone past the groups before it.
    #[inline(always)]
    pub(super) fn count_in(&self, sought: Sought, slot: u32) {
        self.add_to_counts(sought, slot, 1);
    }

    /// Undoes [`count_in`](Self::count_in).
    #[inline(always)]
    pub(super) fn count_out(&self, sought: Sought, slot: u32) {
        self.add_to_counts(sought, slot, 1_u32.wrapping_neg());
    }

    #[inline(always)]
    fn add_to_counts(&self, sought: Sought, slot: u32, keys: u32) {
        let change = keys.wrapping_mul(ONE_KEY + one_of_class(&sought.path));
        sought.path.for_groups_before(
            slot,
            // SAFETY: it is on a path.
            #[inline(always)]
            |group| _ = unsafe { self.header(group) }.fetch_add(change, Relaxed),
        );
    }

    /// Nobody else may be using the table.
    pub(super) fn is_consistent(self) -> bool {
        // SAFETY: these are all the groups.
        let is_locked = |group| unsafe { self.header(group) }.load(Relaxed) & LOCKED != 0;
        !(0..=self.groups).any(is_locked) && !self.slots(0..).any(|slot| slot.is_changing())
    }

    /// Copies each entry to `other`, and returns whether they all fit. It goes by the tags, so keys
    /// that stand for something else need not be hashed.
    ///
    /// # Safety
    /// `other` is empty, and nobody else is using either.
    pub(super) unsafe fn copy_to(self, other: Self) -> bool {
        let mut entries = (self.slots(0..)).filter(|slot| slot.head().tag() >= FIRST_TAG);
        entries.all(|slot| {
            let tag = slot.head().tag();
            let sought = match Slot::<K, V>::KEY_IS_TAG {
                // SAFETY: the slot has a key, which is a 32-bit integer.
                true => other.seek_tag(unsafe { mem::transmute_copy(&slot.key(tag)) }),
                false => other.seek_tag(tag),
            };
            // SAFETY: the new slot is on a path, and both are ours.
            let copy = |(index, _)| unsafe {
                (slot.start())
                    .copy_to_nonoverlapping(other.slot(index).start(), Slot::<K, V>::SIZE);
            };
            other.reserve(sought).map(copy).is_some()
        })
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    extern crate std;

    use std::{alloc, vec::Vec};

    use super::{super::HashMap, *};

    const CAPACITY: usize = 2000;

    /// The mean number of groups that are searched for an absent key, after each of `rounds` in which
    /// as many keys are replaced as the map has. The last figure is for the map with all removed.
    fn groups_searched(len: usize, rounds: usize) -> Vec<f64> {
        let layout = Table::<u32, u32>::layout(CAPACITY).unwrap();
        // SAFETY: the block is zeroed, and outlives the table.
        let table = unsafe {
            let block = NonNull::new(alloc::alloc_zeroed(layout)).unwrap();
            Table::<u32, u32>::from_raw(block, CAPACITY)
        };
        let measure = || {
            let mut slots = 0;
            for absent in 1 << 30..(1 << 30) + 2000 {
                table.search::<()>(table.seek(&absent), |_, _| {
                    slots += 1;
                    ControlFlow::Continue(())
                });
            }
            f64::from(slots) / f64::from(2000 * GROUP)
        };
        let (map, mut random) = (HashMap { table }, fastrand::Rng::with_seed(1));
        let mut keys = (0..).inspect(|&key| assert_eq!(map.insert(key, 0), Ok(None)));
        let mut present = Vec::from_iter(keys.by_ref().take(len));
        let mut figures = Vec::from([measure()]);
        for _ in 0..rounds {
            for _ in 0..len {
                let key = &mut present[random.usize(..len)];
                assert_eq!(map.remove(key), Some(0));
                *key = keys.next().unwrap();
            }
            figures.push(measure());
        }
        present.iter().for_each(|key| _ = map.remove(key));
        figures.push(measure());
        // SAFETY: it was allocated so, and is not used again.
        unsafe { alloc::dealloc(table.slots.as_ptr(), layout) };
        figures
    }

    /// With tombstones, each of these would rise until a search took in all 283 groups.
    #[test]
    fn removal_does_not_wear_the_table_out() {
        for (len, most) in [
            (CAPACITY / 2, 1.1),
            (CAPACITY * 3 / 4, 1.5),
            (CAPACITY, 10.0),
        ] {
            let means = groups_searched(len, 20);
            assert!(means.iter().all(|&mean| mean < most), "{len}: {means:.2?}");
            assert_eq!(means.last(), Some(&1.0), "{len}");
        }
    }
}
