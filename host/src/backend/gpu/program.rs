//! A module on a real GPU: launching its kernels, and waiting for them without blocking.

use std::ffi::CString;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::driver::{Driver, Handle};
use super::{Gpu, Queue};
use crate::backend::{Dispatch, Program, Schedule};
use crate::signature::Signature;
use crate::watch::Watch;
use crate::{Error, Report, Result};

/// How long to poll without sleeping: a sleep overshoots by more than most kernels take.
const BUSY_WAIT: Duration = Duration::from_millis(2);
const POLL_INTERVAL: Duration = Duration::from_micros(100);
/// Waiting waves notice a request to stop within milliseconds, but each workgroup that has yet to
/// start must start, wait and notice too. Giving up costs the GPU, so this is generous.
const GRACE: Duration = Duration::from_secs(10);

pub(super) struct GpuProgram {
    gpu: Arc<Gpu>,
    module: Handle,
    signatures: Vec<Signature>,
    /// The code, which HIP may go on reading. In words, to align it as an ELF header needs, and
    /// followed by zeros, since PTX is read as a C string.
    image: Vec<u64>,
}

impl GpuProgram {
    pub(super) fn load(gpu: Arc<Gpu>, code: &[u8], path: Option<&Path>) -> Result<Self> {
        let mut image = vec![0_u64; code.len() / 8 + 1];
        // SAFETY: `image` has more bytes than `code`, and any of them are valid.
        let copy = unsafe { std::slice::from_raw_parts_mut(image.as_mut_ptr().cast(), code.len()) };
        copy.copy_from_slice(code);
        let (module, signatures) = gpu.driver()?.load(copy, path)?;
        Ok(Self {
            gpu,
            module,
            signatures,
            image,
        })
    }

    fn function(&self, kernel: &Signature) -> Result<Handle> {
        let name = symbol(&kernel.symbol)?;
        // SAFETY: the module is loaded until `self` is dropped.
        unsafe { self.gpu.driver()?.function(self.module, &name) }
    }

    fn enqueue(&self, driver: &dyn Driver, dispatch: &Dispatch, queue: Queue) -> Result<()> {
        let function = self.function(dispatch.kernel)?;
        // SAFETY: the queue is on loan to this launch, and the function is the dispatch's kernel.
        unsafe {
            driver.record(queue.start, queue.stream)?;
            driver.launch(function, dispatch, queue.stream)?;
            driver.record(queue.end, queue.stream)
        }
    }
}

impl Program for GpuProgram {
    fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    fn global(&self, name: &str) -> Result<Option<u64>> {
        // SAFETY: the module is loaded until `self` is dropped.
        unsafe { self.gpu.driver()?.global(self.module, &symbol(name)?) }
    }

    fn resident_workgroups(&self, kernel: &Signature, threads: u32) -> Result<u32> {
        let function = self.function(kernel)?;
        // SAFETY: the function belongs to our module.
        unsafe { self.gpu.driver()?.resident_workgroups(function, threads) }
    }

    fn run(&self, dispatches: &[Dispatch], _: Schedule, watch: &Watch) -> Result<Report> {
        self.gpu.with_queues(dispatches.len(), |driver, queues| {
            self.gpu.cleanup.postpone_during(|| {
                for (started, (dispatch, &queue)) in dispatches.iter().zip(queues).enumerate() {
                    if let Err(error) = self.enqueue(driver, dispatch, queue) {
                        // Those already running borrow their arguments, and may wait for this one.
                        watch.ask_to_stop();
                        wait(driver, &queues[..started], watch)?;
                        return Err(error);
                    }
                }
                wait(driver, queues, watch)?;
                Ok(Report {
                    time: Some(elapsed(driver, queues)?),
                    counts: None,
                })
            })
        })
    }
}

impl Drop for GpuProgram {
    fn drop(&mut self) {
        let (module, image) = (self.module, std::mem::take(&mut self.image));
        self.gpu.release(move |driver| {
            let _outlives_the_module = image;
            // SAFETY: this was the module's only owner.
            unsafe { driver.unload(module) }
        });
    }
}

/// Polls, because the runtimes' own waits cannot time out.
fn wait(driver: &dyn Driver, queues: &[Queue], watch: &Watch) -> Result<()> {
    let began = Instant::now();
    for queue in queues {
        // SAFETY: the queue is on loan to this launch.
        while !unsafe { driver.has_happened(queue.end) }? {
            watch.check(GRACE)?;
            if began.elapsed() < BUSY_WAIT {
                thread::yield_now();
            } else {
                thread::sleep(POLL_INTERVAL);
            }
        }
    }
    Ok(())
}

/// From the start of the first kernel to the end of the last.
fn elapsed(driver: &dyn Driver, queues: &[Queue]) -> Result<Duration> {
    let mut longest = 0.0_f32;
    for queue in queues {
        // SAFETY: the queues are on loan to this launch, and their events have happened.
        longest = longest.max(unsafe { driver.milliseconds_between(queues[0].start, queue.end) }?);
    }
    Ok(Duration::from_secs_f64(f64::from(longest) / 1e3))
}

fn symbol(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| Error::BadCode(format!("{name:?} cannot be a symbol's name")))
}
