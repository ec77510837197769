//! How a key and its value are stored.
//!
//! A slot starts with a *head* of two words, of which the first is a *tag*: one of the three below,
//! or else the key if that is a `u32` or an `i32`, or else its hash.
//!
//! | key | value | the head's second word | after the head |
//! |---|---|---|---|
//! | `u32`, `i32` | `u32`, `i32`, `f32`, `()` | the value | nothing |
//! | `u32`, `i32` | any other | a version, which is odd during a store | the value |
//! | any other | any | the same | the key and the value |
//!
//! The value of a free slot is zero.

use core::{
    marker::PhantomData,
    mem::{self, offset_of},
    ptr::NonNull,
};

use crate::{
    DeviceData,
    atomic::{
        Atomic, AtomicPerWord,
        Ordering::{Acquire, Relaxed, Release},
        fence,
    },
    scope::Agent,
};

/// Never used, so no key lies further along any path through it.
pub(super) const EMPTY: u32 = 0;
/// Free again.
pub(super) const REMOVED: u32 = 1;
/// Taken for a key that is not there yet.
pub(super) const RESERVED: u32 = 2;
/// The lowest tag of a key.
pub(super) const FIRST_TAG: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Head(pub(super) u64);

impl Head {
    #[inline(always)]
    fn new(tag: u32, rest: u32) -> Self {
        Self(u64::from(rest) << 32 | u64::from(tag))
    }

    #[inline(always)]
    pub(super) fn tag(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    fn rest(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

#[repr(C)]
struct Fields<K, V> {
    head: u64,
    key: AtomicPerWord<K>,
    value: AtomicPerWord<V>,
}

const fn is_same<A: DeviceData, B: DeviceData>() -> bool {
    A::LAYOUT_FINGERPRINT.0 == B::LAYOUT_FINGERPRINT.0 && size_of::<A>() == size_of::<B>()
}

pub(super) struct Slot<'a, K, V> {
    start: NonNull<u8>,
    /// What was added to a small key to make its tag.
    bias: u32,
    borrow: PhantomData<&'a Fields<K, V>>,
}

impl<'a, K: DeviceData + Copy, V: DeviceData> Slot<'a, K, V> {
    pub(super) const KEY_IS_TAG: bool = is_same::<K, u32>() || is_same::<K, i32>();
    pub(super) const IS_PACKED: bool = Self::KEY_IS_TAG
        && (is_same::<V, u32>()
            || is_same::<V, i32>()
            || is_same::<V, f32>()
            || is_same::<V, ()>());

    pub(super) const HAS_COUNT_IN_HEAD: bool =
        Self::KEY_IS_TAG && (is_same::<V, u32>() || is_same::<V, i32>());

    pub(super) const ALIGN: usize = align_of::<Fields<K, V>>();
    pub(super) const SIZE: usize = Self::SIZE_AND_OFFSET.0;
    const VALUE_OFFSET: usize = Self::SIZE_AND_OFFSET.1;
    const SIZE_AND_OFFSET: (usize, usize) = match (Self::IS_PACKED, Self::KEY_IS_TAG) {
        (true, _) => (8, 4),
        (_, true) => (size_of::<Fields<(), V>>(), offset_of!(Fields<(), V>, value)),
        (_, false) => (size_of::<Fields<K, V>>(), offset_of!(Fields<K, V>, value)),
    };

    pub(super) const fn assert_has_hash() {
        assert!(
            !Self::KEY_IS_TAG,
            "a key that stands for something else cannot be a bare 32-bit integer: use `[u32; 1]`"
        );
    }

    /// # Safety
    /// A slot lies at `start` for `'a`.
    #[inline(always)]
    pub(super) unsafe fn new(start: NonNull<u8>, bias: u32) -> Self {
        let borrow = PhantomData;
        Self {
            start,
            bias,
            borrow,
        }
    }

    #[inline(always)]
    pub(super) fn start(&self) -> NonNull<u8> {
        self.start
    }

    /// The tag alone. A launch uses either this or [`head`](Self::head), so that the atomics on a
    /// word have one size.
    #[inline(always)]
    pub(super) fn tag(&self) -> &'a Atomic<u32> {
        // SAFETY: it is the slot's first word.
        unsafe { self.start.cast().as_ref() }
    }

    #[inline(always)]
    pub(super) fn value_ptr(&self) -> NonNull<V> {
        // SAFETY: the offset is within the slot.
        unsafe { self.start.add(Self::VALUE_OFFSET).cast() }
    }

    /// # Safety
    /// The slot has a key with this `tag`, which nobody is storing.
    #[inline(always)]
    pub(super) unsafe fn key(&self, tag: u32) -> K {
        // SAFETY: the caller's promise.
        unsafe { self.load_key(tag).assume_init() }
    }

    /// Like [`key`](Self::key), with plain loads.
    ///
    /// # Safety
    /// The same.
    #[inline(always)]
    pub(super) unsafe fn frozen_key(&self, tag: u32) -> K {
        // SAFETY: the caller's promise.
        unsafe { (self.stored_key()).map_or_else(|| self.key(tag), |key| key.as_ptr().read()) }
    }

    /// Only the thread that has reserved the slot may call this.
    #[inline(always)]
    pub(super) fn store_key(&self, key: K) {
        if let Some(stored) = self.stored_key() {
            stored.store(key);
        }
    }

    /// Whether a store or an insertion is under way.
    pub(super) fn is_changing(&self) -> bool {
        let head = self.head();
        head.tag() == RESERVED || Self::is_storing(head)
    }

    #[inline(always)]
    pub(super) fn head(&self) -> Head {
        Head(self.atomic_head().load(Relaxed))
    }

    /// Takes the slot if it is free, and returns its new head.
    #[inline(always)]
    pub(super) fn try_reserve(&self) -> Option<Head> {
        let mut head = self.head();
        while head.tag() < RESERVED {
            let reserved = Head::new(RESERVED, head.rest());
            // Pairs with the release that ended the removal, in `store`.
            match (self.atomic_head()).compare_exchange(head.0, reserved.0, Acquire, Relaxed) {
                Ok(_) => return Some(reserved),
                Err(now) => head = Head(now),
            }
        }
        None
    }

    /// Puts a key and its count in a packed slot, if that still has the tag `free`.
    #[inline(always)]
    pub(super) fn try_start_count(&self, free: u32, tag: u32, count: u32) -> bool {
        let (old, new) = (Head::new(free, 0), Head::new(tag, count));
        ((self.atomic_head()).compare_exchange(old.0, new.0, Relaxed, Relaxed)).is_ok()
    }

    /// The count is the high word, so an overflow leaves the tag alone.
    #[inline(always)]
    pub(super) fn add_to_count(&self, amount: u32) {
        (self.atomic_head()).fetch_add(Head::new(0, amount).0, Relaxed);
    }

    #[inline(always)]
    fn is_storing(head: Head) -> bool {
        !Self::IS_PACKED && head.rest() % 2 == 1
    }

    #[inline(always)]
    fn atomic_head(&self) -> &'a Atomic<u64> {
        // SAFETY: it is the slot's first field.
        unsafe { self.start.cast().as_ref() }
    }

