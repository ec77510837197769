//! Gives an operand its meaning, now that the instruction has given it a type.

use super::syntax::{Atom, Operand};
use crate::isa::alu::{Float, Half, Type};
use crate::isa::inst::{Field, Modifier, Origin, SINK, Scalar, ScalarDest, Sgpr, Source, Vgpr};

/// The one inline constant that is printed with fewer digits than it has: 1/2π.
const INVERSE_TAU: f64 = f64::from_bits(0x3fc4_5f30_6dc9_c882);

impl Operand {
    pub(super) fn vgpr(self) -> Option<Vgpr> {
        match self.atom {
            Atom::Vgpr(vgpr) => Some(vgpr),
            _ => None,
        }
    }

    pub(super) fn sgpr(self) -> Option<Sgpr> {
        match self.atom {
            Atom::Sgpr(sgpr) => Some(sgpr),
            _ => None,
        }
    }

    pub(super) fn scalar_dest(self, ty: Type) -> Option<ScalarDest> {
        let sgpr = if self.atom == Atom::Nothing {
            SINK
        } else {
            self.sgpr()?
        };
        Some(ScalarDest {
            sgpr,
            wide: ty.bits() == 64,
        })
    }

    pub(super) fn scalar(self, ty: Type) -> Option<Scalar> {
        let wide = ty.bits() == 64;
        let bits = match (self.atom, ty) {
            (Atom::Vgpr(_), _) => return None,
            (Atom::Sgpr(sgpr), _) if wide => return Some(Scalar::Pair(sgpr)),
            (Atom::Sgpr(sgpr), _) => return Some(Scalar::Sgpr(sgpr)),
            (Atom::Scc, _) => return Some(Scalar::Scc),
            (Atom::Nothing, _) => 0,
            (Atom::Integer(value), _) => value as u64,
            // A literal has 32 bits: the top of a double, or the bottom of an integer.
            (Atom::Literal(bits), Type::F64) if bits >> 32 == 0 => bits << 32,
            (Atom::Literal(bits), Type::Signed64) => bits as i32 as u64,
            (Atom::Literal(bits), Type::Unsigned64) => (bits as u32).into(),
            (Atom::Literal(bits), _) => bits,
            (Atom::Float(value), Type::F16) => Half::round(value).0.into(),
            (Atom::Float(value), _) if !wide => (value as f32).to_bits().into(),
            (Atom::Float(value), _) if value.abs() < 0.5 => INVERSE_TAU.to_bits(),
            (Atom::Float(value), _) => value.to_bits(),
        };
        Some(Scalar::Constant(if wide {
            bits
        } else {
            bits & u64::from(u32::MAX)
        }))
    }

    pub(super) fn origin(self, ty: Type) -> Option<Origin> {
        Some(match self.atom {
            _ if ty == Type::Flag => Origin::Mask(self.scalar(Type::Unsigned64)?),
            Atom::Vgpr(vgpr) if ty.bits() == 64 => Origin::VgprPair(vgpr),
            Atom::Vgpr(vgpr) => Origin::Vgpr(vgpr),
            _ => Origin::Uniform(self.scalar(ty)?),
        })
    }

    /// What to do to the value before use, given the `field` that the instruction selects, if any.
    pub(super) fn modifier(self, ty: Type, field: Option<Field>) -> Modifier {
        let sign = |wanted: bool| u64::from(wanted) << (ty.bits() - 1);
        Modifier {
            field: field
                .or(self.high.then(|| Field::half(true)))
                .unwrap_or(Field::ALL),
            signed: self.sign_extended,
            clear: sign(self.absolute),
            flip: sign(self.negated),
        }
    }

    pub(super) fn source(self, ty: Type, field: Option<Field>) -> Option<Source> {
        let modifier =
            Some(self.modifier(ty, field)).filter(|&modifier| modifier != Modifier::NONE);
        Some(Source {
            origin: self.origin(ty)?,
            modifier,
            is_half: ty.bits() == 16,
        })
    }
}
