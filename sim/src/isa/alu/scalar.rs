//! Where the scalar unit differs from the shared meanings: mostly in what it leaves in SCC.

use super::integer::{extract, low_bits};
use super::{Int, Op, lookup, op};

/// The meaning of the scalar instruction `s_{name}`. Its flag is the new SCC.
pub(in crate::isa) fn scalar(name: &str) -> Option<Op> {
    let (stem, suffix) = name.rsplit_once('_')?;
    let of_any_type = || match suffix {
        "u32" | "b32" => family::<u32>(stem),
        "i32" => family::<i32>(stem),
        "u64" | "b64" => family::<u64>(stem),
        "i64" => family::<i64>(stem),
        _ => None,
    };
    single(name)
        .or_else(of_any_type)
        .or_else(|| lookup(name, false))
}

fn family<T: Int>(stem: &str) -> Option<Op> {
    let bit = |at: u32| T::decode(1 << (at % T::BITS));
    let is_set = move |a: T, at: u32| (a & bit(at)).encode() != 0;
    Some(match stem {
        "min" => op(|a: T, b: T| (a.min(b), a < b)),
        "max" => op(|a: T, b: T| (a.max(b), a >= b)),
        "not" => op(|a: T| nonzero(!a)),
        "and" => op(|a: T, b: T| nonzero(a & b)),
        "or" => op(|a: T, b: T| nonzero(a | b)),
        "xor" => op(|a: T, b: T| nonzero(a ^ b)),
        "nand" => op(|a: T, b: T| nonzero(!(a & b))),
        "nor" => op(|a: T, b: T| nonzero(!(a | b))),
        "xnor" => op(|a: T, b: T| nonzero(!(a ^ b))),
        "andn1" | "and_not0" => op(|a: T, b: T| nonzero(!a & b)),
        "andn2" | "and_not1" => op(|a: T, b: T| nonzero(a & !b)),
        "orn1" | "or_not0" => op(|a: T, b: T| nonzero(!a | b)),
        "orn2" | "or_not1" => op(|a: T, b: T| nonzero(a | !b)),
        "lshl" => op(|a: T, count: u32| nonzero(a << (count % T::BITS))),
        "lshr" | "ashr" => op(|a: T, count: u32| nonzero(a >> (count % T::BITS))),
        "bfe" => op(|a: T, field: u32| nonzero(extract(a, field, field >> 16 & 0x7f))),
        "bcnt0_i32" => op(|a: T| nonzero((!a).encode().count_ones())),
        "bcnt1_i32" => op(|a: T| nonzero(a.encode().count_ones())),
        "bitset0" => op(move |at, old: T| old & !bit(at)),
        "bitset1" => op(move |at, old: T| old | bit(at)),
        "bitcmp0" => op(move |a, at| !is_set(a, at)),
        "bitcmp1" => op(is_set),
        "wqm" => op(|a: T| nonzero(T::decode(quads(a.encode()).map(|at| 0xf << at).sum()))),
        "quadmask" => {
            op(|a: T| nonzero(T::decode(quads(a.encode()).map(|at| 1 << (at / 4)).sum())))
        }
        _ => return None,
    })
}

fn single(name: &str) -> Option<Op> {
    let shift_add = |count: u32| {
        op(move |a: u32, b: u32| {
            let sum = (u64::from(a) << count) + u64::from(b);
            (sum as u32, sum >> 32 != 0)
        })
    };
    let pack =
        |a_at: u32, b_at: u32| op(move |a: u32, b: u32| a >> a_at & 0xffff | b >> b_at << 16);
    Some(match name {
        "add_u32" | "add_co_u32" => op(u32::overflowing_add),
        "sub_u32" | "sub_co_u32" => op(u32::overflowing_sub),
        "add_i32" | "add_co_i32" => op(i32::overflowing_add),
        "sub_i32" | "sub_co_i32" => op(i32::overflowing_sub),
        "lshl1_add_u32" => shift_add(1),
        "lshl2_add_u32" => shift_add(2),
        "lshl3_add_u32" => shift_add(3),
        "lshl4_add_u32" => shift_add(4),
        "abs_i32" => op(|a: i32| nonzero(a.wrapping_abs())),
        "absdiff_i32" => op(|a: i32, b| nonzero(a.wrapping_sub(b).wrapping_abs())),
        "sext_i32_i8" => op(|a: i32| extract(a, 0, 8)),
        "sext_i32_i16" => op(|a: i32| extract(a, 0, 16)),
        "brev_b64" => op(u64::reverse_bits),
        "bfm_b64" => op(|width: u32, at| low_bits(width % 64).wrapping_shl(at)),
        "bitreplicate_b64_b32" => op(|a: u32| {
            (0..32)
                .map(|at| (u64::from(a >> at & 1) * 3) << (2 * at))
                .sum::<u64>()
        }),
        "pack_ll_b32_b16" => pack(0, 0),
        "pack_lh_b32_b16" => pack(0, 16),
        "pack_hl_b32_b16" => pack(16, 0),
        "pack_hh_b32_b16" => pack(16, 16),
        _ => return None,
    })
}

fn nonzero<T: Int>(result: T) -> (T, bool) {
    (result, result.encode() != 0)
}

/// The first bit of each group of four in which any is set.
fn quads(mask: u64) -> impl Iterator<Item = u32> {
    (0..64).step_by(4).filter(move |at| mask >> at & 0xf != 0)
}
