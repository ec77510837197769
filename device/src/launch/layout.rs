//! What each side takes a kernel's parameters to be, for the host to compare before it launches.
//!
//! Code objects store these types, so a change to one needs a new [`Declaration::SUFFIX`].

use super::Fingerprint;
use crate::DeviceData;

/// How a parameter is passed, and the layout of its `T`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ParamLayout {
    /// One of the constants below.
    pub form: u64,
    pub size: u64,
    pub align: u64,
    pub fingerprint: u64,
}

impl ParamLayout {
    pub const NUMBER: u64 = 0;
    pub const REFERENCE: u64 = 1;
    pub const SLICE: u64 = 2;
    pub const STRIDE_MUT: u64 = 3;
    pub const VALUE: u64 = 4;
    pub const SHARED_SLICE: u64 = 5;
    pub const LOCKED_SLICE: u64 = 6;
    pub const LDS: u64 = 7;
    pub const STRUCT: u64 = 8;
    pub const QUEUE: u64 = 9;
    pub const WORK_QUEUE: u64 = 10;
    pub const POOL: u64 = 11;
    pub const HASH_MAP: u64 = 12;
    pub const INSERT_ONLY_MAP: u64 = 13;
    pub const FROZEN_MAP: u64 = 14;
    pub const COUNTING_MAP: u64 = 15;

    /// A struct of parameters, before its fields are added.
    pub const EMPTY_STRUCT: Self = Self::new::<()>(Self::STRUCT, Fingerprint::new(""));

    pub(super) const fn number<T>(name: &str) -> Self {
        Self::new::<T>(Self::NUMBER, Fingerprint::new(name))
    }

    pub const fn data<T: DeviceData>(form: u64) -> Self {
        Self::new::<T>(form, Fingerprint::new("").part::<T>())
    }

    /// Adds a parameter that is a part of this one.
    pub const fn field(mut self, name: &str, field: Self) -> Self {
        Fingerprint(self.fingerprint) = Fingerprint(self.fingerprint)
            .name(name)
            .number(field.form)
            .number(field.size)
            .number(field.align)
            .number(field.fingerprint);
        self
    }

    const fn new<T>(form: u64, Fingerprint(fingerprint): Fingerprint) -> Self {
        let (size, align) = (size_of::<T>() as u64, align_of::<T>() as u64);
        Self {
            form,
            size,
            align,
            fingerprint,
        }
    }
}

/// The constant that `#[kernel]` exports beside an entry point. Only the host reads it.
#[derive(Debug)]
#[repr(C)]
pub struct Declaration<const N: usize = 0> {
    len: u64,
    is_unsafe: u64,
    params: [ParamLayout; N],
}

impl Declaration {
    /// What follows the entry point's symbol in this one's.
    pub const SUFFIX: &str = "$params";
    /// A symbol of each module whose `#[kernel]`s have declarations. Those of 0.1.0 have none.
    pub const MARKER: &str = "WAVELOCK$DECLARES";
}

impl<const N: usize> Declaration<N> {
    pub const fn new(is_unsafe: bool, params: [ParamLayout; N]) -> Self {
        Self {
            len: N as u64,
            is_unsafe: is_unsafe as u64,
            params,
        }
    }
}

crate::__gpu_or_cpu!({
    #[unsafe(export_name = "WAVELOCK$DECLARES")]
    static MARKER: u8 = 1;
} {});
