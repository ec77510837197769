//! The small instruction set into which every generation's spellings are folded.

use super::alu::Eval;
use super::{AccessKind, CacheBits, Clock, Effect, MAX_LANES, Space};

/// Scalar registers are numbered as the hardware encodes them.
pub(super) type Sgpr = u8;
pub(super) const FLAT_SCRATCH: Sgpr = 102;
pub(super) const XNACK_MASK: Sgpr = 104;
pub(super) const VCC: Sgpr = 106;
pub(super) const TTMP: Sgpr = 108;
pub(super) const M0: Sgpr = 124;
pub(super) const EXEC: Sgpr = 126;
/// A pair that takes the writes to `null`, and is never read.
pub(super) const SINK: Sgpr = 128;
pub(super) const SGPRS: usize = SINK as usize + 2;

/// Vector registers: the VGPRs, then the AGPRs.
pub(super) type Vgpr = usize;
pub(super) const AGPR: Vgpr = 256;
pub(super) const VGPRS: usize = 2 * AGPR;

pub(super) enum Inst {
    Nop,
    Scalar(ScalarOp),
    /// Sets EXEC from `source` and itself, and copies its old or its new value to `saved`.
    SaveExec {
        eval: Eval,
        source: Scalar,
        saved: ScalarDest,
        saves_new: bool,
    },
    /// `s_movrels` and `s_movreld`: a move with M0 added to one of the register numbers.
    MoveRelative {
        to: ScalarDest,
        from: Sgpr,
        indexes_source: bool,
    },
    /// gfx9's `s_set_gpr_idx`: M0 takes `index`, and offsets the vector operands in `operands`.
    SetIndexing {
        index: Scalar,
        operands: Indexed,
    },
    /// `target` is an address until the program is linked, and then an index.
    Branch {
        condition: Condition,
        target: u64,
    },
    /// A call also leaves the address to return to in a pair of registers.
    Jump {
        target: Scalar,
        link: Option<(ScalarDest, u64)>,
    },
    Vector(Box<VectorOp>),
    /// Two operations that both read before either writes: dual issue, packed halves or a swap.
    VectorPair(Box<[VectorOp; 2]>),
    Lanes(LaneOp),
    Memory(Box<MemoryOp>),
    ScalarLoad {
        to: Sgpr,
        address: [Scalar; 2],
        offset: i64,
        size: u8,
        signed: bool,
        bits: CacheBits,
    },
    ReadClock {
        clock: Clock,
        to: ScalarDest,
        field: Field,
    },
    SleepFor(Scalar),
    /// Interrupts the host, with `m0` as the reason.
    Interrupt,
    /// An instruction that is wholly the machine's business.
    Stop(Effect),
}

#[derive(Clone, Copy)]
pub(super) enum Condition {
    Always,
    Scc(bool),
    VccIsZero(bool),
    ExecIsZero(bool),
}

/// A value that all lanes share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scalar {
    Constant(u64),
    Sgpr(Sgpr),
    Pair(Sgpr),
    Scc,
}

impl Scalar {
    pub(super) const ZERO: Self = Self::Constant(0);
}

#[derive(Clone, Copy)]
pub(super) struct ScalarDest {
    pub(super) sgpr: Sgpr,
    pub(super) wide: bool,
}

pub(super) struct ScalarOp {
    pub(super) eval: Eval,
    pub(super) sources: [Scalar; 3],
    pub(super) dest: ScalarDest,
    pub(super) sets_scc: bool,
}

/// Some consecutive bits of a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Field {
    pub(super) at: u8,
    pub(super) width: u8,
}

impl Field {
    pub(super) const ALL: Self = Self { at: 0, width: 64 };
    pub(super) const WORD: Self = Self { at: 0, width: 32 };

    pub(super) fn half(high: bool) -> Self {
        Self {
            at: if high { 16 } else { 0 },
            width: 16,
        }
    }

    pub(super) fn extract(self, value: u64, signed: bool) -> u64 {
        let unused = 64 - self.width;
        let at_top = value >> self.at << unused;
        if signed {
            (at_top as i64 >> unused) as u64
        } else {
            at_top >> unused
        }
    }

    pub(super) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width) << self.at
    }
}

/// Where each lane finds a source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Uniform(Scalar),
    Vgpr(Vgpr),
    VgprPair(Vgpr),
    /// The lane's own bit.
    Mask(Scalar),
    LaneId,
}

/// What happens to a source before the operation sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Modifier {
    pub(super) field: Field,
    pub(super) signed: bool,
    /// The sign bit, to take the absolute value.
    pub(super) clear: u64,
    /// The sign bit, to negate.
    pub(super) flip: u64,
}

