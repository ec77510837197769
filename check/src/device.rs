//! What the runtime says of itself and its GPUs, and the limits that a program can set.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use wavelock_sim::{Gpu, Options};

use crate::settings::{self, number, version};
use crate::status::{Out, Status, answer};

const STACK_LIMIT: c_int = 0;

static STACK_BYTES: AtomicU32 = AtomicU32::new(1024);

/// What `hipLimitStackSize` is set to.
pub(crate) fn stack_bytes() -> u32 {
    STACK_BYTES.load(Relaxed)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceCount(out: Out<u32>) -> Status {
    match *out.write(settings::chips().len() as u32) {
        0 => Status::NO_DEVICE,
        _ => Status::SUCCESS,
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipSetDevice(device: c_int) -> Status {
    match device {
        0 => Status::SUCCESS,
        _ => Status::INVALID_VALUE,
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipRuntimeGetVersion(out: Out<u32>) -> Status {
    let (major, minor) = version();
    answer(out, Ok(major * 10_000_000 + minor * 100_000 + 42_134))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetAttribute(out: Out<u32>, attribute: c_int, _: c_int) -> Status {
    const COOPERATIVE_LAUNCH: c_int = 10;
    const HOST_NATIVE_ATOMICS: c_int = 15;
    const MULTIPROCESSORS: c_int = 63;
    const PHYSICAL_MULTIPROCESSORS: c_int = 10_015;
    const WALL_CLOCK_KHZ: c_int = 10_017;
    let usual_khz = (Gpu::CLOCK_HZ / 1000) as u32;
    let value = match attribute {
        COOPERATIVE_LAUNCH => Ok(settings::launches_cooperatively().into()),
        HOST_NATIVE_ATOMICS if version() >= (6, 0) => Ok(number("HIP_STAND_IN_HOST_ATOMICS", 1)),
        MULTIPROCESSORS | PHYSICAL_MULTIPROCESSORS => Ok(settings::reported_multiprocessors()),
        WALL_CLOCK_KHZ => Ok(number("HIP_STAND_IN_CLOCK_KHZ", usual_khz)),
        _ => Err(Status::INVALID_VALUE),
    };
    answer(out, value)
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetLimit(out: Out<usize>, limit: c_int) -> Status {
    assert!(limit == STACK_LIMIT, "only the stack's limit is modelled");
    answer(out, Ok(stack_bytes() as usize))
}

/// Every release accepts sizes here that it may cap at a launch.
#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetLimit(limit: c_int, bytes: usize) -> Status {
    assert!(limit == STACK_LIMIT, "only the stack's limit is modelled");
    if bytes > Options::MAX_STACK_BYTES as usize {
        return Status::INVALID_VALUE;
    }
    STACK_BYTES.store(bytes.next_multiple_of(16) as u32, Relaxed);
    Status::SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceProperties(out: Out<[u8; 792]>, device: c_int) -> Status {
    answer(out, Ok(properties(device, 396)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDevicePropertiesR0600(out: Out<[u8; 1472]>, device: c_int) -> Status {
    assert!(version() >= (6, 0), "ROCm 5 has no such symbol");
    answer(out, Ok(properties(device, 1160)))
}

/// The two names, amid filler that shows when a reader has the wrong layout.
fn properties<const SIZE: usize>(device: c_int, architecture_offset: usize) -> [u8; SIZE] {
    let (mut bytes, processor) = ([b'?'; SIZE], settings::processor(device as usize));
    let name = format!("HIP stand-in, simulating {processor}\0");
    let architecture = format!("{processor}:sramecc+:xnack-\0");
    for (offset, text) in [(0, name), (architecture_offset, architecture)] {
        bytes[offset..][..text.len()].copy_from_slice(text.as_bytes());
    }
    bytes
}
