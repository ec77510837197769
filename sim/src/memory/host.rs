//! Host memory that kernels reach over PCIe, while host threads may be using it too.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use super::{Update, word};

pub(crate) struct HostMemory {
    range: Range<u64>,
    /// Whether a GPU performs atomics on it by itself, and so needs none of PCIe's.
    pub(super) is_coarse_grained: bool,
}

/// An aligned piece of host memory that the CPU accesses in one go.
enum Unit<'a> {
    Byte(&'a AtomicU8),
    Word(&'a AtomicU32),
    Double(&'a AtomicU64),
}

impl HostMemory {
    /// # Safety
    ///
    /// The bytes must stay valid for reads and writes for as long as the result lives.
    pub(crate) unsafe fn new(start: NonNull<u8>, len: usize) -> Self {
        let start = start.as_ptr().expose_provenance() as u64;
        Self {
            range: start..start + len as u64,
            is_coarse_grained: false,
        }
    }

    pub(super) fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    pub(super) fn read(&self, address: u64, bytes: &mut [u8]) {
        let size = unit_size(address, bytes.len());
        for (at, piece) in (address..).step_by(size).zip(bytes.chunks_mut(size)) {
            piece.copy_from_slice(&self.unit(at, size).load().to_le_bytes()[..size]);
        }
    }

    /// Says whether the bytes changed.
    pub(super) fn write(&self, address: u64, bytes: &[u8]) -> bool {
        let size = unit_size(address, bytes.len());
        let mut changed = false;
        for (at, piece) in (address..).step_by(size).zip(bytes.chunks(size)) {
            changed |= self.unit(at, size).update(|_| word(piece)) != word(piece);
        }
        changed
    }

    /// Returns the old value and the new.
    pub(super) fn update(&self, address: u64, update: Update, drop_others: bool) -> (u64, u64) {
        let unit = self.unit(address, update.size.into());
        let old = match update.op {
            op if op.crosses_pcie() => unit.update(|old| update.apply(old)),
            _ if drop_others && !self.is_coarse_grained => return (0, 0),
            _ => {
                let old = unit.load();
                unit.update(|_| update.apply(old));
                old
            }
        };
        (old, update.apply(old))
    }

    fn unit(&self, address: u64, size: usize) -> Unit<'_> {
        assert!(self.range.start <= address && address + size as u64 <= self.range.end);
        assert!(address.is_multiple_of(size as u64));
        let at = ptr::with_exposed_provenance_mut::<u8>(address as usize);
        // SAFETY: the unit is aligned and inside the mapping, which `new`'s caller keeps valid.
        unsafe {
            match size {
                8 => Unit::Double(AtomicU64::from_ptr(at.cast())),
                4 => Unit::Word(AtomicU32::from_ptr(at.cast())),
                _ => Unit::Byte(AtomicU8::from_ptr(at)),
            }
        }
    }
}

/// The widest unit that tiles the `len` bytes at `address`.
fn unit_size(address: u64, len: usize) -> usize {
    let tiles = |&size: &usize| (address as usize | len).is_multiple_of(size);
    [8, 4].into_iter().find(tiles).unwrap_or(1)
}

impl Unit<'_> {
    fn load(&self) -> u64 {
        match self {
            Self::Byte(unit) => unit.load(SeqCst).into(),
            Self::Word(unit) => unit.load(SeqCst).into(),
            Self::Double(unit) => unit.load(SeqCst),
        }
    }

    /// Returns the old value.
    fn update(&self, new: impl Fn(u64) -> u64) -> u64 {
        match self {
            Self::Byte(unit) => unit
                .update(SeqCst, SeqCst, |old| new(old.into()) as u8)
                .into(),
            Self::Word(unit) => unit
                .update(SeqCst, SeqCst, |old| new(old.into()) as u32)
                .into(),
            Self::Double(unit) => unit.update(SeqCst, SeqCst, new),
        }
    }
}
