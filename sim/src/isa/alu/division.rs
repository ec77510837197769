//! The three helpers around the Newton-Raphson steps that compilers emit for a float division.
//!
//! `scale` moves the operands away from the ends of the exponent range, `fmas` takes the last step
//! and undoes the scaling, and `fixup` settles the special cases. Together they give the correctly
//! rounded quotient.

use super::Float;
use super::value::power_of_two;

/// The power of two by which operands are moved.
fn step<F: Float>() -> i32 {
    2 * F::BITS as i32
}

/// Scales `operand`, which is one of the other two. The flag says that the quotient is scaled too.
pub(super) fn scale<F: Float>(operand: F, denominator: F, numerator: F) -> (F, bool) {
    let (n, d) = (numerator.wide(), denominator.wide());
    if n == 0.0 || d == 0.0 {
        return (F::round(f64::NAN), false);
    }
    let is_tiny = |x: f64| x.abs() < power_of_two(1 - F::BIAS);
    let spread = numerator.biased_exponent() - denominator.biased_exponent();
    let (of_numerator, of_denominator) = if spread >= (F::BIAS + 1) / 4 * 3 {
        (0, 1)
    } else if is_tiny(d) {
        (1, 1)
    } else {
        let is_small = numerator.biased_exponent() <= F::FRACTION_BITS as i32 + 1;
        match (is_tiny(d.recip()), is_tiny(n / d)) {
            (true, true) => (0, -1),
            (true, false) => (-1, -1),
            (false, true) => (1, 0),
            (false, false) if is_small => (1, 1),
            (false, false) => (0, 0),
        }
    };
    let steps = if operand == denominator {
        of_denominator
    } else {
        of_numerator
    };
    let scaled = operand.wide() * power_of_two(steps * step::<F>());
    (F::round(scaled), of_numerator != of_denominator)
}

/// A fused multiply-add that also undoes the scaling of `quotient`, and still rounds only once.
pub(super) fn fmas<F: Float>(remainder: F, reciprocal: F, quotient: F, scaled: bool) -> F {
    let sum = remainder.fma(reciprocal, quotient);
    if !scaled {
        return sum;
    }
    let mut sum = sum.wide();
    if quotient.biased_exponent() > F::BIAS {
        return F::round(sum * power_of_two(step::<F>()));
    }
    // The result is subnormal. If `sum` only looks like a tie, what its rounding lost decides.
    let spacing = power_of_two(1 - F::BIAS - F::FRACTION_BITS as i32 + step::<F>());
    if (sum / spacing).fract().abs() == 0.5 {
        let magnify = power_of_two(step::<F>());
        let rounded_off = (quotient.wide() - sum) * magnify;
        let lost = remainder
            .wide()
            .mul_add(reciprocal.wide() * magnify, rounded_off);
        if lost != 0.0 {
            sum += (spacing / 2.0).copysign(lost);
        }
    }
    F::round(sum * power_of_two(-step::<F>()))
}

pub(super) fn fixup<F: Float>(quotient: F, denominator: F, numerator: F) -> F {
    let (n, d) = (numerator.wide(), denominator.wide());
    let is_special = |x: f64| x == 0.0 || !x.is_finite();
    if is_special(n) || is_special(d) {
        return F::round(n / d);
    }
    let spread = numerator.biased_exponent() - denominator.biased_exponent();
    let magnitude = match quotient.wide() {
        _ if spread < -F::BIAS - F::FRACTION_BITS as i32 - 1 => 0.0,
        // With ordinary operands, only an overflow in the steps before gives a NaN.
        overflowed if overflowed.is_nan() => f64::INFINITY,
        quotient => quotient,
    };
    F::round(magnitude.copysign(n.signum() * d.signum()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sequence that LLVM emits for `f64`; the one for `f32` differs only in its refinements.
    fn divide<F: Float>(n: F, d: F) -> F {
        let (scaled_d, _) = scale(d, d, n);
        let (scaled_n, scaled) = scale(n, d, n);
        let minus_d = F::round(-scaled_d.wide());
        let refine = |r: F| r.fma(minus_d.fma(r, F::round(1.0)), r);
        let reciprocal = refine(refine(F::round(scaled_d.wide().recip())));
        let quotient = F::round(scaled_n.wide() * reciprocal.wide());
        let remainder = minus_d.fma(quotient, scaled_n);
        fixup(fmas(remainder, reciprocal, quotient, scaled), d, n)
    }

    fn check<F: Float>() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500_000 {
            // Short fractions make ties likely.
            let mut operand = || F::decode(random.u64(..) << random.u32(..F::FRACTION_BITS));
            let (n, d) = (operand(), operand());
            let (expected, actual) = (F::round(n.wide() / d.wide()), divide(n, d));
            let both_nan = expected.wide().is_nan() && actual.wide().is_nan();
            assert!(
                both_nan || expected.encode() == actual.encode(),
                "{:e} / {:e}",
                n.wide(),
                d.wide()
            );
        }
    }

    #[test]
    fn quotients_are_correctly_rounded_over_the_whole_range() {
        check::<f32>();
        check::<f64>();
    }
}
