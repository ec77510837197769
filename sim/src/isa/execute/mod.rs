//! Runs instructions: the loop, and the scalar unit.

mod lanes;
mod memory;
mod vector;

pub(super) use vector::Workspace;

use super::inst::{Condition, EXEC, Inst, M0, Scalar, ScalarDest, Sgpr, VCC};
use super::{Access, Effect, Flow, Program, Space, Wave};

/// The bit of an interrupt that aborts the queue. It is how the handler of `s_trap 2` does so, and
/// how `llvm.trap` does where that instruction can be ignored.
const ABORT_QUEUE: u64 = 0x400;

impl Wave {
    /// Runs until the machine must act, taking one from `budget` for each instruction. An effect
    /// that has a `complete` method needs it called before the next run.
    pub(crate) fn run(
        &mut self,
        program: &Program,
        budget: &mut u32,
        access: &mut Access,
        flow: &mut Flow,
    ) -> Effect {
        loop {
            let index = self.pc;
            let Some(inst) = program.insts.get(index) else {
                return Effect::WildJump(self.stopped_at);
            };
            let effect = if *budget == 0 {
                Some(Effect::Preempted)
            } else {
                *budget -= 1;
                flow.before(self, program, index);
                self.pc += 1;
                self.step(inst, program, access)
            };
            if let Some(effect) = effect {
                self.stopped_at = program.addresses[index];
                return effect;
            }
        }
    }

    /// Takes the time that [`Effect::Clock`] asked for.
    pub(crate) fn complete_clock(&mut self, program: &Program, time: u64) {
        if let Inst::ReadClock { to, field, .. } = *self.last(program) {
            self.write(to, field.extract(time, false));
        }
    }

    /// Goes back to the instruction that had the last effect.
    pub(crate) fn repeat(&mut self) {
        self.pc -= 1;
    }

    /// Whether the last effect was the first of two that one instruction has.
    pub(crate) fn is_half_way(&self, program: &Program) -> bool {
        program.addresses.get(self.pc) == Some(&self.stopped_at)
    }

    /// The instruction that is waiting to be completed.
    fn last<'p>(&self, program: &'p Program) -> &'p Inst {
        &program.insts[self.pc - 1]
    }

    #[inline(always)]
    fn step(&mut self, inst: &Inst, program: &Program, access: &mut Access) -> Option<Effect> {
        match *inst {
            Inst::Nop => {}
            Inst::Scalar(ref op) => {
                let [a, b, c] = op.sources;
                let (result, flag) = (op.eval)(self.read(a), self.read(b), self.read(c), 0);
                self.write(op.dest, result);
                if op.sets_scc {
                    self.scc = flag;
                }
            }
            Inst::SaveExec {
                ref eval,
                source,
                saved,
                saves_new,
            } => {
                let old = self.read(Scalar::Pair(EXEC));
                let (new, any) = eval(self.read(source), old, 0, 0);
                self.write(
                    ScalarDest {
                        sgpr: EXEC,
                        ..saved
                    },
                    new,
                );
                self.write(saved, if saves_new { new } else { old });
                self.scc = any;
            }
            Inst::MoveRelative {
                mut to,
                mut from,
                indexes_source,
            } => {
                let indexed = if indexes_source {
                    &mut from
                } else {
                    &mut to.sgpr
                };
                let sgpr = u64::from(*indexed) + self.read(Scalar::Sgpr(M0));
                // Out of range, the hardware reads s0 and writes nothing.
                let in_range = sgpr < VCC.into();
                *indexed = if in_range { sgpr as Sgpr } else { 0 };
                if in_range || indexes_source {
                    self.write(to, self.read(Scalar::Pair(from)));
                }
            }
            Inst::SetIndexing { index, operands } => {
                let index = self.read(index) as u32;
                let m0 = &mut self.sgprs[usize::from(M0)];
                *m0 = *m0 & !0xff | index & 0xff;
                self.indexed = operands;
            }
            Inst::Branch { condition, target } => {
                if self.holds(condition) {
                    self.pc = target as usize;
                }
            }
            Inst::Jump { target, link } => {
                let target = self.read(target);
                if let Some((dest, return_address)) = link {
                    self.write(dest, return_address);
                }
                match program.index_of(target) {
                    Some(index) => self.pc = index,
                    None => return Some(Effect::WildJump(target)),
                }
            }
            Inst::Vector(ref op) => self.vector(op, &mut access.workspace),
            Inst::VectorPair(ref ops) => self.vector_pair(ops, &mut access.workspace),
            Inst::Lanes(ref op) => {
                self.across_lanes(op);
                if program.uses_lds_unit(self.pc - 1) {
                    return Some(Effect::Counted(Space::Lds, true));
                }
            }
            Inst::Memory(ref op) => return Some(self.issue(op, access)),
            Inst::ScalarLoad {
                address: [base, index],
                offset,
                size,
                bits,
                ..
            } => {
                let sum = self
                    .read(base)
                    .wrapping_add(self.read(index))
                    .wrapping_add_signed(offset);
                // The scalar cache ignores the bits that would misalign an address.
                let address = sum & !(u64::from(size.min(4)) - 1);
                return Some(Effect::ScalarLoad {
                    address,
                    size,
                    bits,
                });
            }
            Inst::ReadClock { clock, .. } => return Some(Effect::Clock(clock)),
            Inst::SleepFor(length) => return Some(Effect::Sleep(self.read(length) as u32 & 0x7f)),
            Inst::Interrupt => {
                if self.read(Scalar::Sgpr(M0)) & ABORT_QUEUE != 0 {
                    return Some(Effect::Trap(2));
                }
            }
            Inst::Stop(effect) => return Some(effect),
        }
        None
    }

    fn holds(&self, condition: Condition) -> bool {
        match condition {
            Condition::Always => true,
            Condition::Scc(wanted) => self.scc == wanted,
            Condition::VccIsZero(wanted) => (self.mask(VCC) == 0) == wanted,
            Condition::ExecIsZero(wanted) => (self.exec() == 0) == wanted,
        }
    }
}
