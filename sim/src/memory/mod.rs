//! The address space of the host and its GPUs: which addresses exist, and the bytes that
//! every CU agrees on.

mod host;

use std::collections::VecDeque;
use std::ops::Range;

pub(crate) use host::HostMemory;

use crate::Error;
use crate::isa::{Access, AccessKind, Atomic};

/// Bytes in a cache line. Storage is padded to whole lines, so that a cache can fill from it.
pub(crate) const LINE: usize = 64;

/// Each allocation has a 4 GiB slot to itself, so an address names its allocation at once and a
/// stray index lands in a gap. The slots lie below where operating systems put host memory.
const SLOT_BITS: u32 = 32;
const FIRST_SLOT: u64 = 0x1000;
const SLOTS: usize = 0x4000;
/// The gap below an allocation in its slot. At least as much is left above it.
const GUARD_BYTES: u64 = 1 << 30;
const MAX_ALLOCATION_BYTES: u64 = 2 << 30;
/// Modules take the lowest of these slots that is free. One that is loaded again then gets its
/// old address, and its code need not be decoded again.
const MODULE_SLOTS: usize = 64;

/// Where Linux puts a process's heap, libraries and stacks.
const HOST_ADDRESSES: Range<u64> = (FIRST_SLOT + SLOTS as u64) << SLOT_BITS..1 << 47;
/// An access this near to the end of mapped memory is taken to have run over it.
const NEAR_BYTES: u64 = 1 << 20;

/// More than a run allocates between two calls of [`ensure_headroom`].
const HEADROOM_BYTES: usize = 64 << 20;

/// What lies behind an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backing {
    /// Code, constants and kernel arguments.
    ReadOnly,
    Device,
    Host,
}

struct Allocation {
    bytes: Vec<u8>,
    len: u64,
    writable_from: u64,
    /// The only GPU whose kernels can reach it.
    gpu: usize,
}

#[derive(Default)]
pub(crate) struct Memory {
    slots: Vec<Option<Allocation>>,
    /// Oldest first. A slot is reused as late as possible, so that a dangling pointer faults.
    freed: VecDeque<usize>,
    /// In the order of their addresses.
    mapped: Vec<HostMemory>,
}

impl Memory {
    /// Allocates zeroed bytes, of which kernels can write those from `writable_from` on.
    pub(crate) fn alloc(&mut self, gpu: usize, len: u64, writable_from: u64) -> Result<u64, Error> {
        let fresh = Some(self.slots.len().max(MODULE_SLOTS)).filter(|&slot| slot < SLOTS);
        let slot = fresh.or_else(|| self.freed.pop_front());
        let slot = slot.ok_or(Error::TooManyAllocations(SLOTS - MODULE_SLOTS))?;
        self.fill_slot(slot, gpu, len, writable_from)
    }

    pub(crate) fn alloc_module(
        &mut self,
        gpu: usize,
        len: u64,
        writable_from: u64,
    ) -> Result<u64, Error> {
        match (0..MODULE_SLOTS).find(|&slot| self.slots.get(slot).is_none_or(Option::is_none)) {
            Some(slot) => self.fill_slot(slot, gpu, len, writable_from),
            None => self.alloc(gpu, len, writable_from),
        }
    }

    fn fill_slot(
        &mut self,
        slot: usize,
        gpu: usize,
        len: u64,
        writable_from: u64,
    ) -> Result<u64, Error> {
        if len > MAX_ALLOCATION_BYTES {
            return Err(Error::TooLarge {
                what: "the buffer",
                limit: MAX_ALLOCATION_BYTES,
            });
        }
        self.slots
            .resize_with(self.slots.len().max(slot + 1), || None);
        self.slots[slot] = Some(Allocation {
            bytes: zeroed((len as usize).next_multiple_of(LINE))?,
            len,
            writable_from,
            gpu,
        });
        Ok(((FIRST_SLOT + slot as u64) << SLOT_BITS) + GUARD_BYTES)
    }

    pub(crate) fn map(&mut self, memory: HostMemory) -> Result<u64, Error> {
        let range = memory.range();
        let overlaps =
            |other: &HostMemory| other.range().start < range.end && range.start < other.range().end;
        if split(range.start).0 < SLOTS || self.mapped.iter().any(overlaps) {
            return Err(Error::AlreadyMapped(range.start));
        }
        self.mapped.insert(self.mappings_below(range.start), memory);
        Ok(range.start)
    }

