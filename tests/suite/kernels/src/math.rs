//! Every method of `Float`.

use wavelock::grid::{self, StrideMut};
use wavelock::{kernel, math::Float};

use crate::report;

/// Calls `$then` with each method: its name, the most ULP by which it may differ from the CPU's,
/// and a call of it.
#[macro_export]
macro_rules! each_method {
    ($then:ident!($x:ident, $y:ident)) => {
        $then! {
            "sqrt", 0, $x.sqrt();
            "mul_add", 0, $x.mul_add($y, -$x * $y);
            "floor", 0, $x.floor();
            "ceil", 0, $x.ceil();
            "trunc", 0, $x.trunc();
            "round", 0, $x.round();
            "round_ties_even", 0, $x.round_ties_even();
            "fract", 0, $x.fract();
            "div_euclid", 0, $x.div_euclid($y);
            "rem_euclid", 0, $x.rem_euclid($y);
            "powi", 0, $x.powi($y as i32 % 9);
            "powf", 2, $x.powf($y);
            "cbrt", 2, $x.cbrt();
            "hypot", 2, $x.hypot($y);
            "exp", 2, $x.exp();
            "exp2", 2, $x.exp2();
            "exp_m1", 2, $x.exp_m1();
            "ln", 2, $x.ln();
            "ln_1p", 2, $x.ln_1p();
            "log", 5, $x.log($y);
            "log2", 2, $x.log2();
            "log10", 2, $x.log10();
            "sin", 2, $x.sin();
            "cos", 2, $x.cos();
            "sin_cos.0", 2, $x.sin_cos().0;
            "sin_cos.1", 2, $x.sin_cos().1;
            "tan", 2, $x.tan();
            "asin", 2, $x.asin();
            "acos", 2, $x.acos();
            "atan", 2, $x.atan();
            "atan2", 2, $x.atan2($y);
            "sinh", 2, $x.sinh();
            "cosh", 2, $x.cosh();
            "tanh", 2, $x.tanh();
            "asinh", 2, $x.asinh();
            "acosh", 2, $x.acosh();
            "atanh", 2, $x.atanh();
        }
    };
}

/// The rows of [`each_method!`].
pub const METHODS: usize = 37;

macro_rules! results {
    ($($name:literal, $ulp:literal, $call:expr;)*) => { [$($call),*] };
}

/// Each thread calls every method on its pair of numbers.
#[kernel]
pub fn math_f32(input: &[[f32; 2]], results: StrideMut<'_, [f32; METHODS]>) {
    let [x, y] = input[grid::thread_index()];
    report(results, each_method!(results!(x, y)));
}

/// The same for `f64`.
#[kernel]
pub fn math_f64(input: &[[f64; 2]], results: StrideMut<'_, [f64; METHODS]>) {
    let [x, y] = input[grid::thread_index()];
    report(results, each_method!(results!(x, y)));
}