impl Modifier {
    pub(super) const NONE: Self = Self {
        field: Field::ALL,
        signed: false,
        clear: 0,
        flip: 0,
    };

    pub(super) fn apply(self, value: u64) -> u64 {
        (self.field.extract(value, self.signed) & !self.clear) ^ self.flip
    }
}

#[derive(Clone, Copy)]
pub(super) struct Source {
    pub(super) origin: Origin,
    pub(super) modifier: Option<Modifier>,
    /// Whether the operation takes only 16 bits of it.
    pub(super) is_half: bool,
}

#[derive(Clone, Copy)]
pub(super) enum VectorDest {
    Vgpr(Vgpr),
    Pair(Vgpr),
    Part(Vgpr, Field, Rest),
}

/// What becomes of the rest of a register when a part is written.
#[derive(Clone, Copy)]
pub(super) enum Rest {
    Kept,
    Zeroed,
    SignExtended,
}

/// The operands whose register numbers are offset by M0: a bit for each source, then [`Self::DEST`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Indexed(pub(super) u8);

impl Indexed {
    pub(super) const DEST: usize = 3;
}

pub(super) struct VectorOp {
    pub(super) eval: Eval,
    pub(super) sources: Vec<Source>,
    pub(super) dest: Option<VectorDest>,
    /// The mask that takes each lane's flag.
    pub(super) flags: Option<Sgpr>,
    /// `v_cmpx` makes the flags the new EXEC.
    pub(super) sets_exec: bool,
    pub(super) indexed: Indexed,
    /// Takes the first source from other lanes.
    pub(super) route: Option<Box<Route>>,
}

/// A pattern of lanes reading other lanes.
pub(super) struct Route {
    /// The lane that each lane reads, if it is in range.
    pub(super) from: [Option<u8>; MAX_LANES],
    /// The lanes that may write a result.
    pub(super) enabled: u64,
    pub(super) reach: Reach,
}

/// How a read of a lane that is inactive or out of range ends.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    /// Inactive lanes can be read after all.
    pub(super) reads_inactive: bool,
    /// The read gives zero; otherwise the reading lane is left as it was.
    pub(super) gives_zero: bool,
}

/// The cross-lane operations whose pattern is known only at run time, or that ignore EXEC.
pub(super) enum LaneOp {
    /// Without a `lane`, reads the first active one.
    Read {
        to: ScalarDest,
        from: Vgpr,
        lane: Option<Scalar>,
    },
    Write {
        to: Vgpr,
        value: Scalar,
        lane: Scalar,
    },
    /// Each lane reads the lane that `pick` gives it.
    Gather {
        to: Vgpr,
        from: Vgpr,
        pick: Pick,
        reach: Reach,
    },
    /// `ds_permute_b32`: each lane writes to the lane that it addresses.
    Scatter { to: Vgpr, from: Vgpr, pick: Pick },
    /// Swaps the odd groups of `group` lanes in the first register with the even ones in the second.
    SwapGroups { vgprs: [Vgpr; 2], group: usize },
}

#[derive(Clone, Copy)]
pub(super) enum Pick {
    /// A byte address of a word, within groups of `span` lanes.
    Address {
        vgpr: Vgpr,
        offset: u32,
        span: usize,
    },
    /// Four bits for each lane of a row of 16, naming a lane of this row or of its neighbour.
    Nibbles {
        selectors: [Scalar; 2],
        crosses: bool,
    },
    /// The same, from a register of each lane.
    InRow { vgpr: Vgpr, crosses: bool },
}

pub(super) struct MemoryOp {
    pub(super) kind: AccessKind,
    pub(super) space: Space,
    pub(super) bits: CacheBits,
    pub(super) size: u8,
    pub(super) address: Address,
    /// The first register of what is stored, or of an atomic's operand.
    pub(super) data: Option<Vgpr>,
    /// The first register of what a compare-and-swap expects.
    pub(super) expected: Option<Vgpr>,
    /// The first register of the result.
    pub(super) dest: Option<Vgpr>,
    /// The part of the register that a value narrower than a word comes from, or is extended to.
    pub(super) part: Field,
    pub(super) signed: bool,
}

/// The sum of a scalar, a vector and a constant.
pub(super) struct Address {
    pub(super) base: Scalar,
    pub(super) per_lane: Origin,
    pub(super) offset: i64,
    /// The first register of a buffer's descriptor, to which the sum is relative.
    pub(super) buffer: Option<Sgpr>,
}
