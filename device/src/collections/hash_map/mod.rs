//! A hash map, and three views of it that can do less and are faster.

mod counting;
mod frozen;
mod insert_only;
mod path;
mod slot;
mod table;

use core::{
    alloc::Layout,
    cell::Cell,
    hash::Hash,
    mem,
    ops::ControlFlow::{Break, Continue},
    ptr::NonNull,
};

pub use counting::CountingMap;
pub use frozen::FrozenMap;
pub use insert_only::{InPlace, InsertOnlyMap};
use slot::{EMPTY, FIRST_TAG, Head, Slot};
use table::{LOCKED, Sought, Table};

use super::{Collection, Full, memory::view};
use crate::{
    DeviceData,
    atomic::{
        Ordering::{Acquire, Relaxed, Release},
        fence,
    },
    grid,
    scope::Agent,
    wait::{Group, until},
};

/// A hash map of a fixed capacity, which any threads may read and change at once.
///
/// A key is any `Eq + Hash` data, and no value of it is reserved. Lookups take no lock, and see what
/// the value's writer wrote before it. Writers lock a few keys at a time, and the lanes of a wave that
/// have equal keys share one turn at the lock. Removal does not slow the map down.
///
/// ```
/// use wavelock::{collections::HashMap, grid, kernel};
///
/// /// Keeps a balance for each account.
/// #[kernel]
/// pub fn book(accounts: &[u64], amounts: &[i64], balances: HashMap<'_, u64, i64>) {
///     for i in grid::stride(accounts.len()) {
///         balances.update_or_insert(accounts[i], 0, |balance| *balance += amounts[i]).unwrap();
///     }
/// }
///
/// #[kernel]
/// pub fn close_settled(balances: HashMap<'_, u64, i64>) {
///     for (account, _) in balances.stride().filter(|&(_, balance)| balance == 0) {
///         balances.remove(&account);
///     }
/// }
/// ```
///
/// A kernel that needs less should ask for less. It takes the same map as another type, and the host
/// passes `&mut map`, so that no other kernel uses it meanwhile:
///
/// | the kernel | takes |
/// |---|---|
/// | only counts keys | [`CountingMap`] |
/// | updates keys that many threads share, and removes none | [`InsertOnlyMap`] |
/// | only looks up | [`FrozenMap`] |
///
/// The map holds at least its capacity, unless thousands of keys have one hash, and is fastest up to
/// about half of it. There are nine slots for each eight keys. A slot takes 8½ bytes if the key is a
/// `u32` or an `i32` and the value is one of those, an `f32` or `()`. Any other key or value comes on
/// top of that.
///
/// # Progress
/// A lookup never waits for a closure, only for the stores that follow one, and finds the entry as it
/// was until then. A closure may read the map, but must not write to it, nor wait for a thread that
/// does.
///
/// # Panics
/// A write panics if its key is not equal to itself, as one that compares a NaN is not.
pub struct HashMap<'a, K, V> {
    table: Table<'a, K, V>,
}

view!(HashMap<K, V>);

/// What the lanes that share a lock pass round. It is no `Option`, which would cost registers.
#[derive(Clone, Copy)]
struct Entry<K, V> {
    key: K,
    /// Zeros, unless it is present.
    value: V,
    is_present: bool,
    /// Whether it was present, or a slot has been reserved for it.
    has_slot: bool,
}

impl<K, V: Copy> Entry<K, V> {
    #[inline(always)]
    fn get(&self) -> Option<V> {
        self.is_present.then_some(self.value)
    }

    #[inline(always)]
    fn or_insert(&mut self, value: V) -> &mut V {
        if !mem::replace(&mut self.is_present, true) {
            self.value = value;
        }
        &mut self.value
    }
}

