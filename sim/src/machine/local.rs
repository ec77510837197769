//! LDS and scratch memory, which start as garbage, and remember which bytes have been written.

use super::access::flat;
use crate::hash::Random;
use crate::isa::{Access, AccessKind, MAX_LANES, UnwrittenBytes, lanes_of};
use crate::memory::{Update, overwrite};

/// What scratch memory holds before it is written.
const SCRATCH_GARBAGE: u8 = 0xcd;

#[derive(Clone, Default)]
pub(super) struct Local {
    pub(super) bytes: Vec<u8>,
    /// One bit for each byte, and some to spare. It is clear where nothing has been written, or
    /// only a copy of such bytes.
    written: Vec<u8>,
}

impl Local {
    /// LDS holds whatever the last workgroup left there.
    pub(super) fn lds(len: usize, random: &mut Random) -> Self {
        let garbage = (0..len.div_ceil(8)).map(|_| random.next().to_le_bytes());
        let mut lds = Self {
            bytes: garbage.collect::<Vec<_>>().into_flattened(),
            written: Vec::new(),
        };
        lds.resize(len.next_multiple_of(4));
        lds
    }

    fn resize(&mut self, len: usize) {
        self.bytes.resize(len, SCRATCH_GARBAGE);
        self.written.resize(len / 8 + size_of::<u32>(), 0);
    }

    /// One bit for each of the `size` bytes at `offset` that has not been written.
    fn unwritten(&self, offset: usize, size: usize) -> u32 {
        let bits = self.written[offset / 8..].first_chunk().copied();
        !(u32::from_le_bytes(bits.unwrap_or_default()) >> (offset % 8)) & ((1 << size) - 1)
    }

    /// Marks `size` bytes as written, but for those in `unwritten`.
    fn set_written(&mut self, offset: usize, size: usize, unwritten: u32) {
        if let Some(bits) = self.written[offset / 8..].first_chunk_mut() {
            let all = ((1 << size) - 1) << (offset % 8);
            *bits = ((u32::from_le_bytes(*bits) | all) & !(unwritten << (offset % 8) & all))
                .to_le_bytes();
        }
    }

    /// Keeps track of one lane's access, and returns the bytes that it reads but that were never
    /// written. `stored` says the same of the value that is stored.
    pub(super) fn track(
        &mut self,
        access: &Access,
        lane: usize,
        stored: Option<&UnwrittenBytes>,
    ) -> u32 {
        let (offset, size) = (flat(access, lane) as u32 as usize, usize::from(access.size));
        let size = size.min(self.bytes.len().saturating_sub(offset));
        if size == 0 {
            return 0;
        }
        let unwritten = self.unwritten(offset, size);
        match access.kind {
            AccessKind::Load => unwritten,
            AccessKind::Store => {
                let of_lane = |bytes: &UnwrittenBytes| {
                    (bytes.iter()).rfold(0, |bits, lanes| bits << 1 | (lanes >> lane & 1) as u32)
                };
                self.set_written(offset, size, stored.map_or(0, of_lane));
                0
            }
            // An atomic on a byte is compiled to one on its word, whose other bytes do not matter.
            AccessKind::Atomic { op, .. } => {
                let is_garbage = unwritten.count_ones() as usize == size;
                if !is_garbage || op == crate::isa::Atomic::Swap {
                    self.set_written(offset, size, 0);
                }
                if is_garbage { unwritten } else { 0 }
            }
        }
    }
}

/// The bytes that one instruction has read, but that were never written.
#[derive(Default)]
pub(super) struct Garbage {
    /// With the address of the first.
    pub(super) found: Option<(Box<UnwrittenBytes>, u64)>,
}

impl Garbage {
    /// `lanes` have read these `bytes` at `address`.
    #[inline]
    pub(super) fn note(&mut self, lanes: u64, address: u64, bytes: u32) {
        if bytes != 0 {
            let first = address + u64::from(bytes.trailing_zeros());
            let (found, _) = self.found.get_or_insert_with(|| (Box::default(), first));
            lanes_of(bytes.into()).for_each(|byte| found[byte] |= lanes);
        }
    }
}

/// Each lane's private memory. It grows as it is used.
#[derive(Clone)]
pub(super) struct Scratch {
    lanes: Vec<Local>,
    pub(super) limit: u32,
}

impl Scratch {
    pub(super) fn new(limit: u32) -> Self {
        let lanes = Vec::new();
        Self { lanes, limit }
    }

    /// Performs the `lanes` of an access that reach scratch memory. Says whether it changed, and
    /// what it read that was never written.
    pub(super) fn perform(
        &mut self,
        access: &mut Access,
        lanes: u64,
        stored: Option<&UnwrittenBytes>,
    ) -> (bool, Garbage) {
        let size = usize::from(access.size);
        let (mut changed, mut garbage) = (false, Garbage::default());
        for lane in lanes_of(lanes) {
            self.lanes.resize_with(MAX_LANES, Local::default);
            let (address, own) = (flat(access, lane), &mut self.lanes[lane]);
            let offset = address as u32 as usize;
            if own.bytes.len() < offset + size {
                own.resize(offset + size);
            }
            garbage.note(1 << lane, address, own.track(access, lane, stored));
            let place = &mut own.bytes[offset..][..size];
            if let Some(update) = Update::of(access, lane) {
                let (old, new) = update.apply_to(place);
                access.data[lane] = u128::from(old).to_le_bytes();
                changed |= old != new;
            } else if access.kind == AccessKind::Store {
                changed |= overwrite(place, &access.data[lane][..size]);
            } else {
                access.data[lane][..size].copy_from_slice(place);
            }
        }
        (changed, garbage)
    }
}
