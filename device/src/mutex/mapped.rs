//! A guard for a part of a mutex's value.

use core::{
    fmt,
    marker::PhantomData,
    ops::{Deref, DerefMut},
    ptr::NonNull,
};

use crate::{
    hold::Hold,
    raw::{RawLock, TicketLock},
};

/// A part of a locked [`Mutex`](super::Mutex)'s value, from [`MutexGuard::map`](super::MutexGuard::map).
///
/// It unlocks when dropped. A [`Condvar`](crate::Condvar) does not take one, since the part may be
/// gone once another thread has had the lock.
#[must_use = "dropping a guard unlocks at once"]
pub struct MappedMutexGuard<'a, T: ?Sized, R: RawLock = TicketLock> {
    /// Not a `&mut T`, which would claim to be exclusive until after the unlock.
    part: NonNull<T>,
    borrow: PhantomData<&'a mut T>,
    hold: Hold<'a, R>,
}

impl<'a, T: ?Sized, R: RawLock> MappedMutexGuard<'a, T, R> {
    /// # Safety
    /// `part` is the caller's alone for as long as `hold` lasts.
    #[inline(always)]
    pub(super) unsafe fn new(part: NonNull<T>, hold: Hold<'a, R>) -> Self {
        let borrow = PhantomData;
        Self { part, borrow, hold }
    }

    /// Narrows the guard further.
    #[inline(always)]
    pub fn map<U: ?Sized>(
        mut guard: Self,
        f: impl FnOnce(&mut T) -> &mut U,
    ) -> MappedMutexGuard<'a, U, R> {
        let part = f(&mut guard).into();
        // SAFETY: `part` borrows from what the guard had to itself.
        unsafe { MappedMutexGuard::new(part, guard.hold) }
    }
}

impl<T: ?Sized, R: RawLock> Deref for MappedMutexGuard<'_, T, R> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { self.part.as_ref() }
    }
}

impl<T: ?Sized, R: RawLock> DerefMut for MappedMutexGuard<'_, T, R> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock, and is borrowed exclusively.
        unsafe { self.part.as_mut() }
    }
}

impl<T: ?Sized + fmt::Debug, R: RawLock> fmt::Debug for MappedMutexGuard<'_, T, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
