//! The memory that kernels work on.

use core::cell::UnsafeCell;

use wavelock::{DeviceData, grid::StrideMut};

/// Data that threads share through ordinary loads and stores, which something else must order.
#[derive(Debug)]
#[repr(transparent)]
pub struct Plain<T>(UnsafeCell<T>);

// SAFETY: the value is reached only through a raw pointer, whose user answers for races.
unsafe impl<T: Send> Sync for Plain<T> {}

// SAFETY: it has the layout of `T`, and no safe method touches a shared one.
unsafe impl<T: DeviceData> DeviceData for Plain<T> {
    const SYSTEM_SCOPE: bool = false;
}

impl<T> Plain<T> {
    /// Wraps `value`.
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// The address of the value.
    #[inline(always)]
    pub fn get(&self) -> *mut T {
        self.0.get()
    }

    /// Unwraps the value.
    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }
}

impl Plain<u64> {
    /// # Safety
    /// No write races with this, unless the simulator is meant to find that.
    #[inline(always)]
    pub(crate) unsafe fn read(&self) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { *self.get() }
    }

    /// # Safety
    /// No access races with this, unless the simulator is meant to find that.
    #[inline(always)]
    pub(crate) unsafe fn add(&self, amount: u64) {
        // SAFETY: the caller's promise.
        unsafe { *self.get() += amount }
    }

    /// Adds 1 with a load and a store, and returns the old value.
    ///
    /// # Safety
    /// The caller has the value to itself.
    #[inline(always)]
    pub unsafe fn increment(&self) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { self.get().replace(*self.get() + 1) }
    }
}

/// Puts `value` in the calling thread's element of `results`, which has one for each thread.
#[inline(always)]
pub fn report<T>(mut results: StrideMut<'_, T>, value: T) {
    if let Some((_, mine)) = results.next() {
        *mine = value;
    }
}

/// An index below `len` that looks random, and that the host can work out too.
#[inline(always)]
pub fn scatter(thread: usize, salt: u32, len: usize) -> usize {
    let mixed = (thread as u32 ^ salt << 24).wrapping_mul(0x9e37_79b9);
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b);
    (mixed as usize * len) >> 32
}
