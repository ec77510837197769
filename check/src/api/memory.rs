//! Allocating and freeing.

use std::collections::BTreeMap;
use std::ffi::c_uint;
use std::ptr::NonNull;
use std::sync::Mutex;

use super::copy::{Extent, Mode, Pitched};
use super::properties::PITCH_ALIGNMENT;
use super::{Out, Stream, call, device, fill, forward};
use crate::runtime::allocation::{self, Allocation, Kind, allocate};
use crate::runtime::gpu::{self, Gpu};
use crate::runtime::outcome::refuse;
use crate::runtime::settings::is_checking;
use crate::runtime::status::{Result, Status};
use crate::runtime::{callback, lock, progress, stream};

/// The start and the size of what `hipFreeAsync` has been given, until its turn comes.
static BEING_FREED: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

/// Allocates host memory on which every atomic of a GPU works.
fn coarse_grained(kind: Kind, bytes: u64, flags: c_uint) -> Result<u64> {
    let start = allocate(gpu::current()?, kind, bytes, flags)?;
    allocation::find(start).map_or(Ok(()), |it| it.set_coarse_grained(true))?;
    Ok(start)
}

#[unsafe(no_mangle)]
extern "C" fn hipMalloc(out: Out<u64>, bytes: u64) -> Status {
    call(|| out.set(allocate(gpu::current()?, Kind::Device, bytes, 0)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipExtMallocWithFlags(out: Out<u64>, bytes: u64, flags: c_uint) -> Status {
    call(|| match flags {
        0 => out.set(allocate(gpu::current()?, Kind::Device, bytes, flags)?),
        // Fine-grained, for signals, and uncached: all are coherent with the host and other GPUs.
        // They lie in the GPU, so its atomics do not cross PCIe.
        1..=3 => out.set(coarse_grained(Kind::Managed, bytes, flags)?),
        _ => refuse(format_args!("hipExtMallocWithFlags with flags {flags:#x}")),
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostMalloc(out: Out<u64>, bytes: u64, flags: c_uint) -> Status {
    const COHERENT: c_uint = 1 << 30;
    const NON_COHERENT: c_uint = 1 << 31;
    call(|| {
        let start = match flags & (COHERENT | NON_COHERENT) {
            0 | COHERENT => allocate(gpu::current()?, Kind::Pinned, bytes, flags),
            NON_COHERENT => coarse_grained(Kind::Pinned, bytes, flags),
            _ => Err(Status::INVALID_VALUE),
        };
        // A failure leaves null there.
        out.set(start.unwrap_or(0)).and(start.map(drop))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocManaged(out: Out<u64>, bytes: u64, flags: c_uint) -> Status {
    call(|| {
        Status::INVALID_VALUE.unless(bytes > 0 && matches!(flags, 1 | 2))?;
        out.set(allocate(gpu::current()?, Kind::Managed, bytes, flags)?)
    })
}

/// Returns the address and the pitch.
fn allocate_rows(width: u64, rows: u64) -> Result<(u64, u64)> {
    let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT.into());
    let pitch = pitch.ok_or(Status::INVALID_VALUE)?;
    let bytes = pitch.saturating_mul(rows);
    Ok((allocate(gpu::current()?, Kind::Device, bytes, 0)?, pitch))
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocPitch(out: Out<u64>, pitch: Out<u64>, width: u64, height: u64) -> Status {
    call(|| {
        let rows = allocate_rows(width, height)?;
        out.set(rows.0).and(pitch.set(rows.1))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMalloc3D(out: Out<Pitched>, extent: Extent) -> Status {
    call(|| {
        let Extent([width, height, depth]) = extent;
        let (start, pitch) = allocate_rows(width, height.saturating_mul(depth))?;
        out.set(Pitched {
            start,
            pitch,
            width,
            height,
        })
    })
}

/// Like HIP, waits for every stream that could be using the memory.
fn free(allocation: Allocation) -> Result {
    _ = match allocation.kind {
        Kind::Device => device::synchronize(allocation.gpu),
        _ => stream::synchronize(|_| true),
    };
    allocation.free()
}

/// What `hipFree` and its kin take. Null is nothing, and no error.
fn to_free(address: u64) -> Result<Option<Allocation>> {
    let found = Allocation::at(address, &[Kind::Device, Kind::Pinned, Kind::Managed]);
    let found = found.filter(|_| !lock(&BEING_FREED).contains_key(&address));
    Status::INVALID_VALUE.unless(found.is_some() || address == 0)?;
    Ok(found)
}

#[unsafe(no_mangle)]
extern "C" fn hipFree(address: u64) -> Status {
    call(|| to_free(address)?.map_or(Ok(()), free))
}

#[unsafe(no_mangle)]
extern "C" fn hipHostFree(address: u64) -> Status {
    call(|| to_free(address)?.map_or(Ok(()), free))
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocAsync(out: Out<u64>, bytes: u64, stream: Stream) -> Status {
    call(|| out.set(allocate(stream.get()?.gpu, Kind::Device, bytes, 0)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipFreeAsync(address: u64, stream: Stream) -> Status {
    call(|| {
        let Some(allocation) = to_free(address)? else {
            return Ok(());
        };
        // The next owner may write it at once, so a use that nothing orders before this is a race.
        if is_checking() {
            fill::linear(
                address,
                &[allocation::GARBAGE_BYTE],
                allocation.len,
                stream,
                Mode::Async,
            )?;
        }
        let stream = stream.get()?;
        lock(&BEING_FREED).insert(address, allocation.len);
        callback::add(&stream, move || {
            let mut being_freed = lock(&BEING_FREED);
            _ = allocation.free();
            being_freed.remove(&address);
        })?;
        progress::run_while(too_much_is_being_freed);
        Ok(())
    })
}

/// HIP hands such memory out again at once, so a loop that never waits must not run out of it.
fn too_much_is_being_freed() -> bool {
    const ALLOCATIONS: usize = 256;
    const BYTES: u64 = 256 << 20;
    let all = lock(&BEING_FREED);
    all.len() > ALLOCATIONS || all.values().sum::<u64>() > BYTES
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipHostRegister(start: *mut u8, bytes: u64, flags: c_uint) -> Status {
    const COARSE_GRAINED: c_uint = 8;
    call(|| {
        let start = NonNull::new(start).filter(|_| bytes > 0);
        let start = start.ok_or(Status::INVALID_VALUE)?;
        // SAFETY: the caller keeps the memory until it has unregistered it.
        let registered = unsafe { allocation::register(gpu::current()?, start, bytes, flags) };
        registered?.set_coarse_grained(flags & COARSE_GRAINED != 0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostUnregister(address: u64) -> Status {
    call(|| free(Allocation::at(address, &[Kind::Registered]).ok_or(Status::NOT_REGISTERED)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemGetInfo(free: Out<u64>, total: Out<u64>) -> Status {
    call(|| {
        total.offer(Gpu::MEMORY_BYTES);
        gpu::current().map(|gpu| free.offer(allocation::free_bytes(gpu)))
    })
}

forward! {
    hipHostAlloc(out: Out<u64>, bytes: u64, flags: c_uint) => hipHostMalloc(out, bytes, flags);
    hipMallocHost(out: Out<u64>, bytes: u64) => hipHostMalloc(out, bytes, 0);
    hipMemAllocHost(out: Out<u64>, bytes: u64) => hipHostMalloc(out, bytes, 0);
    hipFreeHost(address: u64) => hipHostFree(address);
    hipMemAllocPitch(out: Out<u64>, pitch: Out<u64>, width: u64, height: u64) => hipMallocPitch(out, pitch, width, height);
}
