//! A real GPU, whichever vendor's runtime drives it.

mod cleanup;
#[cfg(feature = "cuda")]
pub(super) mod cuda;
mod driver;
#[cfg(feature = "hip")]
pub(super) mod hip;
mod launch;
mod program;
mod queues;
mod stream;

use std::collections::HashMap;
use std::ffi::c_void;
use std::hash::Hash;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use self::cleanup::Cleanup;
use self::driver::{Bound, Driver, Handle};
use self::program::GpuProgram;
use self::queues::Queues;
use self::stream::GpuStream;
use super::{Allocation, Place, Program, RawStream, Runtime, Schedule};
use crate::dispatch::Dispatch;
use crate::watch::Watch;
use crate::{Backend, DeviceInfo, Report, Result, lock};

pub(crate) struct Gpu {
    driver: Arc<dyn Driver>,
    /// These two are the GPU's, and so are shared by each `Device` that opens it.
    cleanup: Arc<Cleanup>,
    queues: Arc<Queues>,
    /// For host memory, which every GPU maps: freeing it may wait for all of them.
    host_cleanup: Arc<Cleanup>,
}

/// One value for each key, for as long as the process lives.
type PerProcess<K, V> = LazyLock<Mutex<HashMap<K, Arc<V>>>>;

fn get<K: Eq + Hash, V: Default>(values: &PerProcess<K, V>, key: K) -> Arc<V> {
    Arc::clone(lock(values).entry(key).or_default())
}

impl Gpu {
    pub(super) fn new(driver: impl Driver) -> Self {
        static CLEANUPS: PerProcess<(Backend, u32), Cleanup> = LazyLock::new(Mutex::default);
        static QUEUES: PerProcess<(Backend, u32), Queues> = LazyLock::new(Mutex::default);
        static HOST_CLEANUPS: PerProcess<Backend, Cleanup> = LazyLock::new(Mutex::default);
        let &DeviceInfo { backend, index, .. } = driver.info();
        Self {
            cleanup: get(&CLEANUPS, (backend, index)),
            queues: get(&QUEUES, (backend, index)),
            host_cleanup: get(&HOST_CLEANUPS, backend),
            driver: Arc::new(driver),
        }
    }

    /// The driver, ready for use on this thread.
    fn driver(&self) -> Result<Bound<'_>> {
        self.cleanup.refuse_if_hung()?;
        Bound::new(&*self.driver)
    }

    /// Runs a copy or a fill to its end, on a stream that waits for no kernel.
    fn transfer(&self, enqueue: impl FnOnce(&dyn Driver, Handle) -> Result<()>) -> Result<()> {
        let driver = &*self.driver()?;
        self.queues.with_transfer_stream(driver, |stream| {
            enqueue(driver, stream)?;
            // SAFETY: streams are never destroyed.
            unsafe { driver.synchronize(stream) }
        })
    }

    /// Gives something back to the runtime, as soon as that cannot block.
    fn release(&self, release: impl FnOnce() -> Result<()> + Send + 'static) {
        let driver = Arc::clone(&self.driver);
        self.cleanup.when_idle(move || {
            // A destructor has nobody to tell, and the worst outcome is a leak.
            let _ = Bound::new(&*driver).and_then(|_bound| release());
        });
    }

    fn begin_work(&self) {
        self.cleanup.begin_work();
        self.host_cleanup.begin_work();
    }

    fn end_work<R>(&self, result: &Result<R>) {
        self.cleanup.end_work(result);
        self.host_cleanup.end_work(result);
    }
}

impl Runtime for Gpu {
    fn info(&self) -> &DeviceInfo {
        self.driver.info()
    }

    fn allocate(&self, bytes: usize, place: Place) -> Result<Allocation> {
        let driver = self.driver()?;
        let dropped = (place == Place::Device).then(|| self.cleanup.reuse(bytes));
        let allocation = (dropped.flatten()).map_or_else(|| driver.allocate(bytes, place), Ok)?;
        // SAFETY: nothing else uses the allocation, which has at least `bytes`.
        unsafe {
            match allocation.host() {
                Some(host) => host.write_bytes(0, bytes),
                None => self.zero(allocation.address, bytes)?,
            }
        }
        Ok(allocation)
    }

    /// Both runtimes have one address space for the host and all GPUs.
    unsafe fn adopt(&self, address: u64, bytes: usize) -> Result<Allocation> {
        Ok(Allocation::foreign(address, bytes))
    }

    unsafe fn free(&self, allocation: Allocation) {
        let cleanup = match allocation.host() {
            _ if allocation.is_foreign => return,
            Some(_) => &self.host_cleanup,
            None => &self.cleanup,
        };
        // SAFETY: the caller has given the allocation up, which is this driver's.
        unsafe { cleanup.free(Arc::clone(&self.driver), allocation) };
    }

    unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges, and the copy ends before this returns.
        self.transfer(|driver, stream| unsafe { driver.upload(to, from, bytes, stream) })
    }

    unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: as in `upload`.
        self.transfer(|driver, stream| unsafe { driver.download(to, from, bytes, stream) })
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: as in `upload`.
        self.transfer(|driver, stream| unsafe { driver.zero(address, bytes, stream) })
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: as in `upload`.
        self.transfer(|driver, stream| unsafe { driver.copy(to, from, bytes, stream) })
    }

    fn load(self: Arc<Self>, code: &[u8], path: Option<&Path>) -> Result<Box<dyn Program>> {
        let (code, _) = wavelock_gfx::unbundle(code);
        Ok(Box::new(GpuProgram::load(self, code, path)?))
    }

    fn run(&self, dispatches: &[Dispatch], _: Schedule, watch: &Watch) -> Result<Report> {
        launch::run(self, dispatches, watch)
    }

    unsafe fn stream(self: Arc<Self>, foreign: Option<*mut c_void>) -> Result<Arc<dyn RawStream>> {
        Ok(Arc::new(GpuStream::new(self, foreign.map(Handle::new))?))
    }
}
