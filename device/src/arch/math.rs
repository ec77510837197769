//! Floating-point functions on a GPU, under `std`'s names.

use core::marker::PhantomData;

use libm::Libm;

pub(crate) struct Math<T>(PhantomData<T>);

/// Defines functions that pass their arguments on to others.
macro_rules! forward {
    ($float:ty: $($name:ident($($arg:ident),*) = $function:expr;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name($($arg: $float),*) -> $float {
            $function($($arg),*)
        }
    )*};
}

macro_rules! both {
    ($($float:ident)*) => {$(
        impl Math<$float> {
            forward! { $float:
                sqrt(x) = core::$float::math::sqrt;
                mul_add(x, a, b) = core::$float::math::mul_add;
                floor(x) = core::$float::math::floor;
                ceil(x) = core::$float::math::ceil;
                trunc(x) = core::$float::math::trunc;
                round(x) = core::$float::math::round;
                round_ties_even(x) = core::$float::math::round_ties_even;
                fract(x) = core::$float::math::fract;
                powf(x, n) = Libm::<$float>::pow;
                cbrt(x) = Libm::<$float>::cbrt;
                hypot(x, y) = Libm::<$float>::hypot;
                exp_m1(x) = Libm::<$float>::expm1;
                ln_1p(x) = Libm::<$float>::log1p;
                // The instructions for these two are accurate only in absolute terms.
                sin(x) = Libm::<$float>::sin;
                cos(x) = Libm::<$float>::cos;
                tan(x) = Libm::<$float>::tan;
                asin(x) = Libm::<$float>::asin;
                acos(x) = Libm::<$float>::acos;
                atan(x) = Libm::<$float>::atan;
                atan2(y, x) = Libm::<$float>::atan2;
                sinh(x) = Libm::<$float>::sinh;
                cosh(x) = Libm::<$float>::cosh;
                tanh(x) = Libm::<$float>::tanh;
                asinh(x) = Libm::<$float>::asinh;
                atanh(x) = Libm::<$float>::atanh;
            }

            #[inline(always)]
            pub(crate) fn sin_cos(x: $float) -> ($float, $float) {
                Libm::<$float>::sincos(x)
            }

            /// `libm`'s gives a number for some arguments below -2.
            #[inline(always)]
            pub(crate) fn acosh(x: $float) -> $float {
                if x < 1.0 { $float::NAN } else { Libm::<$float>::acosh(x) }
            }

            #[inline(always)]
            pub(crate) fn log(x: $float, base: $float) -> $float {
                Self::ln(x) / Self::ln(base)
            }

            /// By `fmod`, because on NVIDIA `%` is exact only for small quotients.
            #[inline(always)]
            pub(crate) fn rem_euclid(x: $float, divisor: $float) -> $float {
                let rest = Libm::<$float>::fmod(x, divisor);
                if rest < 0.0 { rest + divisor.abs() } else { rest }
            }

            #[inline(always)]
            pub(crate) fn div_euclid(x: $float, divisor: $float) -> $float {
                let quotient = Self::trunc(x / divisor);
                match Libm::<$float>::fmod(x, divisor) < 0.0 {
                    true => quotient - divisor.signum(),
                    false => quotient,
                }
            }

            /// By repeated squaring, which a constant `n` reduces to its multiplications.
            #[inline(always)]
            pub(crate) fn powi(mut x: $float, n: i32) -> $float {
                let (mut power, mut bits) = (1.0, n.unsigned_abs());
                while bits != 0 {
                    if bits & 1 != 0 {
                        power *= x;
                    }
                    x *= x;
                    bits >>= 1;
                }
                if n < 0 { 1.0 / power } else { power }
            }
        }
    )*};
}

both!(f32 f64);

impl Math<f64> {
    forward! { f64:
        exp(x) = libm::exp;
        exp2(x) = libm::exp2;
        ln(x) = libm::log;
        log2(x) = libm::log2;
        log10(x) = libm::log10;
    }
}

impl Math<f32> {
    forward! { f32: exp2(x) = core::intrinsics::exp2f32; }

    // LLVM builds these from `v_exp_f32` and `v_log_f32`.
    #[cfg(target_arch = "amdgpu")]
    forward! { f32:
        exp(x) = core::intrinsics::expf32;
        ln(x) = core::intrinsics::logf32;
        log2(x) = core::intrinsics::log2f32;
        log10(x) = core::intrinsics::log10f32;
    }

    // `lg2.approx` has no accurate digits near 1.
    #[cfg(target_arch = "nvptx64")]
    forward! { f32:
        exp(x) = libm::expf;
        ln(x) = libm::logf;
        log2(x) = libm::log2f;
        log10(x) = libm::log10f;
    }
}
