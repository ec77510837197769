//! NVIDIA's driver, which is looked for at run time.

mod api;
mod device;
mod module;
mod ptx;

use std::path::Path;
use std::ptr::null_mut;
use std::sync::Mutex;

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH;
use cudarc::driver::sys::CUlimit::CU_LIMIT_STACK_SIZE;
use cudarc::driver::sys::{
    CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CUevent_flags, CUstream_flags,
};

use self::api::cuda;
pub(crate) use self::device::list;
use self::module::CudaModule;
use super::driver::{Driver, Handle, Loaded, Scheduling};
use crate::backend::{Allocation, Place};
use crate::{Backend, DeviceInfo, Error, Options, Result, lock};

/// Host memory that every GPU can use.
const MAPPED: u32 = CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_PORTABLE;

pub(crate) struct Cuda {
    info: DeviceInfo,
    /// The primary context, which libraries on CUDA's runtime use too. It is never released: a hung
    /// kernel would make that block, and creating it again takes the better part of a second.
    context: Handle,
    launches_cooperatively: bool,
    stack_bytes: u32,
}

impl Cuda {
    pub(crate) fn open(options: &Options) -> Result<Self> {
        let stack_bytes = options.stack()?;
        let (device, info) = device::find(options.gpu_among(device::count()?, Backend::Cuda)?)?;
        let cooperative = device::attribute(device, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)?;
        // SAFETY: the call writes one handle.
        let context =
            Handle::create(|out| unsafe { cuda!(cuDevicePrimaryCtxRetain(out, device)) })?;
        Ok(Self {
            info,
            context,
            launches_cooperatively: cooperative != 0,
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

    fn bind(&self) -> Result<Option<Handle>> {
        let mut previous = null_mut();
        // SAFETY: the call writes one handle.
        unsafe { cuda!(cuCtxGetCurrent(&mut previous)) }?;
        if previous == self.context.raw() {
            return Ok(None);
        }
        // SAFETY: the context is never released.
        unsafe { cuda!(cuCtxSetCurrent(self.context.raw())) }?;
        // To CUDA's runtime, a thread without a context is on GPU 0 already.
        let is_the_same_gpu = previous.is_null() && self.info.index == 0;
        Ok((!is_the_same_gpu).then(|| Handle::new(previous)))
    }

    unsafe fn restore(&self, previous: Handle) -> Result<()> {
        // SAFETY: the trait's contract. Null takes our context off the thread's stack again.
        unsafe { cuda!(cuCtxSetCurrent(previous.raw())) }
    }

    fn allocate(&self, bytes: usize, place: Place) -> Result<Allocation> {
        let (mut device, mut host) = (0, null_mut());
        // SAFETY: each call writes one address; `host` is the mapped memory just allocated.
        unsafe {
            match place {
                Place::Device => cuda!(cuMemAlloc_v2(&mut device, bytes))?,
                Place::Host => {
                    cuda!(cuMemHostAlloc(&mut host, bytes, MAPPED))?;
                    cuda!(cuMemHostGetDevicePointer_v2(&mut device, host, 0))?;
                }
            }
        }
        Ok(Allocation::new(device, host.cast(), bytes))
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

    unsafe fn is_idle(&self, stream: Handle) -> Result<bool> {
        // SAFETY: the trait's contract.
        api::is_ready("cuStreamQuery", unsafe { api::cuStreamQuery(stream.raw()) })
    }

    unsafe fn order_after(&self, stream: Handle, event: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { cuda!(cuStreamWaitEvent(stream.raw(), event.raw(), 0)) }
    }

    fn create_mark(&self) -> Result<Handle> {
        let flags = CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: the call writes one handle.
        Handle::create(|out| unsafe { cuda!(cuEventCreate(out, flags)) })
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
        api::is_ready("cuEventQuery", unsafe { api::cuEventQuery(event.raw()) })
    }

    unsafe fn milliseconds_between(&self, start: Handle, end: Handle) -> Result<f32> {
        let mut elapsed = 0.0;
        // SAFETY: the trait's contract.
        unsafe { cuda!(cuEventElapsedTime(&mut elapsed, start.raw(), end.raw())) }?;
        Ok(elapsed)
    }
}
