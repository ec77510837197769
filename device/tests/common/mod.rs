//! Collections in the CPU's memory.

use std::alloc::{self, Layout};
use std::{ops::Deref, ptr::NonNull};

use wavelock::collections::Collection;

/// A collection with its block, which no copy of the view may outlive. The default has room for `N`.
pub(crate) struct Owned<C, const N: usize = 1> {
    view: C,
    pub(crate) block: NonNull<u8>,
    layout: Layout,
}

impl<C: Collection, const N: usize> Owned<C, N> {
    pub(crate) fn new(capacity: usize) -> Self {
        let layout = C::layout(capacity).unwrap();
        // SAFETY: no collection's block is empty.
        let block = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).unwrap();
        Self {
            // SAFETY: the block is zeroed, and has that layout.
            view: unsafe { C::from_raw(block, capacity) },
            block,
            layout,
        }
    }
}

impl<C: Collection, const N: usize> Default for Owned<C, N> {
    fn default() -> Self {
        Self::new(N)
    }
}

impl<C, const N: usize> Deref for Owned<C, N> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.view
    }
}

impl<C, const N: usize> Drop for Owned<C, N> {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it so.
        unsafe { alloc::dealloc(self.block.as_ptr(), self.layout) };
    }
}
