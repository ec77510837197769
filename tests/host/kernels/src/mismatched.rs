//! Kernels that the host and the GPU see differently, as a feature on one side would make them.

#![allow(missing_docs, unused_imports)] // Some types are named on one side only.

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::grid::StrideMut;
use wavelock::raw::{SpinLock, TicketLock};
use wavelock::scope::{Agent, System};
use wavelock::{
    Barrier, CachePadded, DeviceData, GridBarrier, Latch, LockedSlice, Mutex, OnceLock, RwLock,
    Semaphore, kernel,
};

/// Each kernel sets `ran`. The host takes its other parameters to be the first list, and the GPU
/// the second.
macro_rules! kernels {
    ($($name:ident($($host:tt)*) ($($gpu:tt)*);)*) => {$(
        #[cfg(not(any(target_arch = "amdgpu", target_arch = "nvptx64")))]
        kernels!(@one $name $($host)*);
        #[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64"))]
        kernels!(@one $name $($gpu)*);
    )*};
    (@one $name:ident $($params:tt)*) => {
        #[kernel]
        #[allow(unused_variables)]
        pub fn $name(ran: &Atomic<u32>, $($params)*) {
            ran.store(1, Relaxed);
        }
    };
}

macro_rules! structs {
    ($($name:ident $fields:tt)*) => {$(
        #[derive(DeviceData)]
        #[repr(C)]
        pub struct $name $fields
    )*};
}

structs! {
    Range { start: u32, len: u32 }
    Swapped { len: u32, start: u32 }
    Retyped { start: u32, len: f32 }
    Longer { start: u32, len: u32, step: u32 }
    Outer { id: u64, inner: [Range; 2] }
    OuterSwapped { id: u64, inner: [Swapped; 2] }
}

/// A type whose implementation knows nothing of fingerprints.
#[repr(C)]
pub struct ByHand<T>(T);

// SAFETY: it is a `T`.
unsafe impl<T: DeviceData> DeviceData for ByHand<T> {
    const SYSTEM_SCOPE: bool = false;
}

macro_rules! enums {
    ($($name:ident $variants:tt)*) => {$(
        #[derive(Clone, Copy, DeviceData)]
        #[repr(u8)]
        pub enum $name $variants
    )*};
}

enums! {
    Two { Off, On }
    Three { Off, On, Unknown }
    Renumbered { Off = 1, On = 0 }
}

#[derive(wavelock::Param)]
pub struct View<'a, T: DeviceData + Sync> {
    pub items: &'a [T],
}

kernels! {
    variant(x: &Two) (x: &Three);
    discriminant(x: &Two) (x: &Renumbered);
    flag_or_byte(x: &bool) (x: &u8);
    value(x: Three) (x: Two);
    view(x: View<'_, u32>) (x: View<'_, u64>);
    table(x: LockedSlice<'_, u32, 4>) (x: LockedSlice<'_, u32, 8>);
    lds_element(#[lds] x: &[u8]) (#[lds] x: &[u64]);
    extra_field(x: &Range) (x: &Longer);
    field_order(x: &Range) (x: &Swapped);
    field_type(x: &Range) (x: &Retyped);
    nested(x: &Outer) (x: &OuterSwapped);
    array_length(x: &[u32; 4]) (x: &[u32; 400]);
    array_shape(x: &[[u32; 2]; 3]) (x: &[[u32; 3]; 2]);
    algorithm(x: &Mutex<u64>) (x: &Mutex<u64, SpinLock>);
    lock_scope(x: &Mutex<u64>) (x: &Mutex<u64, TicketLock<System>>);
    atomic_scope(x: &Atomic<u32>) (x: &Atomic<u32, System>);
    atomic_value(x: &Atomic<u32>) (x: &Atomic<f32>);
    lock_or_data(x: &[u64; 2]) (x: &Mutex<u64>);
    locked_value(x: &RwLock<u64>) (x: &RwLock<f64>);
    once_value(x: &OnceLock<u32>) (x: &OnceLock<i32>);
    primitive(x: &Latch) (x: &Barrier);
    permits(x: &Semaphore<Agent, 1>) (x: &Semaphore<Agent, 2>);
    residency(x: &[CachePadded<Atomic<u32>>; 33]) (x: &GridBarrier);
    by_hand_size(x: &ByHand<u32>) (x: &ByHand<[u32; 2]>);
    by_hand_align(x: &ByHand<[u32; 2]>) (x: &ByHand<u64>);
    element(x: &[u8]) (x: &[u64]);
    written(x: &[u32]) (x: StrideMut<'_, u32>);
    address(x: u64) (x: &u64);
    number(x: u32) (x: f32);
    one_more() (x: &u64);
    one_fewer(x: u32) ();

    // These agree in all that matters.
    by_hand(x: &ByHand<u64>) (x: &ByHand<u64>);
    renamed(x: &Range) (y: &Range);
    tuned(x: &TicketLock<Agent, 100>) (x: &TicketLock<Agent, 900>);
}

/// An entry point that `#[kernel]` did not write.
///
/// # Safety
/// `ran` is valid.
#[cfg(any(target_arch = "amdgpu", target_arch = "nvptx64"))]
#[unsafe(no_mangle)]
pub unsafe extern "gpu-kernel" fn undeclared(ran: *const Atomic<u32>) {
    // SAFETY: the caller says so.
    unsafe { &*ran }.store(1, Relaxed);
}
