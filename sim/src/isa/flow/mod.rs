//! Follows loaded values through a wave's registers, as MemorySanitizer follows undefined ones.
//!
//! It answers three questions, and never changes what the wave computes:
//!
//! - Does a loaded value reach a store, an address or a branch? See [`Usage`].
//! - Does one that was never written?
//! - Is a register read before a wait has covered the load that fills it?

mod compare;
mod origins;
mod step;
mod trial;
mod usage;
mod vector;

use std::ops::Range;
use std::rc::Rc;

pub(crate) use origins::Unwritten;
use origins::{ALL_BYTES, Origins};
pub(crate) use usage::Usage;
use usage::Use;

use super::inst::{Field, Inst};
use super::operands::{REGISTERS, Register, SCC};
use super::{Counters, Program, Wave, lanes_of};

/// In [`Flow::states`], marks a register that a load has yet to fill.
const PENDING: u16 = 1 << 15;
/// The lanes of one scalar register.
const BITS: u64 = u32::MAX as u64;

/// For each byte of an access, the lanes in which it was never written.
pub(crate) type UnwrittenBytes = [u64; 16];

/// A misuse of a value, by the instruction at `pc`.
pub(crate) struct Misuse {
    pub(crate) pc: u64,
    pub(crate) lanes: u64,
    pub(crate) kind: MisuseKind,
}

pub(crate) enum MisuseKind {
    Unwritten(Unwritten),
    /// The load at this address may not have completed.
    TooEarly(u64),
}

/// What the machine knows of a value that it has loaded.
#[derive(Default)]
pub(crate) struct Loaded {
    pub(crate) usage: Option<Rc<Usage>>,
    pub(crate) unwritten: Option<(Box<UnwrittenBytes>, Unwritten)>,
    /// Whether to follow it as the result of an atomic.
    pub(crate) from_atomic: bool,
    /// It arrives once these operations have completed.
    pub(crate) after: Counters,
}

/// What is known of the value that a store or an atomic is about to write.
#[derive(Default)]
pub(crate) struct Stored {
    pub(crate) unwritten: Option<(Box<UnwrittenBytes>, Unwritten)>,
    /// Whether those bytes have been computed with, and not just copied.
    pub(crate) computed: bool,
    /// Whether the store ends just behind another through the same pointer, as padding does.
    pub(crate) may_be_padding: bool,
    /// Whether it depends on a load.
    pub(crate) from_memory: bool,
}

struct Pending {
    registers: Range<Register>,
    after: Counters,
    pc: u64,
}

/// The origins of one wave's registers.
pub(crate) struct Flow {
    /// For each register: [`PENDING`], and its place in `origins` plus one, or else zero.
    states: [u16; REGISTERS],
    origins: Vec<Origins>,
    /// Places in `origins` that no register has.
    free: Vec<u16>,
    pending: Vec<Pending>,
    /// Values that are not in use, kept for their allocations.
    spare: Vec<Origins>,
    pub(crate) stored: Stored,
    /// The machine empties this.
    pub(crate) misuses: Vec<Misuse>,
    /// And this: a hash of each comparison in which only one side depends on an atomic's result.
    pub(crate) comparisons: Vec<u64>,
}

impl Default for Flow {
    fn default() -> Self {
        Self {
            states: [0; REGISTERS],
            origins: Vec::new(),
            free: Vec::new(),
            pending: Vec::new(),
            spare: Vec::new(),
            stored: Stored::default(),
            misuses: Vec::new(),
            comparisons: Vec::new(),
        }
    }
}

impl Flow {
    /// Follows the instruction with this index, which `wave` is about to run.
    #[inline(always)]
    pub(super) fn before(&mut self, wave: &Wave, program: &Program, index: usize) {
        if self.origins.len() == self.free.len() && self.pending.is_empty() {
            return;
        }
        let operands = &program.operands[index];
        let states = operands.all().iter();
        let states = states.fold(0, |all, &register| all | self.states[usize::from(register)]);
        if states & PENDING != 0 {
            self.check_waits(wave, program, index);
        }
        if states & !PENDING != 0 || operands.is_indexed || wave.indexed.0 != 0 {
            self.step(wave, program, index);
        }
    }

    /// Makes it fit for a new wave, and keeps its allocations.
    pub(crate) fn reset(&mut self) {
        self.states.fill(0);
        self.origins.iter_mut().for_each(Origins::clear);
        self.free.clear();
        self.free.extend(1..=self.origins.len() as u16);
        self.pending.clear();
    }

