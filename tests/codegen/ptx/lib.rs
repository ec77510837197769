//! Kernels whose PTX is checked in `nvidia.rs`.

#![no_std]

use wavelock::{Mutex, grid::StrideMut, kernel, wave};

/// Acquires and releases.
#[kernel]
pub fn lock(mutex: &Mutex<u32>) {
    mutex.with(|value| *value += 1);
}

macro_rules! reductions {
    ($($name:ident: $type:ty = $f:expr;)*) => {$(
        /// Reduces each value with those of the other lanes.
        #[kernel]
        pub fn $name(values: StrideMut<'_, $type>) {
            values.for_each(|(_, value)| *value = wave::reduce(*value, $f));
        }
    )*};
}

reductions! {
    sum: u32 = |a, b| a + b;
    signed_max: i32 = |a, b| if a > b { a } else { b };
    float_sum: f32 = |a, b| a + b;
    checked_sum: u32 = |a, b| a.checked_add(b).unwrap();
}
