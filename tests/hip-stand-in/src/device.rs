//! The one GPU, and what it says about itself.

use std::env;
use std::ffi::c_int;
use std::sync::{LazyLock, Mutex, MutexGuard};

use wavelock_sim::{Gpu, Target};

use crate::{Out, Status, answer};

pub(crate) const COMPUTE_UNITS: u32 = 4;

fn setting(name: &str, default: &str) -> String {
    env::var(format!("HIP_STAND_IN_{name}")).unwrap_or_else(|_| default.to_owned())
}

fn target() -> Target {
    let target = setting("GFX", "gfx942").parse();
    target.expect("HIP_STAND_IN_GFX names a simulated target")
}

pub(crate) fn version() -> (c_int, c_int) {
    let parse = |(major, minor): (&str, &str)| major.parse().ok().zip(minor.parse().ok());
    let version = setting("VERSION", "7.0").split_once('.').and_then(parse);
    version.expect("HIP_STAND_IN_VERSION is major.minor")
}

pub(crate) fn gpu() -> MutexGuard<'static, Gpu> {
    static GPU: LazyLock<Mutex<Gpu>> = LazyLock::new(|| Mutex::new(Gpu::new(target())));
    GPU.lock().unwrap()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceCount(count: Out<c_int>) -> Status {
    answer(count, Ok(1))
}

#[unsafe(no_mangle)]
extern "C" fn hipSetDevice(device: c_int) -> Status {
    match device {
        0 => Status::Success,
        _ => Status::InvalidValue,
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipRuntimeGetVersion(out: Out<c_int>) -> Status {
    let (major, minor) = version();
    answer(out, Ok(major * 10_000_000 + minor * 100_000 + 42_134))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetAttribute(out: Out<u32>, attribute: c_int, _: c_int) -> Status {
    const COOPERATIVE_LAUNCH: c_int = 10;
    const HOST_NATIVE_ATOMICS: c_int = 15;
    const MULTIPROCESSORS: c_int = 63;
    const WALL_CLOCK_KHZ: c_int = 10_017;
    let value = match attribute {
        COOPERATIVE_LAUNCH => Ok(1),
        HOST_NATIVE_ATOMICS => Ok((setting("HOST_ATOMICS", "1") != "0").into()),
        MULTIPROCESSORS => Ok(COMPUTE_UNITS),
        WALL_CLOCK_KHZ => Ok((Gpu::CLOCK_HZ / 1000) as u32),
        _ => Err(Status::InvalidValue),
    };
    answer(out, value)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceProperties(out: Out<[u8; 792]>, _: c_int) -> Status {
    answer(out, Ok(properties(396)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDevicePropertiesR0600(out: Out<[u8; 1472]>, _: c_int) -> Status {
    assert!(version() >= (6, 0), "ROCm 5 has no such symbol");
    answer(out, Ok(properties(1160)))
}

/// The two names, amid filler that shows when a reader has the wrong layout.
fn properties<const SIZE: usize>(architecture_offset: usize) -> [u8; SIZE] {
    let mut bytes = [b'?'; SIZE];
    let name = format!("HIP stand-in, simulating {}\0", target());
    let architecture = format!("{}:sramecc+:xnack-\0", target());
    for (offset, text) in [(0, name), (architecture_offset, architecture)] {
        bytes[offset..][..text.len()].copy_from_slice(text.as_bytes());
    }
    bytes
}
