//! Kernels that make a call once and four times, and twins that do the same work with no lock.
//! `cargo xtask size` subtracts their sizes. They are never launched.

#![no_std]

use wavelock::{
    Mutex,
    atomic::{Atomic, Ordering::Relaxed},
    kernel, workgroup,
};

/// Each call has its own `SHIFT`, as the calls in a program have their own sections.
#[inline(always)]
fn section<const SHIFT: u32>(value: &mut u64, request: u64) -> u64 {
    let before = *value;
    *value = ((before >> SHIFT) ^ request).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    before
}

/// Declares kernels that evaluate `$call` once and four times. Each reply picks the next two cells.
macro_rules! calls {
    ($once:ident, $four_times:ident: $($rest:tt)*) => {
        calls!($once[7] $($rest)*);
        calls!($four_times[7, 9, 11, 13] $($rest)*);
    };
    ($name:ident[$($shift:literal),*] $cell:ty, |$a:ident, $b:pat_param, $x:ident, $section:ident| $call:expr) => {
        #[kernel]
        #[allow(dead_code)]
        fn $name(cells: &[$cell; 256], reply: &Atomic<u64>) {
            let mut $x = u64::from(workgroup::thread_id()[0]);
            $(
                let ($a, $b) = (&cells[$x as u8 as usize], &cells[($x >> 8) as u8 as usize]);
                let $section = section::<$shift>;
                $x = $call;
            )*
            reply.store($x, Relaxed);
        }
    };
}

/// Laid out as a `Mutex<u64>`.
type Bare = [Atomic<u64>; 2];

#[inline(always)]
fn bare(cell: &Bare, section: impl FnOnce(&mut u64) -> u64) -> u64 {
    // SAFETY: it would race, but no kernel of this crate is launched.
    section(unsafe { &mut *cell[1].as_ptr() })
}

calls! { bare_1, bare_4: Bare, |a, _, x, f| bare(a, |a| f(a, x)) }
calls! { with_1, with_4: Mutex<u64>, |a, _, x, f| a.with(|a| f(a, x)) }
calls! { combine_1, combine_4: Mutex<u64>, |a, _, x, f| a.combine(x, f) }
calls! { bare_both_1, bare_both_4: Bare, |a, b, x, f| bare(a, |a| bare(b, |b| f(b, f(a, x)))) }
calls! {
    with_both_1, with_both_4: Mutex<u64>,
    |a, b, x, f| a.with_both(b, |a, b| f(b, f(a, x))).unwrap_or(0)
}
