//! Keeps destructors from waiting for kernels.
//!
//! `hipFree` and its like wait for every stream of the process. While a kernel waits for a host
//! thread, that thread would deadlock by dropping a buffer; after a hang, every thread would. So
//! such calls are put off until no kernel runs, which after a hang is never.

use std::sync::Mutex;

use crate::{Backend, Error, Result, lock};

pub(super) struct Cleanup(Mutex<State>);

struct State {
    launches: usize,
    hung: bool,
    postponed: Vec<Box<dyn FnOnce() + Send>>,
}

impl Cleanup {
    /// One for each runtime, not for each `Device`: those share the GPU.
    pub(super) fn of(backend: Backend) -> &'static Self {
        static HIP: Cleanup = Cleanup::new();
        static CUDA: Cleanup = Cleanup::new();
        if backend == Backend::Hip { &HIP } else { &CUDA }
    }

    const fn new() -> Self {
        Self(Mutex::new(State {
            launches: 0,
            hung: false,
            postponed: Vec::new(),
        }))
    }

    pub(super) fn refuse_if_hung(&self) -> Result<()> {
        if lock(&self.0).hung {
            return Err(Error::DeviceLost);
        }
        Ok(())
    }

    pub(super) fn when_idle(&self, release: impl FnOnce() + Send + 'static) {
        let mut state = lock(&self.0);
        state.postponed.push(Box::new(release));
        state.run_if_idle();
    }

    /// Runs `launch`, which returns only once its kernels have ended or are known to be hung.
    pub(super) fn postpone_during<R>(&self, launch: impl FnOnce() -> Result<R>) -> Result<R> {
        lock(&self.0).launches += 1;
        let result = launch();
        let mut state = lock(&self.0);
        state.launches -= 1;
        state.hung |= matches!(result, Err(Error::Hung { .. }));
        state.run_if_idle();
        result
    }
}

impl State {
    /// Holds the lock throughout, so that no kernel starts in between.
    fn run_if_idle(&mut self) {
        if self.launches == 0 && !self.hung {
            self.postponed.drain(..).for_each(|release| release());
        }
    }
}
