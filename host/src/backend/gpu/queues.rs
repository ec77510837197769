//! The process's streams, each of which keeps a hardware queue to itself.
//!
//! HIP spreads all streams of one priority over a few hardware queues, and whatever shares a queue
//! with a waiting kernel waits too. So every `Device` draws on one pool, which never has more
//! streams for kernels than there are queues, and copies have streams of another kind.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::{Condvar, LazyLock, Mutex, PoisonError};
use std::thread::{self, ThreadId};

use super::driver::{Driver, Handle};
use crate::turns::{Turns, WATCH_INTERVAL};
use crate::watch::Watch;
use crate::{Backend, Error, Result, lock};

/// A stream, and the events that bracket a launch on it.
#[derive(Clone, Copy)]
pub(super) struct Queue {
    pub(super) stream: Handle,
    pub(super) start: Handle,
    pub(super) end: Handle,
}

/// Creating a stream can take milliseconds, so none is ever destroyed.
#[derive(Default)]
pub(super) struct Queues {
    pool: Mutex<Pool>,
    changed: Condvar,
    transfer_streams: Mutex<Vec<Handle>>,
    /// For launches that need their whole grid resident.
    pub(super) whole_grid: Turns,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Queue>,
    lent: usize,
    /// First come, first served, or launches that need one queue would starve one that needs all.
    waiting: VecDeque<ThreadId>,
}

/// Gives its queues back when it is dropped.
pub(super) struct Loan<'a> {
    lender: &'a Queues,
    queues: Vec<Queue>,
}

impl Queues {
    pub(super) fn of(backend: Backend) -> &'static Self {
        static HIP: LazyLock<Queues> = LazyLock::new(Queues::default);
        static CUDA: LazyLock<Queues> = LazyLock::new(Queues::default);
        if backend == Backend::Hip { &HIP } else { &CUDA }
    }

    /// Waits until `needed` queues are free.
    ///
    /// The launches that hold them may be waiting for this one, and would end in a bare timeout. So
    /// this gives up sooner than they do, with an error that names the cause.
    pub(super) fn lend(
        &self,
        driver: &dyn Driver,
        needed: usize,
        watch: &Watch,
    ) -> Result<Loan<'_>> {
        let (limit, this) = (driver.scheduling().queues, thread::current().id());
        let mut pool = lock(&self.pool);
        pool.waiting.push_back(this);
        let admitted = loop {
            if pool.waiting[0] == this && pool.lent + needed <= limit {
                break Ok(());
            }
            if needed > limit || watch.is_half_over() {
                let kernel = watch.kernel.clone();
                break Err(Error::TooManyKernels {
                    kernel,
                    needed,
                    limit,
                });
            }
            if let Err(stopped) = watch.check_unstarted() {
                break Err(stopped);
            }
            let woken = self.changed.wait_timeout(pool, WATCH_INTERVAL);
            (pool, _) = woken.unwrap_or_else(PoisonError::into_inner);
        };
        pool.waiting.retain(|&thread| thread != this);
        self.changed.notify_all();
        admitted?;

        while pool.idle.len() < needed {
            pool.idle.push(Queue {
                start: driver.create_event()?,
                end: driver.create_event()?,
                stream: driver.create_stream()?,
            });
        }
        pool.lent += needed;
        let first = pool.idle.len() - needed;
        Ok(Loan {
            lender: self,
            queues: pool.idle.split_off(first),
        })
    }

    /// Lends `work` a stream that is behind no kernel.
    pub(super) fn with_transfer_stream(
        &self,
        driver: &dyn Driver,
        work: impl FnOnce(Handle) -> Result<()>,
    ) -> Result<()> {
        let idle = lock(&self.transfer_streams).pop();
        let stream = idle.map_or_else(|| driver.create_transfer_stream(), Ok)?;
        let result = work(stream);
        lock(&self.transfer_streams).push(stream);
        result
    }
}

impl Deref for Loan<'_> {
    type Target = [Queue];

    fn deref(&self) -> &[Queue] {
        &self.queues
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut pool = lock(&self.lender.pool);
        pool.lent -= self.queues.len();
        pool.idle.append(&mut self.queues);
        self.lender.changed.notify_all();
    }
}
