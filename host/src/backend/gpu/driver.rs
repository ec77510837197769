//! The calls that HIP and CUDA have in common.

use std::ffi::{CString, c_char, c_void};
use std::ops::Deref;
use std::path::Path;
use std::ptr;

use crate::backend::{Allocation, Place, Workgroup};
use crate::dispatch::Dispatch;
use crate::signature::Signature;
use crate::{DeviceInfo, Error, Result};

/// A runtime's opaque name for a module, a stream or an event.
#[derive(Clone, Copy)]
pub(crate) struct Handle(*mut c_void);

// SAFETY: both runtimes accept their handles from any thread, and we never dereference one.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Handle {
    pub(crate) fn new<T>(raw: *mut T) -> Self {
        Self(raw.cast())
    }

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

/// What a runtime does with kernels that are launched at the same time.
#[derive(Clone, Copy)]
pub(crate) struct Scheduling {
    /// How many can run at once. Streams beyond these share a hardware queue, where a kernel waits
    /// for the one ahead of it.
    pub(crate) queues: usize,
    /// Whether it always keeps two kernels that need their whole grids resident from each getting a
    /// part of the GPU, and waiting for ever for the rest.
    pub(crate) orders_whole_grids: bool,
}

/// One vendor's runtime. Each method is a call or two; what to call, and when, is up to `Gpu`.
///
/// # Safety
///
/// The unsafe methods share one contract: each handle and address came from this driver, is of the
/// kind that the parameter's name says, and has not been given back.
pub(crate) trait Driver: Send + Sync + 'static {
    fn info(&self) -> &DeviceInfo;
    fn scheduling(&self) -> Scheduling;

    /// Makes the device current on this thread, which every other method relies on. Returns what to
    /// give to `restore`, unless nothing has changed for the thread's other users.
    fn bind(&self) -> Result<Option<Handle>>;
    unsafe fn restore(&self, previous: Handle) -> Result<()>;

    fn allocate(&self, bytes: usize, place: Place) -> Result<Allocation>;
    /// Waits for every running kernel first, as [`Loaded::unload`] does.
    unsafe fn free(&self, allocation: Allocation) -> Result<()>;
    unsafe fn zero(&self, address: u64, bytes: usize, stream: Handle) -> Result<()>;
    unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize, stream: Handle) -> Result<()>;
    unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize, stream: Handle) -> Result<()>;
    unsafe fn copy(&self, to: u64, from: u64, bytes: usize, stream: Handle) -> Result<()>;

    /// Checks and loads `code`, which was read from `path` if there is one. The caller keeps `code`
    /// alive until it unloads the module.
    fn load(&self, code: &[u8], path: Option<&Path>) -> Result<Box<dyn Loaded>>;

    /// A stream that does not wait for any other.
    fn create_stream(&self) -> Result<Handle>;
    /// Likewise, and it shares no hardware queue with those of `create_stream`.
    fn create_transfer_stream(&self) -> Result<Handle>;
    unsafe fn synchronize(&self, stream: Handle) -> Result<()>;
    unsafe fn is_idle(&self, stream: Handle) -> Result<bool>;
    /// Has what is queued on `stream` from now on wait for `event`, as it was last recorded.
    unsafe fn order_after(&self, stream: Handle, event: Handle) -> Result<()>;

    fn create_event(&self) -> Result<Handle>;
    /// An event that takes no time stamp, and is cheaper for that.
    fn create_mark(&self) -> Result<Handle>;
    unsafe fn record(&self, event: Handle, stream: Handle) -> Result<()>;
    unsafe fn has_happened(&self, event: Handle) -> Result<bool>;
    unsafe fn milliseconds_between(&self, start: Handle, end: Handle) -> Result<f32>;
}

/// A driver whose device is current on this thread until this is dropped. Other libraries on the
/// thread then find the device that they had chosen.
pub(crate) struct Bound<'a> {
    driver: &'a dyn Driver,
    previous: Option<Handle>,
}

impl<'a> Bound<'a> {
    pub(crate) fn new(driver: &'a dyn Driver) -> Result<Self> {
        let previous = driver.bind()?;
        Ok(Self { driver, previous })
    }
}

impl Deref for Bound<'_> {
    type Target = dyn Driver;

    fn deref(&self) -> &Self::Target {
        self.driver
    }
}

impl Drop for Bound<'_> {
    fn drop(&mut self) {
        if let Some(previous) = self.previous {
            // SAFETY: `bind` returned it. It was current a moment ago, so it is not refused.
            let _ = unsafe { self.driver.restore(previous) };
        }
    }
}

/// A module that a [`Driver`] has loaded. Its methods, too, rely on [`Driver::bind`].
pub(crate) trait Loaded: Send + Sync {
    fn signatures(&self) -> &[Signature];

    /// The address of an exported static.
    fn global(&self, name: &str) -> Result<Option<u64>>;

    /// How many such workgroups the whole device is sure to hold at once.
    fn resident_workgroups(&self, kernel: usize, workgroup: Workgroup) -> Result<u32>;

    /// # Safety
    ///
    /// `stream` came from the same driver, and `dispatch` was checked against one of `signatures`.
    unsafe fn launch(&self, dispatch: &Dispatch, stream: Handle) -> Result<()>;

    /// # Safety
    ///
    /// No method is called after this one.
    unsafe fn unload(&self) -> Result<()>;
}

pub(crate) fn no_cooperative_launch(dispatch: &Dispatch) -> Error {
    Error::Unsupported(format!(
        "`{}` needs a cooperative launch, which this GPU lacks; split the kernel at its grid \
         barriers",
        dispatch.kernel.name
    ))
}

pub(crate) fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| Error::BadCode(format!("{name:?} cannot be a symbol's name")))
}

/// The arguments as both runtimes take them: a pointer to each. They only read through it.
pub(crate) fn argument_pointers(dispatch: &Dispatch) -> *mut *mut c_void {
    dispatch.arguments.pointers.as_ptr().cast_mut().cast()
}

/// The text in a fixed-size C buffer.
pub(crate) fn text(buffer: &[c_char]) -> String {
    let bytes = buffer.iter().map(|&c| c as u8).take_while(|&b| b != 0);
    String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
}
