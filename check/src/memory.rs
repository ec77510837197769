//! Allocations and copies. A copy is done by the time its call returns, which HIP allows, and so
//! the call waits for whatever is ahead of it in its hardware queue.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::ptr::NonNull;
use std::slice;
use std::sync::Mutex;

use crate::status::{Out, Status, answer, status};
use crate::stream::Stream;
use crate::{gpu, queue};

/// Neither allocator clears its memory, so a caller that relies on zeros must not get them.
const GARBAGE: u8 = 0xA5;

static HOST_LAYOUTS: Mutex<BTreeMap<u64, Layout>> = Mutex::new(BTreeMap::new());

fn write(address: u64, bytes: &[u8], stream: &Stream) -> Status {
    stream.wait();
    status(gpu::write(address, bytes).or(Err(Status::INVALID_VALUE)))
}

#[unsafe(no_mangle)]
extern "C" fn hipMalloc(out: Out<u64>, bytes: usize) -> Status {
    let address = gpu::allocate(bytes, GARBAGE);
    answer(out, address.or(Err(Status::OUT_OF_MEMORY)))
}

#[unsafe(no_mangle)]
extern "C" fn hipFree(address: u64) -> Status {
    queue::wait_for_all();
    status(gpu::free(address).or(Err(Status::INVALID_VALUE)))
}

#[unsafe(no_mangle)]
extern "C" fn hipHostMalloc(out: Out<u64>, bytes: usize, flags: c_uint) -> Status {
    const COHERENT: c_uint = 0x4000_0000;
    assert!(
        flags & COHERENT != 0,
        "only fine-grained memory is modelled"
    );
    let map = || {
        let layout = Layout::from_size_align(bytes.max(1), 4096).ok()?;
        // SAFETY: the layout is not empty, and the memory lives until `hipHostFree` unmaps it.
        let address = unsafe {
            let start = NonNull::new(alloc::alloc(layout))?;
            start.write_bytes(GARBAGE, bytes);
            gpu::with(|gpu| gpu.map_host(start, bytes)).ok()?
        };
        HOST_LAYOUTS.lock().unwrap().insert(address, layout);
        Some(address)
    };
    answer(out, map().ok_or(Status::OUT_OF_MEMORY))
}

#[unsafe(no_mangle)]
extern "C" fn hipHostGetDevicePointer(out: Out<u64>, host: u64, _: c_uint) -> Status {
    answer(out, Ok(host))
}

#[unsafe(no_mangle)]
extern "C" fn hipHostFree(host: *mut u8) -> Status {
    let Some(layout) = HOST_LAYOUTS.lock().unwrap().remove(&(host as u64)) else {
        return Status::INVALID_VALUE;
    };
    let unmapped = hipFree(host as u64);
    // SAFETY: `hipHostMalloc` allocated it with this layout.
    unsafe { alloc::dealloc(host, layout) };
    unmapped
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetAsync(to: u64, value: c_int, bytes: usize, stream: &Stream) -> Status {
    write(to, &vec![value as u8; bytes], stream)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemcpyHtoDAsync(
    to: u64,
    from: *const u8,
    len: usize,
    stream: &Stream,
) -> Status {
    // SAFETY: the caller vouches for the range.
    write(to, unsafe { slice::from_raw_parts(from, len) }, stream)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemcpyDtoHAsync(
    to: *mut u8,
    from: u64,
    len: usize,
    stream: &Stream,
) -> Status {
    // SAFETY: the caller vouches for the range.
    let to = unsafe { slice::from_raw_parts_mut(to, len) };
    stream.wait();
    status(gpu::read(from, to).or(Err(Status::INVALID_VALUE)))
}

/// Like the real one, it refuses a range that runs past the end of its allocation. What that makes
/// of ranges that overlap is undefined.
#[unsafe(no_mangle)]
extern "C" fn hipMemcpyDtoDAsync(to: u64, from: u64, len: usize, stream: &Stream) -> Status {
    assert!(to.abs_diff(from) >= len as u64, "the ranges overlap");
    let mut bytes = vec![0; len];
    stream.wait();
    let copied = gpu::read(from, &mut bytes).and_then(|()| gpu::write(to, &bytes));
    status(copied.or(Err(Status::INVALID_VALUE)))
}
