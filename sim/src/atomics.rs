//! Tells atomic accesses from plain ones, by their instructions and by the compiler's marks.
//!
//! An update is plain to see, but an atomic load or store often *is* the plain instruction: in
//! LDS, for stores before gfx942 and gfx12, and at workgroup scope where a workgroup has one CU.

use crate::event::{Atomicity, Evidence};
use crate::isa::{AccessKind, CacheBits, Program};
use crate::target::{Scope, Spec};

/// No atomic is wider than this many bytes.
const MAX_ATOMIC_BYTES: u8 = 8;

/// What the compiler says about one memory instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    /// It is atomic, at this scope or a narrower one.
    Atomic(Scope),
    Plain,
    /// It is not in the list, from which some are lost.
    Unlisted {
        /// Whether any other instruction of its function is.
        others: bool,
    },
    /// The code has no marks.
    Unknown,
}

/// A vector memory instruction, and the memory that it turns out to reach.
#[derive(Clone, Copy)]
pub(crate) struct Instruction {
    pub(crate) pc: u64,
    pub(crate) kind: AccessKind,
    pub(crate) size: u8,
    pub(crate) bits: CacheBits,
    pub(crate) in_lds: bool,
}

impl Instruction {
    /// `one_cu` says whether each workgroup runs on a single CU.
    pub(crate) fn atomicity(
        self,
        mark: Mark,
        program: &Program,
        spec: &Spec,
        one_cu: bool,
    ) -> Atomicity {
        let (widest, shows) = self.encoding(spec, one_cu);
        let guess = |evidence| Atomicity {
            scope: Some(widest),
            evidence,
        };
        let is_store = self.kind == AccessKind::Store;
        let looks_volatile = self.is_volatile_store(program, spec);
        match (self.kind, mark) {
            _ if self.size > MAX_ATOMIC_BYTES => Atomicity::PLAIN,
            (_, Mark::Atomic(scope)) => Atomicity::sure(scope.min(widest)),
            (AccessKind::Atomic { .. }, _) => Atomicity::sure(widest),
            (_, Mark::Plain) => Atomicity::PLAIN,
            (_, Mark::Unlisted { .. })
                if looks_volatile || !program.may_have_lost_its_mark(self.pc) =>
            {
                Atomicity::PLAIN
            }
            (AccessKind::Load, Mark::Unlisted { .. }) if self.could_be_volatile(spec) => {
                guess(Evidence::Unlikely)
            }
            _ if shows && !looks_volatile => Atomicity::sure(widest),
            _ if widest == Scope::Wave => Atomicity::PLAIN,
            // A lone store is far more often plain than the only atomic of its function.
            (AccessKind::Store, Mark::Unlisted { others: false })
                if !program.is_in_clause(self.pc) =>
            {
                Atomicity::PLAIN
            }
            _ if !is_store && program.is_poll(self.pc) => guess(Evidence::Likely),
            _ if program.stores_constant(self.pc) => guess(Evidence::Constant),
            _ => guess(Evidence::Unlikely),
        }
    }

    /// Whether it is a store with the bits of a `volatile` one, and with the wait that follows that.
    /// Only an atomic of system scope in front of a fence can look the same.
    pub(crate) fn is_volatile_store(self, program: &Program, spec: &Spec) -> bool {
        self.kind == AccessKind::Store
            && !self.bits.slc
            && self.could_be_volatile(spec)
            && program.is_waited_for_at_once(self.pc)
    }

    /// Whether it has the bits of a `volatile` access, which are those of system scope or more.
    fn could_be_volatile(self, spec: &Spec) -> bool {
        let bits = self.bits;
        bits.dlc || (bits.sc0 && bits.sc1) || bits.scope == 3 || (bits.glc && !spec.paired_cus)
    }

    /// The widest scope at which this encoding can be atomic, and whether a plain access would be
    /// encoded otherwise. A `volatile` one is encoded as an atomic is.
    fn encoding(self, spec: &Spec, one_cu: bool) -> (Scope, bool) {
        let by_bits = (spec.scope)(self.bits);
        let hides_workgroup = one_cu && !spec.always_marks_workgroup;
        let (scope, shows) = match self.kind {
            _ if self.in_lds => (Scope::Workgroup, false),
            // A non-temporal access, which has the bit of an atomic too on some targets.
            AccessKind::Load | AccessKind::Store if self.bits.slc => (Scope::Wave, false),
            AccessKind::Store if !spec.scoped_stores => (Scope::Agent, false),
            AccessKind::Atomic { .. } if !spec.scoped_updates => (Scope::Agent, true),
            _ if by_bits == Scope::Wave && hides_workgroup => (Scope::Workgroup, false),
            _ => (by_bits, by_bits > Scope::Wave),
        };
        let is_update = matches!(self.kind, AccessKind::Atomic { .. });
        match scope {
            Scope::Agent if (spec.reaches_system)(self.bits, is_update) => (Scope::System, shows),
            _ => (scope, shows),
        }
    }
}
