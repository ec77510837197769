//! The methods of `f32` and `f64` that `std` has and `core` lacks.

use crate::{arch::Math, sealed::Sealed};

/// Declares the trait, and implements it for both types by the functions of [`Math`].
macro_rules! float {
    ($(#[$doc:meta])* pub trait Float { $($methods:tt)* }) => {
        float!(@trait $(#[$doc])* { $($methods)* });
        float!(@impl f32 { $($methods)* });
        float!(@impl f64 { $($methods)* });
    };
    (@trait $(#[$doc:meta])* { $($(#[$about:meta])* fn $name:ident(self $(, $arg:ident: $type:ty)*) -> $out:ty;)* }) => {
        $(#[$doc])*
        pub trait Float: Sealed + Copy {
            $($(#[$about])* #[must_use] fn $name(self $(, $arg: $type)*) -> $out;)*

            /// `#[kernel]` calls this on the host, so that the import counts as used there.
            #[doc(hidden)]
            fn __wavelock_import(self) {}
        }
    };
    (@impl $float:ty { $($(#[$about:meta])* fn $name:ident(self $(, $arg:ident: $type:ty)*) -> $out:ty;)* }) => {
        impl Float for $float {$(
            #[inline(always)]
            fn $name(self $(, $arg: $type)*) -> $out {
                Math::<$float>::$name(self $(, $arg)*)
            }
        )*}
    };
}

float! {
    /// Gives `f32` and `f64` their everyday methods in a kernel, under `std`'s names.
    ///
    /// ```
    /// use wavelock::{grid::StrideMut, kernel, math::Float};
    ///
    /// #[kernel]
    /// pub fn lengths(points: &[[f32; 2]], lengths: StrideMut<'_, f32>) {
    ///     for (i, length) in lengths {
    ///         let [x, y] = points[i];
    ///         *length = x.mul_add(x, y * y).sqrt();
    ///     }
    /// }
    /// ```
    ///
    /// | methods | on a GPU | most error |
    /// |---|---|---|
    /// | `sqrt`, `mul_add`, `floor`, `ceil`, `trunc`, `round`, `round_ties_even`, `fract` | an instruction, or a few | none: the bits are the CPU's |
    /// | `div_euclid`, `rem_euclid` | a division and `libm`'s remainder | likewise |
    /// | `powi` | multiplications | a rounding for each |
    /// | `exp2` of an `f32`; on AMD also `exp`, `ln`, `log2` and `log10` | an instruction, or a few | 2 ULP, by the vendors' figures |
    /// | `log` | two of `ln` | 5 ULP |
    /// | all others | the `libm` crate | 2 ULP |
    ///
    /// A ULP is a unit in the last place. Infinities, NaNs and subnormal numbers are handled as in
    /// `std`. Some of `libm`'s functions need a stack, and its `f32` trigonometry computes in
    /// `f64`, which is slow on consumer GPUs. On NVIDIA the operator `%` is exact only for small
    /// quotients, unlike `rem_euclid`.
    ///
    /// On a CPU these are `std`'s own methods, which need no import. So in a module that has no
    /// `#[kernel]`, mark the import `#[allow(unused_imports)]`.
    pub trait Float {
        /// The square root.
        fn sqrt(self) -> Self;
        /// `self * a + b`, rounded once.
        fn mul_add(self, a: Self, b: Self) -> Self;
        /// The greatest integer that is no greater.
        fn floor(self) -> Self;
        /// The least integer that is no less.
        fn ceil(self) -> Self;
        /// The integer part.
        fn trunc(self) -> Self;
        /// The nearest integer, with ties away from zero.
        fn round(self) -> Self;
        /// The nearest integer, with ties to the even one.
        fn round_ties_even(self) -> Self;
        /// The fractional part, which has the sign of `self`.
        fn fract(self) -> Self;
        /// The quotient that goes with [`rem_euclid`](Self::rem_euclid).
        fn div_euclid(self, divisor: Self) -> Self;
        /// The remainder that is not negative.
        fn rem_euclid(self, divisor: Self) -> Self;
        /// `self` to an integer power.
        fn powi(self, n: i32) -> Self;
        /// `self` to the power `n`.
        fn powf(self, n: Self) -> Self;
        /// The cube root.
        fn cbrt(self) -> Self;
        /// The distance from the origin to `(self, y)`, without overflow on the way.
        fn hypot(self, y: Self) -> Self;
        /// `e` to the power `self`.
        fn exp(self) -> Self;
        /// 2 to the power `self`.
        fn exp2(self) -> Self;
        /// `self.exp() - 1.0`, but accurate near zero.
        fn exp_m1(self) -> Self;
        /// The natural logarithm.
        fn ln(self) -> Self;
        /// `(1.0 + self).ln()`, but accurate near zero.
        fn ln_1p(self) -> Self;
        /// The logarithm to any base.
        fn log(self, base: Self) -> Self;
        /// The logarithm to base 2.
        fn log2(self) -> Self;
        /// The logarithm to base 10.
        fn log10(self) -> Self;
        /// The sine of an angle in radians.
        fn sin(self) -> Self;
        /// The cosine.
        fn cos(self) -> Self;
        /// The sine and the cosine.
        fn sin_cos(self) -> (Self, Self);
        /// The tangent.
        fn tan(self) -> Self;
        /// The inverse sine.
        fn asin(self) -> Self;
        /// The inverse cosine.
        fn acos(self) -> Self;
        /// The inverse tangent.
        fn atan(self) -> Self;
        /// The angle of the point `(x, self)`.
        fn atan2(self, x: Self) -> Self;
        /// The hyperbolic sine.
        fn sinh(self) -> Self;
        /// The hyperbolic cosine.
        fn cosh(self) -> Self;
        /// The hyperbolic tangent.
        fn tanh(self) -> Self;
        /// The inverse hyperbolic sine.
        fn asinh(self) -> Self;
        /// The inverse hyperbolic cosine.
        fn acosh(self) -> Self;
        /// The inverse hyperbolic tangent.
        fn atanh(self) -> Self;
    }
}

/// Answers the call that `#[kernel]` makes where [`Float`] is not imported. It comes second, since
/// it takes a reference.
#[doc(hidden)]
pub trait NotImported {
    fn __wavelock_import(&self) {}
}

impl NotImported for f32 {}
