//! AMD's HIP runtime.

mod api;
mod device;
mod module;
mod residency;

use std::env;
use std::ffi::{c_int, c_uint};
use std::path::Path;
use std::ptr::{self, null_mut};
use std::sync::Arc;

use self::api::hip;
use self::device::Device;
pub(crate) use self::device::{is_expected, list};
use self::module::HipModule;
use super::driver::{Bound, Driver, Handle, Loaded, Scheduling};
use crate::backend::{Allocation, Place};
use crate::{Backend, DeviceInfo, Error, Options, Result};

/// `hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent`: for every GPU, and
/// fine-grained whatever `HIP_HOST_COHERENT` says.
const FINE_GRAINED: c_uint = 0x1 | 0x2 | 0x4000_0000;
/// `hipStreamNonBlocking`.
const NON_BLOCKING: c_uint = 0x1;
/// `hipEventDisableTiming`.
const DISABLE_TIMING: c_uint = 0x2;
/// The greatest priority of a stream, in every release.
const HIGH_PRIORITY: c_int = -1;
/// The runtime's default for `GPU_MAX_HW_QUEUES`.
const HARDWARE_QUEUES: usize = 4;

pub(crate) struct Hip {
    device: Arc<Device>,
    hardware_queues: usize,
}

impl Hip {
    pub(crate) fn open(options: &Options) -> Result<Self> {
        let stack_bytes = options.stack()?;
        let index = options.gpu_among(device::count()?, Backend::Hip)?;
        let queues = env::var("GPU_MAX_HW_QUEUES").ok();
        let queues = queues.and_then(|text| text.trim().parse().ok());
        let hip = Self {
            device: Arc::new(Device::new(index)?),
            hardware_queues: queues.filter(|&count| count > 0).unwrap_or(HARDWARE_QUEUES),
        };
        hip.device
            .check_stack(stack_bytes)
            .map_err(Error::BadSetting)?;
        Bound::new(&hip).and_then(|_bound| device::raise_stack(stack_bytes))?;
        Ok(hip)
    }
}

impl Driver for Hip {
    fn info(&self) -> &DeviceInfo {
        &self.device.info
    }

    fn scheduling(&self) -> Scheduling {
        Scheduling {
            queues: self.hardware_queues,
            orders_whole_grids: false,
        }
    }

    fn bind(&self) -> Result<Option<Handle>> {
        let (mut previous, index) = (0, self.device.info.index as c_int);
        // SAFETY: the call writes one integer.
        unsafe { hip!(hipGetDevice(&mut previous)) }?;
        if previous == index {
            return Ok(None);
        }
        // SAFETY: the call takes no pointer.
        unsafe { hip!(hipSetDevice(index)) }?;
        let previous = ptr::without_provenance_mut::<u8>(previous as usize);
        Ok(Some(Handle::new(previous)))
    }

    unsafe fn restore(&self, previous: Handle) -> Result<()> {
        // SAFETY: the call takes no pointer.
        unsafe { hip!(hipSetDevice(previous.raw::<u8>().addr() as c_int)) }
    }

    fn allocate(&self, bytes: usize, place: Place) -> Result<Allocation> {
        let (mut device, mut host) = (null_mut(), null_mut());
        // SAFETY: each call writes one pointer; `host` is the mapped memory just allocated.
        unsafe {
            match place {
                Place::Device => hip!(hipMalloc(&mut device, bytes))?,
                Place::Host => {
                    hip!(hipHostMalloc(&mut host, bytes, FINE_GRAINED))?;
                    hip!(hipHostGetDevicePointer(&mut device, host, 0))?;
                }
            }
        }
        Ok(Allocation::new(device as u64, host.cast(), bytes))
    }

    unsafe fn free(&self, allocation: Allocation) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe {
            match allocation.host() {
                Some(host) => hip!(hipHostFree(host.as_ptr().cast())),
                None => hip!(hipFree(allocation.address as _)),
            }
        }
    }

    unsafe fn zero(&self, address: u64, bytes: usize, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { hip!(hipMemsetAsync(address as _, 0, bytes, stream.raw())) }
    }

    unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract; the source is only read, though C declares it mutable.
        unsafe { hip!(hipMemcpyHtoDAsync(to as _, from as _, bytes, stream.raw())) }
    }

    unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe {
            hip!(hipMemcpyDtoHAsync(
                to.cast(),
                from as _,
                bytes,
                stream.raw()
            ))
        }
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { hip!(hipMemcpyDtoDAsync(to as _, from as _, bytes, stream.raw())) }
    }

    fn load(&self, code: &[u8], path: Option<&Path>) -> Result<Box<dyn Loaded>> {
        Ok(Box::new(HipModule::load(&self.device, code, path)?))
    }

    fn create_stream(&self) -> Result<Handle> {
        // SAFETY: the call writes one handle.
        Handle::create(|out| unsafe { hip!(hipStreamCreateWithFlags(out, NON_BLOCKING)) })
    }

    /// Each priority has hardware queues of its own.
    fn create_transfer_stream(&self) -> Result<Handle> {
        // SAFETY: the call writes one handle.
        Handle::create(|out| unsafe {
            hip!(hipStreamCreateWithPriority(
                out,
                NON_BLOCKING,
                HIGH_PRIORITY
            ))
        })
    }

    unsafe fn synchronize(&self, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { hip!(hipStreamSynchronize(stream.raw())) }
    }

    unsafe fn is_idle(&self, stream: Handle) -> Result<bool> {
        // SAFETY: the trait's contract.
        api::is_ready("hipStreamQuery", unsafe {
            api::hipStreamQuery(stream.raw())
        })
    }

    unsafe fn order_after(&self, stream: Handle, event: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { hip!(hipStreamWaitEvent(stream.raw(), event.raw(), 0)) }
    }

    fn create_mark(&self) -> Result<Handle> {
        // SAFETY: the call writes one handle.
        Handle::create(|out| unsafe { hip!(hipEventCreateWithFlags(out, DISABLE_TIMING)) })
    }

    fn create_event(&self) -> Result<Handle> {
        // SAFETY: the call writes one handle.
        Handle::create(|out| unsafe { hip!(hipEventCreate(out)) })
    }

    unsafe fn record(&self, event: Handle, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { hip!(hipEventRecord(event.raw(), stream.raw())) }
    }

    unsafe fn has_happened(&self, event: Handle) -> Result<bool> {
        // SAFETY: the trait's contract.
        api::is_ready("hipEventQuery", unsafe { api::hipEventQuery(event.raw()) })
    }

    unsafe fn milliseconds_between(&self, start: Handle, end: Handle) -> Result<f32> {
        let mut elapsed = 0.0;
        // SAFETY: the trait's contract.
        unsafe { hip!(hipEventElapsedTime(&mut elapsed, start.raw(), end.raw())) }?;
        Ok(elapsed)
    }
}
