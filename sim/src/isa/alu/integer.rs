//! Integer and bitwise meanings.

use super::value::LaneId;
use super::{Int, Op, compare, op};

/// The instructions that mean the same at every width and signedness.
pub(super) fn family<T: Int>(stem: &str, saturate: bool) -> Option<Op> {
    let fit = move |exact| T::fit(exact, saturate);
    let shl = |a: T, count: u32| a << (count % T::BITS);
    let shr = |a: T, count: u32| a >> (count % T::BITS);
    let add = move |a: T, b: T| fit(a.exact() + b.exact());
    let product = |a: T, b: T| a.exact().wrapping_mul(b.exact());
    Some(match stem {
        "mov" => op(|a: T| a),
        "cndmask" => op(|a: T, b: T, second: bool| if second { b } else { a }),
        "cselect" | "cmov" => op(|a: T, b: T, first: bool| if first { a } else { b }),

        "add" | "add_nc" => op(add),
        "sub" | "sub_nc" => op(move |a: T, b: T| fit(a.exact() - b.exact())),
        "subrev" | "subrev_nc" => op(move |a: T, b: T| fit(b.exact() - a.exact())),
        "mul" | "mul_lo" => op(move |a, b| T::fit(product(a, b), false)),
        "mul_hi" => op(move |a, b| T::fit(product(a, b) >> T::BITS, false)),
        "mad" | "mad_legacy" => op(move |a, b, c: T| fit(product(a, b).wrapping_add(c.exact()))),
        "lshl_add" => op(move |a, count, c| add(shl(a, count), c)),

        "min" => op(T::min),
        "max" => op(T::max),
        "min3" => op(|a: T, b, c| a.min(b).min(c)),
        "max3" => op(|a: T, b, c| a.max(b).max(c)),
        "med3" => op(|a: T, b, c| a.min(b).max(a.max(b).min(c))),
        "minmax" => op(|a: T, b, c| a.min(b).max(c)),
        "maxmin" => op(|a: T, b, c| a.max(b).min(c)),

        "not" => op(|a: T| !a),
        "and" => op(|a: T, b: T| a & b),
        "or" => op(|a: T, b: T| a | b),
        "xor" => op(|a: T, b: T| a ^ b),
        "xnor" => op(|a: T, b: T| !(a ^ b)),
        "lshl" => op(shl),
        "lshlrev" => op(move |count, a| shl(a, count)),
        "lshr" | "ashr" => op(shr),
        "lshrrev" | "ashrrev" => op(move |count, a| shr(a, count)),
        _ => return compare::<T>(stem),
    })
}

