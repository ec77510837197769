//! Loops that are unrolled before LLVM sees them.
//!
//! The AMDGPU back end decides where a local array lives before it unrolls any loop. One that is
//! still indexed by a variable at that point goes to scratch memory, or is split into bytes.

/// How many times [`unroll!`] repeats its body.
pub(crate) const UNROLL: usize = 8;

/// `for $index in 0..UNROLL { $body }`.
macro_rules! unroll {
    ($index:ident => $body:expr) => {
        $crate::unroll::unroll!($index in 0 1 2 3 4 5 6 7 => $body)
    };
    ($index:ident in $($value:literal)* => $body:expr) => {
        $({
            let $index: usize = $value;
            $body;
        })*
    };
}

/// `for $index in 0..$len { $body }`, of which the first [`UNROLL`] rounds are unrolled.
macro_rules! each_index {
    ($index:ident < $len:expr => $body:expr) => {{
        // A closure, so that the body is compiled only as often as a constant length needs it.
        #[allow(unused_mut)]
        let mut round = core::convert::identity(
            #[inline(always)]
            |$index: usize| $body,
        );
        $crate::unroll::unroll!(index => if index < $len { round(index) });
        ($crate::unroll::UNROLL..$len).for_each(round);
    }};
}

pub(crate) use {each_index, unroll};
