//! Launching kernels on a real GPU, and waiting for them without blocking.

use std::thread;
use std::time::{Duration, Instant};

use super::Gpu;
use super::driver::{Driver, Handle};
use super::program::GpuProgram;
use super::queues::Queue;
use crate::dispatch::Dispatch;
use crate::watch::Watch;
use crate::{Report, Result};

/// How long to poll without sleeping: a sleep overshoots by more than most kernels take.
const BUSY_WAIT: Duration = Duration::from_millis(2);
const POLL_INTERVAL: Duration = Duration::from_micros(100);
/// Waiting waves notice a request to stop within milliseconds, but each workgroup that has yet to
/// start must start, wait and notice too. Giving up costs the GPU, so this is generous.
const GRACE: Duration = Duration::from_secs(10);

pub(super) fn run(gpu: &Gpu, dispatches: &[Dispatch], watch: &Watch) -> Result<Report> {
    let driver = &*gpu.driver()?;
    let (in_turn, others): (Vec<_>, Vec<_>) =
        dispatches.iter().partition(|it| takes_turn(driver, it));
    let in_turn = Some(&in_turn[..]).filter(|kernels| !kernels.is_empty());
    let _turn = in_turn
        .map(|_| gpu.queues.whole_grid.take(watch))
        .transpose()?;
    // They share a queue, and go first, while the GPU's registers and LDS are in one piece.
    let by_queue: Vec<_> = in_turn.into_iter().chain(others.chunks(1)).collect();
    let queues = gpu.queues.lend(driver, by_queue.len(), watch)?;
    // The launch that this one waited for may have hung.
    gpu.cleanup.refuse_if_hung()?;

    let wait_for = |queues: &[Queue]| {
        // SAFETY: the queues are on loan to this launch.
        (queues.iter()).try_for_each(|queue| unsafe { wait(driver, queue.end, watch) })
    };
    let run = || {
        for (index, (kernels, &queue)) in by_queue.iter().zip(&*queues).enumerate() {
            if let Err(error) = enqueue(gpu, driver, kernels, queue) {
                // Those already running borrow their arguments, and may wait for this one.
                watch.ask_to_stop();
                wait_for(&queues[..=index])?;
                return Err(error);
            }
        }
        wait_for(&queues)?;
        Ok(Report {
            time: Some(elapsed(driver, &queues)?),
            counts: None,
            lost_lines: 0,
        })
    };
    watch.note_start();
    gpu.begin_work();
    let result = run();
    gpu.end_work(&result);
    result
}

/// Unless the runtime sees to it, kernels that need their whole grid resident run one after another.
fn takes_turn(driver: &dyn Driver, dispatch: &Dispatch) -> bool {
    dispatch.cooperative && !driver.scheduling().orders_whole_grids
}

/// # Safety
///
/// `stream` and the dispatch are of this GPU, and the arguments' memory stays until the kernel ends.
pub(super) unsafe fn launch(
    gpu: &Gpu,
    driver: &dyn Driver,
    dispatch: &Dispatch,
    stream: Handle,
) -> Result<()> {
    let module = &dispatch.program.downcast::<GpuProgram>().module;
    // SAFETY: the caller's promise.
    unsafe {
        let launch = || module.launch(dispatch, stream);
        if takes_turn(driver, dispatch) {
            return gpu.queues.after_last_whole_grid(driver, stream, launch);
        }
        launch()
    }
}

/// Starts the kernels that share one queue, between its two events.
fn enqueue(gpu: &Gpu, driver: &dyn Driver, kernels: &[&Dispatch], queue: Queue) -> Result<()> {
    // SAFETY: the queue is on loan to this launch, which waits for its kernels.
    unsafe {
        driver.record(queue.start, queue.stream)?;
        let launched = (kernels.iter()).try_for_each(|it| launch(gpu, driver, it, queue.stream));
        // Also after a failure, so that the kernels before it can be waited for.
        launched.and(driver.record(queue.end, queue.stream))
    }
}

/// Polls, because the runtimes' own waits cannot time out.
///
/// # Safety
///
/// `event` came from `driver`.
pub(super) unsafe fn wait(driver: &dyn Driver, event: Handle, watch: &Watch) -> Result<()> {
    let began = Instant::now();
    // SAFETY: the caller's promise.
    while !unsafe { driver.has_happened(event) }? {
        watch.check(GRACE)?;
        if began.elapsed() < BUSY_WAIT {
            thread::yield_now();
        } else {
            thread::sleep(POLL_INTERVAL);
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
