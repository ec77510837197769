//! A stream on a real GPU.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::driver::Handle;
use super::queues::Kept;
use super::{Gpu, launch};
use crate::Result;
use crate::backend::{Command, MARKS, RawStream, Work};
use crate::watch::Watch;

pub(super) struct GpuStream {
    gpu: Arc<Gpu>,
    stream: Handle,
    /// `None` if another library owns the stream.
    kept: Option<Kept>,
    marks: Vec<Handle>,
    /// Whether the GPU counts it as having work.
    is_busy: AtomicBool,
}

impl GpuStream {
    pub(super) fn new(gpu: Arc<Gpu>, foreign: Option<Handle>) -> Result<Self> {
        let bound = gpu.driver()?;
        let marks = (0..MARKS).map(|_| gpu.queues.take_mark(&*bound));
        let marks = marks.collect::<Result<_>>()?;
        let (stream, kept) = match foreign {
            Some(stream) => (stream, None),
            None => (gpu.queues.keep(&*bound)).map(|kept| (kept.stream(), Some(kept)))?,
        };
        drop(bound);
        Ok(Self {
            gpu,
            stream,
            kept,
            marks,
            is_busy: AtomicBool::new(false),
        })
    }

    fn begin_work(&self) {
        if !self.is_busy.load(Relaxed) {
            self.is_busy.store(true, Relaxed);
            self.gpu.begin_work();
        }
    }
}

impl Work for GpuStream {
    fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream lives as long as `self`.
        unsafe { self.gpu.driver()?.is_idle(self.stream) }
    }
}

impl RawStream for GpuStream {
    fn handle(&self) -> *mut c_void {
        self.stream.raw()
    }

    unsafe fn push(&self, command: Command<'_>) -> Result<()> {
        let (driver, stream) = (&*self.gpu.driver()?, self.stream);
        self.begin_work();
        // SAFETY: the caller vouches for the command, and the stream lives as long as `self`.
        unsafe {
            match command {
                Command::Launch { dispatch, .. } => {
                    launch::launch(&self.gpu, driver, dispatch, stream)
                }
                Command::Upload { to, from, bytes } => {
                    driver.upload(to, from.as_ptr(), bytes, stream)
                }
                Command::Download { to, from, bytes } => {
                    driver.download(to.as_ptr(), from, bytes, stream)
                }
                Command::Copy { to, from, bytes } => driver.copy(to, from, bytes, stream),
                Command::Zero { to, bytes } => driver.zero(to, bytes, stream),
            }
        }
    }

    fn mark(&self, mark: usize) -> Result<()> {
        // What is waited for may be another library's alone, and can hang too.
        self.begin_work();
        // SAFETY: both live as long as `self`.
        unsafe { self.gpu.driver()?.record(self.marks[mark], self.stream) }
    }

    fn wait(&self, mark: usize, watch: &Watch) -> Result<()> {
        // SAFETY: the event lives as long as `self`.
        unsafe { launch::wait(&*self.gpu.driver()?, self.marks[mark], watch) }
    }

    fn conclude(&self, waited: Result<()>, _: &Watch) -> Result<()> {
        if self.is_busy.swap(false, Relaxed) {
            self.gpu.end_work(&waited);
        }
        waited
    }
}

impl Drop for GpuStream {
    fn drop(&mut self) {
        self.gpu.queues.give_back(self.kept.take(), &self.marks);
    }
}
