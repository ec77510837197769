//! The registers of a wave.

use super::inst::{EXEC, Indexed, SGPRS, Scalar, ScalarDest, Sgpr, TTMP, VGPRS, Vgpr};
use super::{MAX_LANES, Program};

/// The architectural state of one wave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Wave {
    /// The index of the next instruction.
    pub(super) pc: usize,
    pub(super) stopped_at: u64,
    pub(super) lanes: usize,
    pub(super) scc: bool,
    pub(super) indexed: Indexed,
    pub(super) sgprs: [u32; SGPRS],
    /// One row of `lanes` words for each register up to the highest that has been written.
    vgprs: Vec<u32>,
}

impl Wave {
    /// A wave about to run the instruction at `entry`, with every register zero. `vgprs` is the
    /// kernel's count; it is only a hint, as the register file grows on demand.
    pub(crate) fn new(program: &Program, entry: u64, vgprs: usize, exec: u64) -> Self {
        let mut wave = Self {
            pc: program.index_of(entry).unwrap_or(usize::MAX),
            stopped_at: entry,
            lanes: program.lanes,
            scc: false,
            indexed: Indexed::default(),
            sgprs: [0; SGPRS],
            vgprs: Vec::with_capacity(vgprs.min(VGPRS) * program.lanes),
        };
        wave.set_mask(EXEC, exec);
        wave
    }

    pub(crate) fn set_sgpr(&mut self, index: usize, value: u32) {
        self.sgprs[index] = value;
    }

    pub(crate) fn set_ttmp(&mut self, index: usize, value: u32) {
        self.set_sgpr(usize::from(TTMP) + index, value);
    }

    pub(crate) fn set_vgpr(&mut self, index: usize, lane: usize, value: u32) {
        self.row_mut(index)[lane] = value;
    }

    pub(crate) fn exec(&self) -> u64 {
        self.mask(EXEC)
    }

    /// The address of the instruction that caused the last effect; after
    /// [`Effect::Preempted`](super::Effect::Preempted), of the next one to run.
    pub(crate) fn stopped_at(&self) -> u64 {
        self.stopped_at
    }

    /// A hash of every register and the program counter.
    pub(crate) fn fingerprint(&self) -> u64 {
        // Hang detection calls this all the time, and SipHash would take several times as long.
        // Each step is a bijection, so two states that differ in one word never collide.
        let mix = |hash: u64, word: u64| {
            (hash ^ word)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(29)
        };
        let join = |&[lo, hi]: &[u32; 2]| u64::from(hi) << 32 | u64::from(lo);
        let mut streams = [self.pc as u64, self.scc.into(), self.indexed.0.into(), 0];
        for words in self.vgprs.as_chunks().0.as_chunks::<4>().0 {
            streams = std::array::from_fn(|stream| mix(streams[stream], join(&words[stream])));
        }
        self.sgprs
            .as_chunks()
            .0
            .iter()
            .map(join)
            .chain(streams)
            .fold(0, mix)
    }

    pub(super) fn read(&self, scalar: Scalar) -> u64 {
        let word = |sgpr: Sgpr| u64::from(self.sgprs[usize::from(sgpr)]);
        match scalar {
            Scalar::Constant(value) => value,
            Scalar::Sgpr(sgpr) => word(sgpr),
            Scalar::Pair(sgpr) => word(sgpr) | word(sgpr + 1) << 32,
            Scalar::Scc => self.scc.into(),
        }
    }

    pub(super) fn write(&mut self, dest: ScalarDest, value: u64) {
        self.sgprs[usize::from(dest.sgpr)] = value as u32;
        if dest.wide {
            self.sgprs[usize::from(dest.sgpr) + 1] = (value >> 32) as u32;
        }
    }

    /// A lane mask, which takes one register or two.
    pub(super) fn mask(&self, sgpr: Sgpr) -> u64 {
        self.read(Scalar::Pair(sgpr)) & u64::MAX >> (MAX_LANES - self.lanes)
    }

    pub(super) fn set_mask(&mut self, sgpr: Sgpr, mask: u64) {
        let wide = self.lanes == MAX_LANES;
        self.write(ScalarDest { sgpr, wide }, mask);
    }

    /// A vector register, with a word for each lane.
    pub(super) fn row(&self, vgpr: Vgpr) -> &[u32] {
        let start = vgpr * self.lanes;
        let unwritten = &[0; MAX_LANES][..self.lanes];
        self.vgprs
            .get(start..start + self.lanes)
            .unwrap_or(unwritten)
    }

    /// Writes past the last register, which only a wild index can cause, land in a spare row.
    pub(super) fn row_mut(&mut self, vgpr: Vgpr) -> &mut [u32] {
        let start = vgpr.min(VGPRS) * self.lanes;
        let end = start + self.lanes;
        if self.vgprs.len() < end {
            self.vgprs.resize(end, 0);
        }
        &mut self.vgprs[start..end]
    }
}