impl<'a, K, V> HashMap<'a, K, V>
where
    K: DeviceData + Copy + Eq + Hash,
    V: DeviceData + Copy,
{
    /// A copy of the value of `key`.
    #[inline(always)]
    pub fn get(&self, key: &K) -> Option<V> {
        let sought = self.table.seek(key);
        self.table.search(
            sought,
            #[inline(always)]
            |_, slot| match slot.head() {
                head if head.tag() == EMPTY => Break(None),
                head if head.tag() != sought.tag => Continue(()),
                head => match read(&slot, head) {
                    Some((found, value)) if found == *key => Break(Some(value)),
                    _ => Continue(()),
                },
            },
        )
    }

    /// Sets the value of `key`, and returns the one that it had.
    ///
    /// # Errors
    /// If the key is new and the map is full.
    #[inline(always)]
    pub fn insert(&self, key: K, value: V) -> Result<Option<V>, Full<(K, V)>> {
        let old = self.edit(key, true, |entry| {
            let old = entry.get();
            *entry.or_insert(value) = value;
            old
        });
        old.ok_or(Full((key, value)))
    }

    /// Like [`insert`](Self::insert), but a key that is there keeps its value.
    #[inline(always)]
    pub fn insert_if_absent(&self, key: K, value: V) -> Result<Option<V>, Full<(K, V)>> {
        if let Some(old) = self.get(&key) {
            return Ok(Some(old));
        }
        let old = self.edit(key, true, |entry| {
            let old = entry.get();
            entry.or_insert(value);
            old
        });
        old.ok_or(Full((key, value)))
    }

    /// Runs `f` on the value of `key`, if there is one, while other writers of it wait.
    #[inline(always)]
    pub fn update<R>(&self, key: &K, f: impl FnOnce(&mut V) -> R) -> Option<R> {
        self.edit(
            *key,
            false,
            #[inline(always)]
            |entry| f(&mut entry.value),
        )
    }

    /// Like [`update`](Self::update), but a new key is inserted, and `f` finds `initial` as its value.
    ///
    /// # Errors
    /// If the key is new and the map is full. `f` has not run then.
    #[inline(always)]
    pub fn update_or_insert<R>(
        &self,
        key: K,
        initial: V,
        f: impl FnOnce(&mut V) -> R,
    ) -> Result<R, Full<(K, V)>> {
        let result = self.edit(
            key,
            true,
            #[inline(always)]
            |entry| f(entry.or_insert(initial)),
        );
        result.ok_or(Full((key, initial)))
    }

    /// Removes `key`, and returns its value.
    #[inline(always)]
    pub fn remove(&self, key: &K) -> Option<V> {
        self.edit(*key, false, |entry| {
            mem::take(&mut entry.is_present).then_some(entry.value)
        })?
    }

    /// Every entry, in no particular order. One that is in the map throughout comes exactly once; a
    /// key that is inserted or removed meanwhile may be missed, or come twice.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (K, V)> + use<'a, K, V> {
        (self.table.slots(0..)).filter_map(|slot| read(&slot, slot.head()))
    }

    /// The calling thread's share of [`iter`](Self::iter), as [`grid::stride`] deals it out.
    #[inline(always)]
    pub fn stride(&self) -> impl Iterator<Item = (K, V)> + use<'a, K, V> {
        let slots = self.table.slots(grid::stride(self.table.len()));
        slots.filter_map(|slot| read(&slot, slot.head()))
    }

    /// Runs `f` on the entry of `key`, under its lock. It is `None` if the key was absent when the lock
    /// was taken, unless the caller `inserts` and there is room.
    #[inline(always)]
    fn edit<R>(&self, key: K, inserts: bool, f: impl FnOnce(&mut Entry<K, V>) -> R) -> Option<R> {
        let sought = self.table.seek(&key);
        let kind = sought.lane_key(inserts);
        let (mut f, place) = (Some(f), Cell::new((0, Head(0))));
        loop {
            let (turn, ()) = Group::with_key(self.table.identity(), kind).take_turns(
                #[inline(always)]
                || self.try_lock(sought, key, inserts, &place),
                #[inline(always)]
                |entry| {
                    let is_ours = Slot::<K, V>::KEY_IS_TAG || entry.key == key;
                    is_ours.then(|| f.take().filter(|_| entry.has_slot).map(|f| f(entry)))
                },
                #[inline(always)]
                |entry| self.unlock(sought, entry, place.get()),
            );
            // A lane whose key only has the leader's hash tries again.
            if Slot::<K, V>::KEY_IS_TAG || turn.is_some() {
                return turn.flatten();
            }
            // Such a lane would try for ever. For integers this compiles to nothing.
            assert!(key.eq(&key), "a key is not equal to itself");
        }
    }

    /// Leaves the entry's slot and that slot's head in `place`, if it has one.
    #[inline(always)]
    fn try_lock(
        &self,
        sought: Sought,
        key: K,
        inserts: bool,
        place: &Cell<(u32, Head)>,
    ) -> Option<Entry<K, V>> {
        // SAFETY: it is on a path.
        let home = unsafe { self.table.header(sought.path.group()) };
        if home.load(Relaxed) & LOCKED != 0 || home.fetch_or(LOCKED, Relaxed) & LOCKED != 0 {
            return None;
        }
        // Pairs with the release in `unlock`.
        fence::<Agent>(Acquire);
        let found = self.table.search(
            sought,
            #[inline(always)]
            |index, slot| match slot.head() {
                head if head.tag() == EMPTY => Break(None),
                head if head.tag() != sought.tag => Continue(()),
                // SAFETY: keys with one tag have one path, and so one lock.
                head if unsafe { slot.key(head.tag()) } == key => Break(Some((index, head))),
                _ => Continue(()),
            },
        );
        // SAFETY: the same, and zeros are valid `DeviceData`.
        let value = unsafe {
            found.map_or(mem::zeroed(), |(index, head)| {
                self.table.slot(index).value(head)
            })
        };
        let taken = found.or_else(|| inserts.then(|| self.table.reserve(sought))?);
        place.set(taken.unwrap_or((0, Head(0))));
        Some(Entry {
            key,
            value,
            is_present: found.is_some(),
            has_slot: taken.is_some(),
        })
    }

    #[inline(always)]
    fn unlock(&self, sought: Sought, entry: Entry<K, V>, (index, head): (u32, Head)) {
        if entry.has_slot {
            // SAFETY: `try_lock` found or reserved the slot.
            unsafe { (self.table.slot(index)).store(head, sought.tag, entry.key, entry.get()) };
            if !entry.is_present {
                // A reader that misses the key for this must not find it afterwards.
                fence::<Agent>(Release);
                self.table.count_out(sought, index);
            }
        }
        // SAFETY: it is on a path.
        let home = unsafe { self.table.header(sought.path.group()) };
        // Pairs with the acquire in `try_lock`.
        home.fetch_sub(LOCKED, Release);
    }
}

