//! How each instruction moves origins from its sources to its results.

use super::origins::{ALL_BYTES, Origins};
use super::usage::Use;
use super::{BITS, Flow, Stored, bytes_of};
use crate::isa::inst::{EXEC, Inst, M0, MemoryOp, Scalar, ScalarOp};
use crate::isa::operands::{Operands, Register, Rule, SCC};
use crate::isa::{AccessKind, Program, Space, Wave};

/// One instruction on its way through the flow. The wave has not run it yet.
pub(super) struct Step<'a> {
    pub(super) flow: &'a mut Flow,
    pub(super) wave: &'a Wave,
    pub(super) pc: u64,
    pub(super) exec: u64,
    pub(super) wide_masks: bool,
}

impl Flow {
    #[inline(never)]
    pub(super) fn step(&mut self, wave: &Wave, program: &Program, index: usize) {
        let operands = &program.operands[index];
        let mut step = Step {
            flow: self,
            wave,
            pc: program.addresses[index],
            exec: wave.exec(),
            wide_masks: wave.lanes > 32,
        };
        match &program.insts[index] {
            Inst::Scalar(op) => {
                step.scalar_comparison(op);
                step.scalar(op, operands.rules[0]);
            }
            Inst::Vector(op) => {
                step.vector_comparison(op);
                let result = step.compute(op, operands.rules[0]);
                step.commit(op, operands.rules[0], result);
            }
            Inst::VectorPair(ops) => {
                let results = [0, 1].map(|half| step.compute(&ops[half], operands.rules[half]));
                for (half, result) in results.into_iter().enumerate() {
                    step.commit(&ops[half], operands.rules[half], result);
                }
            }
            Inst::Lanes(op) => step.across_lanes(op),
            Inst::Memory(op) => {
                step.memory(op);
                let stored = &mut self.stored;
                stored.may_be_padding = stored.unwritten.is_some()
                    && program.straight_line(index).any(|it| may_pad(op, it));
            }
            &Inst::SaveExec {
                ref eval, source, ..
            } => {
                let (mask, exec) = (wave.read(source), wave.read(Scalar::Pair(EXEC)));
                let matters = eval(mask, exec, 0, 0).0 ^ eval(!mask, exec, 0, 0).0;
                let mut value = step.flow.value();
                step.add_scalar(&mut value, source, matters);
                step.consume(value, Use::Control);
                step.clear(operands.writes());
            }
            &Inst::MoveRelative {
                to, indexes_source, ..
            } => {
                let offset = if indexes_source {
                    0
                } else {
                    wave.read(Scalar::Sgpr(M0)) as u8
                };
                let moved = to
                    .as_scalar()
                    .registers()
                    .map(|at| at + Register::from(offset));
                step.clear(&moved.filter(|&at| at < SCC).collect::<Vec<_>>());
            }
            Inst::Branch { .. } | Inst::Jump { .. } => step.opaque(operands, Use::Control),
            _ => step.opaque(operands, Use::Data),
        }
    }
}

