//! Notices comparisons that hold a result of an atomic against something else.
//!
//! A ticket is compared with another atomic's result, so the two can count up for ever. A count
//! that is compared with anything else is on its way to a limit.

use super::step::Step;
use crate::hash::mix;
use crate::isa::MAX_LANES;
use crate::isa::inst::{Origin, SINK, ScalarOp, VectorOp};

impl Step<'_> {
    pub(super) fn scalar_comparison(&mut self, op: &ScalarOp) {
        if op.sets_scc && op.dest.sgpr == SINK {
            let sides = op.sources.map(Origin::Uniform);
            if let Some((side, _)) = self.atomic_side(sides.into_iter()) {
                self.note_comparison(self.wave.read(op.sources[side]));
            }
        }
    }

    pub(super) fn vector_comparison(&mut self, op: &VectorOp) {
        if op.dest.is_none()
            && let Some((side, lanes)) = self.atomic_side(op.sources.iter().map(|it| it.origin))
            && lanes & self.exec != 0
        {
            let (source, lane) = (op.sources[side], (lanes & self.exec).ilog2() as usize);
            let mut column = [0; MAX_LANES];
            (self.wave).gather(source.origin, 0, lane..lane + 1, &mut column);
            let bits = column[lane];
            self.note_comparison(source.modifier.map_or(bits, |it| it.apply(bits)));
        }
    }

    /// The only source that depends on an atomic, and the lanes in which it does.
    fn atomic_side(&self, sides: impl Iterator<Item = Origin>) -> Option<(usize, u64)> {
        let lanes = sides.map(|side| {
            let registers = side.registers(self.wide_masks);
            let origins = registers.filter_map(|register| self.flow.get(register));
            let lanes = origins.fold(0, |lanes, origins| lanes | origins.from_atomic);
            match side {
                Origin::Uniform(_) if lanes != 0 => u64::MAX,
                _ => lanes,
            }
        });
        let mut atomic = lanes.enumerate().filter(|&(_, lanes)| lanes != 0);
        atomic.next().filter(|_| atomic.next().is_none())
    }

    fn note_comparison(&mut self, value: u64) {
        self.flow.comparisons.push(mix(mix(0, self.pc), value));
    }
}
