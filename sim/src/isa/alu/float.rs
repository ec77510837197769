//! Floating-point meanings. They round to nearest and keep subnormal numbers, as compilers ask.

use std::f64::consts::TAU;

use super::value::power_of_two;
use super::{Float, Half, Op, Type, compare, division, op};

pub(super) fn family<F: Float>(stem: &str) -> Option<Op> {
    let unary = |f: fn(f64) -> f64| op(move |a: F| F::round(f(a.wide())));
    let binary = |f: fn(f64, f64) -> f64| op(move |a: F, b: F| F::round(f(a.wide(), b.wide())));
    let ternary = |f: fn(f64, f64, f64) -> f64| {
        op(move |a: F, b: F, c: F| F::round(f(a.wide(), b.wide(), c.wide())))
    };
    // gfx12 adds `_num` to the minima and maxima that prefer a number to a NaN.
    Some(match stem.strip_suffix("_num").unwrap_or(stem) {
        "add" => binary(|a, b| a + b),
        "sub" => binary(|a, b| a - b),
        "subrev" => binary(|a, b| b - a),
        "mul" => binary(|a, b| a * b),
        "mul_legacy" | "mul_dx9_zero" => {
            binary(|a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b })
        }
        "fma" | "fmac" | "fmaak" | "fmamk" => op(F::fma),
        "mad" | "mac" | "madak" | "madmk" => {
            op(|a: F, b: F, c: F| F::round(F::round(a.wide() * b.wide()).wide() + c.wide()))
        }

        "min" => binary(min),
        "max" => binary(max),
        "min3" => ternary(|a, b, c| min(min(a, b), c)),
        "max3" => ternary(|a, b, c| max(max(a, b), c)),
        "minmax" => ternary(|a, b, c| max(min(a, b), c)),
        "maxmin" => ternary(|a, b, c| min(max(a, b), c)),
        "med3" => ternary(median),
        "minimum" => binary(minimum),
        "maximum" => binary(maximum),
        "minimum3" => ternary(|a, b, c| minimum(minimum(a, b), c)),
        "maximum3" => ternary(|a, b, c| maximum(maximum(a, b), c)),
        "minimummaximum" => ternary(|a, b, c| maximum(minimum(a, b), c)),
        "maximumminimum" => ternary(|a, b, c| minimum(maximum(a, b), c)),

        "floor" => unary(f64::floor),
        "ceil" => unary(f64::ceil),
        "trunc" => unary(f64::trunc),
        "rndne" => unary(f64::round_ties_even),
        "fract" => op(fract::<F>),
        "ldexp" if F::BITS == 16 => op(|a: F, by: i16| F::round(ldexp(a.wide(), by.into()))),
        "ldexp" => op(|a: F, by: i32| F::round(ldexp(a.wide(), by))),
        "frexp_mant" => unary(|a| frexp(a).0),
        "frexp_exp_i16" => op(|a: F| frexp(a.wide()).1 as i16),
        "frexp_exp_i32" => op(|a: F| frexp(a.wide()).1),

        "rcp" | "rcp_iflag" => unary(f64::recip),
        "sqrt" => unary(f64::sqrt),
        "rsq" => unary(|a| a.sqrt().recip()),
        "exp" => unary(f64::exp2),
        "log" => unary(f64::log2),
        "sin" => unary(|turns| (turns % 1.0 * TAU).sin()),
        "cos" => unary(|turns| (turns % 1.0 * TAU).cos()),
        "trig_preop" => op(two_over_pi_segment),

        "div_scale" => op(division::scale::<F>),
        "div_fmas" => op(division::fmas::<F>),
        "div_fixup" => op(division::fixup::<F>),
        "cmp_class" => op(|a: F, classes: u32| classes >> class(a) & 1 == 1),
        _ => return compare::<F>(stem),
    })
}

/// `v_fma_mix`: computes in `f32`, from sources of which those marked in `halves` are `f16`.
pub(in crate::isa) fn mixed_fma(halves: [bool; 3], narrow: bool) -> Op {
    let fma = move |a: u32, b: u32, c: u32| {
        let read = |bits: u32, half| match half {
            true => Half(bits as u16).wide() as f32,
            false => f32::from_bits(bits),
        };
        read(a, halves[0]).fma(read(b, halves[1]), read(c, halves[2]))
    };
    if narrow {
        op(move |a, b, c| Half::round(fma(a, b, c).wide()))
    } else {
        op(fma)
    }
}

