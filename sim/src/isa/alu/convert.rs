//! Conversions between types, and packing into halves and bytes.
//!
//! A float becomes an integer as with Rust's `as`: it saturates, and a NaN gives zero.

use super::{Float, Half, Int, Op, Value, op};

pub(super) fn single(name: &str) -> Option<Op> {
    let byte = |at: u32| op(move |a: u32| f32::from((a >> at) as u8));
    let unorm = |a: f32| (a.wide().clamp(0.0, 1.0) * 65535.0).round_ties_even() as u16;
    let snorm = |a: f32| (a.wide().clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16;
    Some(match name {
        "cvt_f16_f32" => op(|a: f32| Half::round(a.wide())),
        "cvt_f16_i16" => op(|a: i16| Half::round(a.into())),
        "cvt_f16_u16" => op(|a: u16| Half::round(a.into())),
        "cvt_f32_f16" => op(|a: Half| a.wide() as f32),
        "cvt_hi_f32_f16" => op(|a: u32| halves(a)[1] as f32),
        "cvt_f32_bf16" => op(|a: u16| f32::from_bits(pack(0, a))),
        "cvt_f32_f64" => op(|a: f64| a as f32),
        "cvt_f32_i32" => op(|a: i32| a as f32),
        "cvt_f32_u32" => op(|a: u32| a as f32),
        "cvt_f32_ubyte0" => byte(0),
        "cvt_f32_ubyte1" => byte(8),
        "cvt_f32_ubyte2" => byte(16),
        "cvt_f32_ubyte3" => byte(24),
        "cvt_f64_f32" => op(f32::wide),
        "cvt_f64_i32" => op(|a: i32| f64::from(a)),
        "cvt_f64_u32" => op(|a: u32| f64::from(a)),

        "cvt_i16_f16" => op(|a: Half| a.wide() as i16),
        "cvt_u16_f16" => op(|a: Half| a.wide() as u16),
        "cvt_i32_f32" => op(|a: f32| a as i32),
        "cvt_u32_f32" => op(|a: f32| a as u32),
        "cvt_i32_f64" => op(|a: f64| a as i32),
        "cvt_u32_f64" => op(|a: f64| a as u32),
        "cvt_i32_i16" => op(|a: i16| i32::from(a)),
        "cvt_u32_u16" => op(|a: u16| u32::from(a)),
        "cvt_flr_i32_f32" | "cvt_floor_i32_f32" => op(|a: f32| a.floor() as i32),
        "cvt_rpi_i32_f32" | "cvt_nearest_i32_f32" => op(|a: f32| (a + 0.5).floor() as i32),

        "pack_b32_f16" => op(|a: Half, b: Half| pack(a.0, b.0)),
        "cvt_pk_f16_f32" => pair(|a: f32| Half::round(a.wide()).0),
        "cvt_pkrtz_f16_f32" | "cvt_pk_rtz_f16_f32" => {
            pair(|a: f32| Half::round_toward_zero(a.wide()).0)
        }
        "cvt_pk_bf16_f32" => pair(to_bfloat),
        "cvt_pknorm_u16_f32" | "cvt_pk_norm_u16_f32" => pair(unorm),
        "cvt_pknorm_i16_f32" | "cvt_pk_norm_i16_f32" => pair(snorm),
        "cvt_pk_u16_f32" => pair(|a: f32| a as u16),
        "cvt_pk_i16_f32" => pair(|a: f32| a as i16 as u16),
        "cvt_pk_u16_u32" => pair(|a: u32| u16::fit(a.into(), true)),
        "cvt_pk_i16_i32" => pair(|a: i32| i16::fit(a.into(), true) as u16),
        "sat_pk_u8_i16" => op(|a: i32| bytes([a << 16 >> 16, a >> 16], 0)),
        "ashr_pk_u8_i32" => op(|a: i32, b, by: u32| bytes([a, b].map(|x| x >> (by % 32)), 0)),
        "ashr_pk_i8_i32" => op(|a: i32, b, by: u32| bytes([a, b].map(|x| x >> (by % 32)), -128)),

        "cvt_pk_u8_f32" => op(|a: f32, byte: u32, word: u32| {
            let mut bytes = word.to_le_bytes();
            bytes[byte as usize % 4] = a.round_ties_even() as u8;
            u32::from_le_bytes(bytes)
        }),

        "dot2_f32_f16" | "dot2c_f32_f16" | "dot2acc_f32_f16" => dot(halves),
        "dot2_f32_bf16" | "dot2c_f32_bf16" | "dot2acc_f32_bf16" => {
            dot(|word| [word << 16, word & !0xffff].map(|bits| f32::from_bits(bits).wide()))
        }
        _ => return None,
    })
}

/// Converts two sources into the halves of a word.
fn pair<T: Value>(convert: fn(T) -> u16) -> Op {
    op(move |a, b| pack(convert(a), convert(b)))
}

fn dot(unpack: fn(u32) -> [f64; 2]) -> Op {
    op(move |a, b, c: f32| {
        let (a, b) = (unpack(a), unpack(b));
        (a[0] * b[0] + a[1] * b[1] + c.wide()) as f32
    })
}

fn pack(lo: u16, hi: u16) -> u32 {
    u32::from(hi) << 16 | u32::from(lo)
}

fn halves(word: u32) -> [f64; 2] {
    [0, 16].map(|at| Half((word >> at) as u16).wide())
}

/// Saturates both values to the 256 numbers from `least`.
fn bytes(values: [i32; 2], least: i32) -> u16 {
    u16::from_le_bytes(values.map(|value| value.clamp(least, least + 255) as u8))
}

fn to_bfloat(a: f32) -> u16 {
    const QUIET: u32 = 1 << 22;
    let bits = a.to_bits();
    let rounded = if a.is_nan() {
        bits | QUIET
    } else {
        bits + 0x7fff + (bits >> 16 & 1)
    };
    (rounded >> 16) as u16
}
