//! Choosing a GPU, and its settings.

use std::ffi::{CString, c_int, c_uint, c_void};
use std::sync::atomic::Ordering::Relaxed;

use wavelock_sim::Options;

use super::{Out, Text, call, forward};
use crate::loader;
use crate::runtime::gpu::{self, Gpu};
use crate::runtime::outcome::refuse;
use crate::runtime::settings::version;
use crate::runtime::status::{Result, Status};
use crate::runtime::{allocation, stream};

const STACK_LIMIT: c_int = 0;
const PRINTF_LIMIT: c_int = 1;
const HEAP_LIMIT: c_int = 2;

#[unsafe(no_mangle)]
extern "C" fn hipInit(flags: c_uint) -> Status {
    call(|| {
        Status::INVALID_VALUE
            .unless(flags == 0)
            .and(gpu::get(0).map(drop))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipRuntimeGetVersion(out: Out<u32>) -> Status {
    let (major, minor) = version();
    call(|| out.set(major * 10_000_000 + minor * 100_000 + 42_134))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceCount(out: Out<u32>) -> Status {
    call(|| out.set(gpu::all().len() as u32).and(gpu::get(0).map(drop)))
}

#[unsafe(no_mangle)]
extern "C" fn hipSetDevice(device: c_int) -> Status {
    call(|| gpu::select(device))
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn hipGetDevice(out: Out<u32>) -> Status {
    call(|| out.set(gpu::current()?.index as u32))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGet(out: Out<u32>, ordinal: c_int) -> Status {
    call(|| out.set(gpu::get(ordinal)?.index as u32))
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn hipDeviceSynchronize() -> Status {
    call(|| synchronize(gpu::current()?))
}

pub(super) fn synchronize(gpu: &Gpu) -> Result {
    stream::synchronize(|other| other.index == gpu.index)
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceReset() -> Status {
    call(|| {
        let gpu = gpu::current()?;
        _ = synchronize(gpu);
        stream::destroy_all(gpu);
        gpu.flags.store(0, Relaxed);
        let all = allocation::all_of(gpu).into_iter();
        let mut own = all.filter(|it| it.kind == allocation::Kind::Device);
        own.try_for_each(allocation::Allocation::free)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipSetDeviceFlags(flags: c_uint) -> Status {
    call(|| {
        Status::INVALID_VALUE.unless(flags < 0x20)?;
        gpu::current().map(|gpu| gpu.flags.store(flags, Relaxed))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceFlags(out: Out<u32>) -> Status {
    call(|| out.set(gpu::current()?.flags.load(Relaxed)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetLimit(out: Out<usize>, limit: c_int) -> Status {
    call(|| match limit {
        STACK_LIMIT => out.set(gpu::current()?.stack_bytes.load(Relaxed) as usize),
        HEAP_LIMIT => out.set(gpu::current()?.heap_bytes.load(Relaxed)),
        PRINTF_LIMIT => Err(Status::UNSUPPORTED_LIMIT),
        _ => refuse(format_args!("hipDeviceGetLimit of limit {limit}")),
    })
}

/// Every release accepts a stack here that it may cap at a launch.
#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetLimit(limit: c_int, bytes: usize) -> Status {
    call(|| match limit {
        STACK_LIMIT => {
            Status::INVALID_VALUE.unless(bytes <= Options::MAX_STACK_BYTES as usize)?;
            let bytes = bytes.next_multiple_of(16) as u32;
            gpu::current().map(|gpu| gpu.stack_bytes.store(bytes, Relaxed))
        }
        // A kernel that gets as far as using the heap is refused then.
        HEAP_LIMIT => gpu::current().map(|gpu| gpu.heap_bytes.store(bytes, Relaxed)),
        PRINTF_LIMIT => Err(Status::UNSUPPORTED_LIMIT),
        _ => refuse(format_args!("hipDeviceSetLimit of limit {limit}")),
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetStreamPriorityRange(least: Out<c_int>, greatest: Out<c_int>) -> Status {
    least.offer(1);
    greatest.offer(-1);
    call(|| Ok(()))
}

/// No GPU's kernels can reach the memory of another. Copies between them work.
#[unsafe(no_mangle)]
extern "C" fn hipDeviceCanAccessPeer(out: Out<c_int>, device: c_int, peer: c_int) -> Status {
    call(|| gpu::get(device).and(gpu::get(peer)).and(out.set(0)))
}

/// Each attribute is a link's rank, or says that it carries something.
#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetP2PAttribute(
    out: Out<c_int>,
    attribute: c_uint,
    from: c_int,
    to: c_int,
) -> Status {
    call(|| {
        Status::INVALID_DEVICE.unless(gpu::get(from)?.index != gpu::get(to)?.index)?;
        Status::INVALID_VALUE.unless(attribute <= 3).and(out.set(0))
    })
}

/// Finds one of this library's functions.
#[unsafe(no_mangle)]
extern "C" fn hipGetProcAddress(
    name: Text,
    out: Out<*mut c_void>,
    hip_version: c_int,
    flags: u64,
    found: Out<c_int>,
) -> Status {
    const PER_THREAD_STREAM: u64 = 2;
    let find = |name: String| {
        let name = CString::new(name).ok()?;
        // SAFETY: both are C strings, and the library is loaded already.
        let address = unsafe {
            let library = libc::dlopen(loader::own_path().as_ptr(), libc::RTLD_LAZY);
            libc::dlsym(library, name.as_ptr())
        };
        (!address.is_null()).then_some(address)
    };
    call(|| {
        let name = name.string()?;
        let suffixes = [
            (hip_version >= 600).then_some("R0600"),
            (flags == PER_THREAD_STREAM).then_some("_spt"),
            Some(""),
        ];
        let mut suffixes = suffixes.into_iter().flatten();
        let address = suffixes.find_map(|suffix| find(format!("{name}{suffix}")));
        found.offer(address.is_none().into());
        out.set(address.unwrap_or_default())?;
        Status::INVALID_VALUE.unless(address.is_some())
    })
}

forward! {
    hipDriverGetVersion(out: Out<u32>) => hipRuntimeGetVersion(out);
    hipChooseDevice(out: Out<u32>) => hipDeviceGet(out, 0);
    hipChooseDeviceR0000(out: Out<u32>) => hipDeviceGet(out, 0);
    hipChooseDeviceR0600(out: Out<u32>) => hipDeviceGet(out, 0);
    hipDeviceEnablePeerAccess() => call(|| Err(Status::INVALID_DEVICE));
    hipDeviceDisablePeerAccess() => call(|| Err(Status::PEER_ACCESS_NOT_ENABLED));

    // AMD's GPUs have no such settings, and HIP answers as these do.
    hipDeviceSetCacheConfig(config: c_uint) => call(|| Status::INVALID_VALUE.unless(config <= 3));
    hipDeviceGetCacheConfig(out: Out<u32>) => call(|| out.set(0));
    hipDeviceSetSharedMemConfig(config: c_uint) => call(|| Status::INVALID_VALUE.unless(config <= 2));
    hipDeviceGetSharedMemConfig(out: Out<u32>) => call(|| out.set(1));
    hipProfilerStart() => call(|| Err(Status::NOT_SUPPORTED));
    hipProfilerStop() => call(|| Err(Status::NOT_SUPPORTED));
}
