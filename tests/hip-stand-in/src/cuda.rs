//! Under the name `libcuda.so`, a driver that is newer than our bindings and fails to start.

use std::ffi::{c_char, c_int, c_uint};

use crate::status::{Out, Status, answer};

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(out: Out<c_int>) -> Status {
    answer(out, Ok(99_000))
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_: c_uint) -> Status {
    Status(4242)
}

/// What the driver does with a status for which it has no text.
#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(_: Status, out: Out<*const c_char>) -> Status {
    out.write(std::ptr::null());
    Status::INVALID_VALUE
}
