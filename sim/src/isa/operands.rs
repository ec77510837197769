//! The registers that an instruction reads and writes, and how its result depends on them.

use std::ops::Range;

use super::inst::{
    AGPR, Condition, Inst, LaneOp, MemoryOp, Origin, Pick, SGPRS, Scalar, ScalarDest, Sgpr, VCC,
    VectorDest, VectorOp, Vgpr,
};

/// Any register: the scalar ones, then SCC, then the vector ones.
pub(super) type Register = u16;
pub(super) const SCC: Register = SGPRS as Register;
/// With a spare one, for an operand that runs off the end.
pub(super) const REGISTERS: usize = SGPRS + 2 * AGPR + 2;

pub(super) fn vgpr(index: Vgpr) -> Register {
    (SGPRS + 1 + index).min(REGISTERS - 1) as Register
}

/// How a result depends on its sources.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Rule {
    /// It is the source.
    Move,
    /// It is one of two sources, as the third says.
    Select,
    /// Each bit depends on that bit of each source.
    Logic,
    /// It has some bits of a source, which the others choose.
    Extract,
    /// All of it depends on all of them.
    #[default]
    Arithmetic,
}

impl Rule {
    fn of(text: &str) -> Self {
        let mut words = text.trim_start().split([' ', '_']).skip(1);
        match words.find(|word| !matches!(*word, "dual" | "pk")) {
            Some("mov" | "movk" | "movrels" | "movreld" | "movrelsd" | "accvgpr" | "swap") => {
                Self::Move
            }
            Some("cndmask") => Self::Select,
            Some(
                "and" | "andn1" | "andn2" | "or" | "orn1" | "orn2" | "xor" | "nand" | "nor"
                | "xnor" | "not" | "cselect",
            ) => Self::Logic,
            Some("bfe" | "lshr" | "lshrrev" | "ashr" | "ashrrev" | "lshl" | "lshlrev" | "sext")
            | Some("perm" | "pack") => Self::Extract,
            Some("cvt") if text.contains("_ubyte") => Self::Extract,
            _ => Self::Arithmetic,
        }
    }
}

#[derive(Default)]
pub(super) struct Operands {
    /// Those that it reads, then those that it writes.
    registers: Box<[Register]>,
    reads: u8,
    /// For each half of a dual instruction.
    pub(super) rules: [Rule; 2],
    /// Whether its registers depend on M0, so that the list is not complete.
    pub(super) is_indexed: bool,
    pub(super) uses_lds_unit: bool,
}

impl Operands {
    pub(super) fn of(inst: &Inst, text: &str, lanes: usize) -> Self {
        let mut list = List {
            wide_masks: lanes > 32,
            ..List::default()
        };
        list.inst(inst);
        let (first, second) = text.split_once("::").unwrap_or((text, text));
        Self {
            reads: list.reads.len() as u8,
            registers: [list.reads, list.writes].concat().into(),
            rules: [first, second].map(Rule::of),
            is_indexed: list.is_indexed,
            uses_lds_unit: text.starts_with("ds_"),
        }
    }

    pub(super) fn all(&self) -> &[Register] {
        &self.registers
    }

    pub(super) fn reads(&self) -> &[Register] {
        &self.registers[..self.reads.into()]
    }

    pub(super) fn writes(&self) -> &[Register] {
        &self.registers[self.reads.into()..]
    }
}

impl Scalar {
    pub(super) fn registers(self) -> Range<Register> {
        let from = |first: Sgpr, count| first.into()..Register::from(first) + count;
        match self {
            Self::Constant(_) => 0..0,
            Self::Sgpr(sgpr) => from(sgpr, 1),
            Self::Pair(sgpr) => from(sgpr, 2),
            Self::Scc => SCC..SCC + 1,
        }
    }

    /// The same operand as a lane mask, which has only one register in a wave of 32.
    pub(super) fn as_mask(self, wide: bool) -> Self {
        match self {
            Self::Pair(sgpr) if !wide => Self::Sgpr(sgpr),
            _ => self,
        }
    }
}

impl ScalarDest {
    pub(super) fn as_scalar(self) -> Scalar {
        Scalar::Pair(self.sgpr).as_mask(self.wide)
    }
}

impl MemoryOp {
    /// The registers that take a value of this instruction's size, from `first` on.
    pub(super) fn words(&self, first: Option<Vgpr>) -> Range<Register> {
        let count = usize::from(self.size).div_ceil(4);
        first.map_or(0..0, |first| vgpr(first)..vgpr(first + count))
    }
}