    #[inline(always)]
    fn stored_key(&self) -> Option<&'a AtomicPerWord<K>> {
        // SAFETY: the slot has this field unless the key is the tag.
        let field = || unsafe {
            self.start
                .add(offset_of!(Fields<K, V>, key))
                .cast()
                .as_ref()
        };
        (!Self::KEY_IS_TAG).then(field)
    }

    #[inline(always)]
    fn load_key(&self, tag: u32) -> mem::MaybeUninit<K> {
        match self.stored_key() {
            Some(stored) => stored.load(),
            // SAFETY: the key is a 32-bit integer.
            None => unsafe { mem::transmute_copy(&tag.wrapping_sub(self.bias)) },
        }
    }
}

impl<'a, K: DeviceData + Copy, V: DeviceData + Copy> Slot<'a, K, V> {
    /// The entry that `head`, which has a key's tag, belongs to. It is `None` if a store overlaps.
    #[inline(always)]
    pub(super) fn try_load(&self, head: Head) -> Option<(K, V)> {
        if Self::is_storing(head) {
            return None;
        }
        // Pairs with the release that ended the last store.
        fence::<Agent>(Acquire);
        let (key, value) = (self.load_key(head.tag()), self.load_value(head));
        if !Self::IS_PACKED {
            // If a word is of a later store, this pairs with the fence before it.
            fence::<Agent>(Acquire);
            if self.head() != head {
                return None;
            }
        }
        // SAFETY: no store overlapped. The version would come round after 2³¹ stores, which take far
        // longer than a GPU leaves a running wave waiting.
        Some(unsafe { (key.assume_init(), value.assume_init()) })
    }

    /// # Safety
    /// `head` has a key's tag, and the caller has that key's lock.
    #[inline(always)]
    pub(super) unsafe fn value(&self, head: Head) -> V {
        // SAFETY: only the holder stores.
        unsafe { self.load_value(head).assume_init() }
    }

    /// Stores an entry under `tag`, or removes the one that is there.
    ///
    /// # Safety
    /// The slot has this `head`. The caller has reserved it, or has the lock of its key.
    #[inline(always)]
    pub(super) unsafe fn store(&self, head: Head, tag: u32, key: K, value: Option<V>) {
        let tag = if value.is_some() { tag } else { REMOVED };
        // SAFETY: zeros are valid `DeviceData`.
        let value = value.unwrap_or(unsafe { mem::zeroed() });
        let rest = if Self::IS_PACKED {
            let mut bits = 0_u32;
            // SAFETY: the value is a 32-bit number, or nothing.
            unsafe { (&raw mut bits).cast::<V>().write(value) };
            bits
        } else {
            let storing = Head::new(head.tag(), head.rest() + 1);
            self.atomic_head().store(storing.0, Relaxed);
            // Pairs with the second acquire in `try_load`.
            fence::<Agent>(Release);
            if head.tag() == RESERVED {
                self.store_key(key);
            }
            self.stored_value().store(value);
            head.rest().wrapping_add(2)
        };
        // Pairs with the first acquire in `try_load`, and with that in `try_reserve`.
        self.atomic_head().store(Head::new(tag, rest).0, Release);
    }

    #[inline(always)]
    fn load_value(&self, head: Head) -> mem::MaybeUninit<V> {
        match Self::IS_PACKED {
            // SAFETY: the value has at most 32 bits.
            true => unsafe { mem::transmute_copy(&head.rest()) },
            false => self.stored_value().load(),
        }
    }

    /// Only for a value that is not packed.
    #[inline(always)]
    fn stored_value(&self) -> &'a AtomicPerWord<V> {
        // SAFETY: the slot has this field.
        unsafe { self.value_ptr().cast().as_ref() }
    }
}
