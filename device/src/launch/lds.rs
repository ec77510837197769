//! The parameters that are marked `#[lds]`.
//!
//! An entry point takes all their addresses, then zeroes them all, and then has one barrier. On
//! NVIDIA, LLVM knows that an address is in LDS only if it was taken before the first branch.

use core::cell::UnsafeCell;

use super::{Arguments, Call, Kinds, Param, ParamLayout};
use crate::{
    DeviceData, LockTable, LockedSlice, SharedSlice, Tile,
    arch::{self, HEADER_LDS, KERNEL_LDS, MAX_LDS_ALIGN},
    atomic::Atomic,
    raw::RawLock,
    scope::Workgroup,
    workgroup,
};

/// The LDS whose size is fixed: a tuple of values, and a tuple of the slices' headers.
///
/// The headers have a variable of their own, so that they do not push a tile of a round size into
/// the next size of variable.
pub struct FixedLds<V, H>(*mut V, *mut H);

impl<V, H> FixedLds<V, H> {
    #[inline(always)]
    pub fn find() -> Self {
        Self(
            workgroup::uninit_lds::<V, KERNEL_LDS>(),
            workgroup::uninit_lds::<H, HEADER_LDS>(),
        )
    }

    /// Zeroes both, and waits for the workgroup.
    ///
    /// # Safety
    /// Zeros are valid for both. Every thread makes this call together, once in the kernel.
    #[inline(always)]
    pub unsafe fn zero(&self) -> (&V, &H) {
        // SAFETY: LDS variables are whole, aligned words.
        unsafe {
            zero(self.0.cast(), size_of::<V>());
            zero(self.1.cast(), size_of::<H>());
            workgroup::barrier();
            (&*self.0, &*self.1)
        }
    }
}

/// Checks the type of an `#[lds]` parameter.
#[inline(always)]
pub fn lds_value<T: DeviceData>(value: &T) -> &T {
    value
}

/// A kind of slice that can be in LDS.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an `#[lds]` parameter",
    note = "one is `&T`, `&[T]`, `Tile<T>`, `SharedSlice<T>` or `LockedSlice<T, N>`, where `T: DeviceData`"
)]
pub trait LdsSlice {
    type Element: DeviceData;
    /// What else it keeps in LDS.
    type Header: DeviceData;
    /// `Self`, with no reference in it outliving the kernel.
    type Local<'a>;

    /// # Safety
    /// Both are zeroed LDS, for which each thread of the workgroup makes this call once.
    unsafe fn new<'a>(
        header: &'a Self::Header,
        elements: SharedSlice<'a, Self::Element>,
    ) -> Self::Local<'a>;
}

impl<T: DeviceData> LdsSlice for &[T] {
    type Element = T;
    type Header = ();
    type Local<'a> = &'a [T];

    #[inline(always)]
    unsafe fn new<'a>((): &(), elements: SharedSlice<'a, T>) -> &'a [T] {
        // SAFETY: every thread only shares them, which `DeviceData` allows within a workgroup.
        unsafe { elements.slice(0..elements.len()) }
    }
}

impl<T: DeviceData> LdsSlice for SharedSlice<'_, T> {
    type Element = T;
    type Header = ();
    type Local<'a> = SharedSlice<'a, T>;

    #[inline(always)]
    unsafe fn new<'a>((): &(), elements: SharedSlice<'a, T>) -> SharedSlice<'a, T> {
        elements
    }
}

impl<T: DeviceData> LdsSlice for Tile<'_, T> {
    type Element = T;
    type Header = Atomic<u32, Workgroup>;
    type Local<'a> = Tile<'a, T>;

    #[inline(always)]
    unsafe fn new<'a>(arrivals: &'a Self::Header, elements: SharedSlice<'a, T>) -> Tile<'a, T> {
        // SAFETY: the caller's promise.
        unsafe { Tile::from_parts(arrivals, elements) }
    }
}

impl<T: DeviceData, const N: usize, R: RawLock + DeviceData> LdsSlice for LockedSlice<'_, T, N, R> {
    type Element = T;
    type Header = LockTable<N, R>;
    type Local<'a> = LockedSlice<'a, T, N, R>;

    #[inline(always)]
    unsafe fn new<'a>(table: &'a Self::Header, elements: SharedSlice<'a, T>) -> Self::Local<'a> {
        // SAFETY: every thread has the same two.
        unsafe { LockedSlice::from_parts(table, elements) }
    }
}

/// The elements of a slice with `#[lds(len = N)]`.
///
/// # Safety
/// Nothing but `SharedSlice`s reaches the array.
#[inline(always)]
pub unsafe fn lds_elements<T, const N: usize>(array: &UnsafeCell<[T; N]>) -> SharedSlice<'_, T> {
    // SAFETY: the caller's promise.
    unsafe { SharedSlice::from_raw_parts(array.get().cast(), N) }
}

/// The elements of a slice whose length the host passes.
pub struct LaunchLds<'a, T>(SharedSlice<'a, T>);

impl<'a, T> LaunchLds<'a, T> {
    /// # Safety
    /// Every thread makes this call once, and uses the result only after a barrier.
    #[inline(always)]
    pub unsafe fn zero(self) -> SharedSlice<'a, T> {
        // SAFETY: `reserve_lds` set whole words aside.
        unsafe { zero(self.0.start.cast(), self.0.len() * size_of::<T>()) };
        self.0
    }
}

// SAFETY: the host gives each such slice a range of its own in the launch's LDS.
unsafe impl<T: DeviceData> Param for LaunchLds<'_, T> {
    type Host<'a> = usize;
    type Local<'a> = LaunchLds<'a, T>;
    const KINDS: Kinds = Kinds::number::<usize>().then(Kinds::number::<usize>());
    const PARAM_LAYOUT: ParamLayout = {
        let is_aligned = align_of::<T>() <= MAX_LDS_ALIGN;
        assert!(is_aligned, "LDS is aligned to at most 256 bytes");
        ParamLayout::data::<T>(ParamLayout::LDS)
    };

    fn push(len: usize, call: &mut Call<'_>) {
        let offset = call.reserve_lds(len.saturating_mul(size_of::<T>()), align_of::<T>());
        usize::push(offset, call);
        usize::push(len, call);
    }

    #[inline(always)]
    unsafe fn decode<'a>(arguments: &mut Arguments<'a>) -> LaunchLds<'a, T> {
        // SAFETY: `reserve_lds` set that many aside, aligned for `T`.
        unsafe {
            let (offset, len) = (arguments.take(), arguments.take::<usize>());
            let start = arch::launch_lds().add(offset);
            LaunchLds(SharedSlice::from_raw_parts(start.cast(), len))
        }
    }
}

/// # Safety
/// The words that cover `bytes` are the workgroup's, and nobody uses them before its next barrier.
#[inline(always)]
unsafe fn zero(start: *mut u32, bytes: usize) {
    for word in workgroup::stride(bytes.div_ceil(4)) {
        // SAFETY: each thread has its own indices.
        unsafe { start.add(word).write(0) };
    }
}