    pub(crate) fn free(&mut self, address: u64) -> Result<(), Error> {
        let (slot, offset) = split(address);
        if offset == 0 && self.slots.get_mut(slot).and_then(Option::take).is_some() {
            self.freed.extend((slot >= MODULE_SLOTS).then_some(slot));
            return Ok(());
        }
        let mapping = self
            .mapped
            .iter()
            .position(|memory| memory.range().start == address);
        self.mapped
            .remove(mapping.ok_or(Error::BadAddress { address, len: 0 })?);
        Ok(())
    }

    pub(crate) fn set_coarse_grained(&mut self, address: u64, is: bool) -> Result<(), Error> {
        self.host(address)
            .ok_or(Error::BadAddress { address, len: 0 })?;
        let index = self.mappings_below(address);
        self.mapped[index].is_coarse_grained = is;
        Ok(())
    }

    /// Whether an atomic on this address has to cross PCIe.
    pub(crate) fn is_fine_grained(&self, address: u64) -> bool {
        self.host(address).is_some_and(|it| !it.is_coarse_grained)
    }

    /// What holds the `len` bytes at `address`, if one allocation holds them all.
    pub(crate) fn backing(&self, address: u64, len: u64) -> Option<Backing> {
        let Some((allocation, offset)) = self.allocation(address) else {
            let memory = self.host(address)?;
            return (len <= memory.range().end - address).then_some(Backing::Host);
        };
        let writable = offset >= allocation.writable_from;
        let backing = if writable {
            Backing::Device
        } else {
            Backing::ReadOnly
        };
        (offset.checked_add(len)? <= allocation.len).then_some(backing)
    }

    /// The same, unless they belong to another GPU than this.
    #[inline]
    pub(crate) fn backing_for(&self, gpu: usize, address: u64, len: u64) -> Option<Backing> {
        self.backing(address, len)
            .filter(|_| !self.is_foreign(gpu, address))
    }

    fn is_foreign(&self, gpu: usize, address: u64) -> bool {
        self.allocation(address)
            .is_some_and(|(allocation, _)| allocation.gpu != gpu)
    }

    /// Fails unless one allocation holds the `len` bytes at `address`.
    pub(crate) fn check(&self, address: u64, len: u64) -> Result<(), Error> {
        let backing = self.backing(address, len);
        backing.map(drop).ok_or(Error::BadAddress { address, len })
    }

    pub(crate) fn has_host_memory(&self) -> bool {
        !self.mapped.is_empty()
    }

    /// Whether `pointer` points into an allocation, and `address` into that or just beside it.
    pub(crate) fn are_together(&self, address: u64, pointer: u64) -> bool {
        match self.host(pointer) {
            Some(memory) => memory.range().contains(&address),
            None => self.allocation(pointer).is_some() && split(address).0 == split(pointer).0,
        }
    }

    /// Says where a bad address lies, for a kernel on this GPU.
    pub(crate) fn describe(&self, gpu: usize, address: u64) -> String {
        match self.allocation(address) {
            _ if self.is_foreign(gpu, address) => "in an allocation of another GPU".to_owned(),
            Some((allocation, offset)) => {
                format!(
                    "at offset {} of an allocation of {} bytes",
                    offset as i64, allocation.len
                )
            }
            None if address < 1 << 16 => "through a null pointer".to_owned(),
            None => "outside every allocation".to_owned(),
        }
    }

    /// How an access to a bad address is usually mended.
    pub(crate) fn hint(&self, address: u64) -> &'static str {
        let slot = split(address).0;
        let is_by_mapping = |memory: &HostMemory| memory.range().end.abs_diff(address) < NEAR_BYTES;
        if self.slots.get(slot).is_some_and(Option::is_none) && slot >= MODULE_SLOTS {
            "this memory has been freed; free it only after the last kernel that uses it"
        } else if HOST_ADDRESSES.contains(&address) && !self.mapped.iter().any(is_by_mapping) {
            "this looks like an address of the host; copy the data to the GPU, or map it"
        } else {
            "check the index against the length, above all in the threads past the end of the data"
        }
    }

    /// Reads bytes that have a [`Backing`], or that pad out a line of device memory.
    pub(crate) fn read(&self, address: u64, bytes: &mut [u8]) {
        if let Some((allocation, offset)) = self.allocation(address) {
            bytes.copy_from_slice(&allocation.bytes[offset as usize..][..bytes.len()]);
        } else if let Some(memory) = self.host(address) {
            memory.read(address, bytes);
        }
    }

    /// Writes bytes that have a [`Backing`], and says whether they changed.
    pub(crate) fn write(&mut self, address: u64, bytes: &[u8]) -> bool {
        match self.device_bytes(address, bytes.len()) {
            Some(place) => overwrite(place, bytes),
            None => self
                .host(address)
                .is_some_and(|memory| memory.write(address, bytes)),
        }
    }

    /// Like [`write`](Self::write), but does not branch on bytes for the device, some of which may
    /// be a value's padding.
    pub(crate) fn copy_in(&mut self, address: u64, bytes: &[u8]) {
        match self.device_bytes(address, bytes.len()) {
            Some(place) => place.copy_from_slice(bytes),
            None => _ = self.write(address, bytes),
        }
    }

    /// Applies an atomic to an aligned word, and returns the old value and the new.
    pub(crate) fn update(
        &mut self,
        address: u64,
        update: Update,
        drop_on_host: bool,
    ) -> (u64, u64) {
        match self.device_bytes(address, update.size.into()) {
            Some(place) => update.apply_to(place),
            None => self
                .host(address)
                .map_or((0, 0), |host| host.update(address, update, drop_on_host)),
        }
    }

    pub(crate) fn device_bytes(&mut self, address: u64, len: usize) -> Option<&mut [u8]> {
        let (slot, offset) = split(address);
        let allocation = self.slots.get_mut(slot)?.as_mut()?;
        Some(&mut allocation.bytes[offset as usize..][..len])
    }

    fn allocation(&self, address: u64) -> Option<(&Allocation, u64)> {
        let (slot, offset) = split(address);
        Some((self.slots.get(slot)?.as_ref()?, offset))
    }

    fn host(&self, address: u64) -> Option<&HostMemory> {
        let next = self.mapped.get(self.mappings_below(address));
        next.filter(|memory| memory.range().contains(&address))
    }

    fn mappings_below(&self, address: u64) -> usize {
        self.mapped.partition_point(|it| it.range().end <= address)
    }
}

