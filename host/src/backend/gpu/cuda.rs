//! NVIDIA's driver, which is looked for at run time.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::*;
use object::{LittleEndian, elf::ELFMAG, read::elf::ElfFile64};

use super::driver::{Driver, Handle, argument_pointers, text};
use crate::backend::{Allocation, Dispatch, Place};
use crate::signature::{Parameter, Signature, name_of};
use crate::{Backend, DeviceInfo, Error, Result};

/// CUDA 12.4 is the first that lists a module's kernels and their parameters.
const OLDEST_DRIVER: c_int = 12_040;
const WARP_SIZE: u32 = 32;

/// Calls the driver, and names the call if it fails.
macro_rules! cuda {
    ($call:ident($($argument:expr),* $(,)?)) => {
        check(stringify!($call), $call($($argument),*))
    };
}

fn check(call: &'static str, status: CUresult) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut message = null();
    // SAFETY: the call writes null or the address of a static string.
    let message = unsafe {
        cuGetErrorString(status, &mut message);
        message
            .as_ref()
            .map_or(c"unknown", |_| CStr::from_ptr(message))
    };
    Err(Error::Runtime {
        call,
        code: status as u32,
        message: message.to_string_lossy().into_owned(),
    })
}

pub(crate) struct Cuda {
    info: DeviceInfo,
    /// The primary context, which is never released: a hung kernel would make that block, and
    /// creating it again takes the better part of a second.
    context: Handle,
}

impl Cuda {
    /// Opens the first of the GPUs that `CUDA_VISIBLE_DEVICES` leaves visible.
    pub(crate) fn open() -> Result<Self> {
        let unavailable = |cause: String| Error::Unavailable {
            backend: Backend::Cuda,
            reason: format!("{cause}; check `nvidia-smi`, or set WAVELOCK_BACKEND=sim"),
        };
        let (mut version, mut device, mut name) = (0, 0, [0; 256]);
        // SAFETY: the driver's library is fit to load, and each call writes only to the variable
        // that it is given, within the length that it is told.
        unsafe {
            // `cudarc` panics on a missing library or symbol, so rule both out first.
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
            launches_cooperatively: attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
            clock_khz: None,
        };
        // SAFETY: the call writes one handle.
        let context =
            Handle::create(|out| unsafe { cuda!(cuDevicePrimaryCtxRetain(out, device)) })?;
        Ok(Self { info, context })
    }

    /// Asks the driver about each kernel, which serves PTX and cubins alike.
    unsafe fn signatures(&self, module: Handle) -> Result<Vec<Signature>> {
        let mut count = 0;
        // SAFETY: the caller's module is loaded, `functions` has room for `count`, and a function's
        // name lives as long as its module.
        unsafe {
            cuda!(cuModuleGetFunctionCount(&mut count, module.raw()))?;
            let mut functions = vec![null_mut(); count as usize];
            if count > 0 {
                cuda!(cuModuleEnumerateFunctions(
                    functions.as_mut_ptr(),
                    count,
                    module.raw()
                ))?;
            }
            let mut signatures = Vec::new();
            for listed in functions {
                let (mut name, mut kernel) = (null(), null_mut());
                cuda!(cuFuncGetName(&mut name, listed))?;
                // Only kernels are found by name. Asking loads one now, rather than at its first
                // launch, where that would wait for running kernels.
                match cuModuleGetFunction(&mut kernel, module.raw(), name) {
                    CUresult::CUDA_ERROR_NOT_FOUND => continue,
                    status => check("cuModuleGetFunction", status)?,
                }
                signatures.push(signature(kernel, CStr::from_ptr(name))?);
            }
            Ok(signatures)
        }
    }
}

unsafe fn signature(function: CUfunction, name: &CStr) -> Result<Signature> {
    let (mut parameters, mut max_threads) = (Vec::new(), 0);
    let (mut offset, mut size) = (0, 0);
    // SAFETY: the caller's function is loaded, and each call writes only integers.
    unsafe {
        loop {
            match cuFuncGetParamInfo(function, parameters.len(), &mut offset, &mut size) {
                // The driver has no call for the count: this is its answer past the last one.
                CUresult::CUDA_ERROR_INVALID_VALUE => break,
                status => check("cuFuncGetParamInfo", status)?,
            }
            parameters.push(Parameter { offset, size });
        }
        let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
        cuda!(cuFuncGetAttribute(&mut max_threads, limit, function))?;
    }
    Ok(Signature {
        name: name_of(&name.to_string_lossy()),
        symbol: name.to_string_lossy().into_owned(),
        parameters,
        max_threads: max_threads.unsigned_abs(),
        wave_size: WARP_SIZE,
    })
}

