//! Contexts, which in HIP are only another name for a GPU.

use std::cell::RefCell;
use std::ffi::{c_int, c_uint};
use std::mem::ManuallyDrop;

use super::device::{hipDeviceSynchronize, hipGetDevice};
use super::{Out, call, forward};
use crate::runtime::gpu::{self, Gpu};
use crate::runtime::status::{Result, Status};

/// A `hipCtx_t`: the GPU's number plus one, so that it is not null.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Context(usize);

thread_local! {
    /// The contexts that pushes have hidden.
    static HIDDEN: ManuallyDrop<RefCell<Vec<Context>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

impl Context {
    fn of(gpu: &Gpu) -> Self {
        Self(gpu.index + 1)
    }

    fn device(self) -> Result<c_int> {
        Status::INVALID_CONTEXT.unless((1..=gpu::all().len()).contains(&self.0))?;
        Ok(self.0 as c_int - 1)
    }

    fn push(self) -> Result {
        let hidden = Self::of(gpu::current()?);
        gpu::select(self.device()?)?;
        HIDDEN.with(|stack| stack.borrow_mut().push(hidden));
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxCreate(out: Out<Context>, _flags: c_uint, device: c_int) -> Status {
    call(|| {
        let context = Context::of(gpu::get(device)?);
        out.set(context).and_then(|()| context.push())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxPopCurrent(out: Out<Context>) -> Status {
    call(|| {
        let hidden = HIDDEN.with(|stack| stack.borrow_mut().pop());
        out.offer(Context::of(gpu::current()?));
        gpu::select(hidden.ok_or(Status::INVALID_CONTEXT)?.device()?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxSetCurrent(context: Context) -> Status {
    call(|| match context {
        Context(0) => Ok(()),
        _ => gpu::select(context.device()?),
    })
}

forward! {
    hipCtxPushCurrent(context: Context) => call(|| context.push());
    hipCtxDestroy(context: Context) => call(|| context.device().map(drop));
    hipCtxGetCurrent(out: Out<Context>) => call(|| out.set(Context::of(gpu::current()?)));
    hipCtxGetDevice(out: Out<u32>) => hipGetDevice(out);
    hipCtxSynchronize() => hipDeviceSynchronize();
    hipDevicePrimaryCtxRetain(out: Out<Context>, device: c_int) => call(|| out.set(Context::of(gpu::get(device)?)));
    hipDevicePrimaryCtxRelease(device: c_int) => call(|| gpu::get(device).map(drop));
}