    /// Takes the result of the load or atomic that `wave` has just completed.
    pub(crate) fn receive(&mut self, wave: &Wave, program: &Program, loaded: Loaded) {
        let index = wave.pc - 1;
        let (lanes, narrow) = match &program.insts[index] {
            Inst::Memory(op) => (wave.exec(), (op.size < 4).then_some(op.part)),
            _ => (BITS, None),
        };
        let registers = program.operands[index].writes();
        let (Some(&first), Some(&last)) = (registers.first(), registers.last()) else {
            return;
        };
        // Compilers track the halves of a register apart, so a load of one says nothing here.
        if narrow.is_none_or(|part| part == Field::WORD) {
            self.set_pending(first..last + 1, true);
            self.pending.push(Pending {
                registers: first..last + 1,
                after: loaded.after,
                pc: wave.stopped_at(),
            });
        }
        if loaded.usage.is_none() && loaded.unwritten.is_none() && !loaded.from_atomic {
            return;
        }
        let mut value = self.value();
        for (word, &register) in registers.iter().enumerate() {
            value.clear();
            if let Some(usage) = &loaded.usage {
                value.load(usage, word as u8, lanes);
            }
            if let Some((bytes, cause)) = &loaded.unwritten {
                (value.unwritten, value.cause) = (bytes.as_chunks().0[word], *cause);
            }
            value.from_atomic = if loaded.from_atomic { lanes } else { 0 };
            let bytes = narrow.map_or(ALL_BYTES, bytes_of);
            if narrow.is_some() {
                value.compute(bytes);
                value.computed = false;
            }
            self.write(register, &value, lanes, bytes);
        }
        self.recycle(value);
    }

    /// The wave's operations up to `done` have completed.
    pub(crate) fn wait(&mut self, done: &Counters) {
        let mut pending = std::mem::take(&mut self.pending);
        for load in pending.extract_if(.., |load| done.covers(&load.after)) {
            self.set_pending(load.registers, false);
        }
        self.pending = pending;
    }

    /// A hash of the wave's state, without whatever depends on the result of an atomic.
    pub(crate) fn fingerprint_without_atomics(&self, wave: &Wave) -> u64 {
        let mut wave = wave.clone();
        for register in 0..REGISTERS as Register {
            let lanes = self.get(register).map_or(0, |origins| origins.from_atomic);
            match register {
                _ if lanes == 0 => {}
                ..SCC => wave.sgprs[usize::from(register)] &= !lanes as u32,
                SCC => wave.scc = false,
                _ => {
                    let row = wave.row_mut((register - SCC - 1).into());
                    lanes_of(lanes).for_each(|lane| row[lane] = 0);
                }
            }
        }
        wave.fingerprint()
    }

    #[cold]
    fn check_waits(&mut self, wave: &Wave, program: &Program, index: usize) {
        let operands = &program.operands[index];
        let reads = |load: &mut Pending| {
            let mut registers = operands.reads().iter();
            registers.any(|register| load.registers.contains(register))
        };
        // Of the vector instructions, only those that work across lanes read with none active.
        let idle = wave.exec() == 0
            && matches!(
                program.insts[index],
                Inst::Vector(_) | Inst::VectorPair(_) | Inst::Memory(_)
            );
        let early = self.pending.extract_if(.., reads).next();
        if let Some(load) = early {
            self.set_pending(load.registers, false);
            self.misuses.extend((!idle).then(|| Misuse {
                pc: program.addresses[index],
                lanes: wave.exec(),
                kind: MisuseKind::TooEarly(load.pc),
            }));
        }
    }

    fn set_pending(&mut self, registers: Range<Register>, pending: bool) {
        for state in &mut self.states[registers.start.into()..registers.end.into()] {
            *state = *state & !PENDING | if pending { PENDING } else { 0 };
        }
    }

    /// An empty value, to give back with [`recycle`](Self::recycle).
    fn value(&mut self) -> Origins {
        self.spare.pop().unwrap_or_default()
    }

    fn recycle(&mut self, mut value: Origins) {
        value.clear();
        self.spare.push(value);
    }

    fn get(&self, register: Register) -> Option<&Origins> {
        let place = self.states[usize::from(register)] & !PENDING;
        self.origins.get(usize::from(place).checked_sub(1)?)
    }

    /// Replaces these lanes and bytes of a register with those of `value`.
    fn write(&mut self, register: Register, value: &Origins, lanes: u64, bytes: u8) {
        let state = &mut self.states[usize::from(register)];
        if *state & !PENDING == 0 {
            if value.is_empty() {
                return;
            }
            *state |= self.free.pop().unwrap_or_else(|| {
                self.origins.push(Origins::default());
                self.origins.len() as u16
            });
        }
        let origins = &mut self.origins[usize::from(*state & !PENDING) - 1];
        origins.erase(lanes, bytes);
        origins.add(value, lanes, bytes);
        if origins.is_empty() {
            self.free.push(*state & !PENDING);
            *state &= PENDING;
        }
    }

    /// Notes that `value` leaves the registers at the instruction at `pc`.
    fn consume(&mut self, value: &Origins, how: Use, pc: u64, exec: u64) {
        value.note_use(how);
        let lanes = value.unwritten_lanes();
        self.misuses.extend((lanes != 0).then_some(Misuse {
            pc,
            lanes: if lanes & exec == 0 {
                exec
            } else {
                lanes & exec
            },
            kind: MisuseKind::Unwritten(value.cause),
        }));
    }
}

/// One bit for each byte of a register that `field` reaches.
fn bytes_of(field: Field) -> u8 {
    let reached = (0..4).filter(|byte| field.mask() >> (8 * byte) & 0xff != 0);
    reached.fold(0, |bytes, byte| bytes | 1 << byte)
}
