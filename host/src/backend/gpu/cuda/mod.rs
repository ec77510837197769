//! NVIDIA's driver, which is looked for at run time.

mod api;
mod module;
mod ptx;

use std::ffi::c_int;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::Mutex;

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUlimit::CU_LIMIT_STACK_SIZE;
use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CUstream_flags, is_culib_present};

use self::api::cuda;
use self::module::CudaModule;
use super::driver::{Driver, Handle, Loaded, Scheduling, text};
use crate::backend::{Allocation, Place};
use crate::{Backend, DeviceInfo, Error, Result, lock};

/// CUDA 12.4 is the first that lists a module's kernels and their parameters.
const OLDEST_DRIVER: c_int = 12_040;

pub(crate) struct Cuda {
    info: DeviceInfo,
    /// The primary context, which is never released: a hung kernel would make that block, and
    /// creating it again takes the better part of a second.
    context: Handle,
    launches_cooperatively: bool,
    stack_bytes: u32,
}

impl Cuda {
    /// Opens the first of the GPUs that `CUDA_VISIBLE_DEVICES` leaves visible.
    pub(crate) fn open(stack_bytes: u32) -> Result<Self> {
        let unavailable = |cause: String| Error::Unavailable {
            backend: Backend::Cuda,
            reason: format!("{cause}; check `nvidia-smi`, or set WAVELOCK_BACKEND=sim"),
        };
        let (mut version, mut device, mut name) = (0, 0, [0; 256]);
        // SAFETY: the driver's library is fit to load, and each call writes only to the variable
        // that it is given, within the length that it is told.
        unsafe {
            // A missing library or symbol would be a panic, so rule both out first.
            if !is_culib_present() {
                return Err(unavailable("libcuda is not installed".into()));
            }
            cuda!(cuDriverGetVersion(&mut version))?;
            if version < OLDEST_DRIVER {
                return Err(unavailable("the driver is older than CUDA 12.4".into()));
            }
            cuda!(cuInit(0))
                .and_then(|()| cuda!(cuDeviceGet(&mut device, 0)))
                .map_err(|error| unavailable(format!("the driver finds no GPU ({error})")))?;
            cuda!(cuDeviceGetName(
                name.as_mut_ptr(),
                name.len() as c_int,
                device
            ))?;
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the call writes one integer.
            unsafe { cuda!(cuDeviceGetAttribute(&mut value, attribute, device)) }
                .map(|()| value.unsigned_abs())
        };
        let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let info = DeviceInfo {
            backend: Backend::Cuda,
            name: text(&name),
            target: format!("sm_{major}{minor}"),
            compute_units: Some(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?),
            shares_memory: attribute(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED)? != 0,
            clock_khz: None,
        };
        // SAFETY: the call writes one handle.
        let context =
            Handle::create(|out| unsafe { cuda!(cuDevicePrimaryCtxRetain(out, device)) })?;
        Ok(Self {
            info,
            context,
            launches_cooperatively: attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
            stack_bytes,
        })
    }

    /// The limit belongs to the context, so another `Device` may be relying on a larger one.
    fn raise_stack(&self) -> Result<()> {
        static RAISING: Mutex<()> = Mutex::new(());
        let _alone = lock(&RAISING);
        let (mut current, wanted) = (0, self.stack_bytes as usize);
        // SAFETY: the call writes one integer.
        unsafe { cuda!(cuCtxGetLimit(&mut current, CU_LIMIT_STACK_SIZE)) }?;
        if current < wanted {
            // SAFETY: the call takes no pointer.
            unsafe { cuda!(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, wanted)) }.map_err(|error| {
                Error::BadSetting(format!(
                    "CUDA cannot set aside a stack of {wanted} bytes for every thread that the GPU \
                     holds ({error}); lower `stack_bytes` or WAVELOCK_STACK"
                ))
            })?;
        }
        Ok(())
    }
}

impl Driver for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn scheduling(&self) -> Scheduling {
        Scheduling {
            queues: usize::MAX,
            orders_whole_grids: true,
        }
    }

    fn bind(&self) -> Result<()> {
        // SAFETY: the context is never released.
        unsafe { cuda!(cuCtxSetCurrent(self.context.raw())) }
    }

    fn allocate(&self, bytes: usize, place: Place) -> Result<Allocation> {
        let (mut device, mut host) = (0, null_mut());
        // SAFETY: each call writes one address; `host` is the mapped memory just allocated.
        unsafe {
            match place {
                Place::Device => cuda!(cuMemAlloc_v2(&mut device, bytes))?,
                Place::Host => {
                    cuda!(cuMemHostAlloc(&mut host, bytes, CU_MEMHOSTALLOC_DEVICEMAP))?;
                    cuda!(cuMemHostGetDevicePointer_v2(&mut device, host, 0))?;
                }
            }
        }
        Ok(Allocation::new(device, host.cast()))
    }

    unsafe fn free(&self, allocation: Allocation) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe {
            match allocation.host() {
                Some(host) => cuda!(cuMemFreeHost(host.as_ptr().cast())),
                None => cuda!(cuMemFree_v2(allocation.address)),
            }
        }
    }

    unsafe fn zero(&self, address: u64, bytes: usize, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { cuda!(cuMemsetD8Async(address, 0, bytes, stream.raw())) }
    }

    unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { cuda!(cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, stream.raw())) }
    }

    unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { cuda!(cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, stream.raw())) }
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { cuda!(cuMemcpyDtoDAsync_v2(to, from, bytes, stream.raw())) }
    }

    fn load(&self, code: &[u8], _: Option<&Path>) -> Result<Box<dyn Loaded>> {
        // The driver sets the stack aside at once for every thread that the GPU holds, which comes
        // to gigabytes. So only code that may use it pays for it.
        if ptx::may_need_dynamic_stack(code) {
            self.raise_stack()?;
        }
        let module = CudaModule::load(code, &self.info, self.launches_cooperatively)?;
        Ok(Box::new(module))
    }

    fn create_stream(&self) -> Result<Handle> {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the call writes one handle.
        Handle::create(|out| unsafe { cuda!(cuStreamCreate(out, flags)) })
    }

    fn create_transfer_stream(&self) -> Result<Handle> {
        self.create_stream()
    }

    unsafe fn synchronize(&self, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { cuda!(cuStreamSynchronize(stream.raw())) }
    }

    fn create_event(&self) -> Result<Handle> {
        // SAFETY: the call writes one handle.
        Handle::create(|out| unsafe { cuda!(cuEventCreate(out, 0)) })
    }

    unsafe fn record(&self, event: Handle, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { cuda!(cuEventRecord(event.raw(), stream.raw())) }
    }

    unsafe fn has_happened(&self, event: Handle) -> Result<bool> {
        // SAFETY: the trait's contract.
        match unsafe { api::cuEventQuery(event.raw()) } {
            api::NOT_READY => Ok(false),
            status => api::check("cuEventQuery", status).map(|()| true),
        }
    }

    unsafe fn milliseconds_between(&self, start: Handle, end: Handle) -> Result<f32> {
        let mut elapsed = 0.0;
        // SAFETY: the trait's contract.
        unsafe { cuda!(cuEventElapsedTime(&mut elapsed, start.raw(), end.raw())) }?;
        Ok(elapsed)
    }
}
