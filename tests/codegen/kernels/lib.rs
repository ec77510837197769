//! One kernel for each atomic operation, named `SCOPE.TYPE.OPERATION.ORDERING`.
//!
//! Their disassembly is read, and they are never launched.

#![no_std]
#![cfg(target_arch = "amdgpu")]

use wavelock::atomic::{Atomic, Ordering, fence};
use wavelock::{scope, wave};

/// Gives `operation` something to order: plain accesses are in flight before it, and more follow.
///
/// They are narrower than any atomic, which tells them apart in the listing. Their address comes from an
/// integer, so they might reach LDS as well as global memory, and occupy every counter that a fence waits for.
#[inline(always)]
unsafe fn between_plain_accesses(plain: usize, operation: impl FnOnce()) {
    let at = |offset: usize| {
        core::ptr::with_exposed_provenance_mut::<u8>(plain + offset * wave::lane() as usize)
    };
    // SAFETY: the kernels are never launched.
    unsafe {
        let before = *at(1);
        *at(2) = 1;
        operation();
        *at(3) = before ^ *at(4);
    }
}

macro_rules! kernels {
    ($scope:ident $type:ident $name:ident [$($order:ident)*] $operation:expr) => {$(
        const _: () = {
            #[unsafe(export_name = concat!(
                stringify!($scope), ".", stringify!($type), ".", stringify!($name), ".", stringify!($order)
            ))]
            unsafe extern "gpu-kernel" fn kernel(words: *mut $type, a: $type, b: $type, plain: usize, out: *mut $type) {
                let operation: fn(&Atomic<$type, scope::$scope>, $type, $type, Ordering) -> $type = $operation;
                // A word for each lane, or LLVM would merge the lanes' updates into one.
                let lane = wave::lane() as usize;
                let mut old = a;
                // SAFETY: the kernels are never launched.
                unsafe {
                    let atomic = Atomic::from_ptr(words.add(lane));
                    between_plain_accesses(plain, || old = operation(atomic, a, b, Ordering::$order));
                    *core::ptr::with_exposed_provenance_mut(out.addr() + lane) = old;
                }
            }
        };
    )*};
}

macro_rules! updates {
    ($scope:ident $type:ident $($name:ident $operation:expr;)*) => {$(
        kernels!($scope $type $name [Relaxed Acquire Release AcqRel SeqCst] $operation);
    )*};
}

macro_rules! numbers {
    ($scope:ident: $($type:ident)*) => {$(
        kernels!($scope $type load [Relaxed Acquire SeqCst] |x, _, _, order| x.load(order));
        kernels!($scope $type store [Relaxed Release SeqCst] |x, a, b, order| {
            x.store(a, order);
            b
        });
        updates! { $scope $type
            swap |x, a, _, order| x.swap(a, order);
            compare_exchange |x, a, b, order| x.compare_exchange(a, b, order, Ordering::Relaxed).unwrap_or_else(|old| old);
            compare_exchange_weak |x, a, b, order| x.compare_exchange_weak(a, b, order, Ordering::Relaxed).unwrap_or_else(|old| old);
            add |x, a, _, order| x.fetch_add(a, order);
            sub |x, a, _, order| x.fetch_sub(a, order);
            max |x, a, _, order| x.fetch_max(a, order);
            min |x, a, _, order| x.fetch_min(a, order);
        }
    )*};
}

macro_rules! integers {
    ($scope:ident: $($type:ident)*) => {$(
        numbers!($scope: $type);
        updates! { $scope $type
            and |x, a, _, order| x.fetch_and(a, order);
            or |x, a, _, order| x.fetch_or(a, order);
            xor |x, a, _, order| x.fetch_xor(a, order);
        }
    )*};
}

macro_rules! scopes {
    ($($scope:ident)*) => {$(
        integers!($scope: u32 i32 u64 i64 usize isize);
        numbers!($scope: f32 f64);
        kernels!($scope u32 fence [Acquire Release AcqRel SeqCst] |_, a, _, order| {
            fence::<scope::$scope>(order);
            a
        });
    )*};
}

scopes!(Thread Wave Workgroup Agent System);
