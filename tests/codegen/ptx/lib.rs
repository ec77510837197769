//! Kernels whose PTX is checked in `nvidia.rs`.

#![no_std]

use wavelock::{Mutex, grid::StrideMut, kernel, wave, workgroup};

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

/// Sums over the workgroup.
#[kernel]
pub fn workgroup_sum(values: StrideMut<'_, f32>) {
    let total = workgroup::reduce(workgroup::thread_index() as f32, |a, b| a + b);
    values.for_each(|(_, value)| *value = total);
}

/// The same with a function that can panic.
#[kernel]
pub fn workgroup_checked_sum(values: StrideMut<'_, u32>, each: u32) {
    let total = workgroup::reduce(each, |a, b| a.checked_add(b).unwrap());
    values.for_each(|(_, value)| *value = total);
}
