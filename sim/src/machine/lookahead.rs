//! Finds out what a wave would do with a value, by running a copy of it whose writes go nowhere.
//!
//! Machine code does not always say whether a load is atomic, but its use does:
//!
//! - Compilers start a compare-and-swap loop with a plain load. A stale value costs one more try.
//! - In LDS, and within a workgroup on some targets, an atomic load *is* a plain load. A flag
//!   decides where the wave goes next; data ends up in what the wave writes.

use super::access::{Route, flat, is_compare_swap};
use super::findings::Race;
use super::turn::Turn;
use super::workgroup::Scratch;
use crate::FindingKind;
use crate::caches::Level;
use crate::hash::AddressMap;
use crate::isa::{Access, AccessKind, CacheOp, Effect, Program, Wave, lanes_of};

/// How many instructions a copy may run.
const HORIZON: u32 = 20_000;
/// How often one instruction is looked at without an answer, before it is left alone.
const MAX_TRIES: u8 = 16;

/// What would make a racy-looking read harmless, or harmful.
pub(super) enum Question {
    /// It is harmless if the wave's next write to the same word is a compare-and-swap.
    SeedsCompareSwap,
    /// It is harmful if this wave, which missed the write, goes the same way but writes otherwise.
    IsData(Box<Wave>),
}

enum Verdict {
    Race,
    Harmless,
    Unknown,
}

/// How often each load has been looked at. One that is harmless has used all its tries.
#[derive(Default)]
pub(super) struct Verdicts(AddressMap<u8>);

/// A copy of a wave.
pub(super) struct Ghost {
    pub(super) registers: Wave,
    pub(super) access: Box<Access>,
    route: Route,
    scratch: Scratch,
    budget: u32,
    /// Whether it has invalidated a cache, with no barrier before that.
    acquired: bool,
    met_barrier: bool,
}

impl Ghost {
    pub(super) fn writes(&self) -> bool {
        self.access.kind != AccessKind::Load
    }

    /// Whether it stopped before its budget did.
    pub(super) fn ended(&self) -> bool {
        self.budget > 0
    }

    fn signature(&self) -> u64 {
        self.route.signature(0, &self.access)
    }

    pub(super) fn touches(&self, address: u64) -> bool {
        let offset = |lane| address.wrapping_sub(flat(&self.access, lane));
        lanes_of(self.access.lanes).any(|lane| offset(lane) < self.access.size.into())
    }

    fn place(&self) -> (u64, u64) {
        (self.registers.stopped_at(), self.access.lanes)
    }
}

impl Turn<'_, '_> {
    pub(super) fn is_worth_a_look(&self, race: &Race) -> bool {
        let pc = self.origin(0).pc;
        let tries = self.machine.verdicts.0.get(&verdict_key(pc, race));
        tries != Some(&MAX_TRIES) && self.machine.findings.is_new(pc, race)
    }

    /// Reports the load that the wave has just completed, unless its use shows it to be harmless.
    pub(super) fn judge_read(&mut self, program: &Program, race: Race, question: Question) {
        let origin = self.origin(race.lanes);
        let registers = self.wave().registers.clone();
        let ghost = self.ghost(registers);
        let verdict = match question {
            Question::SeedsCompareSwap => self.seeds_compare_swap(program, ghost, race.address),
            Question::IsData(missed) => {
                let missed = self.ghost(*missed);
                self.is_data(program, [ghost, missed], race.address)
            }
        };
        let tries = self
            .machine
            .verdicts
            .0
            .entry(verdict_key(origin.pc, &race))
            .or_default();
        match verdict {
            Verdict::Harmless => *tries = MAX_TRIES,
            Verdict::Unknown => *tries += 1,
            Verdict::Race => self.machine.add_race(FindingKind::StaleRead, origin, race),
        }
    }

    fn seeds_compare_swap(&mut self, program: &Program, mut ghost: Ghost, address: u64) -> Verdict {
        while self.haunt(program, &mut ghost) {
            match (
                is_compare_swap(&ghost.access),
                ghost.writes() && ghost.touches(address),
            ) {
                (true, true) => return Verdict::Harmless,
                (false, true) => break,
                // The loop of another atomic may come first. Let it succeed.
                (true, false) => ghost
                    .access
                    .data
                    .iter_mut()
                    .for_each(|data| data.copy_within(8.., 0)),
                (false, false) => {}
            }
            ghost.registers.complete(program, &ghost.access);
        }
        Verdict::Race
    }

    fn is_data(
        &mut self,
        program: &Program,
        [mut saw, mut missed]: [Ghost; 2],
        address: u64,
    ) -> Verdict {
        let load = saw.registers.stopped_at();
        let mut first = true;
        loop {
            let alive = [
                self.haunt(program, &mut saw),
                self.haunt(program, &mut missed),
            ];
            if std::mem::take(&mut first) && saw.acquired {
                return Verdict::Harmless;
            }
            if alive == [false; 2] {
                return Verdict::Unknown;
            }
            let polls = saw.place().0 == load && saw.touches(address);
            if alive != [true; 2]
                || saw.place() != missed.place()
                || polls
                || is_compare_swap(&saw.access)
            {
                return Verdict::Harmless;
            }
            if saw.writes() && saw.signature() != missed.signature() {
                return Verdict::Race;
            }
            saw.registers.complete(program, &saw.access);
            missed.registers.complete(program, &missed.access);
        }
    }

    pub(super) fn ghost(&mut self, registers: Wave) -> Ghost {
        Ghost {
            registers,
            access: Box::default(),
            route: Route::default(),
            scratch: self.wave().scratch.clone(),
            budget: HORIZON,
            acquired: false,
            met_barrier: false,
        }
    }

    /// Runs a copy up to its next access to shared memory, and says whether it got there. A load
    /// has its bytes, but is left for the caller to complete.
    pub(super) fn haunt(&mut self, program: &Program, ghost: &mut Ghost) -> bool {
        let Ghost {
            registers,
            access,
            budget,
            ..
        } = ghost;
        while *budget > 0 {
            match registers.run(program, budget, access) {
                Effect::Memory => {
                    let Ok(route) = self.route(access) else {
                        return false;
                    };
                    ghost.route = route;
                    ghost.scratch.perform(access, route.scratch);
                    if route.scratch == access.lanes {
                        registers.complete(program, access);
                        continue;
                    }
                    if access.kind == AccessKind::Load {
                        self.fetch(access, route, Level::Memory);
                    }
                    return true;
                }
                Effect::ScalarLoad { address, size, .. } => {
                    let bytes = &mut [0; 64][..size.into()];
                    self.fetch_scalar(address, Level::Memory, bytes);
                    registers.complete_scalar_load(program, bytes);
                }
                Effect::Clock(_) => registers.complete_clock(program, 0),
                Effect::Cache(op, _) => {
                    ghost.acquired |= !ghost.met_barrier && op != CacheOp::WriteBack
                }
                Effect::Barrier | Effect::BarrierSignal | Effect::BarrierWait => {
                    ghost.met_barrier = true
                }
                Effect::Preempted | Effect::Wait(_) | Effect::Sleep(_) | Effect::Wakeup => {}
                Effect::End | Effect::Trap(_) | Effect::Unsupported | Effect::WildJump(_) => {
                    return false;
                }
            }
        }
        false
    }
}

/// A load that polls within its workgroup can still race with another workgroup.
fn verdict_key(pc: u64, race: &Race) -> u64 {
    pc | u64::from(race.conflict.doubtful)
}
