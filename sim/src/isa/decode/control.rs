//! Branches, waits, messages and the other scalar instructions that compute nothing.

use super::Decoder;
use super::syntax::{Atom, integer};
use crate::isa::alu::Type;
use crate::isa::inst::{Condition, Field, Indexed, Inst, M0, Scalar};
use crate::isa::{Clock, Effect, LDS_APERTURE, SCRATCH_APERTURE, Wait};

/// The barrier of the whole workgroup, as opposed to gfx12's named ones.
const WORKGROUP_BARRIER: u8 = -1_i8 as u8;
/// The bits of the MODE register that choose how floats round; zero is to nearest.
const ROUNDING: u64 = 0xf;
/// MODE as compilers set it: round to nearest, keep subnormal numbers.
const MODE: u64 = 0xf0;

impl Decoder<'_> {
    pub(super) fn control(&mut self, name: &str) -> Option<Inst> {
        let relative = self
            .next_address
            .wrapping_add_signed(4 * i64::from(self.immediate as i16));
        let branch = |condition| Inst::Branch {
            condition,
            target: relative,
        };
        let [low, high] = self.immediate.to_le_bytes();
        Some(match name {
            "branch" => branch(Condition::Always),
            "cbranch_scc0" => branch(Condition::Scc(false)),
            "cbranch_scc1" => branch(Condition::Scc(true)),
            "cbranch_vccz" => branch(Condition::VccIsZero(true)),
            "cbranch_vccnz" => branch(Condition::VccIsZero(false)),
            "cbranch_execz" => branch(Condition::ExecIsZero(true)),
            "cbranch_execnz" => branch(Condition::ExecIsZero(false)),
            "getpc_b64" => self.constant("mov_b64", self.next_address)?,
            "setpc_b64" => Inst::Jump {
                target: self.operands.first()?.scalar(Type::Unsigned64)?,
                link: None,
            },
            "swappc_b64" => self.call(self.operands.get(1)?.scalar(Type::Unsigned64)?)?,
            "call_b64" => self.call(Scalar::Constant(relative))?,

            "endpgm" => Inst::Stop(Effect::End),
            "trap" if self.immediate == 2 && self.dialect.processor.has_trap_bug() => Inst::Nop,
            "trap" | "sethalt" => Inst::Stop(Effect::Trap(self.immediate)),
            "barrier" => Inst::Stop(Effect::Barrier),
            "barrier_signal" if self.operands.first()?.atom == Atom::Integer(-1) => {
                Inst::Stop(Effect::BarrierSignal)
            }
            "barrier_wait" if low == WORKGROUP_BARRIER => Inst::Stop(Effect::BarrierWait),
            "sleep" => Inst::SleepFor(Scalar::Constant(low.into())),
            "sleep_var" => Inst::SleepFor(self.operands.first()?.scalar(Type::Int32)?),
            "wakeup" => Inst::Stop(Effect::Wakeup),
            _ if let Some(wait) = self.wait(name, low, high) => Inst::Stop(Effect::Wait(wait)),

            "memrealtime" => self.clock(Clock::Steady, Field::ALL)?,
            "memtime" => self.clock(Clock::Cycles, Field::ALL)?,
            "sendmsg" | "sendmsg_rtn_b32" | "sendmsg_rtn_b64" => self.message(name)?,
            "getreg_b32" => self.get_register()?,
            "setreg_b32" | "setreg_imm32_b32" => self.set_register()?,
            "round_mode" if u64::from(low) & ROUNDING == 0 => Inst::Nop,

            "set_gpr_idx_on" => {
                self.modifiers.take("gpr_idx");
                Inst::SetIndexing {
                    index: self.operands.first()?.scalar(Type::Int32)?,
                    operands: Indexed(high & 0xf),
                }
            }
            "set_gpr_idx_off" => Inst::SetIndexing {
                index: Scalar::Sgpr(M0),
                operands: Indexed::default(),
            },

            // Hints, and waits for hazards that an interpreter does not have.
            "nop"
            | "clause"
            | "delay_alu"
            | "wait_alu"
            | "waitcnt_depctr"
            | "waitcnt_expcnt"
            | "wait_expcnt"
            | "wait_samplecnt"
            | "wait_bvhcnt"
            | "setprio"
            | "denorm_mode"
            | "icache_inv"
            | "inst_prefetch"
            | "set_inst_prefetch_distance"
            | "prefetch_inst"
            | "prefetch_inst_pc_rel"
            | "prefetch_data"
            | "prefetch_data_pc_rel"
            | "dcache_wb"
            | "incperflevel"
            | "decperflevel"
            | "ttracedata"
            | "version" => {
                self.modifiers.ignore_all();
                Inst::Nop
            }
            // Padding, which a wave only reaches by running off the end of a function.
            "code_end" => Inst::Stop(Effect::WildJump(self.next_address.wrapping_sub(4))),
            _ => return None,
        })
    }

    fn call(&self, target: Scalar) -> Option<Inst> {
        let dest = self.operands.first()?.scalar_dest(Type::Unsigned64)?;
        Some(Inst::Jump {
            target,
            link: Some((dest, self.next_address)),
        })
    }

    /// Moves `value` into the first operand.
    fn constant(&mut self, mov: &str, value: u64) -> Option<Inst> {
        self.operands = vec![*self.operands.first()?, Atom::Integer(value as i64).into()];
        self.scalar(mov)
    }

    fn clock(&self, clock: Clock, field: Field) -> Option<Inst> {
        let ty = if field == Field::ALL {
            Type::Unsigned64
        } else {
            Type::Int32
        };
        Some(Inst::ReadClock {
            clock,
            to: self.operands.first()?.scalar_dest(ty)?,
            field,
        })
    }

    fn wait(&mut self, name: &str, low: u8, high: u8) -> Option<Wait> {
        let (low, high) = (Some(low & 0x3f), Some(high & 0x3f));
        let [load, store, lds, scalar] = match name {
            "waitcnt" => {
                let [vm, lgkm, _] = ["vmcnt", "lgkmcnt", "expcnt"]
                    .map(|counter| self.modifiers.number(counter).map(|count| count as u8));
                [vm, None, lgkm, lgkm]
            }
            "waitcnt_vmcnt" | "wait_loadcnt" => [low, None, None, None],
            "waitcnt_vscnt" | "wait_storecnt" => [None, low, None, None],
            "waitcnt_lgkmcnt" => [None, None, low, low],
            "wait_dscnt" => [None, None, low, None],
            "wait_kmcnt" => [None, None, None, low],
            "wait_loadcnt_dscnt" => [high, None, low, None],
            "wait_storecnt_dscnt" => [None, high, low, None],
            "wait_idle" => [Some(0); 4],
            _ => return None,
        };
        Some(Wait {
            load,
            store,
            lds,
            scalar,
        })
    }

    fn message(&mut self, name: &str) -> Option<Inst> {
        let field = if name.ends_with("b64") {
            Field::ALL
        } else {
            Field::WORD
        };
        match self.modifiers.take("sendmsg")? {
            "MSG_RTN_GET_REALTIME" => self.clock(Clock::Steady, field),
            "MSG_DEALLOC_VGPRS" => Some(Inst::Nop),
            // These two follow a trap on gfx11, to tell the queue in case no handler did.
            "MSG_RTN_GET_DOORBELL" => self.constant("mov_b32", 0),
            "MSG_INTERRUPT" => Some(Inst::Interrupt),
            _ => None,
        }
    }

    /// The name of the hardware register, and the bits of it that are meant.
    fn hardware_register(&mut self) -> Option<(&str, Field)> {
        let mut parts = self.modifiers.take("hwreg")?.split(", ");
        let name = parts
            .next()?
            .trim_start_matches("HW_REG_")
            .trim_start_matches("WAVE_");
        let mut next = |default| {
            parts
                .next()
                .and_then(integer)
                .map_or(default, |number| number as u8)
        };
        Some((
            name,
            Field {
                at: next(0),
                width: next(32),
            },
        ))
    }

    fn get_register(&mut self) -> Option<Inst> {
        let (name, field) = self.hardware_register()?;
        let value = match name {
            "SHADER_CYCLES" => {
                return self.clock(
                    Clock::Cycles,
                    Field {
                        width: field.width.min(20),
                        ..field
                    },
                );
            }
            "SHADER_CYCLES_LO" => return self.clock(Clock::Cycles, field),
            "SHADER_CYCLES_HI" => {
                return self.clock(
                    Clock::Cycles,
                    Field {
                        at: field.at + 32,
                        ..field
                    },
                );
            }
            "SH_MEM_BASES" => LDS_APERTURE >> 32 | SCRATCH_APERTURE >> 48,
            "MODE" => MODE,
            _ => return None,
        };
        self.constant("mov_b32", field.extract(value, false))
    }

    fn set_register(&mut self) -> Option<Inst> {
        let value = self.operands.first()?.scalar(Type::Int32)?;
        let (name, field) = self.hardware_register()?;
        let may_set = if let Scalar::Constant(value) = value {
            value << field.at
        } else {
            u64::MAX
        };
        match name {
            // Scratch is addressed by lane here, and needs no base.
            "FLAT_SCR_LO" | "FLAT_SCR_HI" | "SCHED_MODE" => Some(Inst::Nop),
            "MODE" if may_set & field.mask() & ROUNDING == 0 => Some(Inst::Nop),
            _ => None,
        }
    }
}
