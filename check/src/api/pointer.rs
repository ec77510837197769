//! Questions and hints about memory.

use std::ffi::{c_int, c_uint, c_void};

use super::pool::Location;
use super::{Out, Stream, call, forward};
use crate::runtime::allocation::{self, Allocation, Kind, find};
use crate::runtime::gpu;
use crate::runtime::outcome::refuse;
use crate::runtime::settings::version;
use crate::runtime::status::{Result, Status};

/// `hipCpuDeviceId`.
const CPU: c_int = -1;

/// A `hipPointerAttribute_t`.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    memory_type: u32,
    device: c_int,
    device_pointer: u64,
    host_pointer: u64,
    is_managed: u32,
    flags: c_uint,
}

/// `hipMemoryTypeHost`. HIP 6 put `hipMemoryTypeUnregistered` in front of it.
pub(super) fn host_memory_type() -> u32 {
    (version() >= (6, 0)).into()
}

impl Attributes {
    /// `None` for memory that HIP does not know.
    fn of(address: u64) -> Option<Self> {
        let (kind, gpu, flags) = match find(address) {
            Some(it) => (it.kind, it.gpu, it.flags),
            None if allocation::is_known(address) => (Kind::Device, gpu::current().ok()?, 0),
            None => return None,
        };
        let host = host_memory_type();
        Some(Self {
            memory_type: match kind {
                Kind::Device => host + 1,
                Kind::Managed if version() >= (6, 0) => 3,
                _ => host,
            },
            device: gpu.index as c_int,
            device_pointer: address,
            host_pointer: if kind == Kind::Device { 0 } else { address },
            is_managed: (kind == Kind::Managed).into(),
            flags,
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipPointerGetAttributes(out: Out<Attributes>, address: u64) -> Status {
    const NO_DEVICE: c_int = -2;
    call(|| match Attributes::of(address) {
        Some(attributes) => out.set(attributes),
        None if version() < (6, 0) => Err(Status::INVALID_VALUE),
        None => out.set(Attributes {
            device: NO_DEVICE,
            ..Attributes::default()
        }),
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipPointerGetAttribute(
    out: *mut c_void,
    which: c_int,
    address: u64,
) -> Status {
    let put = |bytes: &[u8]| {
        Status::INVALID_VALUE.unless(!out.is_null())?;
        // SAFETY: the caller has room for a value of the attribute's type.
        unsafe { out.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    };
    call(|| {
        let all = Attributes::of(address).ok_or(Status::INVALID_VALUE)?;
        let allocation = find(address).ok_or(Status::INVALID_VALUE);
        match which {
            2 => put(&all.memory_type.to_ne_bytes()),
            3 => put(&all.device_pointer.to_ne_bytes()),
            4 => put(&on_host(address).map(|_| address)?.to_ne_bytes()),
            8 => put(&all.is_managed.to_ne_bytes()),
            9 => put(&all.device.to_ne_bytes()),
            11 => put(&allocation?.start.to_ne_bytes()),
            12 => put(&allocation?.len.to_ne_bytes()),
            _ => refuse(format_args!("hipPointerGetAttribute of attribute {which}")),
        }
    })
}

fn on_host(address: u64) -> Result<Allocation> {
    let found = find(address).filter(|it| it.kind != Kind::Device);
    found.ok_or(Status::INVALID_VALUE)
}

#[unsafe(no_mangle)]
extern "C" fn hipHostGetDevicePointer(out: Out<u64>, address: u64, flags: c_uint) -> Status {
    call(|| {
        Status::INVALID_VALUE.unless(flags == 0 && find(address).is_some())?;
        out.set(address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostGetFlags(out: Out<c_uint>, address: u64) -> Status {
    call(|| out.set(on_host(address)?.flags))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemGetAddressRange(start: Out<u64>, len: Out<u64>, address: u64) -> Status {
    call(|| {
        let allocation = find(address).ok_or(Status::NOT_FOUND)?;
        start.offer(allocation.start);
        len.offer(allocation.len);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPtrGetInfo(address: u64, len: Out<u64>) -> Status {
    call(|| len.set(find(address).ok_or(Status::INVALID_VALUE)?.len))
}

/// Checks a hint about where memory should live, and returns its allocation.
fn hinted(address: u64, len: u64, device: c_int) -> Result<Allocation> {
    let allocation = find(address).ok_or(Status::INVALID_VALUE)?;
    let room = allocation.start + allocation.len - address;
    Status::INVALID_VALUE.unless((1..=room).contains(&len))?;
    Status::INVALID_DEVICE.unless(device == CPU || gpu::get(device).is_ok())?;
    Ok(allocation)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPrefetchAsync(address: u64, len: u64, device: c_int, stream: Stream) -> Status {
    call(|| {
        let allocation = hinted(address, len, device)?;
        stream.get()?.mark()?;
        match allocation.kind {
            Kind::Managed => allocation.move_to_gpu(device != CPU),
            _ => Ok(()),
        }
    })
}

/// All but the advice about the grain changes only the speed.
#[unsafe(no_mangle)]
extern "C" fn hipMemAdvise(address: u64, len: u64, advice: c_int, device: c_int) -> Status {
    const SET_COARSE_GRAIN: c_int = 100;
    const UNSET_COARSE_GRAIN: c_int = 101;
    call(|| match (hinted(address, len, device)?, advice) {
        (_, 1..=6) => Ok(()),
        (it, SET_COARSE_GRAIN) => it.set_coarse_grained(true),
        (it, UNSET_COARSE_GRAIN) => it.set_coarse_grained(false),
        _ => Err(Status::INVALID_VALUE),
    })
}

/// Passes a location on as the number that the older functions take.
fn with_device(location: Location, older: impl FnOnce(c_int) -> Status) -> Status {
    match location.device() {
        Ok(device) => older(device.unwrap_or(CPU)),
        Err(status) => call(|| Err(status)),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamAttachMemAsync(stream: Stream, address: u64) -> Status {
    call(|| stream.get().and(on_host(address)).map(drop))
}

forward! {
    hipMemAdvise_v2(address: u64, len: u64, advice: c_int, to: Location) =>
        with_device(to, |device| hipMemAdvise(address, len, advice, device));
    hipMemPrefetchAsync_v2(address: u64, len: u64, to: Location, _flags: c_uint, on: Stream) =>
        with_device(to, |device| hipMemPrefetchAsync(address, len, device, on));
}
