//! The types that have atomic instructions.

use crate::{
    arch::{Op, Word},
    sealed::Sealed,
};

/// A number that an [`Atomic`](super::Atomic) can hold: `u32`, `i32`, `u64`, `i64`, `usize`,
/// `isize`, `f32` or `f64`.
pub trait Value: Sealed + Copy + crate::DeviceData {
    #[doc(hidden)]
    type Bits: Word;
    #[doc(hidden)]
    const ARITHMETIC: Arithmetic<Self>;
    #[doc(hidden)]
    fn to_bits(self) -> Self::Bits;
    #[doc(hidden)]
    fn from_bits(bits: Self::Bits) -> Self;
}

/// A [`Value`] that also has bitwise operations.
pub trait Integer: Value {}

/// How a type's arithmetic maps to instructions.
#[derive(Debug)]
pub enum Arithmetic<T> {
    Integer {
        max: Op,
        min: Op,
    },
    /// Floats have an atomic add; their maximum and minimum are compare-and-swap loops.
    Float {
        neg: fn(T) -> T,
        max: fn(T, T) -> T,
        min: fn(T, T) -> T,
    },
}

macro_rules! integers {
    ($($type:ty: $bits:ty, $max:ident, $min:ident;)*) => {$(
        impl Sealed for $type {}
        impl Integer for $type {}

        impl Value for $type {
            type Bits = $bits;
            const ARITHMETIC: Arithmetic<Self> = Arithmetic::Integer { max: Op::$max, min: Op::$min };

            #[inline(always)]
            fn to_bits(self) -> $bits {
                self as $bits
            }

            #[inline(always)]
            fn from_bits(bits: $bits) -> Self {
                bits as Self
            }
        }
    )*};
}

macro_rules! floats {
    ($($type:ty: $bits:ty;)*) => {$(
        impl Sealed for $type {}

        impl Value for $type {
            type Bits = $bits;
            const ARITHMETIC: Arithmetic<Self> =
                Arithmetic::Float { neg: |x| -x, max: Self::max, min: Self::min };

            #[inline(always)]
            fn to_bits(self) -> $bits {
                self.to_bits()
            }

            #[inline(always)]
            fn from_bits(bits: $bits) -> Self {
                Self::from_bits(bits)
            }
        }
    )*};
}

const _: () = assert!(
    size_of::<usize>() == 8,
    "host and GPU must agree on `usize`"
);

integers! {
    u32: u32, Max, Min;
    u64: u64, Max, Min;
    usize: u64, Max, Min;
    i32: u32, SignedMax, SignedMin;
    i64: u64, SignedMax, SignedMin;
    isize: u64, SignedMax, SignedMin;
}

floats! {
    f32: u32;
    f64: u64;
}
