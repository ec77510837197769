//! The driver's functions, with their status as a number.
//!
//! `cudarc` finds the library, and has the types. But its functions return an enum of CUDA 12.4's
//! codes, so a code from a later driver would be undefined behaviour. Hence each is looked up again
//! here, and the compiler checks that only the result differs.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null;
use std::sync::OnceLock;

use cudarc::driver::sys::{
    self, CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUevent, CUfunction,
    CUfunction_attribute, CUjit_option, CUlimit, CUmodule, CUresult, CUstream,
};

use crate::{Error, Result};

pub(super) type Status = c_uint;

pub(super) const INVALID_VALUE: Status = CUresult::CUDA_ERROR_INVALID_VALUE as Status;
pub(super) const NOT_FOUND: Status = CUresult::CUDA_ERROR_NOT_FOUND as Status;
const NOT_READY: Status = CUresult::CUDA_ERROR_NOT_READY as Status;

/// # Safety
///
/// `F` is the type of the function `name`.
unsafe fn look_up<F: Copy>(name: &str) -> F {
    // SAFETY: the caller's promise; `cudarc` never unloads the library.
    *unsafe { sys::culib().get(name) }.expect("a driver for CUDA 12.4 has every function here")
}

macro_rules! declare {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        pub(super) unsafe fn $name($($argument: $type),*) -> Status {
            const _: unsafe fn($($type),*) -> CUresult = sys::$name;
            static FUNCTION: OnceLock<unsafe extern "C" fn($($type),*) -> Status> = OnceLock::new();
            // SAFETY: the parameters are those of the bindings, and the caller vouches for the call.
            unsafe { FUNCTION.get_or_init(|| look_up(stringify!($name)))($($argument),*) }
        }
    )*};
}

declare! {
    cuDriverGetVersion(out: *mut c_int);
    cuInit(flags: c_uint);
    cuDeviceGetCount(out: *mut c_int);
    cuDeviceGet(out: *mut CUdevice, ordinal: c_int);
    cuDeviceGetName(out: *mut c_char, len: c_int, device: CUdevice);
    cuDeviceGetAttribute(out: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    cuDevicePrimaryCtxRetain(out: *mut CUcontext, device: CUdevice);
    cuCtxGetCurrent(out: *mut CUcontext);
    cuCtxSetCurrent(context: CUcontext);
    cuCtxGetLimit(out: *mut usize, limit: CUlimit);
    cuCtxSetLimit(limit: CUlimit, value: usize);

    cuMemAlloc_v2(out: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemHostAlloc(out: *mut *mut c_void, bytes: usize, flags: c_uint);
    cuMemHostGetDevicePointer_v2(out: *mut CUdeviceptr, host: *mut c_void, flags: c_uint);
    cuMemFreeHost(host: *mut c_void);
    cuMemsetD8Async(to: CUdeviceptr, value: u8, bytes: usize, stream: CUstream);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);

    cuModuleLoadDataEx(
        out: *mut CUmodule, image: *const c_void, count: c_uint, options: *mut CUjit_option,
        values: *mut *mut c_void
    );
    cuModuleUnload(module: CUmodule);
    cuModuleGetFunctionCount(out: *mut c_uint, module: CUmodule);
    cuModuleEnumerateFunctions(out: *mut CUfunction, count: c_uint, module: CUmodule);
    cuModuleGetFunction(out: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleGetGlobal_v2(
        out: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule, name: *const c_char
    );
    cuFuncGetName(out: *mut *const c_char, function: CUfunction);
    cuFuncGetParamInfo(function: CUfunction, index: usize, offset: *mut usize, size: *mut usize);
    cuFuncGetAttribute(out: *mut c_int, attribute: CUfunction_attribute, function: CUfunction);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(
        out: *mut c_int, function: CUfunction, threads: c_int, dynamic_shared_bytes: usize
    );
    cuLaunchKernel(
        function: CUfunction, x: c_uint, y: c_uint, z: c_uint, i: c_uint, j: c_uint, k: c_uint,
        dynamic_shared_bytes: c_uint, stream: CUstream, arguments: *mut *mut c_void,
        extra: *mut *mut c_void
    );
    cuLaunchCooperativeKernel(
        function: CUfunction, x: c_uint, y: c_uint, z: c_uint, i: c_uint, j: c_uint, k: c_uint,
        dynamic_shared_bytes: c_uint, stream: CUstream, arguments: *mut *mut c_void
    );

    cuStreamCreate(out: *mut CUstream, flags: c_uint);
    cuStreamSynchronize(stream: CUstream);
    cuStreamQuery(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    cuEventCreate(out: *mut CUevent, flags: c_uint);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventQuery(event: CUevent);
    cuEventElapsedTime(out: *mut f32, start: CUevent, end: CUevent);
}

/// Calls the driver, and names the call if it fails.
macro_rules! cuda {
    ($call:ident($($argument:expr),* $(,)?)) => {
        api::check(stringify!($call), api::$call($($argument),*))
    };
}
pub(super) use cuda;

/// The answer of a call that asks whether some work has ended.
pub(super) fn is_ready(call: &'static str, code: Status) -> Result<bool> {
    match code {
        NOT_READY => Ok(false),
        code => check(call, code).map(|()| true),
    }
}

pub(super) fn check(call: &'static str, code: Status) -> Result<()> {
    type Describe = unsafe extern "C" fn(Status, *mut *const c_char) -> Status;
    if code == CUresult::CUDA_SUCCESS as Status {
        return Ok(());
    }
    let mut text = null();
    // SAFETY: that is the function's type, and it writes null or the address of a static string.
    let message = unsafe {
        look_up::<Describe>("cuGetErrorString")(code, &mut text);
        text.as_ref().map_or(c"unknown", |_| CStr::from_ptr(text))
    };
    Err(Error::Runtime {
        call,
        code,
        message: message.to_string_lossy().into_owned(),
    })
}
