//! Vector arithmetic, in all its encodings.

use super::Decoder;
use super::syntax::{Atom, Operand};
use crate::isa::alu::{self, Op, Type};
use crate::isa::inst::{Field, Indexed, Inst, Origin, Rest, Source, VCC, VectorDest, VectorOp};

/// For the low and the high half of a packed operation, a bit for each source.
struct Halves {
    /// Take the upper half of the source.
    picks: [[bool; 4]; 2],
    negations: [[bool; 4]; 2],
}

impl Decoder<'_> {
    pub(super) fn vector(&mut self, mnemonic: &str) -> Option<Inst> {
        let encodings = ["_dpp", "_sdwa", "_e32", "_e64"];
        let name = encodings
            .iter()
            .fold(mnemonic, |name, encoding| name.trim_end_matches(encoding));
        // The older instructions are those with a short encoding, which LLVM marks with a suffix.
        let is_old = name != mnemonic && name != "mac_f16" || name.contains("legacy");
        let rest = if self.dialect.spec.zeroes_upper_half && is_old {
            Rest::Zeroed
        } else {
            Rest::Kept
        };
        let name = name.trim_start_matches("dual_");

        let op = match name {
            "nop" => return Some(Inst::Nop),
            "swap_b32" => return self.swap("mov_b32"),
            "swap_b16" => return self.swap("mov_b16"),
            _ if name.contains("lane") => return self.across_lanes(name),
            _ if let Some(name) = name.strip_prefix("s_") => return self.pseudo_scalar(name),
            _ if let Some(name) = name.strip_prefix("pk_") => return self.packed(name),
            "fma_mix_f32" => self.mixed(None)?,
            "fma_mixlo_f16" => self.mixed(Some(Field::half(false)))?,
            "fma_mixhi_f16" => self.mixed(Some(Field::half(true)))?,
            "movrels_b32" => self.indexed_move(0b0001)?,
            "movreld_b32" => self.indexed_move(0b1000)?,
            "movrelsd_b32" => self.indexed_move(0b1001)?,
            _ if name.starts_with("accvgpr_") => self.plain("mov_b32", rest)?,
            _ if let Some(test) = name.strip_prefix("cmpx_") => {
                // From gfx10 on, EXEC is its only destination.
                if self.operands.len() == 2 {
                    self.operands.insert(0, Atom::Nothing.into());
                }
                VectorOp {
                    sets_exec: true,
                    ..self.plain(&format!("cmp_{test}"), rest)?
                }
            }
            _ => self.plain(name, rest)?,
        };
        Some(Inst::Vector(Box::new(op)))
    }

    /// The meaning of `name`, with the modifiers that act on its result.
    pub(super) fn meaning(&mut self, name: &str) -> Option<Op> {
        let clamp = self.modifiers.flag("clamp");
        let op = if name.starts_with("bitop3") {
            alu::bitop3(name, self.modifiers.number("bitop3").unwrap_or(0) as u8)?
        } else if name.starts_with("dot2") {
            self.rearranged(alu::dot(name, [false; 2], clamp).or_else(|| alu::lookup(name, clamp))?)
        } else if name.starts_with("dot") {
            let [a, b, ..] = self.modifiers.bits("neg_lo", false);
            alu::dot(name, [a, b], clamp)?
        } else {
            alu::lookup(name, clamp)?
        };
        let [times, over] =
            ["mul", "div"].map(|name| self.modifiers.number(name).unwrap_or(1) as f64);
        alu::output_modifier(op, times / over, clamp)
    }

    /// Lets a dot product of two halves pick and negate them as a packed operation does.
    fn rearranged(&mut self, op: Op) -> Op {
        let Halves { picks, negations } = self.halves();
        op.map_sources(move |source, bits| {
            let half = |half: usize| {
                let picked = Field::half(picks[half][source]).extract(bits, false);
                picked ^ u64::from(negations[half][source]) << 15
            };
            match source {
                2 => bits ^ u64::from(negations[0][source]) << 31,
                _ => half(0) | half(1) << 16,
            }
        })
    }

    fn halves(&mut self) -> Halves {
        let mut bits = |name, default| self.modifiers.bits(name, default);
        Halves {
            picks: [bits("op_sel", false), bits("op_sel_hi", true)],
            negations: [bits("neg_lo", false), bits("neg_hi", false)],
        }
    }

    /// An operation whose operands are written as: result, flag, sources. `rest` says what a
    /// 16-bit result does to the other half of its register.
    pub(super) fn plain(&mut self, name: &str, rest: Rest) -> Option<VectorOp> {
        let op = self.meaning(name)?;
        let mut operands = std::mem::take(&mut self.operands).into_iter();
        let mut dest = if op.result.is_some() {
            Some(operands.next()?)
        } else {
            None
        };
        let flags = if op.sets_flag {
            Some(operands.next()?.scalar_dest(Type::Flag)?.sgpr)
        } else {
            None
        };

        // `op_sel` has a bit for each source that picks its upper half, then one for the result.
        let high = self.modifiers.list("op_sel").unwrap_or_default();
        let takes_mask = op.sources.contains(&Type::Flag);
        let values = operands.len().saturating_sub(takes_mask.into());
        if let Some(dest) = &mut dest {
            dest.high |= high.len() > values && high.last() == Some(&1);
        }

        let mut sources = Vec::with_capacity(op.sources.len());
        for (index, &ty) in op.sources.iter().enumerate() {
            let operand = match (operands.next(), ty) {
                (Some(operand), Type::Flag) => operand,
                (Some(operand), _) => Operand {
                    high: operand.high || high.get(index) == Some(&1),
                    ..operand
                },
                (None, Type::Flag) => Atom::Sgpr(VCC).into(),
                (None, Type::LaneId) => {
                    sources.push(Source {
                        origin: Origin::LaneId,
                        modifier: None,
                        is_half: false,
                    });
                    continue;
                }
                // An accumulator, as in `v_fmac_f32`.
                (None, _) => dest?,
            };
            let field = ["src0_sel", "src1_sel"]
                .get(index)
                .and_then(|name| self.sdwa_field(name));
            sources.push(operand.source(ty, field)?);
        }
        let dest = match dest.zip(op.result) {
            Some((dest, ty)) => Some(self.dest(dest, ty, rest)?),
            None => None,
        };
        let op = VectorOp {
            flags,
            route: self.dpp().map(Box::new),
            ..VectorOp::new(op, sources, dest)
        };
        operands.next().is_none().then_some(op)
    }

    fn dest(&mut self, dest: Operand, ty: Type, rest: Rest) -> Option<VectorDest> {
        let vgpr = dest.vgpr()?;
        if let Some(field) = self.sdwa_field("dst_sel") {
            let rest = match self.modifiers.take("dst_unused")? {
                "UNUSED_PAD" => Rest::Zeroed,
                "UNUSED_SEXT" => Rest::SignExtended,
                _ => Rest::Kept,
            };
            return Some(VectorDest::Part(vgpr, field, rest));
        }
        Some(match ty.bits() {
            16 if dest.high => VectorDest::Part(vgpr, Field::half(true), Rest::Kept),
            16 => VectorDest::Part(vgpr, Field::half(false), rest),
            64 => VectorDest::Pair(vgpr),
            _ => VectorDest::Vgpr(vgpr),
        })
    }

    fn sdwa_field(&mut self, name: &str) -> Option<Field> {
        let (width, index) = match self.modifiers.take(name)?.split_once('_') {
            Some(("BYTE", index)) => (8, index),
            Some(("WORD", index)) => (16, index),
            _ => return Some(Field::WORD),
        };
        Some(Field {
            at: width * index.parse::<u8>().ok()?,
            width,
        })
    }

    /// The same operation on both halves of a register, or on both registers of a pair.
    fn packed(&mut self, name: &str) -> Option<Inst> {
        let clamp = self.modifiers.flag("clamp");
        let Halves {
            mut picks,
            negations,
        } = self.halves();
        let (&dest, operands) = self.operands.split_first()?;
        let mut operands = [operands; 2];
        if name == "mov_b32" {
            // Here each half has a source of its own, and `op_sel` picks for both.
            operands[1] = operands[1].get(1..)?;
            picks[1][0] = picks[0][1];
        }
        let half = |half: usize| {
            let op = alu::output_modifier(alu::lookup(name, clamp)?, 1.0, clamp)?;
            let is_pair = op.result?.bits() == 32;
            let sources = op.sources.iter().enumerate().map(|(index, &ty)| {
                let operand = operands[half].get(index).unwrap_or(&dest);
                let operand = Operand {
                    negated: negations[half][index],
                    ..*operand
                };
                match picks[half][index] {
                    high if !is_pair => operand.source(ty, Some(Field::half(high))),
                    true => Operand {
                        atom: operand.atom.upper_word(),
                        ..operand
                    }
                    .source(ty, None),
                    false => operand.source(ty, None),
                }
            });
            let sources = sources.collect::<Option<_>>()?;
            let dest = match is_pair {
                true => VectorDest::Vgpr(dest.vgpr()? + half),
                false => VectorDest::Part(dest.vgpr()?, Field::half(half == 1), Rest::Kept),
            };
            Some(VectorOp::new(op, sources, Some(dest)))
        };
        Some(Inst::VectorPair(Box::new([half(0)?, half(1)?])))
    }

    /// `v_fma_mix`, whose result is an `f32`, or an `f16` in `part`.
    fn mixed(&mut self, part: Option<Field>) -> Option<VectorOp> {
        let [dest, operands @ ..] = self.operands::<4>()?;
        let [is_half @ .., _] = self.modifiers.bits("op_sel_hi", false);
        let high = self.modifiers.bits("op_sel", false);
        let sources = (0..3).map(|index| match is_half[index] {
            true => operands[index].source(Type::F16, Some(Field::half(high[index]))),
            false => operands[index].source(Type::F32, None),
        });
        let vgpr = dest.vgpr()?;
        let dest = part.map_or(VectorDest::Vgpr(vgpr), |part| {
            VectorDest::Part(vgpr, part, Rest::Kept)
        });
        let op = alu::mixed_fma(is_half, part.is_some());
        let op = alu::output_modifier(op, 1.0, self.modifiers.flag("clamp"))?;
        Some(VectorOp::new(
            op,
            sources.collect::<Option<_>>()?,
            Some(dest),
        ))
    }

    fn indexed_move(&mut self, operands: u8) -> Option<VectorOp> {
        Some(VectorOp {
            indexed: Indexed(operands),
            ..self.plain("mov_b32", Rest::Kept)?
        })
    }

    fn swap(&mut self, mov: &str) -> Option<Inst> {
        let [a, b] = self.operands()?;
        let [first, second] = [[a, b], [b, a]].map(|operands| {
            self.operands = operands.into();
            self.plain(mov, Rest::Kept)
        });
        Some(Inst::VectorPair(Box::new([first?, second?])))
    }
}

impl VectorOp {
    fn new(op: Op, sources: Vec<Source>, dest: Option<VectorDest>) -> Self {
        Self {
            eval: op.eval,
            sources,
            dest,
            flags: None,
            sets_exec: false,
            indexed: Indexed::default(),
            route: None,
        }
    }
}

impl Atom {
    /// The upper word of a 64-bit operand that holds two 32-bit values.
    fn upper_word(self) -> Self {
        match self {
            Self::Sgpr(sgpr) => Self::Sgpr(sgpr + 1),
            Self::Vgpr(vgpr) => Self::Vgpr(vgpr + 1),
            Self::Integer(value) => Self::Integer(value >> 32),
            _ => Self::Nothing,
        }
    }
}
