//! The runtime's functions, with their status as a number.
//!
//! `hip-runtime-sys` finds and links the library, and has the types. But it declares each function
//! to return an enum of HIP 5.4's codes, so a code from a later release would be undefined
//! behaviour. Hence each is declared again here, and the compiler checks that only the result differs.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use hip_runtime_sys::{
    self as sys, hipDeviceAttribute_t, hipDeviceProp_t, hipDeviceptr_t, hipError_t, hipEvent_t,
    hipFunction_t, hipLimit_t, hipModule_t, hipStream_t,
};

use crate::{Error, Result};

pub(super) type Status = c_uint;

pub(super) const INVALID_VALUE: Status = hipError_t::hipErrorInvalidValue as Status;
pub(super) const NO_DEVICE: Status = hipError_t::hipErrorNoDevice as Status;
pub(super) const NOT_FOUND: Status = hipError_t::hipErrorNotFound as Status;
const NOT_READY: Status = hipError_t::hipErrorNotReady as Status;
pub(super) const COOPERATIVE_LAUNCH_TOO_LARGE: Status =
    hipError_t::hipErrorCooperativeLaunchTooLarge as Status;

macro_rules! declare {
    ($($name:ident($($parameter:ty),*);)*) => {
        unsafe extern "C" {
            $(pub(super) fn $name($(_: $parameter),*) -> Status;)*
        }
        $(const _: unsafe extern "C" fn($($parameter),*) -> hipError_t = sys::$name;)*
    };
}

declare! {
    hipRuntimeGetVersion(*mut c_int);
    hipGetDeviceCount(*mut c_int);
    hipGetDevice(*mut c_int);
    hipSetDevice(c_int);
    hipGetDeviceProperties(*mut hipDeviceProp_t, c_int);
    hipDeviceGetAttribute(*mut c_int, hipDeviceAttribute_t, c_int);
    hipDeviceGetLimit(*mut usize, hipLimit_t);
    hipDeviceSetLimit(hipLimit_t, usize);

    hipMalloc(*mut *mut c_void, usize);
    hipFree(*mut c_void);
    hipHostMalloc(*mut *mut c_void, usize, c_uint);
    hipHostGetDevicePointer(*mut *mut c_void, *mut c_void, c_uint);
    hipHostFree(*mut c_void);
    hipMemsetAsync(*mut c_void, c_int, usize, hipStream_t);
    hipMemcpyHtoDAsync(hipDeviceptr_t, *mut c_void, usize, hipStream_t);
    hipMemcpyDtoDAsync(hipDeviceptr_t, hipDeviceptr_t, usize, hipStream_t);
    hipMemcpyDtoHAsync(*mut c_void, hipDeviceptr_t, usize, hipStream_t);

    hipModuleLoad(*mut hipModule_t, *const c_char);
    hipModuleLoadData(*mut hipModule_t, *const c_void);
    hipModuleUnload(hipModule_t);
    hipModuleGetFunction(*mut hipFunction_t, hipModule_t, *const c_char);
    hipModuleGetGlobal(*mut hipDeviceptr_t, *mut usize, hipModule_t, *const c_char);
    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, hipFunction_t, c_int, usize);
    hipModuleLaunchKernel(
        hipFunction_t, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, hipStream_t,
        *mut *mut c_void, *mut *mut c_void
    );

    hipStreamCreateWithFlags(*mut hipStream_t, c_uint);
    hipStreamCreateWithPriority(*mut hipStream_t, c_uint, c_int);
    hipStreamSynchronize(hipStream_t);
    hipStreamQuery(hipStream_t);
    hipStreamWaitEvent(hipStream_t, hipEvent_t, c_uint);
    hipEventCreate(*mut hipEvent_t);
    hipEventCreateWithFlags(*mut hipEvent_t, c_uint);
    hipEventRecord(hipEvent_t, hipStream_t);
    hipEventQuery(hipEvent_t);
    hipEventElapsedTime(*mut f32, hipEvent_t, hipEvent_t);
}

unsafe extern "C" {
    fn hipGetErrorName(status: Status) -> *const c_char;

    /// It came with HIP 5.5, and so is not in the bindings.
    pub(super) fn hipModuleLaunchCooperativeKernel(
        function: hipFunction_t,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        dynamic_lds_bytes: c_uint,
        stream: hipStream_t,
        arguments: *mut *mut c_void,
    ) -> Status;
}

/// Calls the runtime, and names the call if it fails.
macro_rules! hip {
    ($call:ident($($argument:expr),* $(,)?)) => {
        api::check(stringify!($call), api::$call($($argument),*))
    };
}
pub(super) use hip;

/// The answer of a call that asks whether some work has ended.
pub(super) fn is_ready(call: &'static str, code: Status) -> Result<bool> {
    match code {
        NOT_READY => Ok(false),
        code => check(call, code).map(|()| true),
    }
}

pub(super) fn check(call: &'static str, code: Status) -> Result<()> {
    if code == hipError_t::hipSuccess as Status {
        return Ok(());
    }
    // SAFETY: the runtime has a static string for every number, if only `hipErrorUnknown`.
    let name = unsafe { CStr::from_ptr(hipGetErrorName(code)) };
    Err(Error::Runtime {
        call,
        code,
        message: name.to_string_lossy().into_owned(),
    })
}
