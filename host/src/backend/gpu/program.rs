//! A module on a real GPU: launching its kernels, and waiting for them without blocking.

use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::Gpu;
use super::driver::{Driver, Loaded};
use super::queues::Queue;
use crate::backend::{Dispatch, Program, Schedule, Workgroup};
use crate::signature::Signature;
use crate::watch::Watch;
use crate::{Report, Result};

/// How long to poll without sleeping: a sleep overshoots by more than most kernels take.
const BUSY_WAIT: Duration = Duration::from_millis(2);
const POLL_INTERVAL: Duration = Duration::from_micros(100);
/// Waiting waves notice a request to stop within milliseconds, but each workgroup that has yet to
/// start must start, wait and notice too. Giving up costs the GPU, so this is generous.
const GRACE: Duration = Duration::from_secs(10);

pub(super) struct GpuProgram {
    gpu: Arc<Gpu>,
    module: Arc<dyn Loaded>,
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
        let module = gpu.driver()?.load(copy, path)?.into();
        Ok(Self { gpu, module, image })
    }

    /// Starts the kernels that share one queue, between its two events.
    fn enqueue(&self, driver: &dyn Driver, kernels: &[&Dispatch], queue: Queue) -> Result<()> {
        // SAFETY: the queue is on loan to this launch, and each dispatch is of one of our kernels.
        unsafe {
            driver.record(queue.start, queue.stream)?;
            let launch = |dispatch: &&Dispatch| self.module.launch(dispatch, queue.stream);
            let launched = kernels.iter().try_for_each(launch);
            // Also after a failure, so that the kernels before it can be waited for.
            launched.and(driver.record(queue.end, queue.stream))
        }
    }
}

impl Program for GpuProgram {
    fn signatures(&self) -> &[Signature] {
        self.module.signatures()
    }

    fn global(&self, name: &str) -> Result<Option<u64>> {
        self.gpu.driver()?;
        self.module.global(name)
    }

    fn resident_workgroups(&self, kernel: &Signature, workgroup: Workgroup) -> Result<u32> {
        self.gpu.driver()?;
        self.module.resident_workgroups(kernel, workgroup)
    }

    fn run(&self, dispatches: &[Dispatch], _: Schedule, watch: &Watch) -> Result<Report> {
        let driver = self.gpu.driver()?;
        // Unless the runtime sees to it, kernels that need their whole grid resident run one after
        // another: on one queue within a launch, and by turns among launches.
        let takes_turn = |it: &&Dispatch| it.cooperative && !driver.scheduling().orders_whole_grids;
        let (in_turn, others): (Vec<_>, Vec<_>) = dispatches.iter().partition(takes_turn);
        let in_turn = Some(&in_turn[..]).filter(|kernels| !kernels.is_empty());
        let _turn = in_turn
            .map(|_| self.gpu.queues.whole_grid.take(watch))
            .transpose()?;
        // They go first, while the GPU's registers and LDS are in one piece.
        let by_queue: Vec<_> = in_turn.into_iter().chain(others.chunks(1)).collect();
        let queues = self.gpu.queues.lend(driver, by_queue.len(), watch)?;
        // The launch that this one waited for may have hung.
        self.gpu.cleanup.refuse_if_hung()?;

        self.gpu.cleanup.postpone_during(|| {
            for (index, (kernels, &queue)) in by_queue.iter().zip(&*queues).enumerate() {
                if let Err(error) = self.enqueue(driver, kernels, queue) {
                    // Those already running borrow their arguments, and may wait for this one.
                    watch.ask_to_stop();
                    wait(driver, &queues[..=index], watch)?;
                    return Err(error);
                }
            }
            wait(driver, &queues, watch)?;
            Ok(Report {
                time: Some(elapsed(driver, &queues)?),
                counts: None,
                lost_lines: 0,
            })
        })
    }
}

impl Drop for GpuProgram {
    fn drop(&mut self) {
        let (module, image) = (Arc::clone(&self.module), std::mem::take(&mut self.image));
        self.gpu.release(move |_| {
            let _outlives_the_module = image;
            // SAFETY: this was the module's only user.
            unsafe { module.unload() }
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
