//! The memory that the runtime has handed out, or been told of.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::c_uint;
use std::ptr::{self, NonNull};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use wavelock_sim::Error;

use super::gpu::Gpu;
use super::settings::is_checking;
use super::status::{Result, Status};
use super::{SYSTEM, lock, outcome};

/// HIP does not clear memory, so a program that relies on zeros must not get them.
pub(crate) const GARBAGE_BYTE: u8 = 0xA5;
static GARBAGE: [u8; 1 << 16] = [GARBAGE_BYTE; _];
const PAGE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Device,
    Pinned,
    /// It stays in the host's memory, as it does on a GPU without XNACK.
    Managed,
    /// The program's own memory, which kernels may use.
    Registered,
}

#[derive(Clone, Copy)]
pub(crate) struct Allocation {
    pub(crate) start: u64,
    pub(crate) len: u64,
    pub(crate) kind: Kind,
    pub(crate) gpu: &'static Gpu,
    pub(crate) flags: c_uint,
    /// Whether the program has asked for that.
    is_coarse_grained: bool,
}

static ALLOCATIONS: Mutex<BTreeMap<u64, Allocation>> = Mutex::new(BTreeMap::new());
static ON_HOST: AtomicUsize = AtomicUsize::new(0);

/// The allocation that holds `address`.
pub(crate) fn find(address: u64) -> Option<Allocation> {
    let (_, &nearest) = lock(&ALLOCATIONS).range(..=address).next_back()?;
    (address - nearest.start < nearest.len).then_some(nearest)
}

/// Whether a GPU can reach `address`. A module's statics count, though they are no allocation.
pub(crate) fn is_known(address: u64) -> bool {
    SYSTEM.read(address, &mut []).is_ok()
}

/// Whether this process has a page at `address`.
pub(crate) fn is_mapped_on_host(address: u64) -> bool {
    let page = ptr::without_provenance_mut(address as usize / PAGE * PAGE);
    // SAFETY: with this flag, Linux only looks the page up.
    unsafe { libc::msync(page, PAGE, libc::MS_ASYNC) == 0 }
}

/// Whether `address` is in the memory of a GPU.
pub(crate) fn is_on_device(address: u64) -> bool {
    find(address).map_or_else(|| is_known(address), |it| it.kind == Kind::Device)
}

pub(super) fn any_is_on_host() -> bool {
    ON_HOST.load(Relaxed) > 0
}

pub(crate) fn all_of(gpu: &Gpu) -> Vec<Allocation> {
    let all = lock(&ALLOCATIONS);
    let own = all.values().filter(|it| it.gpu.index == gpu.index);
    own.copied().collect()
}

pub(crate) fn free_bytes(gpu: &Gpu) -> u64 {
    let own = all_of(gpu).into_iter().filter(|it| it.kind == Kind::Device);
    Gpu::MEMORY_BYTES.saturating_sub(own.map(|it| it.len).sum())
}

/// Returns the address, which is null for no bytes.
pub(crate) fn allocate(gpu: &'static Gpu, kind: Kind, len: u64, flags: c_uint) -> Result<u64> {
    if len == 0 {
        return Ok(0);
    }
    let start = match kind {
        Kind::Device => on_device(gpu, len)?,
        _ => on_host(len as usize)?,
    };
    add(Allocation {
        start,
        len,
        kind,
        gpu,
        flags,
        is_coarse_grained: false,
    });
    Ok(start)
}

/// Allocates a `__managed__` variable, and returns its address.
pub(crate) fn managed_variable(gpu: &'static Gpu, value: &[u8]) -> Result<u64> {
    let start = allocate(gpu, Kind::Managed, value.len() as u64, 0)?;
    SYSTEM.write(start, value).or(Err(Status::INVALID_VALUE))?;
    Ok(start)
}