/// `len` zeroed bytes of the host's memory, whose pages cost nothing until they are touched.
pub(crate) fn zeroed(len: usize) -> Result<Vec<u8>, Error> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory(len as u64))
}

/// Fails if the host is about to run out of memory, where a small allocation would abort.
pub(crate) fn ensure_headroom() -> Result<(), Error> {
    let mut probe = Vec::<u8>::new();
    let room = probe.try_reserve_exact(HEADROOM_BYTES);
    // The optimiser would remove an allocation that nothing uses.
    std::hint::black_box(probe);
    room.map_err(|_| Error::OutOfMemory(HEADROOM_BYTES as u64))
}

/// An address as a slot, and an offset from the start of the slot's allocation. Both wrap.
fn split(address: u64) -> (usize, u64) {
    let slot = (address >> SLOT_BITS).wrapping_sub(FIRST_SLOT);
    (
        slot as usize,
        (address % (1 << SLOT_BITS)).wrapping_sub(GUARD_BYTES),
    )
}

/// Copies `bytes` over `place`, and says whether that changed it.
pub(crate) fn overwrite(place: &mut [u8], bytes: &[u8]) -> bool {
    let changed = place != bytes;
    place.copy_from_slice(bytes);
    changed
}

/// Up to eight little-endian bytes as a number.
pub(crate) fn word(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rfold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// One lane's part of an atomic instruction.
#[derive(Clone, Copy)]
pub(crate) struct Update<'a> {
    pub(crate) op: Atomic,
    pub(crate) size: u8,
    pub(crate) operands: &'a [u8; 16],
}

impl<'a> Update<'a> {
    /// `None` unless the access is an atomic.
    pub(crate) fn of(access: &'a Access, lane: usize) -> Option<Self> {
        let AccessKind::Atomic { op, .. } = access.kind else {
            return None;
        };
        Some(Self {
            op,
            size: access.size,
            operands: &access.data[lane],
        })
    }

    pub(crate) fn apply(self, old: u64) -> u64 {
        self.op.apply(self.size, old, self.operands)
    }

    /// One bit for each byte that it is about. An atomic on a byte is compiled to one on its word,
    /// with operands that leave the other bytes as they are.
    pub(crate) fn bytes(self) -> u8 {
        let size = usize::from(self.size);
        let (operand, expected) = (
            word(&self.operands[..size]),
            word(&self.operands[8..][..size]),
        );
        let differences = match self.op {
            Atomic::CompareSwap => operand ^ expected,
            Atomic::And => !operand,
            Atomic::Or | Atomic::Xor => operand,
            Atomic::Add | Atomic::Sub if operand == 0 => 0,
            _ => u64::MAX,
        };
        let bytes = (0..size).filter(|byte| differences >> (8 * byte) & 0xff != 0);
        bytes.fold(0, |bytes, byte| bytes | 1 << byte)
    }

    /// Returns the old value and the new.
    pub(crate) fn apply_to(self, place: &mut [u8]) -> (u64, u64) {
        let old = word(place);
        let new = self.apply(old);
        place.copy_from_slice(&new.to_le_bytes()[..place.len()]);
        (old, new)
    }
}
