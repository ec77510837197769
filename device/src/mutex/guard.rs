//! The guard of a lane that is alone in its wave.

use core::{
    cell::UnsafeCell,
    fmt,
    ops::{Deref, DerefMut},
};

use super::MappedMutexGuard;
use crate::{
    hold::Hold,
    raw::{RawLock, TicketLock},
};

/// A locked [`Mutex`](super::Mutex). It dereferences to the value, and unlocks when dropped.
///
/// ```
/// use wavelock::{Mutex, MutexGuard, wave};
///
/// let mutex: Mutex<u32> = Mutex::new(1);
/// wave::solo(|solo| {
///     let mut guard = mutex.lock(solo);
///     *guard += 1;
///     assert!(mutex.try_lock(solo).is_none());
///     MutexGuard::unlock(guard);
///     assert_eq!(*mutex.lock(solo), 2);
/// });
/// ```
#[must_use = "dropping a guard unlocks at once"]
pub struct MutexGuard<'a, T, R: RawLock = TicketLock> {
    /// Not a `&mut T`, which would claim to be exclusive until after the unlock.
    value: &'a UnsafeCell<T>,
    _hold: Hold<'a, R>,
}

impl<'a, T, R: RawLock> MutexGuard<'a, T, R> {
    /// # Safety
    /// `hold` is on the lock that protects `value`.
    #[inline(always)]
    pub(super) unsafe fn new(value: &'a UnsafeCell<T>, hold: Hold<'a, R>) -> Self {
        Self { value, _hold: hold }
    }

    /// Unlocks now. It is an associated function so that it hides no method of `T`.
    #[inline(always)]
    pub fn unlock(guard: Self) {
        drop(guard);
    }

    /// Narrows the guard to a part of the value.
    ///
    /// ```
    /// use wavelock::{MappedMutexGuard, Mutex, MutexGuard, wave};
    ///
    /// let mutex: Mutex<(u8, [u32; 4])> = Mutex::new((0, [1, 2, 3, 4]));
    /// wave::solo(|solo| {
    ///     let tail = MutexGuard::map(mutex.lock(solo), |value| &mut value.1[2..]);
    ///     let mut third = MappedMutexGuard::map(tail, |tail| &mut tail[0]);
    ///     *third = 0;
    ///     assert!(mutex.is_locked());
    /// });
    /// assert!(!mutex.is_locked());
    /// assert_eq!(mutex.into_inner().1, [1, 2, 0, 4]);
    /// ```
    #[inline(always)]
    pub fn map<U: ?Sized>(
        mut guard: Self,
        f: impl FnOnce(&mut T) -> &mut U,
    ) -> MappedMutexGuard<'a, U, R> {
        let part = f(&mut guard).into();
        // SAFETY: `part` borrows from the value, which the hold protects.
        unsafe { MappedMutexGuard::new(part, guard._hold) }
    }

    /// Unlocks, runs `f`, and locks again.
    #[inline(always)]
    pub(crate) fn unlocked<O>(guard: Self, f: impl FnOnce() -> O) -> (Self, O) {
        let (value, lock) = (guard.value, guard._hold.lock());
        drop(guard);
        let result = f();
        // The guard was proof that this lane is alone, so it may carry a hold out of the loop.
        let _hold = Hold::retake(lock);
        (Self { value, _hold }, result)
    }
}

impl<T, R: RawLock> Deref for MutexGuard<'_, T, R> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.value.get() }
    }
}

impl<T, R: RawLock> DerefMut for MutexGuard<'_, T, R> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock, and is borrowed exclusively.
        unsafe { &mut *self.value.get() }
    }
}

impl<T: fmt::Debug, R: RawLock> fmt::Debug for MutexGuard<'_, T, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
