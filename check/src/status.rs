//! How a call answers.

use std::ffi::c_char;
use std::mem::MaybeUninit;

/// A `hipError_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Status(pub(crate) u32);

impl Status {
    pub(crate) const SUCCESS: Self = Self(0);
    pub(crate) const INVALID_VALUE: Self = Self(1);
    pub(crate) const OUT_OF_MEMORY: Self = Self(2);
    pub(crate) const NO_DEVICE: Self = Self(100);
    pub(crate) const INVALID_IMAGE: Self = Self(200);
    pub(crate) const NO_BINARY_FOR_GPU: Self = Self(209);
    pub(crate) const FILE_NOT_FOUND: Self = Self(301);
    pub(crate) const NOT_FOUND: Self = Self(500);
    pub(crate) const NOT_READY: Self = Self(600);
    pub(crate) const ILLEGAL_ADDRESS: Self = Self(700);
    pub(crate) const LAUNCH_FAILURE: Self = Self(719);
    pub(crate) const COOPERATIVE_LAUNCH_TOO_LARGE: Self = Self(720);
}

/// An out-parameter.
pub(crate) type Out<'a, T> = &'a mut MaybeUninit<T>;

/// Writes a call's result to its out-parameter, and returns its status.
pub(crate) fn answer<T>(out: Out<T>, result: Result<T, Status>) -> Status {
    status(result.map(|value| _ = out.write(value)))
}

pub(crate) fn status(result: Result<(), Status>) -> Status {
    result.err().unwrap_or(Status::SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(status: Status) -> *const c_char {
    let name = match status {
        Status::SUCCESS => c"hipSuccess",
        Status::INVALID_VALUE => c"hipErrorInvalidValue",
        Status::OUT_OF_MEMORY => c"hipErrorOutOfMemory",
        Status::NO_DEVICE => c"hipErrorNoDevice",
        Status::INVALID_IMAGE => c"hipErrorInvalidImage",
        Status::NO_BINARY_FOR_GPU => c"hipErrorNoBinaryForGpu",
        Status::FILE_NOT_FOUND => c"hipErrorFileNotFound",
        Status::NOT_FOUND => c"hipErrorNotFound",
        Status::NOT_READY => c"hipErrorNotReady",
        Status::ILLEGAL_ADDRESS => c"hipErrorIllegalAddress",
        Status::LAUNCH_FAILURE => c"hipErrorLaunchFailure",
        Status::COOPERATIVE_LAUNCH_TOO_LARGE => c"hipErrorCooperativeLaunchTooLarge",
        _ => c"hipErrorUnknown",
    };
    name.as_ptr()
}
