use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::Result;
use crate::backend::{ALIGNMENT, Allocation, Place, Runtime};

/// Zeroed bytes with any layout, which are freed on drop.
pub(crate) struct Block {
    runtime: Arc<dyn Runtime>,
    /// `None` for no bytes, which the runtimes refuse to allocate.
    allocation: Option<Allocation>,
    layout: Layout,
    claimed: AtomicBool,
}

/// One kernel's right to write a block, until this is dropped.
pub(crate) struct Claim<'a>(&'a Block);

impl Block {
    pub(crate) fn new(runtime: &Arc<dyn Runtime>, layout: Layout, place: Place) -> Result<Self> {
        let slack = layout.align().saturating_sub(ALIGNMENT);
        let allocation = match layout.size() {
            0 => None,
            size => Some(runtime.allocate(size + slack, place)?),
        };
        Ok(Self {
            runtime: Arc::clone(runtime),
            allocation,
            layout,
            claimed: AtomicBool::new(false),
        })
    }

    /// Where kernels find it. Never null, since they make a reference of it.
    pub(crate) fn address(&self) -> u64 {
        let start = self.allocation.as_ref().map_or(1, |a| a.address);
        start.next_multiple_of(self.layout.align() as u64)
    }

    pub(crate) fn belongs_to(&self, runtime: &Arc<dyn Runtime>) -> bool {
        Arc::ptr_eq(&self.runtime, runtime)
    }

    /// `None` if another kernel has it. The borrow checker would rule that out, but for a cloned
    /// `RawCall`.
    pub(crate) fn claim(&self) -> Option<Claim<'_>> {
        // Pairs with the release in `Claim::drop`.
        (!self.claimed.swap(true, Acquire)).then(|| Claim(self))
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.allocation.as_ref().is_some_and(|a| a.host().is_some())
    }

    /// Where host threads find it, if it is in [`Place::Host`].
    pub(crate) fn host(&self) -> NonNull<u8> {
        let Some(allocation) = &self.allocation else {
            return self.layout.dangling_ptr();
        };
        let start = allocation.host().expect("the block is in host memory");
        // SAFETY: the slack that `new` added covers this. The two addresses are equally aligned,
        // because a mapping keeps the offset within a page, and in practice the whole address.
        unsafe { start.add((self.address() - allocation.address) as usize) }
    }

    /// Fills the block with the bytes of `value`, which is of its size.
    pub(super) fn upload<T: ?Sized>(&self, value: &T) -> Result<()> {
        let bytes = self.layout.size();
        assert_eq!(size_of_val(value), bytes);
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: both are `bytes` long.
        unsafe {
            self.runtime
                .upload(self.address(), (&raw const *value).cast(), bytes)
        }
    }

    /// # Safety
    ///
    /// `to` is writable for the block's size.
    pub(super) unsafe fn download(&self, to: *mut u8) -> Result<()> {
        let bytes = self.layout.size();
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: both are `bytes` long.
        unsafe {
            to.write_bytes(0, bytes);
            self.runtime.download(to, self.address(), bytes)
        }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.claimed.store(false, Release);
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(allocation) = self.allocation.take() {
            // SAFETY: the block was its only owner.
            unsafe { self.runtime.free(allocation) };
        }
    }
}
