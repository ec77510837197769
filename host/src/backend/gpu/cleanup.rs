//! Keeps destructors from waiting for kernels.
//!
//! `hipFree` and its like wait for every stream of the GPU. While a kernel waits for a host thread,
//! that thread would deadlock by dropping a buffer; after a hang, every thread would. So such calls
//! are put off until no kernel runs, which after a hang is never.
//!
//! A program can keep some stream busy for ever, and its temporary buffers must not pile up. So
//! device memory that waits to be freed serves the next allocation of about its size.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::driver::{Bound, Driver};
use crate::backend::Allocation;
use crate::{Error, Result, lock};

#[derive(Default)]
pub(super) struct Cleanup {
    state: Mutex<State>,
    has_hung: AtomicBool,
}

#[derive(Default)]
struct State {
    /// The launches and streams that have work which has not been waited for, or has hung.
    busy: usize,
    postponed: Vec<Box<dyn FnOnce() + Send>>,
    /// Memory that no kernel uses any more, with the driver to free it.
    dropped: Vec<(Arc<dyn Driver>, Allocation)>,
}

impl Cleanup {
    pub(super) fn refuse_if_hung(&self) -> Result<()> {
        if self.has_hung.load(Relaxed) {
            return Err(Error::DeviceLost);
        }
        Ok(())
    }

    pub(super) fn when_idle(&self, release: impl FnOnce() + Send + 'static) {
        let mut state = lock(&self.state);
        state.postponed.push(Box::new(release));
        state.run_if_idle();
    }

    /// # Safety
    ///
    /// `allocation` came from `driver`, and nothing but a hung kernel uses it any more.
    pub(super) unsafe fn free(&self, driver: Arc<dyn Driver>, allocation: Allocation) {
        let mut state = lock(&self.state);
        state.dropped.push((driver, allocation));
        state.run_if_idle();
    }

    /// Takes back memory that has yet to be freed, and has from `bytes` to twice as many.
    pub(super) fn reuse(&self, bytes: usize) -> Option<Allocation> {
        let (dropped, sizes) = (
            &mut lock(&self.state).dropped,
            bytes..=bytes.saturating_mul(2),
        );
        let index = (dropped.iter()).position(|(_, it)| sizes.contains(&it.bytes))?;
        Some(dropped.swap_remove(index).1)
    }

    pub(super) fn begin_work(&self) {
        lock(&self.state).busy += 1;
    }

    /// To be called once the work has ended, or is known to have hung.
    pub(super) fn end_work<R>(&self, result: &Result<R>) {
        if let Err(Error::Hung { .. } | Error::DeviceLost) = result {
            return self.has_hung.store(true, Relaxed);
        }
        let mut state = lock(&self.state);
        state.busy -= 1;
        state.run_if_idle();
    }
}

impl State {
    /// Holds the lock throughout, so that no kernel starts in between.
    fn run_if_idle(&mut self) {
        if self.busy > 0 {
            return;
        }
        self.postponed.drain(..).for_each(|release| release());
        for (driver, allocation) in self.dropped.drain(..) {
            // SAFETY: the promise to `free`; after a hang, this is never reached. A failure is only
            // a leak.
            let _ = Bound::new(&*driver).and_then(|driver| unsafe { driver.free(allocation) });
        }
    }
}