impl Step<'_> {
    /// An instruction that uses all its sources, and whose results come from none of them.
    fn opaque(&mut self, operands: &Operands, how: Use) {
        let mut value = self.flow.value();
        for &register in operands.reads() {
            self.add(&mut value, register, u64::MAX, ALL_BYTES);
        }
        self.consume(value, how);
        self.clear(operands.writes());
    }

    fn scalar(&mut self, op: &ScalarOp, rule: Rule) {
        let values = op.sources.map(|source| self.wave.read(source));
        let eval = |[a, b, c]: [u64; 3]| (op.eval)(a, b, c, 0).0;
        // The bits of the result that change when these bits of one source do.
        let effect = |source: usize, bits: u64| {
            let mut flipped = values;
            flipped[source] ^= bits;
            eval(flipped) ^ eval(values)
        };
        let (mut result, mut whole) = (self.flow.value(), self.flow.value());
        for (index, &source) in op.sources.iter().enumerate() {
            match (rule, source) {
                (_, Scalar::Constant(_)) => {}
                (Rule::Move | Rule::Logic, Scalar::Sgpr(_) | Scalar::Pair(_)) => {
                    self.add_scalar(&mut result, source, effect(index, u64::MAX));
                }
                (Rule::Extract, _) if index == 0 => {
                    let bytes = (0..8).map(|byte| 0xff << (8 * byte));
                    let bits = bytes.filter(|&bits| effect(0, bits) != 0).sum();
                    self.add_scalar(&mut whole, source, bits);
                }
                _ => self.add_scalar(&mut whole, source, u64::MAX),
            }
        }
        if rule == Rule::Logic {
            let alone = effect(0, u64::MAX) | effect(1, u64::MAX);
            self.add_jointly(&mut result, op, !alone);
        }
        whole.spread(u64::MAX);
        result.add(&whole, u64::MAX, ALL_BYTES);
        result.compute(ALL_BYTES);
        self.flow.recycle(whole);
        self.write_scalar(op.dest.as_scalar(), &mut result);
        if op.sets_scc {
            result.spread(1);
            self.flow.write(SCC, &result, u64::MAX, ALL_BYTES);
        }
        self.flow.recycle(result);
    }

    /// In `a && b` with both false, neither alone decides. If both come from memory, then both
    /// count, unless only one of them was ever written.
    fn add_jointly(&mut self, result: &mut Origins, op: &ScalarOp, bits: u64) {
        let [a, b] = [0, 1].map(|index| {
            let mut value = self.flow.value();
            self.add_scalar(&mut value, op.sources[index], bits);
            value
        });
        let (of_a, of_b) = (a.unwritten_lanes(), b.unwritten_lanes());
        let both = (a.loaded_lanes() | of_a) & (b.loaded_lanes() | of_b);
        result.add(&a, both & (of_b | !of_a), ALL_BYTES);
        result.add(&b, both & (of_a | !of_b), ALL_BYTES);
        self.flow.recycle(a);
        self.flow.recycle(b);
    }

    /// Whether a store may write what was never written depends on where it goes, so the machine
    /// decides that.
    fn memory(&mut self, op: &MemoryOp) {
        if self.exec == 0 {
            return;
        }
        let mut value = self.flow.value();
        self.add_uniform(&mut value, op.address.base, u64::MAX, self.exec);
        for register in op.address.per_lane.registers(false) {
            self.add(&mut value, register, self.exec, ALL_BYTES);
        }
        if let Some(first) = op.address.buffer {
            for pair in [first, first + 2] {
                self.add_uniform(&mut value, Scalar::Pair(pair), u64::MAX, self.exec);
            }
        }
        self.consume(value, Use::Data);

        let how = match op.space {
            Space::Global | Space::Lds if op.expected.is_none() => Use::Data,
            _ => Use::Guess,
        };
        let mut stored = Stored::default();
        let skipped = usize::from(op.part.at / 8);
        let bytes = ALL_BYTES >> (4 - op.size.min(4)) << skipped;
        for (word, register) in op.words(op.data).chain(op.words(op.expected)).enumerate() {
            let mut value = self.flow.value();
            self.add(&mut value, register, self.exec, bytes);
            value.note_use(how);
            stored.from_memory |= value.loaded_lanes() != 0;
            if value.unwritten_lanes() != 0 && op.expected.is_none() {
                let (lanes, cause) = stored.unwritten.get_or_insert_default();
                lanes[4 * word..][..4 - skipped].copy_from_slice(&value.unwritten[skipped..]);
                *cause = value.cause;
                stored.computed |= value.computed;
            }
            self.flow.recycle(value);
        }
        self.flow.stored = stored;
        let bytes = if op.size < 4 {
            bytes_of(op.part)
        } else {
            ALL_BYTES
        };
        for register in op.words(op.dest) {
            self.flow
                .write(register, &Origins::default(), self.exec, bytes);
        }
    }

    pub(super) fn add(&self, value: &mut Origins, register: Register, lanes: u64, bytes: u8) {
        if let Some(origins) = self.flow.get(register) {
            value.add(origins, lanes, bytes);
        }
    }

    /// Adds some bits of a scalar, as the lanes of the same numbers.
    pub(super) fn add_scalar(&self, value: &mut Origins, scalar: Scalar, bits: u64) {
        let mut registers = scalar.registers().map(|register| self.flow.get(register));
        if let Some(Some(low)) = registers.next() {
            value.add(low, bits & BITS, ALL_BYTES);
        }
        if let Some(Some(high)) = registers.next() {
            value.swap_halves();
            value.add(high, bits >> 32, ALL_BYTES);
            value.swap_halves();
        }
    }

    /// Makes each of `lanes` depend on some bits of a scalar.
    pub(super) fn add_uniform(
        &mut self,
        value: &mut Origins,
        scalar: Scalar,
        bits: u64,
        lanes: u64,
    ) {
        if scalar.registers().any(|it| self.flow.get(it).is_some()) {
            let mut uniform = self.flow.value();
            self.add_scalar(&mut uniform, scalar, bits);
            uniform.spread(lanes);
            uniform.compute(ALL_BYTES);
            value.add(&uniform, lanes, ALL_BYTES);
            self.flow.recycle(uniform);
        }
    }

    pub(super) fn write_scalar(&mut self, dest: Scalar, value: &mut Origins) {
        let registers = dest.registers();
        if (EXEC..EXEC + 2).any(|exec| registers.start == exec.into()) {
            self.flow.consume(value, Use::Control, self.pc, self.exec);
            return value.clear();
        }
        for (half, register) in registers.enumerate() {
            if half == 1 {
                value.swap_halves();
            }
            self.flow.write(register, value, BITS, ALL_BYTES);
        }
    }

    fn clear(&mut self, registers: &[Register]) {
        for &register in registers {
            self.flow
                .write(register, &Origins::default(), u64::MAX, ALL_BYTES);
        }
    }

    fn consume(&mut self, value: Origins, how: Use) {
        self.flow.consume(&value, how, self.pc, self.exec);
        self.flow.recycle(value);
    }
}

/// Whether `store` could be the padding behind a field that `other` stores.
fn may_pad(store: &MemoryOp, other: &Inst) -> bool {
    /// Padding is shorter than the alignment that it makes up, which is seldom more than this.
    const ALIGN: i64 = 16;

    let Inst::Memory(field) = other else {
        return false;
    };
    let end = |op: &MemoryOp| op.address.offset + i64::from(op.size);
    (field.kind, field.space) == (AccessKind::Store, store.space)
        && field.address.base == store.address.base
        && field.address.per_lane == store.address.per_lane
        && field.address.offset < store.address.offset
        && end(store) - end(field) < ALIGN
}
