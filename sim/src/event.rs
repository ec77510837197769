//! What the machine tells the race and hang detectors. It is all that they know of a run.

use std::rc::Rc;

use crate::caches::Level;
use crate::isa::{Counter, Counters, Flow, LDS_APERTURE, Usage, Wave};
use crate::target::Scope;

/// Shader clocks, at a nominal 2 GHz.
pub(crate) type Cycles = u64;
pub(crate) const CYCLES_PER_SECOND: Cycles = 2_000_000_000;

/// A resident wave: its workgroup's slot, and its index in the workgroup. Slots are reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WaveId {
    pub(crate) slot: u32,
    pub(crate) index: u32,
}

impl WaveId {
    /// An address that also tells this workgroup's LDS from another's.
    pub(crate) fn key_of(self, address: u64) -> u64 {
        let slot = if address < LDS_APERTURE { 0 } else { self.slot };
        address + (u64::from(slot) << 32)
    }
}

/// When an event happens, and the state of its wave then.
pub(crate) struct Moment<'a> {
    /// The instructions that all waves have run.
    pub(crate) instructions: u64,
    pub(crate) cycles: Cycles,
    /// What this wave's instructions have cost to simulate, in scalar instructions.
    pub(crate) work: u64,
    pub(crate) registers: &'a Wave,
    pub(crate) flow: &'a Flow,
}

/// One execution of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    /// Numbers the machine's launches.
    pub(crate) dispatch: u32,
    /// The workgroup's index in its grid, with x varying fastest.
    pub(crate) workgroup: u32,
    pub(crate) wave: u32,
    pub(crate) pc: u64,
    pub(crate) lanes: u64,
}

/// Something that one wave does. An access is *issued* at its event, and completes at a later
/// [`Wait`](Self::Wait).
#[derive(Clone, Copy)]
pub(crate) enum Event<'a> {
    /// The wave's workgroup starts. Only its first wave says so.
    Start {
        dispatch: u32,
        waves: u32,
        /// Whether they share a CU, and so a first-level cache.
        one_cu: bool,
    },
    Load {
        access: &'a Access<'a>,
        /// The nearest cache that may answer it.
        level: Level,
        /// What becomes of the value. Without this, all of it counts as used.
        usage: Option<&'a Rc<Usage>>,
    },
    Store {
        access: &'a Access<'a>,
        /// Whether all lanes store one value that does not come from memory, to one address.
        unanimous: bool,
    },
    /// An atomic read-modify-write.
    Update {
        access: &'a Access<'a>,
        kind: UpdateKind,
        returns: bool,
    },
    /// Each counter's operations up to this number have completed.
    Wait(Counters),
    /// The wave asks its XCD's L2 to write back.
    WriteBack(Ticket),
    /// An invalidation. It has a ticket if other CUs cannot rely on it before a wait.
    Invalidate(Level, Option<Ticket>),
    /// The write-back that a release needs to reach other GPUs.
    SystemWriteBack(Ticket),
    /// The invalidation that an acquire from other GPUs needs.
    SystemInvalidate,
    Barrier(Barrier),
    Sleep,
    /// The wave reads a clock.
    Clock,
    /// The wave compares a result of an atomic with something else. This is a hash of that result
    /// and the instruction. It is only said while the hang detector has atomics followed.
    Compare(u64),
    /// The wave has computed for a while.
    Compute,
    /// The wave has changed its scratch memory.
    ScratchChanged,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Barrier {
    Arrive,
    /// The wave has to wait for others.
    Block,
    /// The wave was the last to arrive, or to end.
    Open,
    Pass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UpdateKind {
    CompareSwap,
    /// A swap, or an `or`: the other ways to take a lock.
    TestAndSet,
    Arithmetic,
}

/// An operation's place among those that one of its wave's counters counts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticket {
    pub(crate) counter: Counter,
    pub(crate) number: u64,
}

impl Ticket {
    pub(crate) fn is_done(self, done: &Counters) -> bool {
        self.number <= done[self.counter]
    }
}

/// The part of an instruction that reaches one kind of shared memory.
pub(crate) struct Access<'a> {
    pub(crate) origin: Origin,
    pub(crate) memory: Shared,
    /// Bytes at each address, from 1 to 64.
    pub(crate) size: u8,
    pub(crate) atomicity: Atomicity,
    /// Whether a write is complete for other workgroups only after a write-back of its XCD's L2.
    pub(crate) lingers: bool,
    pub(crate) ticket: Ticket,
    pub(crate) touches: &'a [Touch],
    /// A hash of the instruction with its addresses and operands, if it returns a value.
    pub(crate) signature: u64,
}

impl Access<'_> {
    pub(crate) fn changes_memory(&self) -> bool {
        (self.touches.iter()).any(|touch| touch.outcome == Outcome::Changed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shared {
    Lds,
    Device,
    Host,
}

/// Neighbouring lanes that do the same at one address.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Touch {
    /// A flat address.
    pub(crate) address: u64,
    pub(crate) lanes: u64,
    /// One bit for each byte that an update is about. An atomic on a byte is compiled to one on
    /// its word, which puts the other bytes back as they were.
    pub(crate) bytes: u8,
    pub(crate) outcome: Outcome,
    /// A hash of what is written.
    pub(crate) value: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    /// A load, or a compare-and-swap that failed.
    Read,
    /// A write of what was there already.
    Kept,
    /// A write that changes memory, or one that is in flight and may.
    Changed,
}

/// Whether an access is atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Atomicity {
    /// The widest scope at which it can be atomic. `None` for a plain access.
    pub(crate) scope: Option<Scope>,
    pub(crate) evidence: Evidence,
}

/// How far to trust [`Atomicity::scope`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Evidence {
    /// The instruction, or the compiler's mark, says so.
    Sure,
    /// A plain access would look the same, but this is the load of a spin loop.
    Likely,
    /// A plain access would look the same, and nothing suggests that this is anything else.
    Unlikely,
    /// The same, but it stores a constant. Waves that meet at it may be raising one flag.
    Constant,
}

impl Atomicity {
    pub(crate) const PLAIN: Self = Self {
        scope: None,
        evidence: Evidence::Sure,
    };

    pub(crate) fn sure(scope: Scope) -> Self {
        Self {
            scope: Some(scope),
            evidence: Evidence::Sure,
        }
    }

    /// Whether the access is taken to be atomic.
    pub(crate) fn is_atomic(self) -> bool {
        self.scope.is_some() && matches!(self.evidence, Evidence::Sure | Evidence::Likely)
    }
}
