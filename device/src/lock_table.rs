//! Locks for data that has no room for its own.

use core::fmt;

use crate::{
    DeviceData, Mutex,
    hold::LockSet,
    raw::{RawLock, TicketLock},
    sealed::Sealed,
};

/// A pool of `N` locks, one of which each key or address is given.
///
/// Equal keys share a lock, and so do some that differ. The table cannot lend the data by
/// itself. A [`LockedSlice`](crate::LockedSlice) does, for the elements of a slice. Reach other data
/// through a [`SharedSlice`](crate::SharedSlice), where the simulator finds a wrong key; relaxed
/// atomics hide one. All-zero bytes are a table of unlocked locks.
///
/// ```
/// use wavelock::LockTable;
/// use wavelock::atomic::{Atomic, Ordering::Relaxed};
///
/// static LOCKS: LockTable<256> = LockTable::new();
///
/// let cells: [Atomic<u32>; 2] = [Atomic::new(1), Atomic::new(2)];
/// let [a, b] = &cells;
/// LOCKS.with(a, || a.store(a.load(Relaxed) * 10, Relaxed));
/// LOCKS.with_all([a, b], || a.store(b.swap(a.load(Relaxed), Relaxed), Relaxed));
/// assert_eq!(cells.map(Atomic::into_inner), [2, 10]);
/// ```
///
/// ```compile_fail,E0080
/// static LOCKS: wavelock::LockTable<0> = wavelock::LockTable::new();
/// ```
///
/// # Progress
/// As for [`Mutex::with`]. Any two keys may share a lock, so never nest calls on one table: name
/// all the keys in [`with_all`](Self::with_all).
#[repr(transparent)]
pub struct LockTable<const N: usize, R: RawLock = TicketLock> {
    locks: [Mutex<(), R>; N],
}

// SAFETY: it is an array of locks.
unsafe impl<const N: usize, R: RawLock + DeviceData> DeviceData for LockTable<N, R> {
    const SYSTEM_SCOPE: bool = R::SYSTEM_SCOPE;
    crate::data::fingerprint!("LockTable", [R; N]);
}

impl<const N: usize, R: RawLock> LockTable<N, R> {
    const LEN: u64 = {
        assert!(0 < N && N <= 1 << 32, "a table has from 1 to 2³² locks");
        N as u64
    };

    /// Creates a table of unlocked locks.
    pub const fn new() -> Self {
        let _ = Self::LEN;
        Self {
            locks: [const { Mutex::new(()) }; N],
        }
    }

    /// The lock of `key`, for the calls that only a [`Mutex`] has.
    #[inline(always)]
    pub fn get(&self, key: impl LockKey) -> &Mutex<(), R> {
        // Multiplying by the golden ratio spreads keys that have a stride, as addresses do.
        let hash = key.bits().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        // SAFETY: the hash is below 2³², so this is below `N`.
        unsafe {
            self.locks
                .get_unchecked(((hash * Self::LEN) >> 32) as usize)
        }
    }

    /// Runs `f` under the lock of `key`, as [`Mutex::with`] does.
    #[inline(always)]
    pub fn with<O>(&self, key: impl LockKey, f: impl FnOnce() -> O) -> O {
        self.get(key).with(|()| f())
    }

    /// Runs `f` under the locks of all the `keys`, as [`Mutex::with_all`] does. They may be equal,
    /// or share a lock.
    #[inline(always)]
    pub fn with_all<const K: usize, O>(&self, keys: [impl LockKey; K], f: impl FnOnce() -> O) -> O {
        LockSet::new(keys.map(|key| self.get(key).raw())).with(f)
    }
}

impl<const N: usize, R: RawLock> Default for LockTable<N, R> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize, R: RawLock> fmt::Debug for LockTable<N, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LockTable<{N}>")
    }
}

/// What chooses a lock in a [`LockTable`]: an integer by its value, or a reference or a pointer by
/// its address.
pub trait LockKey: Sealed {
    #[doc(hidden)]
    fn bits(self) -> u64;
}

macro_rules! keys {
    ($(impl$(<$param:ident>)? for $type:ty: |$key:ident| $bits:expr;)*) => {$(
        impl$(<$param: ?Sized>)? LockKey for $type {
            #[inline(always)]
            fn bits(self) -> u64 {
                let $key = self;
                $bits
            }
        }
    )*};
}

keys! {
    impl for u32: |key| key.into();
    impl for u64: |key| key;
    impl for usize: |key| key as u64;
    impl for i32: |key| key as u64;
    impl for i64: |key| key as u64;
    impl<T> for &T: |key| core::ptr::from_ref(key).bits();
    impl<T> for *const T: |key| key.addr().bits();
    impl<T> for *mut T: |key| key.addr().bits();
}

impl<T: ?Sized> Sealed for &T {}
impl<T: ?Sized> Sealed for *const T {}
impl<T: ?Sized> Sealed for *mut T {}
