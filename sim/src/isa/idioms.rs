//! Recognises the few patterns of code that hint at whether an access is atomic.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use super::inst::{Condition, Inst, MemoryOp, Origin, Scalar, VectorOp};
use super::operands::{Register, Rule};
use super::{AccessKind, Effect, Program, Space};

/// The most instructions that one search visits.
const MAX_VISITS: usize = 512;
/// How far ahead of its access a compiler's mark can be.
const MARK_DISTANCE: usize = 32;

impl Program {
    /// Whether the load at `address` is that of a spin loop, or the copy that a compiler has
    /// peeled off the front of one. A compiler would have hoisted a plain load out of the loop.
    pub(crate) fn is_poll(&self, address: u64) -> bool {
        let Some((index, load)) = self.memory_op(address) else {
            return false;
        };
        let alike = |other: &MemoryOp| {
            let shape = |op: &MemoryOp| (op.kind, op.space, op.size, op.address.offset);
            shape(other) == shape(load)
        };
        let mut later = self.reachable(index, &[]).into_iter();
        later.any(|index| match &self.insts[index] {
            Inst::Memory(op) if alike(op) => {
                // A loop may set up its address again in each round, from a constant or a scalar.
                let address = self.operands[index].reads().iter();
                let address = address.flat_map(|&register| self.copied_from(index, register));
                let address: Vec<_> = address.collect();
                self.reachable(index, &address).contains(&index)
            }
            _ => false,
        })
    }

    /// The access that a mark at `address` is about. Some marks are on a move that sets up one of
    /// its operands. Other accesses may share that operand, so one that `is_marked` itself comes first.
    pub(crate) fn marked_access(
        &self,
        address: u64,
        is_marked: impl Fn(u64) -> bool,
    ) -> Option<u64> {
        let first = self.index_of(address)?;
        let written = self.operands[first].writes();
        let ahead = (first..self.insts.len()).take(MARK_DISTANCE);
        let users = ahead.filter(|&index| {
            let mut reads = self.operands[index].reads().iter();
            matches!(self.insts[index], Inst::Memory(_))
                && (index == first || reads.any(|register| written.contains(register)))
        });
        let mut users = users.map(|index| self.addresses[index]);
        let sets_constant =
            |&it| matches!(self.moved_into(first + 1, it), Some(Scalar::Constant(_)));
        let marked = users.clone().find(|&user| is_marked(user));
        marked
            .filter(|_| written.iter().any(sets_constant))
            .or(users.next())
    }

    /// Whether the next instruction waits for the store at `address`, as it does for a `volatile` one.
    pub(crate) fn is_waited_for_at_once(&self, address: u64) -> bool {
        let next = self.index_of(address).and_then(|it| self.insts.get(it + 1));
        matches!(next, Some(Inst::Stop(Effect::Wait(wait))) if wait.store.or(wait.load) == Some(0))
    }

    /// Whether LLVM may have lost the mark of the access at `address`. It puts a mark on the first
    /// instruction that the access becomes. If an operand has to be copied out of a scalar register,
    /// that is the copy, which is then often merged or removed. The marks of accesses that it
    /// bundles into a clause are lost too.
    pub(crate) fn may_have_lost_its_mark(&self, address: u64) -> bool {
        let Some((index, op)) = self.memory_op(address) else {
            return false;
        };
        if self.is_in_clause(address) {
            return true;
        }
        let mut data = op.words(op.data);
        let mut address = op.address.per_lane.registers(false);
        // A uniform global address stays in scalar registers, and a constant one is an offset.
        let from_sgpr = |it| {
            matches!(
                self.moved_into(index, it),
                Some(Scalar::Sgpr(_) | Scalar::Pair(_))
            )
        };
        (op.space != Space::Global && address.any(from_sgpr))
            || data.any(|register| self.moved_into(index, register).is_some())
    }

    /// Whether the access at `address` is next to another of its kind, and so may be in a clause.
    pub(crate) fn is_in_clause(&self, address: u64) -> bool {
        self.memory_op(address).is_some_and(|(index, op)| {
            let is_alike = |index| matches!(self.insts.get(index), Some(Inst::Memory(it)) if (it.kind, it.space) == (op.kind, op.space));
            op.space != Space::Lds && (is_alike(index.wrapping_sub(1)) || is_alike(index + 1))
        })
    }

