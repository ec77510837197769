//! One allocation, and who is using which of its bytes.

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use crate::backend::{ALIGNMENT, Allocation, Place, Runtime};
use crate::{Result, lock};

/// Zeroed bytes with any layout, which are freed on drop.
pub(crate) struct Block {
    pub(super) runtime: Arc<dyn Runtime>,
    /// `None` for no bytes, which the runtimes refuse to allocate.
    allocation: Option<Allocation>,
    layout: Layout,
    uses: Mutex<Vec<Use>>,
}

#[derive(Clone, PartialEq)]
struct Use {
    bytes: Range<usize>,
    exclusive: bool,
}

/// The right of one kernel or one copy to use some bytes of a block, until this is dropped.
pub(crate) struct Claim<'a>(&'a Block, Use);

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
            uses: Mutex::default(),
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

    pub(super) fn size(&self) -> usize {
        self.layout.size()
    }

    pub(super) fn claim(&self, bytes: Range<usize>, exclusive: bool) -> Option<Claim<'_>> {
        let conflicts = |other: &Use| {
            let overlaps = bytes.start.max(other.bytes.start) < bytes.end.min(other.bytes.end);
            overlaps && (exclusive || other.exclusive)
        };
        let mut uses = lock(&self.uses);
        if uses.iter().any(conflicts) {
            return None;
        }
        let new = Use { bytes, exclusive };
        uses.push(new.clone());
        Some(Claim(self, new))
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
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut uses = lock(&self.0.uses);
        if let Some(index) = uses.iter().position(|each| *each == self.1) {
            uses.swap_remove(index);
        }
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
