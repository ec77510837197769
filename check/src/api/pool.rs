//! Pools of memory. Here none keeps what is freed, so its settings change nothing.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::Mutex;

use super::{Out, Stream, call, forward};
use crate::runtime::allocation::{Kind, allocate};
use crate::runtime::gpu::{self, Gpu};
use crate::runtime::handles::{Handle, Handles};
use crate::runtime::lock;
use crate::runtime::outcome::refuse;
use crate::runtime::status::{Result, Status};

/// `hipMemPoolAttrReleaseThreshold`, a `uint64_t`. The three before it are switches, each an `int`.
const RELEASE_THRESHOLD: c_int = 4;

static POOLS: Handles<Pool> = Handles::new();
/// The pool that each GPU has from the start, by the GPU's number.
static DEFAULTS: Mutex<BTreeMap<usize, Handle<Pool>>> = Mutex::new(BTreeMap::new());

struct Pool {
    gpu: &'static Gpu,
    /// The attributes from 1 to [`RELEASE_THRESHOLD`].
    settings: Mutex<[u64; 4]>,
}

/// The start of a `hipMemPoolProps`.
#[repr(C)]
struct Properties {
    kind: c_int,
    handle_types: c_int,
    location: Location,
}

/// A `hipMemLocation`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Location {
    kind: c_int,
    id: c_int,
}

impl Location {
    /// The GPU's number, or `None` for the host.
    pub(super) fn device(self) -> Result<Option<c_int>> {
        match self.kind {
            1 => Ok(Some(self.id)),
            2..=4 => Ok(None),
            _ => Err(Status::INVALID_VALUE),
        }
    }
}

fn create(gpu: &'static Gpu) -> Handle<Pool> {
    let settings = Mutex::new([1, 1, 1, 0]);
    POOLS.add(Pool { gpu, settings })
}

fn default_of(gpu: &'static Gpu) -> Handle<Pool> {
    *lock(&DEFAULTS)
        .entry(gpu.index)
        .or_insert_with(|| create(gpu))
}

/// The place of an attribute in [`Pool::settings`], and the size of its value.
fn setting(attribute: c_int, value: *const c_void) -> Result<(usize, usize)> {
    Status::INVALID_VALUE.unless(!value.is_null())?;
    match attribute {
        1..RELEASE_THRESHOLD => Ok((attribute as usize - 1, size_of::<c_int>())),
        RELEASE_THRESHOLD => Ok((attribute as usize - 1, size_of::<u64>())),
        _ => refuse(format_args!("attribute {attribute} of a hipMemPool_t")),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolCreate(out: Out<Handle<Pool>>, asked: Option<&Properties>) -> Status {
    const PINNED: c_int = 1;
    call(|| {
        let asked = asked
            .filter(|it| it.kind == PINNED)
            .ok_or(Status::INVALID_VALUE)?;
        match (asked.location.device()?, asked.handle_types) {
            (Some(device), 0) => out.set(create(gpu::get(device)?)),
            _ => refuse("hipMemPoolCreate for the host or for other processes"),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPoolDestroy(pool: Handle<Pool>) -> Status {
    call(|| {
        Status::INVALID_VALUE.unless(default_of(POOLS.get(pool)?.gpu).0 != pool.0)?;
        POOLS.remove(pool).map(drop)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemPoolSetAttribute(
    pool: Handle<Pool>,
    attribute: c_int,
    value: *const c_void,
) -> Status {
    call(|| {
        let ((index, size), mut bytes) = (setting(attribute, value)?, [0; 8]);
        // SAFETY: the caller has a value of the attribute's type.
        unsafe { bytes.as_mut_ptr().copy_from(value.cast(), size) };
        lock(&POOLS.get(pool)?.settings)[index] = u64::from_le_bytes(bytes);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemPoolGetAttribute(
    pool: Handle<Pool>,
    attribute: c_int,
    out: *mut c_void,
) -> Status {
    call(|| {
        let (index, size) = setting(attribute, out)?;
        let bytes = lock(&POOLS.get(pool)?.settings)[index].to_le_bytes();
        // SAFETY: the caller has room for a value of the attribute's type.
        unsafe { out.cast::<u8>().copy_from(bytes.as_ptr(), size) };
        Ok(())
    })
}

forward! {
    hipDeviceGetDefaultMemPool(out: Out<Handle<Pool>>, device: c_int) => call(|| out.set(default_of(gpu::get(device)?)));
    hipDeviceGetMemPool(out: Out<Handle<Pool>>, device: c_int) => hipDeviceGetDefaultMemPool(out, device);
    hipMemPoolTrimTo(pool: Handle<Pool>) => call(|| POOLS.get(pool).map(drop));
    hipMallocFromPoolAsync(out: Out<u64>, bytes: u64, pool: Handle<Pool>, on: Stream) =>
        call(|| on.get().and_then(|_| out.set(allocate(POOLS.get(pool)?.gpu, Kind::Device, bytes, 0)?)));
}
