//! The calling workgroup: its threads, its barrier and its LDS.

mod scan;

use crate::{
    arch::{self, KERNEL_LDS, MAX_LDS_ALIGN, MAX_LDS_BYTES},
    mailbox,
    stride::Stride,
    wave::{self, Solo},
};
pub use scan::{exclusive_scan, inclusive_scan, reduce};

/// The most threads that a workgroup can have on any supported GPU.
pub(crate) const MAX_SIZE: usize = 1024;

/// This workgroup's place in the grid, along x, y and z.
#[inline(always)]
pub fn id() -> [u32; 3] {
    arch::workgroup_id()
}

/// This workgroup's [`id`] as one number, x varying fastest.
#[inline(always)]
pub fn index() -> usize {
    let ([x, y, z], [width, height, _]) = (id(), arch::grid_dim());
    (z as usize * height as usize + y as usize) * width as usize + x as usize
}

/// The number of threads in a workgroup, along x, y and z.
#[inline(always)]
pub fn dim() -> [u32; 3] {
    arch::workgroup_dim()
}

/// The number of threads in a workgroup.
#[inline(always)]
pub fn size() -> usize {
    let [x, y, z] = dim();
    (x * y * z) as usize
}

/// The caller's place in its workgroup, along x, y and z.
#[inline(always)]
pub fn thread_id() -> [u32; 3] {
    arch::thread_id()
}

/// The caller's [`thread_id`] as one number, below [`size`], x varying fastest.
#[inline(always)]
pub fn thread_index() -> usize {
    let ([x, y, z], [width, height, _]) = (thread_id(), dim());
    ((z * height + y) * width + x) as usize
}

/// The place of the caller's wave in its workgroup.
#[inline(always)]
pub fn wave_index() -> usize {
    thread_index() / wave::size() as usize
}

/// The number of threads in the caller's wave. The last wave of a workgroup may not be full.
#[inline(always)]
pub(crate) fn lanes_in_wave() -> u32 {
    wave::size().min(size() as u32 - wave_index() as u32 * wave::size())
}

/// Whether the caller is the first thread of its workgroup.
#[inline(always)]
pub fn is_leader() -> bool {
    let [x, y, z] = thread_id();
    x | y | z == 0
}

/// Runs `f` in the first thread of the workgroup. The others get `None`; those of other waves
/// do not wait.
#[inline(always)]
pub fn leader<R>(f: impl FnOnce(&Solo) -> R) -> Option<R> {
    Solo::run_if(is_leader(), f)
}

/// The caller's share of `0..len`, when the threads of its workgroup divide it among them.
#[inline(always)]
pub fn stride(len: usize) -> Stride {
    Stride::new(thread_index(), size(), len)
}

/// Waits for every thread of the workgroup, and makes what each has written visible to the rest.
///
/// A release that one thread makes afterwards, at any scope, covers what they all wrote before.
/// If a thread of the workgroup has faulted or been stopped, nobody gets past.
///
/// # Progress
/// Every thread that has not returned must make the same call: not from inside a branch that
/// only some take, nor from a lock's closure.
#[inline(always)]
pub fn barrier() {
    if !arch::barrier() {
        mailbox::end_if_another_has();
    }
}

/// Zeroes a `T` in the workgroup's LDS, and returns it.
///
/// A [`kernel`](macro@crate::kernel) declares an `#[lds]` parameter instead, which is safe. `T`
/// may take up to 64 KiB (48 KiB on NVIDIA), and is rounded up by at most a quarter.
///
/// # Safety
/// All-zero bytes are a valid `T`, which is safe to share within a workgroup. Every thread of
/// the workgroup makes this call together, once in the kernel, and keeps the result to itself.
#[inline(always)]
pub unsafe fn lds<'a, T>() -> &'a T {
    let value = uninit_lds::<T, KERNEL_LDS>();
    for word in stride(size_of::<T>().div_ceil(4)) {
        // SAFETY: LDS variables are whole, aligned words, and each thread has its own indices.
        unsafe { value.cast::<u32>().add(word).write(0) };
    }
    barrier();
    // SAFETY: it is zeroed, and the caller vouches that this makes it valid.
    unsafe { &*value }
}

/// Room for a `T` in LDS, holding whatever was there before.
#[inline(always)]
pub(crate) fn uninit_lds<T, const ARENA: u8>() -> *mut T {
    const {
        assert!(size_of::<T>() <= MAX_LDS_BYTES, "LDS holds at most 64 KiB");
        assert!(
            align_of::<T>() <= MAX_LDS_ALIGN,
            "LDS is aligned to at most 256 bytes"
        );
    }
    // SAFETY: the size was just checked.
    unsafe { arch::lds::<T, ARENA>() }
}