/// The entry in `slot`, whose `head` was just loaded.
#[inline(always)]
fn read<K, V>(slot: &Slot<'_, K, V>, mut head: Head) -> Option<(K, V)>
where
    K: DeviceData + Copy,
    V: DeviceData + Copy,
{
    let mut attempt = {
        #[inline(always)]
        || {
            if head.tag() < FIRST_TAG {
                return Some(None);
            }
            let entry = slot.try_load(head);
            if entry.is_none() {
                head = slot.head();
            }
            entry.map(Some)
        }
    };
    match Slot::<K, V>::IS_PACKED {
        true => attempt()?,
        false => until(attempt, |entry| entry),
    }
}

impl<K: DeviceData + Copy, V: DeviceData> HashMap<'_, K, V> {
    /// The host grows a map with this. It returns whether all the entries fit.
    ///
    /// # Safety
    /// `other` is empty, and nobody else is using either.
    #[doc(hidden)]
    pub unsafe fn copy_to(self, other: Self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.table.copy_to(other.table) }
    }
}

/// Implements [`Collection`] for views of a [`Table`].
macro_rules! tables {
    ($($name:ident),*) => {$(
        impl<K: DeviceData + Copy, V: DeviceData> Collection for $name<'_, K, V> {
            fn layout(capacity: usize) -> Option<Layout> {
                Table::<K, V>::layout(capacity)
            }

            #[inline(always)]
            unsafe fn from_raw(block: NonNull<u8>, capacity: usize) -> Self {
                // SAFETY: the caller's promise.
                let table = unsafe { Table::from_raw(block, capacity) };
                Self { table }
            }

            fn is_consistent(self) -> bool {
                self.table.is_consistent()
            }
        }
    )*};
}

tables!(HashMap, CountingMap, InsertOnlyMap, FrozenMap);