impl VectorOp {
    pub(super) fn destinations(&self) -> Range<Register> {
        match self.dest {
            Some(VectorDest::Vgpr(to) | VectorDest::Part(to, ..)) => vgpr(to)..vgpr(to + 1),
            Some(VectorDest::Pair(to)) => vgpr(to)..vgpr(to + 2),
            None => 0..0,
        }
    }
}

impl Origin {
    pub(super) fn registers(self, wide_masks: bool) -> Range<Register> {
        match self {
            Self::Uniform(scalar) => scalar.registers(),
            Self::Mask(scalar) => scalar.as_mask(wide_masks).registers(),
            Self::Vgpr(first) => vgpr(first)..vgpr(first + 1),
            Self::VgprPair(first) => vgpr(first)..vgpr(first + 2),
            Self::LaneId => 0..0,
        }
    }
}

#[derive(Default)]
struct List {
    reads: Vec<Register>,
    writes: Vec<Register>,
    wide_masks: bool,
    is_indexed: bool,
}

impl List {
    fn inst(&mut self, inst: &Inst) {
        match *inst {
            Inst::Scalar(ref op) => {
                self.read(op.sources);
                self.writes.extend(op.dest.as_scalar().registers());
                self.writes.extend(op.sets_scc.then_some(SCC));
            }
            Inst::SaveExec { source, saved, .. } => {
                self.read([source]);
                self.writes.extend(saved.as_scalar().registers());
                self.writes.push(SCC);
            }
            Inst::MoveRelative { .. } => self.is_indexed = true,
            Inst::SetIndexing { index: scalar, .. } | Inst::SleepFor(scalar) => self.read([scalar]),
            Inst::Branch { condition, .. } => match condition {
                Condition::Scc(_) => self.reads.push(SCC),
                Condition::VccIsZero(_) => self.read([Scalar::Pair(VCC).as_mask(self.wide_masks)]),
                Condition::Always | Condition::ExecIsZero(_) => {}
            },
            Inst::Jump { target, link } => {
                self.read([target]);
                let link = link.map(|(dest, _)| dest.as_scalar().registers());
                self.writes.extend(link.unwrap_or_default());
            }
            Inst::Vector(ref op) => self.vector(op),
            Inst::VectorPair(ref ops) => ops.iter().for_each(|op| self.vector(op)),
            Inst::Lanes(ref op) => self.lanes(op),
            Inst::Memory(ref op) => {
                self.read([op.address.base]);
                self.reads.extend(op.address.per_lane.registers(false));
                let descriptor = op.address.buffer.map(Register::from);
                self.reads
                    .extend(descriptor.map_or(0..0, |first| first..first + 4));
                self.reads.extend(op.words(op.data));
                self.reads.extend(op.words(op.expected));
                self.writes.extend(op.words(op.dest));
            }
            Inst::ScalarLoad {
                to, address, size, ..
            } => {
                self.read(address);
                let end = (Register::from(to) + Register::from(size).div_ceil(4)).min(SCC);
                self.writes.extend(to.into()..end);
            }
            Inst::ReadClock { to, .. } => self.writes.extend(to.as_scalar().registers()),
            Inst::Nop | Inst::Interrupt | Inst::Stop(_) => {}
        }
    }

    fn read(&mut self, scalars: impl IntoIterator<Item = Scalar>) {
        self.reads
            .extend(scalars.into_iter().flat_map(Scalar::registers));
    }

    fn vector(&mut self, op: &VectorOp) {
        self.is_indexed |= op.indexed.0 != 0;
        for source in &op.sources {
            self.reads.extend(source.origin.registers(self.wide_masks));
        }
        self.writes.extend(op.destinations());
        if let Some(flags) = op.flags {
            let mask = Scalar::Pair(flags).as_mask(self.wide_masks);
            self.writes.extend(mask.registers());
        }
    }

    fn lanes(&mut self, op: &LaneOp) {
        match *op {
            LaneOp::Read { to, from, lane } => {
                self.reads.push(vgpr(from));
                self.read(lane);
                self.writes.extend(to.as_scalar().registers());
            }
            LaneOp::Write { to, value, lane } => {
                self.read([value, lane]);
                self.writes.push(vgpr(to));
            }
            LaneOp::Gather { to, from, pick, .. } | LaneOp::Scatter { to, from, pick } => {
                self.reads.push(vgpr(from));
                match pick {
                    Pick::Address { vgpr: at, .. } | Pick::InRow { vgpr: at, .. } => {
                        self.reads.push(vgpr(at));
                    }
                    Pick::Nibbles { selectors, .. } => self.read(selectors),
                }
                self.writes.push(vgpr(to));
            }
            LaneOp::SwapGroups { vgprs, .. } => {
                self.reads.extend(vgprs.map(vgpr));
                self.writes.extend(vgprs.map(vgpr));
            }
        }
    }
}
