//! How vector instructions move origins, within lanes and across them.

use super::origins::{ALL_BYTES, Origins};
use super::step::Step;
use super::trial::Trial;
use super::usage::Use;
use super::{BITS, bytes_of};
use crate::isa::inst::{Field, Indexed, LaneOp, Origin, Pick, Rest, Scalar, VectorDest, VectorOp};
use crate::isa::operands::{Rule, vgpr};
use crate::isa::{MAX_LANES, lanes_of};

/// What a vector operation gives: one value, or one for each register of a pair that it moves.
pub(super) struct Computed {
    words: [Origins; 2],
    lanes: u64,
    trial: Option<Box<Trial>>,
}

impl Step<'_> {
    pub(super) fn compute(&mut self, op: &VectorOp, rule: Rule) -> Computed {
        let mut words = [self.flow.value(), self.flow.value()];
        let mut lanes = self.exec;
        for (operand, source) in op.sources.iter().enumerate() {
            let bytes = self.bytes_that_matter(op, rule, operand);
            let wanted = match (rule, op.sources.get(2).map(|third| third.origin), operand) {
                (Rule::Select, Some(Origin::Mask(mask)), 0) => lanes & !self.wave.read(mask),
                (Rule::Select, Some(Origin::Mask(mask)), 1) => lanes & self.wave.read(mask),
                _ => lanes,
            };
            let index = self.wave.index(op, operand);
            match (source.origin, op.route.as_deref().filter(|_| operand == 0)) {
                (Origin::Vgpr(from), Some(route)) => {
                    let reaches =
                        |lane: &u8| route.reach.reads_inactive || self.exec >> lane & 1 != 0;
                    let takes = |&lane: &usize| route.from[lane].as_ref().is_some_and(reaches);
                    lanes &= route.enabled;
                    let takers = lanes_of(lanes)
                        .filter(takes)
                        .fold(0, |all, it| all | 1 << it);
                    lanes = if route.reach.gives_zero {
                        lanes
                    } else {
                        takers
                    };
                    self.add(&mut words[0], vgpr(from), u64::MAX, bytes);
                    words[0].shuffle(&route.from.map(Option::unwrap_or_default), takers & wanted);
                }
                (Origin::Vgpr(from), None) => {
                    self.add(&mut words[0], vgpr(from + index), wanted, bytes);
                }
                (Origin::VgprPair(from), _) => {
                    self.add(&mut words[0], vgpr(from + index), wanted, ALL_BYTES);
                    let high = &mut words[usize::from(rule == Rule::Move)];
                    self.add(high, vgpr(from + index + 1), wanted, ALL_BYTES);
                }
                (Origin::Mask(mask), _) => {
                    self.add_scalar(&mut words[0], mask.as_mask(self.wide_masks), wanted);
                }
                (Origin::Uniform(Scalar::Pair(first)), _) if rule == Rule::Move => {
                    for (word, sgpr) in words.iter_mut().zip(first..) {
                        self.add_uniform(word, Scalar::Sgpr(sgpr), BITS, wanted);
                    }
                }
                (Origin::Uniform(scalar), _) => {
                    let high = !BITS * u64::from(bytes == ALL_BYTES);
                    let low = lanes_of(bytes.into()).map(|byte| 0xff << (8 * byte));
                    self.add_uniform(&mut words[0], scalar, low.sum::<u64>() | high, wanted);
                }
                (Origin::LaneId, _) => {}
            }
        }
        let unwritten = words[0].unwritten_lanes() & lanes;
        let needs_trial = unwritten != 0 && !copies(op, rule);
        let trial = needs_trial.then(|| Trial::of(self.flow, self.wave, op, rule, unwritten));
        let trial = trial.flatten();
        Computed {
            words,
            lanes,
            trial,
        }
    }

    /// The bytes of a source that the result depends on. A widened load has others.
    fn bytes_that_matter(&self, op: &VectorOp, rule: Rule, operand: usize) -> u8 {
        let source = op.sources[operand];
        if source.is_half || source.modifier.is_some() {
            let mut field = source.modifier.map_or(Field::ALL, |it| it.field);
            field.width = field.width.min(if source.is_half { 16 } else { 64 });
            return bytes_of(field);
        }
        let is_exact = |register| self.flow.get(register).is_some_and(Origins::is_exact_copy);
        let mut registers = source.origin.registers(self.wide_masks);
        if !matches!(rule, Rule::Logic | Rule::Extract) || !registers.any(is_exact) {
            return ALL_BYTES;
        }
        let mut values = [0; 4];
        for (index, (value, other)) in values.iter_mut().zip(&op.sources).enumerate() {
            match other.origin {
                _ if index == operand => {}
                Origin::Uniform(scalar) if other.modifier.is_none() => {
                    *value = self.wave.read(scalar);
                }
                _ => return ALL_BYTES,
            }
        }
        let eval = |bits: u64| {
            let mut values = values;
            values[operand] = bits;
            (op.eval)(values[0], values[1], values[2], values[3]).0
        };
        let matter = (0..4).filter(|byte| eval(0xff << (8 * byte)) != eval(0));
        matter.fold(0, |bytes, byte| bytes | 1 << byte)
    }

    pub(super) fn commit(&mut self, op: &VectorOp, rule: Rule, result: Computed) {
        let Computed {
            mut words,
            lanes,
            trial,
        } = result;
        let (to, bytes) = match op.dest {
            Some(VectorDest::Vgpr(to)) => (to..to + 1, ALL_BYTES),
            Some(VectorDest::Pair(to)) => (to..to + 2, ALL_BYTES),
            Some(VectorDest::Part(to, field, Rest::Kept)) => (to..to + 1, bytes_of(field)),
            Some(VectorDest::Part(to, ..)) => (to..to + 1, ALL_BYTES),
            None => (0..0, ALL_BYTES),
        };
        if !copies(op, rule) {
            // Masks and shifts are also how a structure is packed, with its padding.
            let computed = words[0].computed || rule == Rule::Arithmetic;
            words[0].compute(bytes);
            words[0].computed &= computed;
        }
        let index = self.wave.index(op, Indexed::DEST);
        let unwritten = words[0].unwritten;
        for (word, to) in to.enumerate() {
            let value = &mut words[if rule == Rule::Move { word } else { 0 }];
            if let Some(trial) = &trial {
                value.unwritten = trial.in_word(word, unwritten);
                value.defined_bits = trial.defined_bits(word);
            }
            self.flow.write(vgpr(to + index), value, lanes, bytes);
        }
        let [mut value, other] = words;
        if let Some(trial) = &trial {
            (value.unwritten, value.defined_bits) = (trial.in_flag(unwritten), 0);
        }
        if op.sets_exec {
            self.flow.consume(&value, Use::Control, self.pc, self.exec);
        } else if let Some(flags) = op.flags {
            self.write_scalar(Scalar::Pair(flags).as_mask(self.wide_masks), &mut value);
        }
        self.flow.recycle(value);
        self.flow.recycle(other);
    }

    pub(super) fn across_lanes(&mut self, op: &LaneOp) {
        let (mut value, exec, wave) = (self.flow.value(), self.exec, self.wave);
        let one = |lane: Scalar| 1 << (wave.read(lane) as usize % wave.lanes);
        match *op {
            LaneOp::Read { to, from, lane } => {
                let first = Scalar::Constant(exec.trailing_zeros().into());
                self.add(
                    &mut value,
                    vgpr(from),
                    one(lane.unwrap_or(first)),
                    ALL_BYTES,
                );
                // A scalar has no room to say which bytes were written, so padding is let go.
                if value.unwritten.contains(&0) {
                    value.unwritten = [0; 4];
                }
                value.spread(BITS);
                self.add_uniform(&mut value, lane.unwrap_or(first), BITS, BITS);
                value.compute(ALL_BYTES);
                self.write_scalar(to.as_scalar(), &mut value);
            }
            LaneOp::Write {
                to,
                value: scalar,
                lane,
            } => {
                self.add_uniform(&mut value, scalar, BITS, one(lane));
                // This may be the spill of a mask, in which only some lanes have a meaning.
                let origins = scalar.registers().next().and_then(|it| self.flow.get(it));
                if origins.is_some_and(|it| it.unwritten_lanes() & BITS != BITS) {
                    value.unwritten = [0; 4];
                }
                self.flow.write(vgpr(to), &value, one(lane), ALL_BYTES);
            }
            LaneOp::Gather { to, from, pick, .. } | LaneOp::Scatter { to, from, pick } => {
                let (mut sources, mut takers) = ([0; MAX_LANES], 0);
                let reads_inactive =
                    matches!(op, LaneOp::Gather { reach, .. } if reach.reads_inactive);
                for lane in lanes_of(exec) {
                    let (taker, giver) = match (op, wave.picked_by(lane, pick)) {
                        (LaneOp::Gather { .. }, other) => (lane, other),
                        (_, other) => (other, lane),
                    };
                    sources[taker] = giver as u8;
                    takers |= u64::from(reads_inactive || exec >> giver & 1 != 0) << taker;
                }
                self.add(&mut value, vgpr(from), u64::MAX, ALL_BYTES);
                value.shuffle(&sources, takers);
                if let Pick::Address { vgpr: at, .. } | Pick::InRow { vgpr: at, .. } = pick {
                    self.add(&mut value, vgpr(at), exec, ALL_BYTES);
                }
                self.flow.write(vgpr(to), &value, exec, ALL_BYTES);
            }
            LaneOp::SwapGroups { vgprs, group } => {
                let partners = std::array::from_fn(|lane| (lane ^ group) as u8);
                let odd = lanes_of(exec).filter(|lane| lane & group != 0);
                let odd = odd.fold(0, |lanes, lane| lanes | 1 << lane);
                let mut other = self.flow.value();
                self.add(&mut value, vgpr(vgprs[1]), u64::MAX, ALL_BYTES);
                self.add(&mut other, vgpr(vgprs[0]), u64::MAX, ALL_BYTES);
                value.shuffle(&partners, odd);
                other.shuffle(&partners, exec & !odd);
                self.flow.write(vgpr(vgprs[0]), &value, odd, ALL_BYTES);
                self.flow
                    .write(vgpr(vgprs[1]), &other, exec & !odd, ALL_BYTES);
                self.flow.recycle(other);
            }
        }
        self.flow.recycle(value);
    }
}

/// Whether the operation leaves each byte of a source as it is, and where it is.
fn copies(op: &VectorOp, rule: Rule) -> bool {
    matches!(rule, Rule::Move | Rule::Select)
        && op.sources.iter().all(|source| source.modifier.is_none())
        && !matches!(op.dest, Some(VectorDest::Part(_, _, Rest::Kept)))
}
