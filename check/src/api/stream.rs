//! Streams and their callbacks.

use std::cell::Cell;
use std::ffi::{c_int, c_uint};

use super::{Out, Stream, call, forward};
use crate::runtime::status::Status;
use crate::runtime::stream::{self, NON_BLOCKING, STREAMS};
use crate::runtime::{callback, gpu};

/// A `hipStreamCallback_t` and a `hipHostFn_t`. The number is the caller's own pointer.
pub(super) type Callback = Option<extern "C" fn(Stream, Status, usize)>;
pub(super) type HostFunction = Option<extern "C" fn(usize)>;

#[unsafe(no_mangle)]
extern "C" fn hipStreamCreateWithPriority(
    out: Out<Stream>,
    flags: c_uint,
    priority: c_int,
) -> Status {
    call(|| {
        Status::INVALID_VALUE.unless(flags <= NON_BLOCKING)?;
        out.set(STREAMS.add(stream::Stream::new(gpu::current()?, flags, priority)))
    })
}

/// Like HIP's, it waits for the stream.
#[unsafe(no_mangle)]
extern "C" fn hipStreamDestroy(stream: Stream) -> Status {
    call(|| {
        _ = STREAMS.get(stream)?.end()?.wait();
        STREAMS.remove(stream).map(drop)
    })
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn hipStreamSynchronize(stream: Stream) -> Status {
    call(|| stream.get()?.end()?.wait())
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn hipStreamQuery(stream: Stream) -> Status {
    call(|| stream.get()?.end()?.query())
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn hipStreamGetFlags(stream: Stream, out: Out<c_uint>) -> Status {
    call(|| out.set(stream.get()?.flags))
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn hipStreamGetPriority(stream: Stream, out: Out<c_int>) -> Status {
    call(|| out.set(stream.get()?.priority))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetStreamDeviceId(stream: Stream) -> c_int {
    let mut device = -1;
    call(|| stream.get().map(|it| device = it.gpu.index as c_int));
    device
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn hipStreamAddCallback(
    stream: Stream,
    function: Callback,
    data: usize,
    flags: c_uint,
) -> Status {
    call(|| {
        let function = function
            .filter(|_| flags == 0)
            .ok_or(Status::INVALID_VALUE)?;
        callback::add(&*stream.get()?, move || {
            function(stream, Status::SUCCESS, data)
        })
    })
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn hipLaunchHostFunc(
    on: Stream,
    function: HostFunction,
    data: usize,
) -> Status {
    call(|| {
        let function = function.ok_or(Status::INVALID_VALUE)?;
        callback::add(&*on.get()?, move || function(data))
    })
}

/// Libraries ask before they synchronise. No capture can have begun.
#[unsafe(no_mangle)]
pub(super) extern "C" fn hipStreamIsCapturing(stream: Stream, out: Out<u32>) -> Status {
    call(|| stream.get().and_then(|_| out.set(0)))
}

#[unsafe(no_mangle)]
extern "C" fn hipThreadExchangeStreamCaptureMode(mode: Option<&mut u32>) -> Status {
    thread_local! {
        static MODE: Cell<u32> = const { Cell::new(0) };
    }
    let mode = mode.filter(|mode| **mode <= 2).ok_or(Status::INVALID_VALUE);
    call(|| mode.map(|mode| *mode = MODE.replace(*mode)))
}

forward! {
    hipStreamCreate(out: Out<Stream>) => hipStreamCreateWithPriority(out, 0, 0);
    hipStreamCreateWithFlags(out: Out<Stream>, flags: c_uint) => hipStreamCreateWithPriority(out, flags, 0);
    hipStreamGetDevice(stream: Stream, out: Out<u32>) => call(|| out.set(stream.get()?.gpu.index as u32));
    hipStreamGetCaptureInfo(stream: Stream, out: Out<u32>) => hipStreamIsCapturing(stream, out);
    hipStreamGetCaptureInfo_v2(stream: Stream, out: Out<u32>) => hipStreamIsCapturing(stream, out);
}
