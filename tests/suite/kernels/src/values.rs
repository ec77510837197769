//! Values of many sizes, which each thread moves one step along a sequence.

use core::{array, fmt::Debug, mem};

use wavelock::grid::{self, StrideMut};
use wavelock::{DeviceData, Mutex, kernel, raw::RawLock};

use crate::report;

/// A value whose successor depends on all its fields, so that a torn one leaves the sequence.
pub trait Sequence: DeviceData + Copy + Ord + Debug {
    /// The first value.
    const ZERO: Self;

    /// The value after this one.
    #[must_use]
    fn next(self) -> Self;
}

macro_rules! arrays {
    ($($word:ty),*) => {$(
        impl<const N: usize> Sequence for [$word; N] {
            const ZERO: Self = [0; N];

            #[inline(always)]
            fn next(self) -> Self {
                array::from_fn(|i| {
                    let neighbour = self[(i + 1) % N].rotate_left(3) ^ (2 * i + 1) as $word;
                    self[i].wrapping_mul(5).wrapping_add(neighbour)
                })
            }
        }
    )*};
}

arrays!(u8, u32);

/// A byte, then padding up to the alignment of `T`.
#[derive(Clone, Copy, Debug, DeviceData, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub struct Padded<T>(u8, T);

macro_rules! padded {
    ($($word:ty),*) => {$(
        impl Sequence for Padded<$word> {
            const ZERO: Self = Self(0, 0);

            #[inline(always)]
            fn next(self) -> Self {
                let word = self.1.wrapping_mul(0x9e35).wrapping_add(<$word>::from(self.0) + 1);
                Self(self.0.wrapping_add(3), word)
            }
        }
    )*};
}

padded!(u16, u64);

/// Advances one of `values`, which the threads take in rotation, and reports what it was before.
#[inline(always)]
fn advance<T: Sequence, R: RawLock>(values: &[Mutex<T, R>], seen: StrideMut<'_, T>) {
    let value = &values[grid::thread_index() as u32 as usize % values.len() as u32 as usize];
    report(seen, value.with(|value| mem::replace(value, value.next())));
}

for_each_lock! {
    /// Advances the largest value that is relayed in registers.
    pub fn advance_16_bytes(values: &[Mutex<[u32; 4], L>], seen: StrideMut<'_, [u32; 4]>) {
        advance(values, seen);
    }

    /// Advances a value that stays in memory.
    pub fn advance_64_bytes(values: &[Mutex<[u32; 16], L>], seen: StrideMut<'_, [u32; 16]>) {
        advance(values, seen);
    }
}

macro_rules! advance {
    ($($name:ident: $value:ty;)*) => {$(
        /// Advances a value of an awkward size.
        #[kernel]
        pub fn $name(values: &[Mutex<$value>], seen: StrideMut<'_, $value>) {
            advance(values, seen);
        }
    )*};
}

advance! {
    advance_1_byte: [u8; 1];
    advance_3_bytes: [u8; 3];
    advance_13_bytes: [u8; 13];
    advance_17_bytes: [u8; 17];
    advance_4_padded_bytes: Padded<u16>;
    advance_16_padded_bytes: Padded<u64>;
}
