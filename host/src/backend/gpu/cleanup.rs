//! Keeps destructors from waiting for kernels.
//!
//! `hipFree` and its like wait for every stream of the GPU. While a kernel waits for a host thread,
//! that thread would deadlock by dropping a buffer; after a hang, every thread would. So such calls
//! are put off until no kernel runs, which after a hang is never.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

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
        if self.busy == 0 {
            self.postponed.drain(..).for_each(|release| release());
        }
    }
}
