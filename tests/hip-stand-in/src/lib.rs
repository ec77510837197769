//! A stand-in for `libamdhip64` that runs kernels on the simulator, to test the HIP back end
//! without a GPU. Put it in `LD_PRELOAD`, in front of the real library.
//!
//! It keeps the real runtime's sharp edges: launches are asynchronous, a hung kernel never ends,
//! freeing waits for every kernel, and pointers and lengths are trusted. It measures no time.
//!
//! | variable | meaning | default |
//! |---|---|---|
//! | `HIP_STAND_IN_GFX` | the GPU | `gfx942` |
//! | `HIP_STAND_IN_VERSION` | the HIP release, as `major.minor` | `7.0` |
//! | `HIP_STAND_IN_HOST_ATOMICS` | `0` for a platform without PCIe atomics | `1` |
//!
//! Each exported function has the safety contract of the HIP call of its name.

#![allow(non_snake_case)]

mod device;
mod memory;
mod module;
mod stream;

use std::ffi::c_char;

/// The values of `hipError_t` that the stand-in returns.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
enum Status {
    Success = 0,
    InvalidValue = 1,
    OutOfMemory = 2,
    InvalidImage = 200,
    NoBinaryForGpu = 209,
    FileNotFound = 301,
    NotFound = 500,
    NotReady = 600,
    IllegalAddress = 700,
    LaunchFailure = 719,
    CooperativeLaunchTooLarge = 720,
}

/// An out-parameter.
type Out<'a, T> = &'a mut std::mem::MaybeUninit<T>;

/// Writes a call's result to its out-parameter, and returns its status.
fn answer<T>(out: Out<T>, result: Result<T, Status>) -> Status {
    status(result.map(|value| _ = out.write(value)))
}

fn status(result: Result<(), Status>) -> Status {
    result.err().unwrap_or(Status::Success)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(status: Status) -> *const c_char {
    let name = match status {
        Status::Success => c"hipSuccess",
        Status::InvalidValue => c"hipErrorInvalidValue",
        Status::OutOfMemory => c"hipErrorOutOfMemory",
        Status::InvalidImage => c"hipErrorInvalidImage",
        Status::NoBinaryForGpu => c"hipErrorNoBinaryForGpu",
        Status::FileNotFound => c"hipErrorFileNotFound",
        Status::NotFound => c"hipErrorNotFound",
        Status::NotReady => c"hipErrorNotReady",
        Status::IllegalAddress => c"hipErrorIllegalAddress",
        Status::LaunchFailure => c"hipErrorLaunchFailure",
        Status::CooperativeLaunchTooLarge => c"hipErrorCooperativeLaunchTooLarge",
    };
    name.as_ptr()
}
