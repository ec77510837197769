//! The seam between the public API and what runs the kernels.

pub(crate) mod amd;
#[cfg(any(feature = "hip", feature = "cuda"))]
mod gpu;
mod sim;

use std::any::Any;
use std::ffi::c_void;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::dispatch::Dispatch;
use crate::signature::Signature;
use crate::turns::Turns;
use crate::watch::Watch;
use crate::{Backend, Code, DeviceInfo, Options, Report, Result};

/// What every allocation is aligned to. HIP and CUDA both promise this much.
pub(crate) const ALIGNMENT: usize = 256;

/// How many places in a stream can be marked at once.
pub(crate) const MARKS: usize = 4;

/// A device: its memory, its loader, and what runs kernels on it.
pub(crate) trait Runtime: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// What launches wait for, if the device runs only one at a time.
    fn turns(&self) -> Option<&Turns> {
        None
    }

    /// Zeroed memory. `bytes` is not 0.
    fn allocate(&self, bytes: usize, place: Place) -> Result<Allocation>;

    /// Lets kernels use memory that is not this runtime's own, until it is given to `free`.
    ///
    /// # Safety
    ///
    /// `bytes` bytes lie at `address` whenever they are used. `bytes` is not 0.
    unsafe fn adopt(&self, address: u64, bytes: usize) -> Result<Allocation>;

    /// Never waits for a kernel.
    ///
    /// # Safety
    ///
    /// `allocation` came from this runtime, and is not used again.
    unsafe fn free(&self, allocation: Allocation);

    /// # Safety
    ///
    /// `bytes` bytes lie within one allocation at `to`, and can be read at `from`, where some may
    /// be padding.
    unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize) -> Result<()>;

    /// # Safety
    ///
    /// `bytes` bytes lie within one allocation at `from`, and are zeroed and writable at `to`.
    unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize) -> Result<()>;

    /// # Safety
    ///
    /// `bytes` bytes lie within one allocation at `address`.
    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()>;

    /// # Safety
    ///
    /// `bytes` bytes lie within one allocation at `to` and at `from`, and do not overlap.
    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()>;

    /// Checks and loads `code`, which was read from `path` if there is one. Of a bundle it loads the
    /// part that is meant for it.
    fn load(self: Arc<Self>, code: &[u8], path: Option<&Path>) -> Result<Box<dyn Program>>;

    /// Runs kernels of its own programs side by side, until they end or `watch` gives up on them.
    fn run(&self, dispatches: &[Dispatch], schedule: Schedule, watch: &Watch) -> Result<Report>;

    /// # Safety
    ///
    /// `foreign` is as [`Device::stream_from_raw`](crate::Device::stream_from_raw) requires.
    unsafe fn stream(self: Arc<Self>, foreign: Option<*mut c_void>) -> Result<Arc<dyn RawStream>>;
}

/// Loaded code.
pub(crate) trait Program: Any + Send + Sync {
    fn signatures(&self) -> &[Signature];

    /// The address of an exported static.
    fn global(&self, name: &str) -> Result<Option<u64>>;

    /// `kernel` is a place among the signatures.
    fn resident_workgroups(&self, kernel: usize, workgroup: Workgroup) -> Result<u32>;
}

impl dyn Program {
    /// The back end's own type, for a program that is known to be on its device.
    fn downcast<P: Program>(&self) -> &P {
        let program: &dyn Any = self;
        (program.downcast_ref()).expect("a runtime is given only its own programs")
    }
}

/// Kernels that any thread can ask after.
pub(crate) trait Work: Send + Sync {
    /// Whether none is running or waiting to.
    fn is_idle(&self) -> Result<bool>;
}

/// A runtime's stream. One thread at a time calls these methods.
pub(crate) trait RawStream: Work {
    fn handle(&self) -> *mut c_void;

