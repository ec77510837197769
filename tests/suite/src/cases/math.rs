//! `Float` is as accurate as it says, by the CPU's results.

use anyhow::Result;
use contention::{each_method, math as kernels};
use fastrand::Rng;

use crate::case::Case;
use crate::trial::{Tally, Trial};

pub(super) const CASES: &[Case] = &[
    case!(
        math_f32,
        "each method of `Float` is within its bound of the CPU's result"
    )
    .shapes(shapes![4 x 256]),
    case!(math_f64, "the same for `f64`").shapes(shapes![4 x 256]),
];

/// Numbers at which functions have special cases, or change their method.
const EDGES: [f64; 12] = [
    0.0,
    0.5,
    1.0,
    2.5,
    0.499_999_97,
    std::f64::consts::PI,
    88.8,
    140.0,
    1e-40,
    1e-310,
    f64::INFINITY,
    f64::NAN,
];

/// An edge, any bits at all, a number close to 1, or an everyday number.
fn argument(rng: &mut Rng, any: impl Fn(u64) -> f64) -> f64 {
    let magnitude = match rng.u8(..8) {
        0 => EDGES[rng.usize(..EDGES.len())],
        // Rust does not say what `hypot` and `powf` make of a signalling NaN.
        1 | 2 => match any(rng.u64(..)) {
            x if x.is_nan() => f64::NAN,
            x => x,
        },
        3 => 1.0 + (rng.f64() - 0.5) * 0.5_f64.powi(rng.i32(0..24)),
        _ => rng.f64() * 2.0_f64.powi(rng.i32(-4..8)),
    };
    if rng.u8(..3) == 0 {
        -magnitude
    } else {
        magnitude
    }
}

macro_rules! rows {
    ($($name:literal, $ulp:literal, $call:expr;)*) => { [$(($name, $ulp, $call)),*] };
}

/// The methods on `f64`, which serve as the truth for those that round.
fn precise(x: f64, y: f64) -> impl Iterator<Item = f64> {
    let rows = each_method!(rows!(x, y)).into_iter();
    rows.map(move |(name, _, value)| match name {
        // `std`'s are 2 ULP out themselves, or worse. These are correctly rounded.
        "sinh" => pxfm::f_sinh(x.abs()).copysign(x),
        "cosh" => pxfm::f_cosh(x),
        "tanh" => pxfm::f_tanh(x),
        "asinh" => pxfm::f_asinh(x),
        "acosh" => pxfm::f_acosh(x),
        "atanh" => pxfm::f_atanh(x),
        _ => value,
    })
}

macro_rules! check {
    ($($case:ident: $float:ident;)*) => {$(
        fn $case(trial: &Trial) -> Result<Tally> {
            let any = |bits| f64::from($float::from_bits(bits as _));
            let (input, buffer) =
                trial.input(|_, rng| [(); 2].map(|()| argument(rng, any) as $float))?;
            let mut results = trial.per_thread()?;
            trial.launch(kernels::$case(&buffer, &mut results))?;

            let mut tally = Tally::new(input.len() * kernels::METHODS, 0);
            for ([x, y], results) in input.into_iter().zip(results.read()?) {
                let rows = each_method!(rows!(x, y)).into_iter().zip(precise(x.into(), y.into()));
                for (((name, ulp, own), precise), got) in rows.zip(results) {
                    let wanted = if ulp == 0 { own } else { precise as $float };
                    // Floats of one sign are in the order of their bits.
                    let distance = got.to_bits().abs_diff(wanted.to_bits());
                    if distance <= ulp || got.is_nan() && wanted.is_nan() {
                        tally.actual += 1;
                    } else {
                        let detail = || format!("{name} of {x:e}, {y:e} is {got:e}, not {wanted:e}");
                        tally.detail.get_or_insert_with(detail);
                    }
                }
            }
            Ok(tally)
        }
    )*};
}

check! {
    math_f32: f32;
    math_f64: f64;
}
