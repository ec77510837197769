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
    place: Place,
    /// The other devices whose kernels have used it.
    guests: Mutex<Vec<(Arc<dyn Runtime>, Allocation)>>,
    uses: Mutex<Vec<Use>>,
}

#[derive(Clone, PartialEq)]
struct Use {
    bytes: Range<usize>,
    holder: Holder,
    access: Access,
}

/// Who has a [`Claim`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Holder {
    /// A host thread, or a launch or a copy that it waits for.
    Host,
    /// The stream with this number. Its uses come one after another, and so never conflict.
    Stream(u64),
}

/// What a [`Claim`] allows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// Reading, with a check of what was read. That may overlap a launch that is waited for.
    Inspect,
    /// Reading for a copy. It takes no lock, and would tear a value that a kernel is changing.
    Copy,
    /// A kernel's `&T`, through which it can change atomics and what locks protect.
    Shared,
    /// A kernel's `&mut T`, or the target of a copy.
    Exclusive,
}

impl Use {
    fn excludes(&self, other: &Self) -> bool {
        match (self.access, other.access) {
            (Access::Exclusive, _) | (Access::Shared, Access::Copy) => true,
            (Access::Shared, Access::Inspect) => self.holder != Holder::Host,
            _ => false,
        }
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        let is_ordered = self.holder == other.holder && self.holder != Holder::Host;
        !is_ordered
            && overlap(&self.bytes, &other.bytes)
            && (self.excludes(other) || other.excludes(self))
    }
}

/// The right to use some bytes of a block, which also keeps it allocated.
pub(crate) struct Claim(Arc<Block>, Use);

impl Claim {
    pub(crate) fn is_on_host(&self) -> bool {
        self.0.is_shared()
    }

    pub(super) fn covers(&self, block: &Arc<Block>, bytes: &Range<usize>, access: Access) -> bool {
        Arc::ptr_eq(&self.0, block)
            && self.1.bytes == *bytes
            && [access, Access::Exclusive].contains(&self.1.access)
    }
}

pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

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
            place,
            guests: Mutex::default(),
            uses: Mutex::default(),
        })
    }

    /// # Safety
    ///
    /// Memory of this layout lies at `address`, and stays there while the block is used.
    pub(super) unsafe fn foreign(
        runtime: &Arc<dyn Runtime>,
        address: u64,
        layout: Layout,
    ) -> Result<Self> {
        let allocation = match layout.size() {
            0 => None,
            // SAFETY: the caller's promise.
            size => Some(unsafe { runtime.adopt(address, size) }?),
        };
        Ok(Self {
            runtime: Arc::clone(runtime),
            allocation,
            layout,
            place: Place::Device,
            guests: Mutex::default(),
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

    /// Lets the kernels of `runtime` use the block, if they can: host memory serves every GPU of its
    /// back end that does atomics there.
    pub(crate) fn reach_from(&self, runtime: &Arc<dyn Runtime>) -> Result<bool> {
        if self.belongs_to(runtime) {
            return Ok(true);
        }
        let info = runtime.info();
        if !(self.is_shared() && info.shares_memory && info.backend == self.runtime.info().backend)
        {
            return Ok(false);
        }
        let mut guests = lock(&self.guests);
        if self.size() > 0 && !guests.iter().any(|(guest, _)| Arc::ptr_eq(guest, runtime)) {
            // SAFETY: `drop` ends this before it frees the memory.
            let allocation = unsafe { runtime.adopt(self.address(), self.size()) }?;
            guests.push((Arc::clone(runtime), allocation));
        }
        Ok(true)
    }

    pub(super) fn size(&self) -> usize {
        self.layout.size()
    }

    pub(super) fn claim(
        self: &Arc<Self>,
        bytes: Range<usize>,
        holder: Holder,
        access: Access,
    ) -> Option<Claim> {
        let new = Use {
            bytes,
            holder,
            access,
        };
        let mut uses = lock(&self.uses);
        if uses.iter().any(|other| new.conflicts_with(other)) {
            return None;
        }
        uses.push(new.clone());
        Some(Claim(Arc::clone(self), new))
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.place == Place::Host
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

impl Drop for Claim {
    fn drop(&mut self) {
        let mut uses = lock(&self.0.uses);
        if let Some(index) = uses.iter().position(|each| *each == self.1) {
            uses.swap_remove(index);
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        for (guest, allocation) in lock(&self.guests).drain(..) {
            // SAFETY: it came from `guest`, and every launch that used it had a claim on the block.
            unsafe { guest.free(allocation) };
        }
        if let Some(allocation) = self.allocation.take() {
            // SAFETY: the block was its only owner.
            unsafe { self.runtime.free(allocation) };
        }
    }
}
