//! The part of a block that one `Remote` names.

use std::ops::Range;
use std::sync::Arc;

use super::block::{Access, Block, Claim, Holder, overlap};
use crate::{Error, Result};

/// Some bytes of a block, which lives as long as any of its regions.
///
/// Regions overlap where one is a slice of another. The borrow checker keeps those from being used
/// together, but safe code can swap a slice's `Remote` out of its borrow, or clone a `RawCall`. So
/// each use [claims](Self::claim) its bytes too.
pub(crate) struct Region {
    block: Arc<Block>,
    bytes: Range<usize>,
}

impl Region {
    pub(super) fn whole(block: Block) -> Self {
        let (bytes, block) = (0..block.size(), Arc::new(block));
        Self { block, bytes }
    }

    /// Those of its `bytes`, which are counted from its own start.
    pub(super) fn part(&self, bytes: Range<usize>) -> Self {
        assert!(bytes.start <= bytes.end && bytes.end <= self.bytes.len());
        Self {
            block: Arc::clone(&self.block),
            bytes: self.bytes.start + bytes.start..self.bytes.start + bytes.end,
        }
    }

    pub(crate) fn block(&self) -> &Block {
        &self.block
    }

    pub(crate) fn address(&self) -> u64 {
        self.block.address() + self.bytes.start as u64
    }

    /// `None` if that conflicts with another use of some of the bytes.
    pub(crate) fn claim(&self, holder: Holder, access: Access) -> Option<Claim> {
        self.block.claim(self.bytes.clone(), holder, access)
    }

    pub(crate) fn is_covered_by(&self, claim: &Claim, access: Access) -> bool {
        claim.covers(&self.block, &self.bytes, access)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.block, &other.block) && overlap(&self.bytes, &other.bytes)
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Runs `transfer` on the address and the length, under a claim, unless there are no bytes.
    fn transfer(
        &self,
        access: Access,
        transfer: impl FnOnce(u64, usize) -> Result<()>,
    ) -> Result<()> {
        let _claim = self
            .claim(Holder::Host, access)
            .ok_or(Error::InUse { kernel: None })?;
        match self.bytes.len() {
            0 => Ok(()),
            len => transfer(self.address(), len),
        }
    }

    /// Fills it with the bytes of `value`, which is of its size.
    pub(super) fn upload<T: ?Sized>(&self, value: &T) -> Result<()> {
        assert_eq!(size_of_val(value), self.bytes.len());
        let from = (&raw const *value).cast();
        // SAFETY: both are `len` long.
        self.transfer(Access::Exclusive, |to, len| unsafe {
            self.block.runtime.upload(to, from, len)
        })
    }

    /// # Safety
    ///
    /// `to` is writable for the region's size.
    pub(super) unsafe fn download(&self, to: *mut u8) -> Result<()> {
        // SAFETY: both are `len` long.
        self.transfer(Access::Inspect, |from, len| unsafe {
            to.write_bytes(0, len);
            self.block.runtime.download(to, from, len)
        })
    }

    pub(super) fn zero(&self) -> Result<()> {
        // SAFETY: the bytes are within the block.
        self.transfer(Access::Exclusive, |to, len| unsafe {
            self.block.runtime.zero(to, len)
        })
    }

    /// Fills it with the bytes of `source`, which is of its size and on its device.
    pub(super) fn copy_from(&self, source: &Self) -> Result<()> {
        assert_eq!(source.bytes.len(), self.bytes.len());
        assert!(source.block.belongs_to(&self.block.runtime));
        let _source = source
            .claim(Holder::Host, Access::Copy)
            .ok_or(Error::InUse { kernel: None })?;
        // SAFETY: both are `len` long, and the two claims show that they do not overlap.
        self.transfer(Access::Exclusive, |to, len| unsafe {
            self.block.runtime.copy(to, source.address(), len)
        })
    }

    /// Fills it with copies of `values`, the last of which may be cut short.
    pub(super) fn repeat<T>(&self, values: &[T]) -> Result<()> {
        let runtime = &self.block.runtime;
        self.transfer(Access::Exclusive, |start, len| {
            let mut filled = size_of_val(values).min(len);
            // SAFETY: that many bytes are in both.
            unsafe { runtime.upload(start, values.as_ptr().cast(), filled) }?;
            while filled < len {
                let more = filled.min(len - filled);
                // SAFETY: the source ends before the target starts, which ends within the region.
                unsafe { runtime.copy(start + filled as u64, start, more) }?;
                filled += more;
            }
            Ok(())
        })
    }
}
