//! The types that instructions compute with, and their bits.

use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::isa) enum Type {
    /// SCC, or this lane's bit of a mask.
    Flag,
    /// The lane's own number, which no operand names.
    LaneId,
    Int16,
    Int32,
    Signed64,
    Unsigned64,
    F16,
    F32,
    F64,
}

impl Type {
    pub(in crate::isa) const fn bits(self) -> u32 {
        match self {
            Self::Flag => 1,
            Self::Int16 | Self::F16 => 16,
            Self::LaneId | Self::Int32 | Self::F32 => 32,
            Self::Signed64 | Self::Unsigned64 | Self::F64 => 64,
        }
    }
}

pub(in crate::isa) trait Value: Copy + Send + Sync + 'static {
    const TYPE: Type;
    const BITS: u32 = Self::TYPE.bits();
    /// Ignores the bits beyond its width.
    fn decode(bits: u64) -> Self;
    /// Leaves the bits beyond its width zero.
    fn encode(self) -> u64;
}

macro_rules! value {
    ($Value:ty, $kind:ident, $decode:expr, $encode:expr) => {
        impl Value for $Value {
            const TYPE: Type = Type::$kind;
            fn decode(bits: u64) -> Self {
                $decode(bits)
            }
            fn encode(self) -> u64 {
                $encode(self)
            }
        }
    };
}

#[derive(Clone, Copy)]
pub(super) struct LaneId(pub(super) u32);

value!(bool, Flag, |bits| bits != 0, u64::from);
value!(LaneId, LaneId, |bits| Self(bits as u32), |Self(id)| {
    u64::from(id)
});
value!(Half, F16, |bits| Self(bits as u16), |Self(bits)| u64::from(
    bits
));
value!(f32, F32, |bits| Self::from_bits(bits as u32), |x: f32| x
    .to_bits()
    .into());
value!(f64, F64, Self::from_bits, Self::to_bits);

pub(super) trait Int:
    Value
    + Ord
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    fn exact(self) -> i128;
    /// Wraps `exact` into this type, or else saturates it.
    fn fit(exact: i128, saturate: bool) -> Self;
}

macro_rules! integers {
    ($($Int:ty, $Unsigned:ty, $kind:ident;)+) => {$(
        value!($Int, $kind, |bits| bits as $Int, |x| x as $Unsigned as u64);

        impl Int for $Int {
            fn exact(self) -> i128 {
                self.into()
            }
            fn fit(exact: i128, saturate: bool) -> Self {
                let limits = (Self::MIN.into(), Self::MAX.into());
                (if saturate { exact.clamp(limits.0, limits.1) } else { exact }) as Self
            }
        }
    )+};
}

integers! {
    u16, u16, Int16;
    i16, u16, Int16;
    u32, u32, Int32;
    i32, u32, Int32;
    u64, u64, Unsigned64;
    i64, u64, Signed64;
}

/// A float format. Narrow ones compute in `f64`, which has so many more digits that rounding a
/// sum, product, quotient or root a second time changes nothing.
pub(in crate::isa) trait Float: Value + PartialOrd {
    const FRACTION_BITS: u32;
    const BIAS: i32 = (1 << (Self::BITS - Self::FRACTION_BITS - 2)) - 1;

    fn wide(self) -> f64;
    /// Rounds to nearest, ties to even.
    fn round(wide: f64) -> Self;

    fn fma(self, factor: Self, addend: Self) -> Self {
        Self::round(self.wide().mul_add(factor.wide(), addend.wide()))
    }

    /// The exponent field as stored: zero for subnormal numbers.
    fn biased_exponent(self) -> i32 {
        (self.encode() >> Self::FRACTION_BITS) as i32 & (2 * Self::BIAS + 1)
    }
}

impl Float for f64 {
    const FRACTION_BITS: u32 = 52;
    fn wide(self) -> f64 {
        self
    }
    fn round(wide: f64) -> Self {
        wide
    }
}

impl Float for f32 {
    const FRACTION_BITS: u32 = 23;
    fn wide(self) -> f64 {
        self.into()
    }
    fn round(wide: f64) -> Self {
        wide as f32
    }
    fn fma(self, factor: Self, addend: Self) -> Self {
        self.mul_add(factor, addend)
    }
}

/// IEEE binary16, which stable Rust lacks.
#[derive(Clone, Copy)]
pub(in crate::isa) struct Half(pub(in crate::isa) u16);

impl Half {
    const SIGN: u16 = 0x8000;
    const INFINITY: u16 = 0x7c00;
    const NAN: u16 = 0x7e00;

    pub(super) fn round_toward_zero(wide: f64) -> Self {
        let nearest = Self::round(wide);
        Self(nearest.0 - u16::from(nearest.wide().abs() > wide.abs()))
    }
}

impl Float for Half {
    const FRACTION_BITS: u32 = 10;

    fn wide(self) -> f64 {
        let fraction = f64::from(self.0 & 0x3ff);
        let magnitude = match self.biased_exponent() {
            0 => fraction * power_of_two(-24),
            31 if fraction == 0.0 => f64::INFINITY,
            31 => f64::NAN,
            exponent => (fraction + 1024.0) * power_of_two(exponent - 25),
        };
        if self.0 & Self::SIGN == 0 {
            magnitude
        } else {
            -magnitude
        }
    }

    fn round(wide: f64) -> Self {
        let exponent = (wide.biased_exponent() - f64::BIAS).clamp(-14, 16);
        let steps = (wide.abs() * power_of_two(10 - exponent)).round_ties_even();
        // Adding lets the leading one, and any carry out of the rounding, raise the exponent.
        let finite = (((exponent + 14) << 10) as u16).saturating_add(steps as u16);
        let magnitude = if wide.is_nan() {
            Self::NAN
        } else {
            finite.min(Self::INFINITY)
        };
        Self(
            magnitude
                | if wide.is_sign_negative() {
                    Self::SIGN
                } else {
                    0
                },
        )
    }
}

impl PartialEq for Half {
    fn eq(&self, other: &Self) -> bool {
        self.wide() == other.wide()
    }
}

impl PartialOrd for Half {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        self.wide().partial_cmp(&other.wide())
    }
}

/// Exact for the exponents of normal doubles.
pub(super) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + f64::BIAS) as u64) << f64::FRACTION_BITS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_survives_widening_and_ties_round_to_even() {
        for bits in 0..Half::INFINITY - 1 {
            let (this, next) = (Half(bits).wide(), Half(bits + 1).wide());
            let tie = this.midpoint(next);
            assert_eq!(Half::round(-this).0, bits | Half::SIGN);
            assert_eq!(Half::round(tie).0, bits + bits % 2);
            assert_eq!(Half::round(tie.next_up()).0, bits + 1);
            assert_eq!(Half::round_toward_zero(next.next_down()).0, bits);
        }
        assert_eq!(Half(0x3c00).wide(), 1.0);
        assert_eq!(Half::round(65520.0).0, Half::INFINITY);
        assert_eq!(Half::round_toward_zero(1e9).wide(), 65504.0);
    }
}
