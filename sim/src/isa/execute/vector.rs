//! The vector unit: gathers each source into a column, applies the meaning to the active lanes,
//! and writes the results back.

use std::ops::Range;

use crate::isa::inst::{
    EXEC, Indexed, M0, Origin, Rest, Route, Scalar, VectorDest, VectorOp, Vgpr,
};
use crate::isa::{MAX_LANES, Wave, lanes_of};

/// A value for each lane.
pub(in crate::isa) type Column = [u64; MAX_LANES];

/// Columns that outlive an instruction only so that they need not be cleared for the next.
#[derive(Clone, Debug)]
pub(in crate::isa) struct Workspace {
    sources: [Column; 4],
    results: [Column; 2],
}

impl Default for Workspace {
    fn default() -> Self {
        Self {
            sources: [[0; MAX_LANES]; 4],
            results: [[0; MAX_LANES]; 2],
        }
    }
}

/// The lanes that computed a result, and their flags.
struct Computed {
    lanes: u64,
    flags: u64,
}

impl Wave {
    pub(super) fn vector(&mut self, op: &VectorOp, space: &mut Workspace) {
        let computed = self.compute(op, &mut space.sources, &mut space.results[0]);
        self.commit(op, computed, &space.results[0]);
    }

    pub(super) fn vector_pair(&mut self, [first, second]: &[VectorOp; 2], space: &mut Workspace) {
        let of_first = self.compute(first, &mut space.sources, &mut space.results[0]);
        let of_second = self.compute(second, &mut space.sources, &mut space.results[1]);
        self.commit(first, of_first, &space.results[0]);
        self.commit(second, of_second, &space.results[1]);
    }

    /// Fills `column` for the lanes in `span`, with register numbers offset by `index`.
    pub(in crate::isa) fn gather(
        &self,
        origin: Origin,
        index: Vgpr,
        span: Range<usize>,
        column: &mut Column,
    ) {
        let values = &mut column[span.clone()];
        let words = |vgpr: Vgpr| {
            self.row(vgpr + index)[span.clone()]
                .iter()
                .map(|&word| u64::from(word))
        };
        match origin {
            Origin::Uniform(scalar) => values.fill(self.read(scalar)),
            Origin::Vgpr(vgpr) => fill(values, words(vgpr)),
            Origin::VgprPair(vgpr) => {
                fill(
                    values,
                    words(vgpr)
                        .zip(words(vgpr + 1))
                        .map(|(lo, hi)| hi << 32 | lo),
                );
            }
            Origin::Mask(scalar) => {
                let mask = self.read(scalar);
                fill(values, span.map(|lane| mask >> lane & 1));
            }
            Origin::LaneId => fill(values, span.map(|lane| lane as u64)),
        }
    }

    fn compute(&self, op: &VectorOp, sources: &mut [Column; 4], results: &mut Column) -> Computed {
        let mut lanes = self.exec();
        let mut flags = 0;
        if lanes == 0 {
            return Computed { lanes, flags };
        }
        let span = if op.route.is_some() {
            0..self.lanes
        } else {
            span_of(lanes)
        };
        for (operand, (source, column)) in op.sources.iter().zip(&mut *sources).enumerate() {
            self.gather(source.origin, self.index(op, operand), span.clone(), column);
            if let (0, Some(route)) = (operand, &op.route) {
                lanes = reroute(route, lanes, column);
            }
            if let Some(modifier) = source.modifier {
                for value in &mut column[span.clone()] {
                    *value = modifier.apply(*value);
                }
            }
        }
        let [a, b, c, d] = sources;
        for lane in lanes_of(lanes) {
            let (result, flag) = (op.eval)(a[lane], b[lane], c[lane], d[lane]);
            results[lane] = result;
            flags |= u64::from(flag) << lane;
        }
        Computed { lanes, flags }
    }

    fn commit(&mut self, op: &VectorOp, Computed { lanes, flags }: Computed, results: &Column) {
        let index = self.index(op, Indexed::DEST);
        match op.dest {
            None => {}
            Some(VectorDest::Vgpr(vgpr)) => {
                self.update(vgpr + index, lanes, |lane, _| results[lane] as u32)
            }
            Some(VectorDest::Pair(vgpr)) => {
                self.update(vgpr + index, lanes, |lane, _| results[lane] as u32);
                self.update(vgpr + index + 1, lanes, |lane, _| {
                    (results[lane] >> 32) as u32
                });
            }
            Some(VectorDest::Part(vgpr, field, rest)) => {
                self.update(vgpr + index, lanes, |lane, old| {
                    let placed = results[lane] << field.at & field.mask();
                    let word = match rest {
                        Rest::Kept => placed | u64::from(old) & !field.mask(),
                        Rest::Zeroed => placed,
                        Rest::SignExtended => field.extract(placed, true) << field.at,
                    };
                    word as u32
                })
            }
        }
        if let Some(mask) = op.flags {
            self.set_mask(mask, flags);
        }
        if op.sets_exec {
            self.set_mask(EXEC, flags);
        }
    }

    /// Replaces the word of each of `lanes` with `new(lane, old)`.
    pub(super) fn update(&mut self, vgpr: Vgpr, lanes: u64, new: impl Fn(usize, u32) -> u32) {
        let row = self.row_mut(vgpr);
        for lane in lanes_of(lanes) {
            row[lane] = new(lane, row[lane]);
        }
    }

    /// What is added to the register number of an operand.
    pub(in crate::isa) fn index(&self, op: &VectorOp, operand: usize) -> Vgpr {
        if (op.indexed.0 | self.indexed.0) >> operand & 1 == 0 {
            return 0;
        }
        usize::from(self.read(Scalar::Sgpr(M0)) as u8)
    }
}

/// From the lowest of `lanes`, of which there must be one, to the highest.
pub(super) fn span_of(lanes: u64) -> Range<usize> {
    lanes.trailing_zeros() as usize..MAX_LANES - lanes.leading_zeros() as usize
}

/// Moves the values of `column` between lanes, and returns the lanes that still take part.
pub(super) fn reroute(route: &Route, exec: u64, column: &mut Column) -> u64 {
    let before = *column;
    let mut lanes = exec & route.enabled;
    for lane in lanes_of(lanes) {
        match route.from[lane].filter(|from| route.reach.reads_inactive || exec >> from & 1 == 1) {
            Some(from) => column[lane] = before[usize::from(from)],
            None if route.reach.gives_zero => column[lane] = 0,
            None => lanes &= !(1 << lane),
        }
    }
    lanes
}

fn fill(values: &mut [u64], with: impl Iterator<Item = u64>) {
    for (value, new) in values.iter_mut().zip(with) {
        *value = new;
    }
}
