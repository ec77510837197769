//! The hardware queues, and the thread that runs the kernels at their heads.
//!
//! Kernels wait until somebody asks after one, and then all that can start do so as one batch. That
//! is how those on different queues come to run side by side.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use std::{process, thread};

use wavelock_sim::{FindingKind, Launch, Options};

use crate::gpu;
use crate::settings::version;
use crate::status::Status;

/// How a kernel ended. It stays empty for one that hangs.
#[derive(Clone, Default)]
pub(crate) struct Outcome(Arc<OnceLock<Status>>);

/// What goes into a queue.
pub(crate) struct Packet {
    pub(crate) launch: Launch,
    pub(crate) stack_bytes: u32,
    /// How many of its waves the GPU holds.
    pub(crate) resident_waves: u32,
}

struct Job {
    packet: Packet,
    /// The kernels that must end first.
    after: Vec<Outcome>,
    outcome: Outcome,
}

/// A hardware queue, which runs one thing after another whichever stream each came from.
pub(crate) struct Queue(Mutex<Option<Outcome>>);

static WAITING: Mutex<Vec<Job>> = Mutex::new(Vec::new());
static UNFINISHED: Mutex<Vec<Outcome>> = Mutex::new(Vec::new());

impl Queue {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub(crate) fn last(&self) -> Option<Outcome> {
        self.0.lock().unwrap().clone()
    }
}

/// Puts a kernel behind what each of `queues` holds.
pub(crate) fn submit(packet: Packet, queues: &[&Queue]) {
    let mut waiting = WAITING.lock().unwrap();
    let outcome = Outcome::default();
    let follow = |queue: &&Queue| queue.0.lock().unwrap().replace(outcome.clone());
    let after = queues.iter().filter_map(follow).collect();
    UNFINISHED.lock().unwrap().push(outcome.clone());
    waiting.push(Job {
        packet,
        after,
        outcome,
    });
}

pub(crate) fn wait_for_all() {
    let unfinished = UNFINISHED.lock().unwrap().clone();
    for outcome in unfinished {
        outcome.wait();
    }
    UNFINISHED.lock().unwrap().retain(|it| !it.has_ended());
}

impl Outcome {
    fn has_ended(&self) -> bool {
        self.0.get().is_some()
    }

    /// Starts a batch if this kernel has not started, and says how it ended.
    pub(crate) fn poll(&self) -> Option<Status> {
        let mut waiting = WAITING.lock().unwrap();
        let is_this = |job: &Job| Arc::ptr_eq(&job.outcome.0, &self.0);
        if waiting.iter().any(is_this) {
            let can_start = |job: &mut Job| job.after.iter().all(Self::has_ended);
            let batch: Vec<_> = waiting.extract_if(.., can_start).collect();
            if !batch.is_empty() {
                thread::spawn(move || run(batch));
            }
        }
        self.0.get().copied()
    }

    pub(crate) fn wait(&self) -> Status {
        loop {
            if let Some(status) = self.poll() {
                return status;
            }
            thread::sleep(Duration::from_micros(200));
        }
    }
}

fn run(batch: Vec<Job>) {
    let packets = || batch.iter().map(|job| &job.packet);
    let least = |of: fn(&Packet) -> u32| packets().map(of).min().expect("a batch is not empty");
    let options = Options::default()
        .timeout(Duration::MAX)
        .host_threads(true)
        .stack_bytes(least(|packet| packet.stack_bytes))
        .resident_waves(least(|packet| packet.resident_waves));
    let launches: Vec<_> = packets().map(|packet| packet.launch.clone()).collect();
    if let Some(status) = as_hardware_would(&launches, &options) {
        for job in batch {
            job.outcome.0.get_or_init(|| status);
        }
    }
}

/// It overlooks races, and never returns from a hang. A lane that overflows its stack goes on with
/// wrong data; here the results stay unfinished.
fn as_hardware_would(launches: &[Launch], options: &Options) -> Option<Status> {
    let report = match gpu::run(launches, options) {
        Ok(report) => report,
        Err(error) => {
            eprintln!("HIP stand-in: {error}");
            return Some(Status::LAUNCH_FAILURE);
        }
    };
    let Some(last) = report.findings.last() else {
        return Some(Status::SUCCESS);
    };
    match last.kind {
        FindingKind::Hang(_) => None,
        FindingKind::OutOfBounds if last.detail.contains("stack") => Some(Status::SUCCESS),
        FindingKind::OutOfBounds | FindingKind::Trap if version() < (7, 0) => {
            eprintln!("HIP stand-in: aborting after {last}");
            process::abort()
        }
        FindingKind::OutOfBounds => Some(Status::ILLEGAL_ADDRESS),
        FindingKind::Trap => Some(Status::LAUNCH_FAILURE),
        _ => Some(Status::SUCCESS),
    }
}
