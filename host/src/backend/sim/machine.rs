//! The simulated GPUs that are checked against each other, and the host memory that they see.

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};

use wavelock_sim::{self as sim, Job, System};

use crate::backend::{ALIGNMENT, Allocation};
use crate::{Result, lock};

#[derive(Default)]
pub(super) struct Machine {
    pub(super) system: System,
    /// Read while kernels run, so that none finds a mapping gone while it grows.
    mappings: RwLock<Vec<Mapping>>,
    /// The host memory that is our own, by its address. It outlives `system`, which maps it.
    owned: Mutex<HashMap<u64, Vec<u8>>>,
    /// What the system has reported, until the stream whose job it was comes for it.
    reports: Mutex<HashMap<Job, Result<sim::Report, sim::Error>>>,
}

/// The system maps no byte twice, so allocations that overlap share one of these.
struct Mapping {
    range: Range<u64>,
    users: usize,
}

impl Machine {
    /// The machine in which this thread last opened a GPU, unless that has had a GPU `index`.
    ///
    /// One for the whole process would run all tests on one core, and mix their schedules.
    pub(super) fn with_room_for(index: u32) -> Arc<Self> {
        thread_local! {
            static LAST: RefCell<(Weak<Machine>, Vec<u32>)> = RefCell::default();
        }
        LAST.with_borrow_mut(|(last, taken)| {
            let machine = last.upgrade().filter(|_| !taken.contains(&index));
            let machine = machine.unwrap_or_else(|| {
                taken.clear();
                Arc::default()
            });
            *last = Arc::downgrade(&machine);
            taken.push(index);
            machine
        })
    }

    /// Lets `run` run kernels.
    pub(super) fn run<R>(&self, run: impl FnOnce(&System) -> R) -> R {
        let _mappings = self.mappings.read().unwrap_or_else(PoisonError::into_inner);
        run(&self.system)
    }

    /// What the system had to say of `job`, which has ended.
    pub(super) fn take_report(&self, job: Job) -> Option<Result<sim::Report, sim::Error>> {
        let mut reports = lock(&self.reports);
        reports.extend(self.system.take_reports());
        reports.remove(&job)
    }

    pub(super) fn allocate_on_host(&self, bytes: usize) -> Result<Allocation> {
        let mut memory = zeros(bytes + ALIGNMENT).ok_or(sim::Error::OutOfMemory(bytes as u64))?;
        let start = memory.as_mut_ptr();
        let host = start.wrapping_add(start.align_offset(ALIGNMENT));
        let address = host.expose_provenance() as u64;
        // SAFETY: `owned` keeps the vector's memory where it is until the allocation is freed.
        unsafe { self.map(address..address + bytes as u64) }?;
        lock(&self.owned).insert(address, memory);
        Ok(Allocation::new(address, host, bytes))
    }

    /// # Safety
    ///
    /// The bytes are device memory, or host memory that is valid whenever it is used.
    pub(super) unsafe fn adopt(&self, address: u64, bytes: usize) -> Result<Allocation> {
        if !self.is_on_device(address) {
            // SAFETY: the caller's promise.
            unsafe { self.map(address..address + bytes as u64) }?;
        }
        Ok(Allocation::foreign(address, bytes))
    }

    pub(super) fn free(&self, allocation: Allocation) {
        let address = allocation.address;
        let mut mappings = self
            .mappings
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        let freed = match mappings.iter().position(|it| it.range.contains(&address)) {
            Some(index) if mappings[index].users > 1 => {
                mappings[index].users -= 1;
                Ok(())
            }
            Some(index) => self.system.free(mappings.swap_remove(index).range.start),
            None if allocation.is_foreign => Ok(()),
            None => self.system.free(address),
        };
        debug_assert!(freed.is_ok(), "it is freed once, by its owner");
        if !allocation.is_foreign {
            lock(&self.owned).remove(&address);
        }
    }

    fn is_on_device(&self, address: u64) -> bool {
        let mappings = self.mappings.read().unwrap_or_else(PoisonError::into_inner);
        !mappings.iter().any(|it| it.range.contains(&address))
            && self.system.read(address, &mut [0]).is_ok()
    }

    /// # Safety
    ///
    /// `range` is host memory that is valid whenever it is used.
    unsafe fn map(&self, mut range: Range<u64>) -> Result<()> {
        let mut mappings = self
            .mappings
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        let Range { start, end } = range;
        let contains = |it: &&mut Mapping| it.range.start <= start && end <= it.range.end;
        if let Some(mapping) = mappings.iter_mut().find(contains) {
            mapping.users += 1;
            return Ok(());
        }
        let mut users = 1;
        for old in mappings.extract_if(.., |it| it.range.start < end && start < it.range.end) {
            self.system.free(old.range.start)?;
            range = range.start.min(old.range.start)..range.end.max(old.range.end);
            users += old.users;
        }
        let host = NonNull::new(ptr::with_exposed_provenance_mut(range.start as usize));
        let len = (range.end - range.start) as usize;
        // SAFETY: each byte is in this range or an earlier one, and is used only through that.
        unsafe { (self.system).map_host(host.expect("no memory lies at null"), len) }?;
        mappings.push(Mapping { range, users });
        Ok(())
    }
}

/// `vec![0; len]`, which would abort where this fails. It takes no pages until it is used, as most of
/// a console never is.
fn zeros(len: usize) -> Option<Vec<u8>> {
    let layout = Layout::array::<u8>(len).ok().filter(|_| len > 0)?;
    // SAFETY: the size is not zero, and the vector gets `len` initialised bytes of that layout.
    unsafe {
        let start = NonNull::new(alloc::alloc_zeroed(layout))?;
        Some(Vec::from_raw_parts(start.as_ptr(), len, len))
    }
}
