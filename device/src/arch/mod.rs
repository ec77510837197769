//! The seam between the algorithms and the machine.
//!
//! Each architecture exports the same items, and no other module names an architecture.
//!
//! | items | meaning |
//! |---|---|
//! | [`Word`] for `u32` and `u64`, `fence` | scoped atomics |
//! | `wave_size`, `lane`, `active`, `rank` | the calling lane and its siblings |
//! | `ballot`, `sync`, `read_lane`, `read_number`, `shuffle`, `sleep` | wave collectives, on a `Mask` of lanes |
//! | [`scan`] | what reductions and scans are made of |
//! | `Math` | the functions of `f32` and `f64` |
//! | `thread_id`, `workgroup_id`, `workgroup_dim`, `grid_dim`, `launch_id` | the launch |
//! | `barrier`, `lds`, `launch_lds`, `write_lds`, `is_private`, `is_global` | the workgroup, and the kinds of memory |
//! | `clock_ns`, `end_wave`, `abort` | time and failure |
//! | `freeze`, `limit_registers` | requests to the compiler |
//! | `IS_GPU`, `LOCK_STEP`, `LANES_END_ALONE`, `CONSTANT_MASK`, `SLOW_LINE_UPDATES` | what differs enough for the algorithms to ask |
//!
//! A wave collective takes the mask of the lanes that call it. AMD's lanes run in lock step and
//! ignore it; NVIDIA's are scheduled one by one and meet by it.

use core::{
    mem::{ManuallyDrop, MaybeUninit},
    sync::atomic::Ordering,
};

#[allow(dead_code)] // Each architecture needs only part of it.
mod ops;
pub(crate) use ops::{HEADER_LDS, Level, Op, SCAN_LDS};
pub(crate) use ops::{KERNEL_LDS, LIBRARY_LDS, MAX_LDS_ALIGN, MAX_LDS_BYTES, load_part};

#[cfg_attr(target_arch = "amdgpu", path = "amdgpu.rs")]
#[cfg_attr(target_arch = "nvptx64", path = "nvptx/mod.rs")]
#[cfg_attr(
    not(any(target_arch = "amdgpu", target_arch = "nvptx64")),
    path = "cpu/mod.rs"
)]
mod machine;
pub(crate) use machine::*;

#[cfg(loom)]
pub use machine::memory::model;

#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64"))]
mod math;
#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64"))]
pub(crate) use math::Math;

#[cfg(not(target_arch = "nvptx64"))]
pub(crate) mod scan;

/// Four bytes of any value, padding included, on their way between lanes.
pub(crate) type Chunk = MaybeUninit<u32>;

/// Rounds the size of `T` up to whole chunks.
#[repr(C)]
pub(crate) union Padded<T> {
    value: ManuallyDrop<T>,
    _chunk: Chunk,
}

/// Copies `*value` through `f`, a register at a time and in order. The result must be a valid `T`.
#[inline(always)]
pub(crate) unsafe fn map_chunks<T>(value: *const T, mut f: impl FnMut(Chunk) -> Chunk) -> T {
    let mut copy = MaybeUninit::<Padded<T>>::uninit();
    let chunks = copy.as_mut_ptr().cast::<Chunk>();
    // SAFETY: `copy` has room and alignment for both a `T` and these chunks, which may hold any
    // bytes.
    unsafe {
        chunks.cast::<T>().copy_from_nonoverlapping(value, 1);
        for index in 0..size_of::<T>().div_ceil(size_of::<Chunk>()) {
            *chunks.add(index) = f(*chunks.add(index));
        }
        ManuallyDrop::into_inner(copy.assume_init().value)
    }
}

/// The atomic instructions of one width.
///
/// Every method needs `at` to be valid and aligned, and `order` to be legal for the access.
#[allow(clippy::missing_safety_doc)]
pub trait Word: Copy + Eq {
    unsafe fn load(at: *mut Self, level: Level, order: Ordering) -> Self;
    unsafe fn store(at: *mut Self, new: Self, level: Level, order: Ordering);
    /// Returns the old value.
    unsafe fn update(at: *mut Self, op: Op, new: Self, level: Level, order: Ordering) -> Self;
    /// Returns the old value. A failure is ordered as the read of a success would be.
    unsafe fn exchange(
        at: *mut Self,
        expected: Self,
        new: Self,
        level: Level,
        order: Ordering,
    ) -> Self;
}

/// Keeps the first group of items on a GPU and the second on a CPU.
#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __gpu_or_cpu {
    ({ $($gpu:tt)* } { $($cpu:tt)* }) => { $($gpu)* };
}

#[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64")))]
#[doc(hidden)]
#[macro_export]
macro_rules! __gpu_or_cpu {
    ({ $($gpu:tt)* } { $($cpu:tt)* }) => { $($cpu)* };
}

/// Declares a kernel's entry point, sparing the user's crate a `#![feature]`.
#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64"))]
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(abi_gpu_kernel)]
macro_rules! __entry_point {
    ($(#[$attribute:meta])* $visibility:vis fn $($rest:tt)*) => {
        $(#[$attribute])* $visibility unsafe extern "gpu-kernel" fn $($rest)*
    };
}
