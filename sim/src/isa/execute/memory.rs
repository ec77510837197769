//! Turns memory instructions into accesses for the machine, and takes in their results.

use super::vector::span_of;
use crate::isa::inst::{Field, Inst, MemoryOp, Scalar, Sgpr, Vgpr};
use crate::isa::{Access, Effect, Program, SCRATCH_DESCRIPTOR, Space, Wave, lanes_of};

impl Wave {
    /// Takes the results of [`Effect::Memory`] from `access`, if it has any.
    pub(crate) fn complete(&mut self, program: &Program, access: &Access) {
        if let Inst::Memory(op) = self.last(program) {
            self.receive(op, access);
        }
    }

    /// Takes the bytes that [`Effect::ScalarLoad`] asked for.
    pub(crate) fn complete_scalar_load(&mut self, program: &Program, bytes: &[u8]) {
        if let Inst::ScalarLoad {
            to, size, signed, ..
        } = *self.last(program)
        {
            let words = bytes[..size.into()].chunks(4);
            for (sgpr, word) in self.sgprs[to.into()..].iter_mut().zip(words) {
                *sgpr = extend(word, signed);
            }
        }
    }

    /// Fills in `access`. It is only counted if no lane takes part.
    pub(super) fn issue(&mut self, op: &MemoryOp, access: &mut Access) -> Effect {
        let (exec, idle) = (self.exec(), Effect::Counted(op.space, op.dest.is_some()));
        if exec == 0 {
            return idle;
        }
        (access.kind, access.space, access.bits) = (op.kind, op.space, op.bits);
        (access.size, access.lanes) = (op.size, exec);
        if let Some(data) = op.data {
            self.send(op, data, 0, access);
        }
        if let Some(expected) = op.expected {
            self.send(op, expected, 8, access);
        }

        self.gather(op.address.per_lane, 0, span_of(exec), &mut access.address);
        let mut base = self.read(op.address.base);
        if let Some(descriptor) = op.address.buffer {
            base = self.enter_buffer(descriptor, base, op.address.offset, access);
        }
        for address in &mut access.address[span_of(exec)] {
            *address = address
                .wrapping_add(base)
                .wrapping_add_signed(op.address.offset);
        }
        if access.lanes == 0 {
            self.receive(op, access);
            return idle;
        }
        Effect::Memory
    }

    /// Settles the space of a buffer access, drops the lanes that are out of range, and returns
    /// the address that the lanes' own offsets count from.
    fn enter_buffer(&self, descriptor: Sgpr, start: u64, offset: i64, access: &mut Access) -> u64 {
        let word = |index| self.read(Scalar::Sgpr(descriptor + index));
        if word(3) as u32 & SCRATCH_DESCRIPTOR[3] != 0 {
            access.space = Space::Scratch;
            // The stack pointer counts the bytes of the whole wave.
            return u64::from(start as u32) / self.lanes as u64;
        }
        for lane in lanes_of(access.lanes) {
            let first = (access.address[lane] as u32).wrapping_add(offset as u32);
            if u64::from(first) + u64::from(access.size) > word(2) {
                access.lanes &= !(1 << lane);
                access.data[lane] = [0; 16];
            }
        }
        (word(0) | (word(1) & 0xffff) << 32).wrapping_add(start)
    }

    /// Copies the registers from `first` into each lane's data, starting at byte `at`.
    fn send(&self, op: &MemoryOp, first: Vgpr, at: usize, access: &mut Access) {
        for word in 0..usize::from(op.size).div_ceil(4) {
            let row = self.row(first + word);
            for lane in lanes_of(access.lanes) {
                let bytes = (row[lane] >> op.part.at).to_le_bytes();
                access.data[lane][at + 4 * word..][..4].copy_from_slice(&bytes);
            }
        }
    }

    fn receive(&mut self, op: &MemoryOp, access: &Access) {
        let Some(dest) = op.dest else { return };
        let (exec, size) = (self.exec(), usize::from(op.size));
        if size < 4 {
            let part = op.part.mask() as u32;
            return self.update(dest, exec, |lane, old| {
                extend(&access.data[lane][..size], op.signed) << op.part.at & part | old & !part
            });
        }
        for word in 0..size / 4 {
            self.update(dest + word, exec, |lane, _| {
                u32::from_le_bytes(access.data[lane].as_chunks().0[word])
            });
        }
    }
}

/// Makes a word of one to four bytes.
fn extend(bytes: &[u8], signed: bool) -> u32 {
    let value = bytes
        .iter()
        .rfold(0, |value, &byte| value << 8 | u64::from(byte));
    let width = 8 * bytes.len() as u8;
    Field { at: 0, width }.extract(value, signed) as u32
}
