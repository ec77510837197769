//! The arithmetic of read-modify-write operations.

use super::alu::{Float, Half};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Atomic {
    Swap,
    CompareSwap,
    Add,
    Sub,
    /// Subtracts, stopping at zero.
    SubClamp,
    /// Subtracts only if the result is not negative.
    SubIfEnough,
    /// Subtracts the old value from the operand.
    SubReversed,
    And,
    Or,
    Xor,
    MinSigned,
    MaxSigned,
    MinUnsigned,
    MaxUnsigned,
    /// Counts up, wrapping to zero after the operand.
    Increment,
    /// Counts down, wrapping to the operand after zero.
    Decrement,
    AddFloat,
    /// Adds two pairs of `f16`.
    AddHalves,
    MinFloat,
    MaxFloat,
}

impl Atomic {
    /// Whether PCIe can carry it to host memory.
    pub(crate) fn crosses_pcie(self) -> bool {
        matches!(self, Self::Add | Self::Swap | Self::CompareSwap)
    }

    /// The value that replaces `old`, in a word of `size` bytes (4 or 8), given one lane's
    /// [`Access::data`](super::Access::data): the operand, then at byte 8 the value to compare with.
    pub(crate) fn apply(self, size: u8, old: u64, data: &[u8; 16]) -> u64 {
        let unused = 64 - 8 * u32::from(size);
        let unsigned = |bits: u64| bits << unused >> unused;
        let signed = |bits: &u64| (bits << unused) as i64;
        let data = u128::from_le_bytes(*data);
        let (operand, expected) = (unsigned(data as u64), unsigned((data >> 64) as u64));
        let float = |op: fn(f64, f64) -> f64| {
            if size == 8 {
                return op(f64::from_bits(old), f64::from_bits(operand)).to_bits();
            }
            // A double is so wide that rounding the sum twice gives the same as rounding it once.
            let widen = |bits| f64::from(f32::from_bits(bits as u32));
            (op(widen(old), widen(operand)) as f32).to_bits().into()
        };
        unsigned(match self {
            Self::Swap => operand,
            Self::CompareSwap if old == expected => operand,
            Self::CompareSwap => old,
            Self::Add => old.wrapping_add(operand),
            Self::Sub => old.wrapping_sub(operand),
            Self::SubClamp => old.saturating_sub(operand),
            Self::SubIfEnough => old.checked_sub(operand).unwrap_or(old),
            Self::SubReversed => operand.wrapping_sub(old),
            Self::And => old & operand,
            Self::Or => old | operand,
            Self::Xor => old ^ operand,
            Self::MinSigned => std::cmp::min_by_key(old, operand, signed),
            Self::MaxSigned => std::cmp::max_by_key(old, operand, signed),
            Self::MinUnsigned => old.min(operand),
            Self::MaxUnsigned => old.max(operand),
            Self::Increment if old >= operand => 0,
            Self::Increment => old + 1,
            Self::Decrement if old == 0 || old > operand => operand,
            Self::Decrement => old - 1,
            Self::AddFloat => float(|a, b| a + b),
            Self::AddHalves => {
                let half = |bits: u64, at: u32| Half((bits >> at) as u16).wide();
                let sum = |at| u64::from(Half::round(half(old, at) + half(operand, at)).0) << at;
                sum(0) | sum(16)
            }
            Self::MinFloat => float(f64::min),
            Self::MaxFloat => float(f64::max),
        })
    }
}
