//! The calls that HIP and CUDA have in common.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;
use std::ptr;

use crate::backend::{Allocation, Dispatch, Place};
use crate::signature::Signature;
use crate::{DeviceInfo, Result};

/// A runtime's opaque name for a module, a function, a stream or an event.
#[derive(Clone, Copy)]
pub(crate) struct Handle(*mut c_void);

// SAFETY: both runtimes accept their handles from any thread, and we never dereference one.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Handle {
    /// The handle that `create` writes through its out-parameter.
    pub(crate) fn create<T>(create: impl FnOnce(*mut *mut T) -> Result<()>) -> Result<Self> {
        let mut raw = ptr::null_mut();
        create(&mut raw)?;
        Ok(Self(raw.cast()))
    }

    pub(crate) fn raw<T>(self) -> *mut T {
        self.0.cast()
    }
}

/// One vendor's runtime. Each method is a call or two; what to call, and when, is up to `Gpu`.
///
/// # Safety
///
/// The unsafe methods share one contract: each handle and address came from this driver, is of the
/// kind that the parameter's name says, and has not been given back.
pub(crate) trait Driver: Send + Sync + 'static {
    fn info(&self) -> &DeviceInfo;

    /// Makes the device current on this thread, which every other method relies on.
    fn bind(&self) -> Result<()>;

    fn allocate(&self, bytes: usize, place: Place) -> Result<Allocation>;
    /// Waits for every running kernel first, as `unload` does.
    unsafe fn free(&self, allocation: Allocation) -> Result<()>;
    unsafe fn zero(&self, address: u64, bytes: usize, stream: Handle) -> Result<()>;
    unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize, stream: Handle) -> Result<()>;
    unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize, stream: Handle) -> Result<()>;

    /// Checks and loads `code`, which was read from `path` if there is one. The caller keeps `code`
    /// alive until it unloads the module.
    fn load(&self, code: &[u8], path: Option<&Path>) -> Result<(Handle, Vec<Signature>)>;
    unsafe fn unload(&self, module: Handle) -> Result<()>;
    unsafe fn function(&self, module: Handle, name: &CStr) -> Result<Handle>;
    unsafe fn global(&self, module: Handle, name: &CStr) -> Result<Option<u64>>;
    /// How many workgroups of `threads` threads the whole device is sure to hold at once.
    unsafe fn resident_workgroups(&self, function: Handle, threads: u32) -> Result<u32>;
    /// `function` is the kernel that `dispatch` was checked against.
    unsafe fn launch(&self, function: Handle, dispatch: &Dispatch, stream: Handle) -> Result<()>;

    /// A stream that does not wait for any other.
    fn create_stream(&self) -> Result<Handle>;
    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()>;
    unsafe fn synchronize(&self, stream: Handle) -> Result<()>;

    fn create_event(&self) -> Result<Handle>;
    unsafe fn destroy_event(&self, event: Handle) -> Result<()>;
    unsafe fn record(&self, event: Handle, stream: Handle) -> Result<()>;
    unsafe fn has_happened(&self, event: Handle) -> Result<bool>;
    unsafe fn milliseconds_between(&self, start: Handle, end: Handle) -> Result<f32>;
}

/// The arguments as both runtimes take them: a pointer to each.
pub(crate) fn argument_pointers(dispatch: &Dispatch) -> Vec<*mut c_void> {
    let values = dispatch.arguments.iter();
    values.map(|value| value.as_ptr() as _).collect()
}

/// The text in a fixed-size C buffer.
pub(crate) fn text(buffer: &[c_char]) -> String {
    let bytes = buffer.iter().map(|&c| c as u8).take_while(|&b| b != 0);
    String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
}