impl Driver for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.info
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

    fn load(&self, code: &[u8], _: Option<&Path>) -> Result<(Handle, Vec<Signature>)> {
        // The driver takes no length, and would read past the end of a cut cubin.
        if code.starts_with(&ELFMAG) && ElfFile64::<LittleEndian>::parse(code).is_err() {
            let reason = "the cubin is damaged or cut short; build or copy it again";
            return Err(Error::BadCode(reason.into()));
        }
        let mut log: [c_char; 4096] = [0; _];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), log.len() as _];
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: the image ends in a NUL, as PTX must, and there are two options with two values.
        let module = Handle::create(|out| unsafe {
            cuda!(cuModuleLoadDataEx(
                out,
                code.as_ptr().cast(),
                2,
                options,
                values
            ))
        })
        .map_err(|error| {
            let (target, log) = (&self.info.target, text(&log));
            Error::BadCode(format!("{error}; give PTX or a cubin for {target}\n{log}"))
        })?;
        // SAFETY: the module was just loaded.
        Ok((module, unsafe { self.signatures(module) }?))
    }

    unsafe fn unload(&self, module: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { cuda!(cuModuleUnload(module.raw())) }
    }

    unsafe fn function(&self, module: Handle, name: &CStr) -> Result<Handle> {
        // SAFETY: the trait's contract.
        Handle::create(|out| unsafe {
            cuda!(cuModuleGetFunction(out, module.raw(), name.as_ptr()))
        })
    }

    unsafe fn global(&self, module: Handle, name: &CStr) -> Result<Option<u64>> {
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the trait's contract.
        match unsafe { cuModuleGetGlobal_v2(&mut address, &mut bytes, module.raw(), name.as_ptr()) }
        {
            CUresult::CUDA_ERROR_NOT_FOUND => Ok(None),
            status => check("cuModuleGetGlobal", status).map(|()| Some(address)),
        }
    }

    unsafe fn resident_workgroups(&self, function: Handle, threads: u32) -> Result<u32> {
        let mut each = 0;
        // SAFETY: the trait's contract.
        unsafe {
            cuda!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut each,
                function.raw(),
                threads as c_int,
                0
            ))
        }?;
        Ok(each.unsigned_abs() * self.info.compute_units.unwrap_or(1))
    }

    unsafe fn launch(&self, function: Handle, dispatch: &Dispatch, stream: Handle) -> Result<()> {
        let ([x, y, z], [i, j, k]) = (dispatch.shape.grid(), dispatch.shape.workgroup());
        let mut arguments = argument_pointers(dispatch);
        let (f, stream, list) = (function.raw(), stream.raw(), arguments.as_mut_ptr());
        // SAFETY: the trait's contract.
        unsafe {
            if dispatch.cooperative {
                cuda!(cuLaunchCooperativeKernel(
                    f, x, y, z, i, j, k, 0, stream, list
                ))
            } else {
                cuda!(cuLaunchKernel(
                    f,
                    x,
                    y,
                    z,
                    i,
                    j,
                    k,
                    0,
                    stream,
                    list,
                    null_mut()
                ))
            }
        }
    }

    fn create_stream(&self) -> Result<Handle> {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the call writes one handle.
        Handle::create(|out| unsafe { cuda!(cuStreamCreate(out, flags)) })
    }

    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { cuda!(cuStreamDestroy_v2(stream.raw())) }
    }

    unsafe fn synchronize(&self, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { cuda!(cuStreamSynchronize(stream.raw())) }
    }

    fn create_event(&self) -> Result<Handle> {
        // SAFETY: the call writes one handle.
        Handle::create(|out| unsafe { cuda!(cuEventCreate(out, 0)) })
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { cuda!(cuEventDestroy_v2(event.raw())) }
    }

    unsafe fn record(&self, event: Handle, stream: Handle) -> Result<()> {
        // SAFETY: the trait's contract.
        unsafe { cuda!(cuEventRecord(event.raw(), stream.raw())) }
    }

    unsafe fn has_happened(&self, event: Handle) -> Result<bool> {
        // SAFETY: the trait's contract.
        match unsafe { cuEventQuery(event.raw()) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => check("cuEventQuery", status).map(|()| true),
        }
    }

    unsafe fn milliseconds_between(&self, start: Handle, end: Handle) -> Result<f32> {
        let mut elapsed = 0.0;
        // SAFETY: the trait's contract.
        unsafe { cuda!(cuEventElapsedTime(&mut elapsed, start.raw(), end.raw())) }?;
        Ok(elapsed)
    }
}
