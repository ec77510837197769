//! HIP's C functions. Each has the safety contract of the call of its name.

mod context;
mod copy;
mod device;
mod error;
mod event;
mod fill;
mod function;
mod launch;
mod memory;
mod module;
mod per_thread;
mod pointer;
mod pool;
mod program;
mod properties;
mod refused;
mod stream;

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use crate::runtime::handles::Handle;
use crate::runtime::status::{Result, Status};
use crate::runtime::{code, gpu};

/// A `hipStream_t`.
type Stream = Handle<crate::runtime::stream::Stream>;

/// The null stream.
const NULL: Stream = Stream::NULL;

/// An out-parameter, which may be null.
#[repr(transparent)]
struct Out<'a, T>(Option<&'a mut MaybeUninit<T>>);

/// A C string from the caller, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Text(*const c_char);

/// A `dim3`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Dim3([u32; 3]);

impl<T> Out<'_, T> {
    fn set(self, value: T) -> Result {
        self.0.ok_or(Status::INVALID_VALUE)?.write(value);
        Ok(())
    }

    /// For one that the caller may leave out.
    fn offer(self, value: T) {
        _ = self.set(value);
    }
}

impl Text {
    fn c_str(&self) -> Result<&CStr> {
        Status::INVALID_VALUE.unless(!self.0.is_null())?;
        // SAFETY: a `Text` comes only from a caller of HIP, who passes a C string.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }

    fn string(self) -> Result<String> {
        Ok(self.c_str()?.to_string_lossy().into_owned())
    }
}

/// Runs the body of a function that returns a status.
fn call<Body: FnOnce() -> Result>(body: Body) -> Status {
    gpu::start(code::suitable_gpu);
    let status = body().err().unwrap_or(Status::SUCCESS);
    error::note(status, || {
        // The closure is named after the function that it is in.
        let mut path = std::any::type_name::<Body>().rsplit("::");
        path.nth(1).unwrap_or("a call")
    });
    status
}

/// Exports functions that only pass their arguments on to another.
macro_rules! forward {
    ($($name:ident($($parameter:ident: $type:ty),*) => $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($parameter: $type),*) -> crate::runtime::status::Status {
            $body
        }
    )*};
}
use forward;
