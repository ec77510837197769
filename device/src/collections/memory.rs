//! Where a collection lives.

use core::{alloc::Layout, marker::PhantomData, ptr::NonNull};

use crate::sealed::Sealed;

/// A collection that is sized at run time: a view of one block of memory, in which all-zero bytes
/// are an empty collection.
///
/// `wavelock-host` manages that block. This trait is for other hosts, and for tests on the CPU:
///
/// ```
/// use std::{alloc, ptr::NonNull};
/// use wavelock::collections::{Collection, Queue};
///
/// let layout = Queue::<u32>::layout(100).unwrap();
/// // SAFETY: the block is zeroed, and never freed.
/// let queue = unsafe { Queue::<u32>::from_raw(NonNull::new(alloc::alloc_zeroed(layout)).unwrap(), 100) };
///
/// queue.push(7).unwrap();
/// assert_eq!(queue.pop(), Ok(7));
/// ```
pub trait Collection: Sealed + Copy {
    /// The block for `capacity` elements, or `None` above 2³¹.
    fn layout(capacity: usize) -> Option<Layout>;

    /// Views a block.
    ///
    /// # Safety
    /// The block has the [`layout`](Self::layout) of `capacity`, and outlives the view. Since it was
    /// zeroed it has been used only through views of this type and capacity, by threads within the
    /// collection's scope. The four views of a hash map count as one type, but must not overlap in
    /// time.
    unsafe fn from_raw(block: NonNull<u8>, capacity: usize) -> Self;

    /// Whether no operation is half done, as one is that a fault has cut short. Nobody else may be
    /// using the collection.
    #[doc(hidden)]
    fn is_consistent(self) -> bool;
}

/// Positions in a collection fit in a `u32`, with room for what a table adds.
pub(super) const MAX_CAPACITY: usize = 1 << 31;

/// The layout of a `Header`, and then `len` elements.
pub(super) fn layout_of<Header, Element>(len: usize) -> Option<Layout> {
    let elements = Layout::array::<Element>(len).ok()?;
    Some(Layout::new::<Header>().extend(elements).ok()?.0)
}

/// Hands out the parts of a block in order, where [`Layout::extend`] puts them.
pub(super) struct Parts<'a> {
    block: NonNull<u8>,
    used: usize,
    borrow: PhantomData<&'a ()>,
}

impl<'a> Parts<'a> {
    #[inline(always)]
    pub(super) fn of(block: NonNull<u8>) -> Self {
        let (used, borrow) = (0, PhantomData);
        Self {
            block,
            used,
            borrow,
        }
    }

    /// # Safety
    /// The next part is a `T`, and valid for `'a`.
    #[inline(always)]
    pub(super) unsafe fn one<T>(&mut self) -> &'a T {
        // SAFETY: the caller's promise.
        unsafe { &*self.slice(1).as_ptr() }
    }

    /// # Safety
    /// The next part is `len` of `T`, and valid for `'a`.
    #[inline(always)]
    pub(super) unsafe fn slice<T>(&mut self, len: usize) -> &'a [T] {
        let start = self.used.next_multiple_of(align_of::<T>());
        self.used = start + len * size_of::<T>();
        // SAFETY: the caller's promise.
        unsafe { NonNull::slice_from_raw_parts(self.block.add(start).cast(), len).as_ref() }
    }
}

/// Implements `Clone`, `Copy` and `Debug` for a view, whatever its elements are.
macro_rules! view {
    ($name:ident<$($parameter:ident $(: $bound:path)?),+>) => {
        impl<$($parameter $(: $bound)?),+> Clone for $name<'_, $($parameter),+> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($parameter $(: $bound)?),+> Copy for $name<'_, $($parameter),+> {}

        impl<$($parameter $(: $bound)?),+> core::fmt::Debug for $name<'_, $($parameter),+> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }

        impl<$($parameter $(: $bound)?),+> $crate::sealed::Sealed for $name<'_, $($parameter),+> {}
    };
}
pub(super) use view;