    /// # Safety
    ///
    /// The command's memory and program are on this device, and stay until it has ended. Its ranges
    /// lie within allocations, and do not overlap.
    unsafe fn push(&self, command: Command<'_>) -> Result<()>;

    /// Moves `mark`, which is less than [`MARKS`], behind all that is queued.
    fn mark(&self, mark: usize) -> Result<()>;

    /// Waits for all that is before `mark`, until `watch` gives up on it.
    fn wait(&self, mark: usize, watch: &Watch) -> Result<()>;

    /// To be called with the result of waiting for everything. Returns how that work has ended.
    fn conclude(&self, waited: Result<()>, watch: &Watch) -> Result<()>;
}

/// What a stream can queue. Host memory is in [`Place::Host`].
#[derive(Clone, Copy)]
pub(crate) enum Command<'a> {
    Launch {
        dispatch: &'a Dispatch<'a>,
        host_takes_part: bool,
    },
    Upload {
        to: u64,
        from: NonNull<u8>,
        bytes: usize,
    },
    Download {
        to: NonNull<u8>,
        from: u64,
        bytes: usize,
    },
    Copy {
        to: u64,
        from: u64,
        bytes: usize,
    },
    Zero {
        to: u64,
        bytes: usize,
    },
}

/// What a launch decides of the room that each of its workgroups takes.
#[derive(Clone, Copy)]
pub(crate) struct Workgroup {
    pub(crate) threads: u32,
    /// Beyond the kernel's own variables.
    pub(crate) lds_bytes: u32,
}

/// What the simulator needs to know of a launch, and a real GPU does not.
#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    /// Overrides the device's seed.
    pub(crate) seed: Option<u64>,
    /// Whether a host thread may end a kernel's wait, which then is no hang.
    pub(crate) host_takes_part: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Device,
    /// Pinned and fine-grained: host threads and running kernels see each other's writes.
    Host,
}

pub(crate) struct Allocation {
    /// Where kernels find it.
    pub(crate) address: u64,
    host: Option<NonNull<u8>>,
    #[cfg_attr(not(any(feature = "hip", feature = "cuda")), expect(dead_code))]
    bytes: usize,
    /// Whether it came from [`Runtime::adopt`].
    is_foreign: bool,
}

// SAFETY: this only names memory; whoever uses the pointer answers for that.
unsafe impl Send for Allocation {}
// SAFETY: as for `Send`.
unsafe impl Sync for Allocation {}

impl Allocation {
    fn new(address: u64, host: *mut u8, bytes: usize) -> Self {
        let host = NonNull::new(host);
        Self {
            address,
            host,
            bytes,
            is_foreign: false,
        }
    }

    fn foreign(address: u64, bytes: usize) -> Self {
        Self {
            address,
            host: None,
            bytes,
            is_foreign: true,
        }
    }

    /// Where host threads find it, if it is in [`Place::Host`].
    pub(crate) fn host(&self) -> Option<NonNull<u8>> {
        self.host
    }
}

pub(crate) fn open(options: &Options, code: Code) -> Result<Arc<dyn Runtime>> {
    match options.backend.unwrap_or_else(automatic) {
        Backend::Sim => Ok(Arc::new(sim::Sim::open(options, code)?)),
        #[cfg(feature = "hip")]
        Backend::Hip => Ok(Arc::new(gpu::Gpu::new(gpu::hip::Hip::open(options)?))),
        #[cfg(feature = "cuda")]
        Backend::Cuda => Ok(Arc::new(gpu::Gpu::new(gpu::cuda::Cuda::open(options)?))),
        #[cfg(not(all(feature = "hip", feature = "cuda")))]
        backend => Err(not_compiled(backend)),
    }
}

pub(crate) fn list(options: &Options) -> Result<Vec<DeviceInfo>> {
    match options.backend.unwrap_or_else(automatic) {
        Backend::Sim => sim::list(options),
        #[cfg(feature = "hip")]
        Backend::Hip => gpu::hip::list(),
        #[cfg(feature = "cuda")]
        Backend::Cuda => gpu::cuda::list(),
        #[cfg(not(all(feature = "hip", feature = "cuda")))]
        backend => Err(not_compiled(backend)),
    }
}

#[cfg(not(all(feature = "hip", feature = "cuda")))]
fn not_compiled(backend: Backend) -> crate::Error {
    crate::Error::Unavailable {
        backend,
        reason: format!(
            "to use the GPU, turn on the cargo feature `wavelock-host/{backend}`; to simulate one \
             instead, set WAVELOCK_BACKEND=sim"
        ),
    }
}

/// The simulator only if nothing points to an AMD GPU. One that cannot be opened is an error.
fn automatic() -> Backend {
    #[cfg(feature = "hip")]
    if gpu::hip::is_expected() {
        return Backend::Hip;
    }
    if wavelock_gfx::present().is_empty() {
        Backend::Sim
    } else {
        Backend::Hip
    }
}
