//! Sums over a wave or a workgroup, each of which feeds the next. `peers/cub.h` is the same with CUB.

use wavelock::{
    atomic::{Atomic, Ordering::Relaxed},
    kernel, wave, workgroup,
};

use crate::{run::place, work::hash};

/// The inputs repeat after this many threads, so that the host need not replay the whole grid.
pub const PERIOD: u32 = 1024;

/// A thread's first value.
#[inline(always)]
pub fn first(thread: u32) -> u32 {
    hash(thread % PERIOD + 1)
}

/// A thread's next value, after it was given `sum`.
#[inline(always)]
pub fn next(value: u32, sum: u32) -> u32 {
    value.wrapping_mul(0x9e37_79b9).wrapping_add(sum)
}

/// A float of so few digits that any sum of a workgroup's is exact.
#[inline(always)]
pub fn float(value: u32) -> f32 {
    f32::from_bits(value & 0x007f_c000 | 1.0_f32.to_bits())
}

/// Declares kernels whose reply is the size of a wave, above the thread's last value.
macro_rules! chains {
    ($($name:ident: |$value:ident| $sum:expr;)*) => {$(
        #[kernel]
        #[allow(dead_code)]
        fn $name(
            _cells: &[u64],
            replies: &[Atomic<u64>],
            _waits: &[u64],
            _every: u32,
            rounds: u32,
            _crowd: u32,
        ) {
            let (thread, _) = place();
            let mut $value = first(thread);
            // Unrolled, as nvcc unrolls the peers' loop.
            let mut left = rounds;
            while left >= 4 {
                $value = next($value, $sum);
                $value = next($value, $sum);
                $value = next($value, $sum);
                $value = next($value, $sum);
                left -= 4;
            }
            for _ in 0..left {
                $value = next($value, $sum);
            }
            let reply = u64::from(wave::size()) << 32 | u64::from($value);
            replies[thread as usize].store(reply, Relaxed);
        }
    )*};
}

chains! {
    our_wave_reduce: |x| wave::reduce(x, u32::wrapping_add);
    our_wave_reduce_f32: |x| wave::reduce(float(x), |a, b| a + b).to_bits();
    our_wave_scan: |x| wave::inclusive_scan(x, u32::wrapping_add);
    our_workgroup_reduce: |x| workgroup::reduce(x, u32::wrapping_add);
    our_workgroup_reduce_f32: |x| workgroup::reduce(float(x), |a, b| a + b).to_bits();
    our_workgroup_scan: |x| workgroup::exclusive_scan(x, 0, u32::wrapping_add);
}
