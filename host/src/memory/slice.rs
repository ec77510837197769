//! Parts of a buffer.

use std::marker::PhantomData;
use std::ops::{Bound, Deref, DerefMut, RangeBounds};

use super::{Buffer, Object, Owned};

/// A borrowed part of a [`Buffer`], which dereferences to a buffer of its own.
#[derive(Debug)]
pub struct Slice<'a, T>(Buffer<T>, PhantomData<&'a ()>);

/// A part of a [`Buffer`] that is borrowed mutably, and dereferences to a buffer of its own.
///
/// ```compile_fail,E0502
/// fn read_meanwhile(buffer: &mut wavelock_host::Buffer<u32>) {
///     let mut head = buffer.slice_mut(..2);
///     let _ = buffer.read();
///     let _ = head.fill(0);
/// }
/// ```
#[derive(Debug)]
pub struct SliceMut<'a, T>(Buffer<T>, PhantomData<&'a ()>);

impl<T> Buffer<T> {
    /// Some of the values, to read, to copy from, or to pass to a kernel.
    ///
    /// ```
    /// # let device = wavelock_host::Options::new().backend(wavelock_host::Backend::Sim).open(&[])?;
    /// let mut numbers = device.buffer(&[1_u32, 2, 3, 4, 5])?;
    /// numbers.slice_mut(1..3).write(&[20, 30])?;
    /// assert_eq!(numbers.slice(2..).read()?, [30, 4, 5]);
    /// # Ok::<(), wavelock_host::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the range is out of bounds, as indexing a slice does.
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Slice<'_, T> {
        Slice(self.part(range), PhantomData)
    }

    /// Like [`slice`](Self::slice), and they can be written too.
    #[track_caller]
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> SliceMut<'_, T> {
        SliceMut(self.part(range), PhantomData)
    }

    /// The values before `middle` and the rest, to be used at the same time.
    ///
    /// # Panics
    ///
    /// If `middle` is beyond the end.
    #[track_caller]
    pub fn split_at_mut(&mut self, middle: usize) -> (SliceMut<'_, T>, SliceMut<'_, T>) {
        let (head, tail) = (self.part(..middle), self.part(middle..));
        (SliceMut(head, PhantomData), SliceMut(tail, PhantomData))
    }

    #[track_caller]
    fn part(&self, range: impl RangeBounds<usize>) -> Self {
        let (start, end) = (range.start_bound().cloned(), range.end_bound().cloned());
        // This takes no memory, and leaves the checks and their messages to `std`.
        let len = [(); usize::MAX][..self.len()][(start, end)].len();
        let first = match start {
            Bound::Included(first) => first,
            Bound::Excluded(before) => before + 1,
            Bound::Unbounded => 0,
        };
        let bytes = first * size_of::<T>()..(first + len) * size_of::<T>();
        // SAFETY: those bytes are `len` whole elements.
        Self(unsafe { Owned::new(self.0.region().part(bytes), len) })
    }
}

impl<T> Object<T> {
    /// The value as a buffer of one, for a [`Stream`](crate::Stream) to copy.
    pub fn slice(&self) -> Slice<'_, T> {
        Slice(self.whole(), PhantomData)
    }

    /// Like [`slice`](Self::slice), and it can be written too.
    pub fn slice_mut(&mut self) -> SliceMut<'_, T> {
        SliceMut(self.whole(), PhantomData)
    }

    fn whole(&self) -> Buffer<T> {
        // SAFETY: those bytes are one `T`.
        Buffer(unsafe { Owned::new(self.0.region().part(0..size_of::<T>()), 1) })
    }
}

impl<T> Deref for Slice<'_, T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.0
    }
}

impl<T> Deref for SliceMut<'_, T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.0
    }
}

impl<T> DerefMut for SliceMut<'_, T> {
    fn deref_mut(&mut self) -> &mut Buffer<T> {
        &mut self.0
    }
}
