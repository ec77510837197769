//! A slice that a table of locks guards.

use core::fmt;

use super::SharedSlice;
use crate::{
    LockTable, SameLock,
    raw::{RawLock, TicketLock},
    unroll::each_index,
};

/// A slice whose elements are lent under the locks of a [`LockTable`].
///
/// It is like `&[Mutex<T>]`, but the data is a plain buffer, which other kernels take as `&[T]`.
/// The index chooses the lock, so there is no key to get wrong.
///
/// For a kernel's parameter the host passes `(&table, &mut buffer)`. Marked
/// [`#[lds]`](macro@crate::kernel#lds), both are in each workgroup's LDS.
///
/// ```
/// use wavelock::{LockedSlice, grid, kernel};
///
/// #[kernel]
/// pub fn widen(samples: &[[u32; 2]], ranges: LockedSlice<'_, [u32; 2], 1024>) {
///     for [bin, value] in grid::stride(samples.len()).map(|i| samples[i]) {
///         ranges.with(bin as usize, |[low, high]| {
///             (*low, *high) = (value.min(*low), value.max(*high));
///         });
///     }
/// }
/// ```
///
/// # Progress
/// As for [`LockTable`]: never nest calls on one table.
pub struct LockedSlice<'a, T, const N: usize, R: RawLock = TicketLock> {
    table: &'a LockTable<N, R>,
    elements: SharedSlice<'a, T>,
}

impl<'a, T, const N: usize, R: RawLock> LockedSlice<'a, T, N, R> {
    /// Puts `slice` under the locks of `table`, as a test on the CPU would.
    #[inline(always)]
    pub const fn new(table: &'a LockTable<N, R>, slice: &'a mut [T]) -> Self {
        // SAFETY: the slice is borrowed exclusively.
        unsafe { Self::from_parts(table, SharedSlice::new(slice)) }
    }

    /// # Safety
    /// Nothing reaches the elements but `LockedSlice`s of the same table and the same start.
    #[inline(always)]
    pub(crate) const unsafe fn from_parts(
        table: &'a LockTable<N, R>,
        elements: SharedSlice<'a, T>,
    ) -> Self {
        Self { table, elements }
    }

    /// The number of elements.
    #[inline(always)]
    pub const fn len(self) -> usize {
        self.elements.len()
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub const fn is_empty(self) -> bool {
        self.elements.is_empty()
    }

    /// Runs `f` on an element under its lock, from any lanes.
    ///
    /// # Panics
    /// If `index` is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn with<O>(self, index: usize, f: impl FnOnce(&mut T) -> O) -> O {
        let element = self.elements.ptr(index);
        // SAFETY: whoever reaches this element holds the lock of its index.
        self.table.with(index, || f(unsafe { &mut *element }))
    }

    /// Runs `f` on several elements under all their locks, from any lanes. They may share a lock,
    /// but the same index twice is an error.
    ///
    /// ```
    /// use wavelock::{LockTable, LockedSlice, SameLock};
    ///
    /// let (table, mut numbers) = (LockTable::<1>::new(), [1, 2, 3]);
    /// let locked = LockedSlice::new(&table, &mut numbers);
    /// locked.with_all([0, 2], |[a, b]| core::mem::swap(a, b))?;
    /// assert_eq!(locked.with_all([1, 1], |_| ()), Err(SameLock));
    /// assert_eq!(numbers, [3, 2, 1]);
    /// # Ok::<(), SameLock>(())
    /// ```
    ///
    /// # Panics
    /// If an index is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn with_all<const K: usize, O>(
        self,
        indices: [usize; K],
        f: impl FnOnce([&mut T; K]) -> O,
    ) -> Result<O, SameLock> {
        let (mut highest, mut repeats) = (0, false);
        each_index!(i < K => {
            highest = highest.max(indices[i]);
            each_index!(j < K => repeats |= j < i && indices[j] == indices[i]);
        });
        if K > 0 {
            // Out here, a panic names the caller's line.
            self.elements.ptr(highest);
        }
        if repeats {
            return Err(SameLock);
        }
        // SAFETY: the indices are in bounds and differ, and whoever reaches an element holds the
        // lock of its index.
        let f = || f(indices.map(|index| unsafe { &mut *self.elements.start.add(index) }));
        Ok(self.table.with_all(indices, f))
    }
}

impl<T, const N: usize, R: RawLock> Clone for LockedSlice<'_, T, N, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const N: usize, R: RawLock> Copy for LockedSlice<'_, T, N, R> {}

impl<T, const N: usize, R: RawLock> fmt::Debug for LockedSlice<'_, T, N, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LockedSlice of {}", self.len())
    }
}