/// # Safety
///
/// The bytes must stay valid until the allocation is [freed](Allocation::free).
pub(crate) unsafe fn register(
    gpu: &'static Gpu,
    start: NonNull<u8>,
    len: u64,
    flags: c_uint,
) -> Result<Allocation> {
    // SAFETY: the caller's promise.
    let start = unsafe { SYSTEM.map_host(start, len as usize) };
    Ok(add(Allocation {
        start: start.or(Err(Status::ALREADY_REGISTERED))?,
        len,
        kind: Kind::Registered,
        gpu,
        flags,
        is_coarse_grained: false,
    }))
}

fn add(allocation: Allocation) -> Allocation {
    ON_HOST.fetch_add((allocation.kind != Kind::Device).into(), Relaxed);
    lock(&ALLOCATIONS).insert(allocation.start, allocation);
    allocation
}

fn on_device(gpu: &Gpu, len: u64) -> Result<u64> {
    let fail = |error: Error| match is_checking() && len <= free_bytes(gpu) {
        // The limit is the simulator's, and no fault of the program.
        true => outcome::stop(format_args!("cannot allocate {len} bytes: {error}")),
        false => Status::OUT_OF_MEMORY,
    };
    let start = SYSTEM.alloc(gpu.index, len).map_err(fail)?;
    for offset in (0..len).step_by(GARBAGE.len()) {
        let piece = &GARBAGE[..GARBAGE.len().min((len - offset) as usize)];
        SYSTEM.write(start + offset, piece).map_err(fail)?;
    }
    Ok(start)
}

fn on_host(len: usize) -> Result<u64> {
    Status::OUT_OF_MEMORY.unless(len as u64 <= Gpu::MEMORY_BYTES)?;
    // SAFETY: the layout is not empty, and the memory is unmapped before it is freed.
    unsafe {
        let start = NonNull::new(alloc::alloc(host_layout(len))).ok_or(Status::OUT_OF_MEMORY)?;
        start.write_bytes(GARBAGE_BYTE, len);
        SYSTEM.map_host(start, len).or(Err(Status::OUT_OF_MEMORY))
    }
}

fn host_layout(len: usize) -> Layout {
    Layout::from_size_align(len, PAGE).expect("the size has been checked")
}

impl Allocation {
    /// The allocation that starts at `address`, if it is of one of these kinds.
    pub(crate) fn at(address: u64, kinds: &[Kind]) -> Option<Self> {
        find(address).filter(|it| it.start == address && kinds.contains(&it.kind))
    }

    /// Says whether a GPU performs atomics on it by itself, as it always does on its own memory.
    pub(crate) fn set_coarse_grained(mut self, is: bool) -> Result {
        self.is_coarse_grained = is;
        if let Some(kept) = lock(&ALLOCATIONS).get_mut(&self.start) {
            kept.is_coarse_grained = is;
        }
        self.move_to_gpu(false)
    }

    /// Moves it to a GPU or back. While it is there, that one's atomics do not cross PCIe.
    pub(crate) fn move_to_gpu(self, is_there: bool) -> Result {
        let is = is_there || self.is_coarse_grained;
        match self.kind {
            Kind::Device => Ok(()),
            _ => (SYSTEM.set_coarse_grained(self.start, is)).or(Err(Status::INVALID_VALUE)),
        }
    }

    /// Frees it at once. A job that still uses it fails.
    pub(crate) fn free(self) -> Result {
        let Self { start, len, .. } = self;
        Status::INVALID_VALUE.unless(lock(&ALLOCATIONS).remove(&start).is_some())?;
        ON_HOST.fetch_sub((self.kind != Kind::Device).into(), Relaxed);
        SYSTEM.free(start).or(Err(Status::INVALID_VALUE))?;
        if let Kind::Pinned | Kind::Managed = self.kind {
            let start = ptr::with_exposed_provenance_mut(start as usize);
            // SAFETY: `on_host` allocated it with this layout, and only one thread has removed it.
            unsafe { alloc::dealloc(start, host_layout(len as usize)) };
        }
        Ok(())
    }
}
