//! Scalar arithmetic.

use super::Decoder;
use super::syntax::{Atom, Operand};
use crate::isa::alu::{self, Op, Type};
use crate::isa::inst::{Inst, Scalar, ScalarOp};

impl Decoder<'_> {
    pub(super) fn scalar(&mut self, name: &str) -> Option<Inst> {
        match name.split_once('_')? {
            (stem @ ("movk" | "cmovk" | "cmpk" | "addk" | "mulk"), rest) => {
                let signed = rest.ends_with("i32");
                let value = if signed {
                    (self.immediate as i16).into()
                } else {
                    self.immediate.into()
                };
                *self.operands.get_mut(1)? = Atom::Integer(value).into();
                self.scalar_op(alu::scalar(&format!("{}_{rest}", stem.strip_suffix('k')?))?)
            }
            (stem @ ("movrels" | "movreld"), width) => {
                let [to, from] = self.operands()?;
                let ty = if width == "b64" {
                    Type::Unsigned64
                } else {
                    Type::Int32
                };
                Some(Inst::MoveRelative {
                    to: to.scalar_dest(ty)?,
                    from: from.sgpr()?,
                    indexes_source: stem == "movrels",
                })
            }
            _ if name.contains("_saveexec") => {
                self.save_exec(&name.replace("_saveexec", ""), false)
            }
            _ if name.contains("_wrexec") => self.save_exec(&name.replace("_wrexec", ""), true),
            _ => self.scalar_op(alu::scalar(name)?),
        }
    }

    /// gfx12's `v_s_` instructions, which borrow the vector unit for one scalar.
    pub(super) fn pseudo_scalar(&mut self, name: &str) -> Option<Inst> {
        let op = self.meaning(name)?;
        let modifier = self.operands.get(1)?.modifier(op.sources[0], None);
        self.scalar_op(op.map_sources(move |_, bits| modifier.apply(bits)))
    }

    fn scalar_op(&self, op: Op) -> Option<Inst> {
        let mut operands = self.operands.iter().copied();
        let dest = if op.result.is_some() {
            operands.next()?
        } else {
            Operand::from(Atom::Nothing)
        };
        let mut sources = [Scalar::ZERO; 3];
        for (source, &ty) in sources.iter_mut().zip(op.sources) {
            *source = match ty {
                Type::Flag => Scalar::Scc,
                // A source that is not written out is the destination, as in `s_addk_i32`.
                _ => operands.next().unwrap_or(dest).scalar(ty)?,
            };
        }
        let dest = dest.scalar_dest(op.result.unwrap_or(Type::Int32))?;
        let op = ScalarOp {
            eval: op.eval,
            sources,
            dest,
            sets_scc: op.sets_flag,
        };
        operands.next().is_none().then_some(Inst::Scalar(op))
    }

    fn save_exec(&self, name: &str, saves_new: bool) -> Option<Inst> {
        let Op { eval, result, .. } = alu::scalar(name)?;
        let [saved, source] = self.operands()?;
        Some(Inst::SaveExec {
            eval,
            source: source.scalar(result?)?,
            saved: saved.scalar_dest(result?)?,
            saves_new,
        })
    }
}
