//! The CPU's own atomics and threads.

pub(super) use core::sync::atomic::fence;
use core::sync::atomic::{AtomicU32, AtomicU64};

pub(super) use super::std::{thread::yield_now, thread_local};

pub(super) unsafe fn atomic32<'a>(at: *mut u32) -> &'a AtomicU32 {
    // SAFETY: `Word`'s callers pass a valid, aligned word that is accessed atomically.
    unsafe { AtomicU32::from_ptr(at) }
}

pub(super) unsafe fn atomic64<'a>(at: *mut u64) -> &'a AtomicU64 {
    // SAFETY: as above.
    unsafe { AtomicU64::from_ptr(at) }
}
