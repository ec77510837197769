//! Who runs the simulator, and when waves that are stuck count as hung.
//!
//! Work runs on a thread that waits for it or asks after it, so that a seed replays. But a host can
//! also wait without a call, for a word of mapped memory or for a callback. Where that is possible,
//! a thread of our own takes over once the program has been quiet for a while.

use std::sync::{Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use wavelock_sim::{Job, Progress};

use super::gpu::Gpu;
use super::settings::is_checking;
use super::status::{Result, Status};
use super::{SYSTEM, allocation, callback, lock, outcome, stream};

/// How long the host gets to help waves that are stuck, if it has a thread that is free to.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long the program must be quiet before our thread takes over. It is halved each time that was
/// needed, down to the least.
const QUIET: Duration = Duration::from_millis(200);
const LEAST_QUIET: Duration = Duration::from_millis(2);
/// The pause between two looks at waves that are stuck.
const PAUSE: Duration = Duration::from_micros(200);
/// A host may sleep between two queries, so each does this much work.
const SLICES_PER_QUERY: usize = 8;

struct Activity {
    /// The program's threads that are running the simulator.
    callers: usize,
    last_call: Option<Instant>,
    stuck_since: Option<Instant>,
}

static ACTIVITY: Mutex<Activity> = Mutex::new(Activity {
    callers: 0,
    last_call: None,
    stuck_since: None,
});
static BACKGROUND: OnceLock<Thread> = OnceLock::new();

/// A job, and the GPU whose failure it would share.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    pub(super) job: Job,
    pub(super) gpu: &'static Gpu,
}

impl Work {
    pub(crate) fn wait(self) -> Result {
        self.run(true)
    }

    /// Fails with `hipErrorNotReady` if it has not ended.
    pub(crate) fn query(self) -> Result {
        self.run(false)
    }

    fn run(self, blocks: bool) -> Result {
        lock(&ACTIVITY).callers += 1;
        let mut slices = 0;
        let result = loop {
            let progress = after_slice(SYSTEM.poll(self.job));
            slices += 1;
            match progress {
                Progress::Done => break Ok(()),
                Progress::Failed => break *lock(&self.gpu.failure),
                Progress::Stuck if is_hopeless(blocks) => _ = after_slice(SYSTEM.wait(self.job)),
                Progress::Stuck if blocks => thread::sleep(PAUSE),
                Progress::Running if blocks || slices < SLICES_PER_QUERY => {}
                _ => break Err(Status::NOT_READY),
            }
        };
        let mut activity = lock(&ACTIVITY);
        activity.callers -= 1;
        activity.last_call = Some(Instant::now());
        result
    }
}

/// Runs the simulator for as long as that is needed and possible. Unlike a wait, it orders nothing.
pub(crate) fn run_while(is_needed: impl Fn() -> bool) {
    while is_needed() && after_slice(SYSTEM.advance()) == Progress::Running {}
}

/// Notes that the program has queued work.
pub(super) fn note_work() {
    lock(&ACTIVITY).last_call = Some(Instant::now());
    if allocation::any_is_on_host() || callback::any_is_pending() {
        let spawn = || thread::spawn(run_in_background).thread().clone();
        BACKGROUND.get_or_init(spawn).unpark();
    }
}

fn after_slice(progress: Progress) -> Progress {
    outcome::collect();
    let progress = match callback::run_due() {
        true if progress == Progress::Stuck => Progress::Running,
        _ => progress,
    };
    if progress != Progress::Stuck {
        lock(&ACTIVITY).stuck_since = None;
    }
    progress
}

/// Whether to give up on waves that are stuck, and report the hang. Hardware never does.
fn is_hopeless(caller_blocks: bool) -> bool {
    let since = *lock(&ACTIVITY).stuck_since.get_or_insert_with(Instant::now);
    is_checking() && (since.elapsed() > PATIENCE || caller_blocks && is_only_thread())
}

fn is_only_thread() -> bool {
    let ours = usize::from(BACKGROUND.get().is_some());
    std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == ours + 1)
}

fn run_in_background() {
    let mut quiet = QUIET;
    loop {
        let is_quiet = {
            let activity = lock(&ACTIVITY);
            activity.callers == 0 && activity.last_call.is_none_or(|it| it.elapsed() >= quiet)
        };
        if !is_quiet {
            thread::sleep(quiet);
            continue;
        }
        let progress = SYSTEM.advance();
        if outcome::collect() {
            quiet = LEAST_QUIET.max(quiet / 2);
        }
        match after_slice(progress) {
            Progress::Done => thread::park(),
            Progress::Stuck if is_hopeless(false) => {
                for work in stream::latest_work(|_| true) {
                    after_slice(SYSTEM.wait(work.job));
                }
            }
            Progress::Stuck => thread::sleep(PAUSE),
            _ => {}
        }
    }
}