    /// Whether the instruction at `address` always stores the same constant.
    pub(crate) fn stores_constant(&self, address: u64) -> bool {
        self.memory_op(address).is_some_and(|(index, op)| {
            let is_constant = |it| {
                matches!(self.moved_into(index, it), Some(Scalar::Constant(_)))
                    && !self.can_skip_writer(index, it)
            };
            op.data.is_some() && op.words(op.data).all(is_constant)
        })
    }

    /// The registers of the scalar that was moved into `register`, or else `register` itself.
    fn copied_from(&self, index: usize, register: Register) -> Range<Register> {
        let scalar = self.moved_into(index, register);
        scalar.map_or(register..register + 1, Scalar::registers)
    }

    /// The last instruction before `index` that writes `register`.
    fn writer(&self, index: usize, register: Register) -> Option<usize> {
        (0..index).rfind(|&index| self.operands[index].writes().contains(&register))
    }

    /// Whether a branch leads to `index` past that instruction, and so brings another value.
    fn can_skip_writer(&self, index: usize, register: Register) -> bool {
        let writer = self.writer(index, register).unwrap_or(0);
        let mut before = self.insts[..writer].iter().rev().take(MAX_VISITS);
        before.any(|inst| {
            matches!(*inst, Inst::Branch { target, .. } if (writer + 1..=index).contains(&(target as usize)))
        })
    }

    /// The scalar in `register`, if the last instruction before `index` to write it is a move.
    fn moved_into(&self, index: usize, register: Register) -> Option<Scalar> {
        let writer = self.writer(index, register)?;
        let ops: &[VectorOp] = match &self.insts[writer] {
            Inst::Vector(op) => std::slice::from_ref(op),
            Inst::VectorPair(ops) => &ops[..],
            _ => &[],
        };
        let mut ops = ops.iter().zip(self.operands[writer].rules);
        let (op, rule) = ops.find(|(op, _)| op.destinations().contains(&register))?;
        match (rule, op.sources.first()?.origin) {
            (Rule::Move, Origin::Uniform(scalar)) => Some(scalar),
            _ => None,
        }
    }

    /// The bytes that each lane accesses with the instruction at `address`.
    pub(crate) fn access_size(&self, address: u64) -> Option<u8> {
        match &self.insts[self.index_of(address)?] {
            Inst::Memory(op) => Some(op.size),
            Inst::ScalarLoad { size, .. } => Some(*size),
            _ => None,
        }
    }

    fn memory_op(&self, address: u64) -> Option<(usize, &MemoryOp)> {
        let index = self.index_of(address)?;
        match &self.insts[index] {
            Inst::Memory(op) => Some((index, op)),
            _ => None,
        }
    }

    /// The instructions that can follow `start` with no barrier, no store to shared memory, and no
    /// change to the registers in `kept`.
    fn reachable(&self, start: usize, kept: &[Register]) -> BTreeSet<usize> {
        let (mut seen, mut next) = (BTreeSet::new(), VecDeque::from([start]));
        while let Some(index) = next.pop_front().filter(|_| seen.len() < MAX_VISITS) {
            let operands = &self.operands[index];
            let successors = match self.insts[index] {
                _ if operands.writes().iter().any(|it| kept.contains(it)) => [None; 2],
                Inst::Memory(ref op)
                    if op.kind == AccessKind::Store && op.space != Space::Scratch =>
                {
                    [None; 2]
                }
                Inst::Branch { condition, target } => {
                    let falls = !matches!(condition, Condition::Always);
                    [falls.then_some(index + 1), Some(target as usize)]
                }
                Inst::Stop(Effect::Wait(_) | Effect::Cache(..) | Effect::Wakeup) => {
                    [Some(index + 1), None]
                }
                Inst::Stop(_) | Inst::Jump { .. } => [None; 2],
                _ => [Some(index + 1), None],
            };
            let successors = successors.into_iter().flatten();
            next.extend(successors.filter(|&it| it < self.insts.len() && seen.insert(it)));
        }
        seen
    }
}