/// The instructions that exist for one type only.
pub(super) fn single(name: &str, saturate: bool) -> Option<Op> {
    let unsigned = move |exact: i64| u32::fit(exact.into(), saturate);
    let signed = move |exact: i64| i32::fit(exact.into(), saturate);
    let with_carry = move |exact: i64| (unsigned(exact), exact >> 32 != 0);
    let add = move |a: u32, b: u32, carry: bool| with_carry(a as i64 + b as i64 + carry as i64);
    let sub = move |a: u32, b: u32, borrow: bool| with_carry(a as i64 - b as i64 - borrow as i64);
    let mul_u24 = |a: u32, b: u32| i64::from(a << 8 >> 8) * i64::from(b << 8 >> 8);
    let mul_i24 = |a: i32, b: i32| i64::from(a << 8 >> 8) * i64::from(b << 8 >> 8);
    let count_below = |mask: u32, lanes: u32| (mask & low_bits(lanes) as u32).count_ones();
    Some(match name {
        "add_co_u32" => op(move |a, b| add(a, b, false)),
        "sub_co_u32" => op(move |a, b| sub(a, b, false)),
        "subrev_co_u32" => op(move |a, b| sub(b, a, false)),
        "addc_co_u32" | "add_co_ci_u32" | "addc_u32" => op(add),
        "subb_co_u32" | "sub_co_ci_u32" | "subb_u32" => op(sub),
        "subbrev_co_u32" | "subrev_co_ci_u32" => op(move |a, b, borrow| sub(b, a, borrow)),
        "add3_u32" => op(|a: u32, b, c| a.wrapping_add(b).wrapping_add(c)),
        "add_lshl_u32" => op(|a: u32, b, count| a.wrapping_add(b).wrapping_shl(count)),
        "xad_u32" => op(|a: u32, b: u32, c| (a ^ b).wrapping_add(c)),

        "mul_u32_u24" => op(move |a, b| unsigned(mul_u24(a, b))),
        "mul_i32_i24" => op(move |a, b| signed(mul_i24(a, b))),
        "mul_hi_u32_u24" => op(move |a, b| unsigned(mul_u24(a, b) >> 32)),
        "mul_hi_i32_i24" => op(move |a, b| signed(mul_i24(a, b) >> 32)),
        "mad_u32_u24" => op(move |a, b, c: u32| unsigned(mul_u24(a, b) + c as i64)),
        "mad_i32_i24" => op(move |a, b, c: i32| signed(mul_i24(a, b) + c as i64)),
        "mad_u32_u16" => op(move |a: u16, b: u16, c: u32| unsigned(a as i64 * b as i64 + c as i64)),
        "mad_i32_i16" => op(move |a: i16, b: i16, c: i32| signed(a as i64 * b as i64 + c as i64)),
        "mad_u64_u32" | "mad_co_u64_u32" => wide_mad::<u32, u64>(saturate),
        "mad_i64_i32" | "mad_co_i64_i32" => wide_mad::<i32, i64>(saturate),

        "sad_u8" => op(move |a, b, c: u32| unsigned(distance(a, b, 8) + c as i64)),
        "sad_hi_u8" => op(move |a, b, c: u32| unsigned((distance(a, b, 8) << 16) + c as i64)),
        "sad_u16" => op(move |a, b, c: u32| unsigned(distance(a, b, 16) + c as i64)),
        "sad_u32" => op(move |a, b, c: u32| unsigned(distance(a, b, 32) + c as i64)),
        "msad_u8" => op(move |a: u32, b: u32, c: u32| {
            let compared = from_bytes(|at| if b >> at & 0xff == 0 { 0 } else { 0xff });
            unsigned(distance(a & compared, b, 8) + c as i64)
        }),
        "lerp_u8" => op(|a: u32, b: u32, round: u32| {
            from_bytes(|at| ((a >> at & 0xff) + (b >> at & 0xff) + (round >> at & 1)) >> 1)
        }),

        "or3_b32" => op(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => op(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => op(|a: u32, b: u32, c: u32| a & b | c),
        "lshl_or_b32" => op(|a: u32, count, c: u32| a.wrapping_shl(count) | c),
        "bfi_b32" => op(|mask: u32, a: u32, b: u32| mask & a | !mask & b),
        "bfm_b32" => op(|width: u32, at| (low_bits(width % 32) as u32).wrapping_shl(at)),
        "bfe_u32" => op(|a: u32, at, width: u32| extract(a, at, width % 32)),
        "bfe_i32" => op(|a: i32, at, width: u32| extract(a, at, width % 32)),
        "alignbit_b32" => op(|hi, lo, count: u32| (join(hi, lo) >> (count % 32)) as u32),
        "alignbyte_b32" => op(|hi, lo, count: u32| (join(hi, lo) >> (count % 4 * 8)) as u32),
        "perm_b32" => op(|hi, lo, picks: u32| from_bytes(|at| pick(join(hi, lo), picks >> at))),
        "bfrev_b32" | "brev_b32" => op(u32::reverse_bits),

        "bcnt_u32_b32" => op(|a: u32, b| a.count_ones().wrapping_add(b)),
        "mbcnt_lo_u32_b32" => op(move |a, b, LaneId(id)| count_below(a, id).wrapping_add(b)),
        "mbcnt_hi_u32_b32" => {
            op(move |a, b, LaneId(id)| count_below(a, id.saturating_sub(32)).wrapping_add(b))
        }
        "ffbl_b32" | "ff1_i32_b32" | "ctz_i32_b32" => op(|a: u32| found(a.trailing_zeros(), 32)),
        "ff1_i32_b64" | "ctz_i32_b64" => op(|a: u64| found(a.trailing_zeros(), 64)),
        "ff0_i32_b32" => op(|a: u32| found(a.trailing_ones(), 32)),
        "ff0_i32_b64" => op(|a: u64| found(a.trailing_ones(), 64)),
        "ffbh_u32" | "flbit_i32_b32" | "clz_i32_u32" => op(|a: u32| found(a.leading_zeros(), 32)),
        "flbit_i32_b64" | "clz_i32_u64" => op(|a: u64| found(a.leading_zeros(), 64)),
        "ffbh_i32" | "flbit_i32" | "cls_i32" => {
            op(|a: i32| found((a ^ a >> 31).leading_zeros(), 32))
        }
        "flbit_i32_i64" | "cls_i32_i64" => op(|a: i64| found((a ^ a >> 63).leading_zeros(), 64)),
        _ => return None,
    })
}

/// Any function of three bits, given by its truth table.
pub(in crate::isa) fn bitop3(name: &str, table: u8) -> Option<Op> {
    fn of_type<T: Int>(table: u8) -> Op {
        op(move |a: T, b: T, c: T| {
            let term = |x: T, wanted: u8| if wanted == 0 { !x } else { x };
            let rows = (0..8).filter(|row| table >> row & 1 == 1);
            rows.map(|row| term(a, row & 4) & term(b, row & 2) & term(c, row & 1))
                .fold(T::decode(0), T::bitor)
        })
    }
    match name {
        "bitop3_b16" => Some(of_type::<u16>(table)),
        "bitop3_b32" => Some(of_type::<u32>(table)),
        _ => None,
    }
}

/// An integer dot product. The `iu` forms take the signedness of each side from `signs`.
pub(in crate::isa) fn dot(name: &str, signs: [bool; 2], saturate: bool) -> Option<Op> {
    let (width, signs) = match name {
        "dot2_u32_u16" => (16, [false; 2]),
        "dot4_u32_u8" => (8, [false; 2]),
        "dot8_u32_u4" => (4, [false; 2]),
        "dot2_i32_i16" | "dot2c_i32_i16" => (16, [true; 2]),
        "dot4_i32_i8" | "dot4c_i32_i8" => (8, [true; 2]),
        "dot8_i32_i4" | "dot8c_i32_i4" => (4, [true; 2]),
        "dot4_i32_iu8" => (8, signs),
        "dot8_i32_iu4" => (4, signs),
        _ => return None,
    };
    let sum = move |a, b| -> i128 {
        let pairs = elements(a, width, signs[0]).zip(elements(b, width, signs[1]));
        pairs.map(|(a, b)| i128::from(a * b)).sum()
    };
    Some(if name.contains("u32") {
        op(move |a, b, c: u32| u32::fit(sum(a, b) + c.exact(), saturate))
    } else {
        op(move |a, b, c: i32| i32::fit(sum(a, b) + c.exact(), saturate))
    })
}

/// `width` bits of `value` from bit `at`, extended as `T` is.
pub(super) fn extract<T: Int>(value: T, at: u32, width: u32) -> T {
    if width == 0 {
        return T::decode(0);
    }
    let unused = T::BITS.saturating_sub(width);
    value >> (at % T::BITS) << unused >> unused
}

pub(super) fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

fn wide_mad<Factor: Int, Sum: Int>(saturate: bool) -> Op {
    op(move |a: Factor, b: Factor, c: Sum| {
        let exact = a.exact() * b.exact() + c.exact();
        (Sum::fit(exact, saturate), exact >> 64 & 1 == 1)
    })
}

fn elements(word: u32, width: u32, signed: bool) -> impl Iterator<Item = i64> {
    (0..32 / width).map(move |index| match signed {
        true => extract(word as i32, index * width, width).into(),
        false => extract(word, index * width, width).into(),
    })
}

fn distance(a: u32, b: u32, width: u32) -> i64 {
    let pairs = elements(a, width, false).zip(elements(b, width, false));
    pairs.map(|(a, b)| (a - b).abs()).sum()
}

fn join(hi: u32, lo: u32) -> u64 {
    u64::from(hi) << 32 | u64::from(lo)
}

/// Builds a word from the byte for each bit position.
fn from_bytes(byte_at: impl Fn(u32) -> u32) -> u32 {
    u32::from_le_bytes([0, 8, 16, 24].map(|at| byte_at(at) as u8))
}

/// One byte of `v_perm_b32`: a byte of `bytes`, the sign of one of its halves, or a constant.
fn pick(bytes: u64, selector: u32) -> u32 {
    match selector & 0xff {
        byte @ 0..8 => (bytes >> (8 * byte)) as u32,
        half @ 8..12 => ((bytes >> (16 * (half - 8))) as i16 >> 15) as u32,
        12 => 0,
        _ => 0xff,
    }
}

/// A search for a bit gives -1 when it runs off the end.
fn found(position: u32, width: u32) -> u32 {
    if position == width {
        u32::MAX
    } else {
        position
    }
}
