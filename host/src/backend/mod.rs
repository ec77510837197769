//! The seam between the public API and what runs the kernels.

pub(crate) mod amd;
#[cfg(any(feature = "hip", feature = "cuda"))]
mod gpu;
mod sim;

use std::path::Path;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::signature::Signature;
use crate::turns::Turns;
use crate::watch::Watch;
use crate::{Backend, Code, DeviceInfo, Options, Report, Result, Shape};

/// What every allocation is aligned to. HIP and CUDA both promise this much.
pub(crate) const ALIGNMENT: usize = 256;

/// A device's memory, and its loader.
pub(crate) trait Runtime: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// What launches wait for, if the device runs only one at a time.
    fn turns(&self) -> Option<&Turns> {
        None
    }

    /// Zeroed memory. `bytes` is not 0.
    fn allocate(&self, bytes: usize, place: Place) -> Result<Allocation>;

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
}

/// Loaded code.
pub(crate) trait Program: Send + Sync {
    fn signatures(&self) -> &[Signature];

    /// The address of an exported static.
    fn global(&self, name: &str) -> Result<Option<u64>>;

    fn resident_workgroups(&self, kernel: &Signature, workgroup: Workgroup) -> Result<u32>;

    /// Runs the kernels side by side, until they end or `watch` gives up on them.
    fn run(&self, dispatches: &[Dispatch], schedule: Schedule, watch: &Watch) -> Result<Report>;
}

/// One kernel's part in a launch. Its shape and arguments have been checked against `kernel`.
pub(crate) struct Dispatch<'a> {
    pub(crate) kernel: &'a Signature,
    pub(crate) shape: Shape,
    /// Little-endian, each in as many of the first bytes as its parameter has.
    pub(crate) arguments: Vec<[u8; 8]>,
    pub(crate) cooperative: bool,
    /// The LDS of each workgroup, beyond the kernel's own variables.
    pub(crate) lds_bytes: u32,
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
}

// SAFETY: this only names memory; whoever uses the pointer answers for that.
unsafe impl Send for Allocation {}
// SAFETY: as for `Send`.
unsafe impl Sync for Allocation {}

impl Allocation {
    fn new(address: u64, host: *mut u8) -> Self {
        let host = NonNull::new(host);
        Self { address, host }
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
        Backend::Hip => Ok(Arc::new(gpu::Gpu::new(gpu::hip::Hip::open(
            options.stack()?,
        )?))),
        #[cfg(feature = "cuda")]
        Backend::Cuda => Ok(Arc::new(gpu::Gpu::new(gpu::cuda::Cuda::open(
            options.stack()?,
        )?))),
        #[cfg(not(all(feature = "hip", feature = "cuda")))]
        backend => Err(crate::Error::Unavailable {
            backend,
            reason: format!(
                "to use the GPU, turn on the cargo feature `wavelock-host/{backend}`; to simulate \
                 one instead, set WAVELOCK_BACKEND=sim"
            ),
        }),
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
