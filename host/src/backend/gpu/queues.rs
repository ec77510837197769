//! One GPU's streams, each of which keeps a hardware queue to itself.
//!
//! HIP spreads all streams of one priority over a few hardware queues, and whatever shares a queue
//! with a waiting kernel waits too. So every `Device` draws on one pool, which never has more
//! streams for kernels than there are queues, and copies have streams of another kind.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread::{self, ThreadId};

use super::driver::{Driver, Handle};
use crate::turns::{Turns, WATCH_INTERVAL};
use crate::watch::Watch;
use crate::{Error, Result, lock};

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
    /// Recorded behind the last such kernel.
    last_whole_grid: Mutex<Option<Handle>>,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Queue>,
    lent: usize,
    /// What [`Kept::Extra`] and the marks of streams leave behind.
    idle_extras: Vec<Handle>,
    idle_marks: Vec<Handle>,
    /// First come, first served, or launches that need one queue would starve one that needs all.
    waiting: VecDeque<ThreadId>,
}

/// Gives its queues back when it is dropped.
pub(super) struct Loan<'a> {
    lender: &'a Queues,
    queues: Vec<Queue>,
}

/// A stream that a `Stream` has for its whole life.
pub(super) enum Kept {
    Pooled(Queue),
    /// One too many for the pool, which shares a hardware queue with some other.
    Extra(Handle),
}

impl Queue {
    fn new(driver: &dyn Driver) -> Result<Self> {
        Ok(Self {
            start: driver.create_event()?,
            end: driver.create_event()?,
            stream: driver.create_stream()?,
        })
    }
}

impl Kept {
    pub(super) fn stream(&self) -> Handle {
        match *self {
            Self::Pooled(queue) => queue.stream,
            Self::Extra(stream) => stream,
        }
    }
}

impl Queues {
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
            pool.idle.push(Queue::new(driver)?);
        }
        pool.lent += needed;
        let first = pool.idle.len() - needed;
        Ok(Loan {
            lender: self,
            queues: pool.idle.split_off(first),
        })
    }

    /// Never takes the pool's last queue, so that a launch of one kernel can always run.
    pub(super) fn keep(&self, driver: &dyn Driver) -> Result<Kept> {
        let (mut pool, limit) = (lock(&self.pool), driver.scheduling().queues);
        if pool.lent + 1 >= limit {
            // The runtime gives its queues to the first streams, which must be the pool's.
            while pool.lent + pool.idle.len() < limit {
                pool.idle.push(Queue::new(driver)?);
            }
            let idle = pool.idle_extras.pop();
            return Ok(Kept::Extra(
                idle.map_or_else(|| driver.create_stream(), Ok)?,
            ));
        }
        let queue = pool.idle.pop().map_or_else(|| Queue::new(driver), Ok)?;
        pool.lent += 1;
        Ok(Kept::Pooled(queue))
    }

    pub(super) fn take_mark(&self, driver: &dyn Driver) -> Result<Handle> {
        let idle = lock(&self.pool).idle_marks.pop();
        idle.map_or_else(|| driver.create_mark(), Ok)
    }

    pub(super) fn give_back(&self, kept: Option<Kept>, marks: &[Handle]) {
        let mut pool = lock(&self.pool);
        pool.idle_marks.extend(marks);
        match kept {
            Some(Kept::Pooled(queue)) => {
                pool.lent -= 1;
                pool.idle.push(queue);
                self.changed.notify_all();
            }
            Some(Kept::Extra(stream)) => pool.idle_extras.push(stream),
            None => {}
        }
    }

    /// Has the kernel that `launch` puts on `stream` start only after the last one that came here.
    ///
    /// # Safety
    ///
    /// `stream` is of this GPU.
    pub(super) unsafe fn after_last_whole_grid(
        &self,
        driver: &dyn Driver,
        stream: Handle,
        launch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut last = lock(&self.last_whole_grid);
        // SAFETY: the caller vouches for the stream, and events are never destroyed.
        unsafe {
            let event = match *last {
                Some(event) => driver.order_after(stream, event).map(|()| event)?,
                None => *last.insert(driver.create_mark()?),
            };
            launch()?;
            driver.record(event, stream)
        }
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