/// Multiplies the result of `op` by `factor`, then perhaps clamps it between 0 and 1.
/// Gives `None` if a result that is no float is to be scaled.
pub(in crate::isa) fn output_modifier(op: Op, factor: f64, clamp: bool) -> Option<Op> {
    fn modify<F: Float>(op: Op, factor: f64, clamp: bool) -> Op {
        op.map_result(move |bits| {
            let scaled = F::decode(bits).wide() * factor;
            F::round(if clamp {
                min(max(scaled, 0.0), 1.0)
            } else {
                scaled
            })
            .encode()
        })
    }
    match op.result {
        _ if factor == 1.0 && !clamp => Some(op),
        Some(Type::F16) => Some(modify::<Half>(op, factor, clamp)),
        Some(Type::F32) => Some(modify::<f32>(op, factor, clamp)),
        Some(Type::F64) => Some(modify::<f64>(op, factor, clamp)),
        _ => (factor == 1.0).then_some(op),
    }
}

/// Unlike `f64::min`, this is sure to put -0 below +0.
fn min(a: f64, b: f64) -> f64 {
    if a == b {
        std::cmp::min_by(a, b, f64::total_cmp)
    } else {
        a.min(b)
    }
}

fn max(a: f64, b: f64) -> f64 {
    -min(-a, -b)
}

fn minimum(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() {
        f64::NAN
    } else {
        min(a, b)
    }
}

fn maximum(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() {
        f64::NAN
    } else {
        max(a, b)
    }
}

fn median(a: f64, b: f64, c: f64) -> f64 {
    if [a, b, c].iter().any(|x| x.is_nan()) {
        return min(min(a, b), c);
    }
    max(min(a, b), min(max(a, b), c))
}

/// Stays below one, even for a tiny negative number.
fn fract<F: Float>(a: F) -> F {
    let fraction = F::round(a.wide() - a.wide().floor());
    F::decode(fraction.encode() - u64::from(fraction.wide() == 1.0))
}

/// The bit of `v_cmp_class` that stands for `a`.
fn class<F: Float>(a: F) -> u32 {
    let wide = a.wide();
    let distance_from_zero = match wide.abs() {
        nan if nan.is_nan() => return (a.encode() >> (F::FRACTION_BITS - 1)) as u32 & 1,
        0.0 => 0,
        f64::INFINITY => 3,
        _ if a.biased_exponent() == 0 => 1,
        _ => 2,
    };
    if wide.is_sign_negative() {
        5 - distance_from_zero
    } else {
        6 + distance_from_zero
    }
}

/// Splits `a` into a fraction of magnitude in [0.5, 1) and an exponent.
fn frexp(a: f64) -> (f64, i32) {
    if a == 0.0 || !a.is_finite() {
        return (a, 0);
    }
    let boost = if a.is_subnormal() { 64 } else { 0 };
    let normal = a * power_of_two(boost);
    let exponent = normal.biased_exponent() - (f64::BIAS - 1);
    (scale_in_two_steps(normal, -exponent), exponent - boost)
}

fn ldexp(a: f64, by: i32) -> f64 {
    let (fraction, exponent) = frexp(a);
    scale_in_two_steps(fraction, exponent.saturating_add(by).clamp(-1100, 1100))
}

/// Reaches beyond the exponents of a double. Only the second step can round.
fn scale_in_two_steps(a: f64, by: i32) -> f64 {
    a * power_of_two(by / 2) * power_of_two(by - by / 2)
}

/// `v_trig_preop_f64`: the 53 bits of 2/π that argument reduction needs at step `segment`.
fn two_over_pi_segment(angle: f64, segment: u32) -> f64 {
    const TWO_OVER_PI: [u64; 19] = [
        0xa2f9_836e_4e44_1529,
        0xfc27_57d1_f534_ddc0,
        0xdb62_9599_3c43_9041,
        0xfe51_63ab_debb_c561,
        0xb724_6e3a_424d_d2e0,
        0x0649_2eea_09d1_921c,
        0xfe1d_eb1c_b129_a73e,
        0xe882_35f5_2ebb_4484,
        0xe99c_7026_b45f_7e41,
        0x3991_d639_8353_39f4,
        0x9c84_5f8b_bdf9_283b,
        0x1ff8_97ff_de05_980f,
        0xef2f_118b_5a0a_6d1f,
        0x6d36_7ecf_27cb_09b7,
        0x4f46_3f66_9e5f_ea2d,
        0x7527_bac7_ebe5_f17b,
        0x3d07_39f7_8a52_92ea,
        0x6bfb_5fb1_1f8d_5d08,
        0x5603_3046_fc7b_6bab,
    ];
    let exponent = angle.biased_exponent();
    let skipped = (segment % 32 * 53) as usize + (exponent - 1077).max(0) as usize;
    let word = |index: usize| u128::from(*TWO_OVER_PI.get(index).unwrap_or(&0));
    let window = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64);
    let boost = if exponent >= 1968 { 128 } else { 0 };
    ldexp((window >> (128 - 53)) as f64, boost - 53 - skipped as i32)
}
