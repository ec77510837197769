//! What each arithmetic instruction means for one lane.
//!
//! A meaning is an ordinary closure. Its parameter and result types tell the decoder how many
//! operands the instruction has and how wide they are, so `op(|a: u32, b: u32| a & b)` is all that
//! needs saying. The scalar and the vector unit share these meanings.

mod convert;
mod division;
mod float;
mod integer;
mod scalar;
mod value;

pub(super) use float::{mixed_fma, output_modifier};
pub(super) use integer::{bitop3, dot};
pub(super) use scalar::scalar;
pub(super) use value::{Float, Half, Type};
use value::{Int, Value};

/// Maps the bits of up to four sources to the bits of the result, and a flag.
pub(super) type Eval = Box<dyn Fn(u64, u64, u64, u64) -> (u64, bool) + Send + Sync>;

/// A meaning and its signature.
pub(super) struct Op {
    pub(super) sources: &'static [Type],
    pub(super) result: Option<Type>,
    /// Whether it gives a flag: a carry or a comparison, bound for SCC or a lane mask.
    pub(super) sets_flag: bool,
    pub(super) eval: Eval,
}

impl Op {
    /// Passes the number and the bits of each source through `change` beforehand.
    pub(super) fn map_sources(
        self,
        change: impl Fn(usize, u64) -> u64 + Send + Sync + 'static,
    ) -> Self {
        let inner = self.eval;
        let eval = Box::new(move |a, b, c, d| inner(change(0, a), change(1, b), change(2, c), d));
        Self { eval, ..self }
    }

    /// Passes the bits of the result through `change` afterwards.
    fn map_result(self, change: impl Fn(u64) -> u64 + Send + Sync + 'static) -> Self {
        let inner = self.eval;
        let eval = Box::new(move |a, b, c, d| {
            let (result, flag) = inner(a, b, c, d);
            (change(result), flag)
        });
        Self { eval, ..self }
    }
}

/// The meaning of `name`, a mnemonic without its unit and encoding: `add_f32` for `v_add_f32_e64`.
/// Integer sums and products stop at the limits of their type if `saturate` is set.
pub(super) fn lookup(name: &str, saturate: bool) -> Option<Op> {
    let of_any_type = || {
        let (stem, suffix) = name.rsplit_once('_')?;
        match suffix {
            "u16" | "b16" => integer::family::<u16>(stem, saturate),
            "i16" => integer::family::<i16>(stem, saturate),
            "u32" | "b32" => integer::family::<u32>(stem, saturate),
            "i32" => integer::family::<i32>(stem, saturate),
            "u64" | "b64" => integer::family::<u64>(stem, saturate),
            "i64" => integer::family::<i64>(stem, saturate),
            "f16" => float::family::<Half>(stem),
            "f32" => float::family::<f32>(stem),
            "f64" => float::family::<f64>(stem),
            _ => None,
        }
    };
    integer::single(name, saturate)
        .or_else(|| convert::single(name))
        .or_else(of_any_type)
}

/// A comparison, from the end of a mnemonic such as `cmp_ge`.
fn compare<T: Value + PartialOrd>(stem: &str) -> Option<Op> {
    const LESS: u8 = 1;
    const EQUAL: u8 = 2;
    const GREATER: u8 = 4;
    const UNORDERED: u8 = 8;
    fn outcomes(predicate: &str) -> Option<u8> {
        Some(match predicate {
            "f" => 0,
            "lt" => LESS,
            "eq" => EQUAL,
            "le" => LESS | EQUAL,
            "gt" => GREATER,
            "lg" | "ne" => LESS | GREATER,
            "ge" => GREATER | EQUAL,
            "o" => !UNORDERED,
            "u" => UNORDERED,
            "t" | "tru" => !0,
            negated => !outcomes(negated.strip_prefix('n')?)?,
        })
    }
    let accepted = outcomes(stem.strip_prefix("cmp_")?)?;
    Some(op(move |a: T, b: T| {
        let outcome = a
            .partial_cmp(&b)
            .map_or(UNORDERED, |order| 1 << (order as i8 + 1));
        accepted & outcome != 0
    }))
}

fn op<Sources>(meaning: impl Meaning<Sources>) -> Op {
    meaning.into_op()
}

/// What a meaning may return: a value, a flag, or both.
trait Outcome {
    const RESULT: Option<Type>;
    const SETS_FLAG: bool;
    fn split(self) -> (u64, bool);
}

impl<T: Value> Outcome for T {
    const RESULT: Option<Type> = if Self::SETS_FLAG { None } else { Some(T::TYPE) };
    const SETS_FLAG: bool = matches!(T::TYPE, Type::Flag);
    fn split(self) -> (u64, bool) {
        let bits = self.encode();
        (bits, bits != 0)
    }
}

impl<T: Value> Outcome for (T, bool) {
    const RESULT: Option<Type> = Some(T::TYPE);
    const SETS_FLAG: bool = true;
    fn split(self) -> (u64, bool) {
        (self.0.encode(), self.1)
    }
}

trait Meaning<Sources> {
    fn into_op(self) -> Op;
}

macro_rules! meaning_of_arity {
    ($($source:ident: $Type:ident),+ $(; $($unused:tt),+)?) => {
        impl<F, R: Outcome, $($Type: Value),+> Meaning<($($Type,)+)> for F
        where
            F: Fn($($Type),+) -> R + Send + Sync + 'static,
        {
            fn into_op(self) -> Op {
                Op {
                    sources: const { &[$($Type::TYPE),+] },
                    result: R::RESULT,
                    sets_flag: R::SETS_FLAG,
                    eval: Box::new(move |$($source),+ $($(, $unused)+)?| {
                        self($($Type::decode($source)),+).split()
                    }),
                }
            }
        }
    };
}

meaning_of_arity!(a: A; _, _, _);
meaning_of_arity!(a: A, b: B; _, _);
meaning_of_arity!(a: A, b: B, c: C; _);
meaning_of_arity!(a: A, b: B, c: C, d: D);
