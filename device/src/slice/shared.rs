//! A slice whose users keep each other out.

use core::{fmt, marker::PhantomData, ops::Range, ptr, slice};

/// A slice that every thread may read and write, with plain, `unsafe` accesses.
///
/// Plain accesses are wider and fewer than relaxed atomics, and the simulator reports each pair of
/// them that nothing orders. For the usual cases, [`LockedSlice`](crate::LockedSlice),
/// [`Tile`](crate::Tile) and [`StrideMut`](crate::grid::StrideMut) are safe. NVIDIA's widest accesses
/// need a `T` that is aligned to 16 bytes.
///
/// For a kernel's parameter the host passes `&mut buffer`. Marked
/// [`#[lds]`](macro@crate::kernel#lds), it is in each workgroup's LDS.
///
/// ```
/// use wavelock::atomic::{Atomic, Ordering::Relaxed};
/// use wavelock::{SharedSlice, grid, kernel};
///
/// #[kernel]
/// pub fn keep_odd(input: &[u32], len: &Atomic<u32>, output: SharedSlice<'_, u32>) {
///     for i in grid::stride(input.len()).filter(|&i| input[i] % 2 == 1) {
///         let slot = len.fetch_add(1, Relaxed) as usize;
///         // SAFETY: the counter gives each slot to one thread.
///         unsafe { output.write(slot, input[i]) };
///     }
/// }
/// ```
///
/// Two accesses *race* if they are to one element, from different threads, at least one is a write,
/// and no lock, barrier, or release and acquire puts one before the other. Every method checks its
/// bounds, and panics as a slice does.
pub struct SharedSlice<'a, T> {
    pub(crate) start: *mut T,
    len: usize,
    slice: PhantomData<&'a mut [T]>,
}

// SAFETY: only unsafe methods reach the elements, and their callers answer for races.
unsafe impl<T: Send> Send for SharedSlice<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send> Sync for SharedSlice<'_, T> {}

impl<'a, T> SharedSlice<'a, T> {
    /// Shares `slice`, as a test on the CPU would.
    ///
    /// ```
    /// let mut numbers = [1, 2, 3];
    /// let shared = wavelock::SharedSlice::new(&mut numbers);
    /// // SAFETY: there is no other thread.
    /// unsafe { shared.write(0, shared.slice(1..3).iter().sum()) };
    /// assert_eq!(numbers, [5, 2, 3]);
    /// ```
    #[inline(always)]
    pub const fn new(slice: &'a mut [T]) -> Self {
        // SAFETY: the slice is borrowed exclusively.
        unsafe { Self::from_raw_parts(slice.as_mut_ptr(), slice.len()) }
    }

    /// # Safety
    /// The elements are valid for `'a`, and nothing but `SharedSlice`s reaches them.
    #[inline(always)]
    pub(crate) const unsafe fn from_raw_parts(start: *mut T, len: usize) -> Self {
        let slice = PhantomData;
        Self { start, len, slice }
    }

    /// The number of elements.
    #[inline(always)]
    pub const fn len(self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub const fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The address of an element, to reach a part of it or to serve as a
    /// [`LockKey`](crate::LockKey).
    #[inline(always)]
    #[track_caller]
    pub fn ptr(self, index: usize) -> *mut T {
        let () = self.bounds()[index];
        // SAFETY: the index is in bounds.
        unsafe { self.start.add(index) }
    }

    /// A copy of an element.
    ///
    /// # Safety
    /// No write races with this, and nobody has the element from [`slice_mut`](Self::slice_mut).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read(self, index: usize) -> T
    where
        T: Copy,
    {
        // SAFETY: the caller's promise.
        unsafe { *self.ptr(index) }
    }

    /// Replaces an element.
    ///
    /// # Safety
    /// No access races with this, and nobody has a reference to the element.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write(self, index: usize, value: T) {
        // SAFETY: the caller's promise.
        unsafe { *self.ptr(index) = value };
    }

    /// Borrows some elements.
    ///
    /// # Safety
    /// Nobody writes them while the result is in use, and no earlier or later write races with it.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn slice(self, range: Range<usize>) -> &'a [T] {
        // SAFETY: the caller's promise.
        unsafe { &*self.range(range) }
    }

    /// Borrows some elements exclusively.
    ///
    /// # Safety
    /// Nothing else reaches them while the result is in use, and no earlier or later access races
    /// with it.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn slice_mut(self, range: Range<usize>) -> &'a mut [T] {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.range(range) }
    }

    #[inline(always)]
    #[track_caller]
    fn range(self, range: Range<usize>) -> *mut [T] {
        let (first, len) = (range.start, self.bounds()[range].len());
        // SAFETY: the range is in bounds.
        ptr::slice_from_raw_parts_mut(unsafe { self.start.add(first) }, len)
    }

    /// A slice of the same length that borrows no element, for `core`'s own checks and messages.
    #[inline(always)]
    fn bounds(self) -> &'static [()] {
        // SAFETY: it takes no bytes.
        unsafe { slice::from_raw_parts(ptr::dangling(), self.len) }
    }
}

impl<T> Clone for SharedSlice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for SharedSlice<'_, T> {}

impl<T> fmt::Debug for SharedSlice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SharedSlice of {}", self.len)
    }
}
