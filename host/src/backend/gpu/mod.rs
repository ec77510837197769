//! A real GPU, whichever vendor's runtime drives it.

mod cleanup;
#[cfg(feature = "cuda")]
pub(super) mod cuda;
mod driver;
#[cfg(feature = "hip")]
pub(super) mod hip;
mod program;
mod queues;

use std::path::Path;
use std::sync::Arc;

use self::cleanup::Cleanup;
use self::driver::{Driver, Handle};
use self::program::GpuProgram;
use self::queues::Queues;
use super::{Allocation, Place, Program, Runtime};
use crate::{DeviceInfo, Result};

pub(crate) struct Gpu {
    driver: Arc<dyn Driver>,
    cleanup: &'static Cleanup,
    queues: &'static Queues,
}

impl Gpu {
    pub(super) fn new(driver: impl Driver) -> Self {
        Self {
            cleanup: Cleanup::of(driver.info().backend),
            queues: Queues::of(driver.info().backend),
            driver: Arc::new(driver),
        }
    }

    /// The driver, ready for use on this thread.
    fn driver(&self) -> Result<&dyn Driver> {
        self.cleanup.refuse_if_hung()?;
        self.driver.bind()?;
        Ok(&*self.driver)
    }

    /// Runs a copy or a fill to its end, on a stream that waits for no kernel.
    fn transfer(&self, enqueue: impl FnOnce(&dyn Driver, Handle) -> Result<()>) -> Result<()> {
        let driver = self.driver()?;
        self.queues.with_transfer_stream(driver, |stream| {
            enqueue(driver, stream)?;
            // SAFETY: streams are never destroyed.
            unsafe { driver.synchronize(stream) }
        })
    }

    /// Gives something back to the runtime, as soon as that cannot block.
    fn release(&self, release: impl FnOnce(&dyn Driver) -> Result<()> + Send + 'static) {
        let driver = Arc::clone(&self.driver);
        self.cleanup.when_idle(move || {
            // A destructor has nobody to tell, and the worst outcome is a leak.
            let _ = driver.bind().and_then(|()| release(&*driver));
        });
    }
}

impl Runtime for Gpu {
    fn info(&self) -> &DeviceInfo {
        self.driver.info()
    }

    fn allocate(&self, bytes: usize, place: Place) -> Result<Allocation> {
        let allocation = self.driver()?.allocate(bytes, place)?;
        // SAFETY: the allocation is new, and `bytes` long.
        unsafe {
            match allocation.host() {
                Some(host) => host.write_bytes(0, bytes),
                None => self.zero(allocation.address, bytes)?,
            }
        }
        Ok(allocation)
    }

    unsafe fn free(&self, allocation: Allocation) {
        // SAFETY: the caller has given the allocation up.
        self.release(move |driver| unsafe { driver.free(allocation) });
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
}
