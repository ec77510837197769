//! Streams and events, and the thread that runs kernels behind them.
//!
//! Kernels wait until somebody asks after one, and then all start as one batch. That is how those
//! on different streams come to run side by side.

use std::ffi::c_uint;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use std::{mem, thread};

use wavelock_sim::{FindingKind, Launch, Options};

use crate::device::gpu;
use crate::{Out, Status, answer};

/// How a kernel ended. It stays empty for one that hangs.
type Outcome = Arc<OnceLock<Status>>;

/// A stream, or an event: either stands for the last kernel before it.
#[derive(Default)]
pub(crate) struct Stream(Mutex<Option<Outcome>>);
type Event = Stream;

static WAITING: Mutex<Vec<(Launch, Outcome)>> = Mutex::new(Vec::new());
static UNFINISHED: Mutex<Vec<Outcome>> = Mutex::new(Vec::new());

impl Stream {
    pub(crate) fn enqueue(&self, launch: Launch) {
        // Kernels on one stream run one after the other.
        hipStreamSynchronize(self);
        let outcome = Outcome::default();
        *self.0.lock().unwrap() = Some(outcome.clone());
        UNFINISHED.lock().unwrap().push(outcome.clone());
        WAITING.lock().unwrap().push((launch, outcome));
    }

    fn last(&self) -> Option<Outcome> {
        self.0.lock().unwrap().clone()
    }

    /// The last kernel's outcome, having made sure that it is under way.
    fn start(&self) -> Option<Outcome> {
        self.last().inspect(start)
    }
}

fn start(outcome: &Outcome) {
    let mut waiting = WAITING.lock().unwrap();
    if !waiting.iter().any(|entry| Arc::ptr_eq(&entry.1, outcome)) {
        return;
    }
    let (launches, outcomes): (Vec<_>, Vec<_>) = mem::take(&mut *waiting).into_iter().unzip();
    thread::spawn(move || {
        if let Some(status) = run(&launches) {
            for outcome in outcomes {
                outcome.get_or_init(|| status);
            }
        }
    });
}

/// What hardware would make of the run: it overlooks races, and never returns from a hang.
fn run(launches: &[Launch]) -> Option<Status> {
    let options = Options::default().timeout(Duration::MAX).host_threads(true);
    let report = match gpu().run(launches, &options) {
        Ok(report) => report,
        Err(error) => {
            eprintln!("HIP stand-in: {error}");
            return Some(Status::LaunchFailure);
        }
    };
    match report.findings.last().map(|finding| finding.kind) {
        Some(FindingKind::Hang(_)) => None,
        Some(FindingKind::OutOfBounds) => Some(Status::IllegalAddress),
        Some(FindingKind::Trap) => Some(Status::LaunchFailure),
        _ => Some(Status::Success),
    }
}

pub(crate) fn wait_for_all() {
    let unfinished = UNFINISHED.lock().unwrap().clone();
    for outcome in unfinished {
        start(&outcome);
        outcome.wait();
    }
    UNFINISHED.lock().unwrap().retain(|o| o.get().is_none());
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamCreateWithFlags(out: Out<Box<Stream>>, _: c_uint) -> Status {
    answer(out, Ok(Box::default()))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamSynchronize(stream: &Stream) -> Status {
    stream.start().map_or(Status::Success, |last| *last.wait())
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamDestroy(stream: Box<Stream>) -> Status {
    hipStreamSynchronize(&stream)
}

#[unsafe(no_mangle)]
extern "C" fn hipEventCreate(out: Out<Box<Event>>) -> Status {
    answer(out, Ok(Box::default()))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventRecord(event: &Event, stream: &Stream) -> Status {
    *event.0.lock().unwrap() = stream.last();
    Status::Success
}

#[unsafe(no_mangle)]
extern "C" fn hipEventQuery(event: &Event) -> Status {
    let outcome = |last: Outcome| last.get().copied().unwrap_or(Status::NotReady);
    event.start().map_or(Status::Success, outcome)
}

/// Always zero: how long the simulator takes says nothing about a GPU.
#[unsafe(no_mangle)]
extern "C" fn hipEventElapsedTime(out: Out<f32>, _start: &Event, end: &Event) -> Status {
    match hipEventQuery(end) {
        Status::Success => answer(out, Ok(0.0)),
        other => other,
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipEventDestroy(_: Box<Event>) -> Status {
    Status::Success
}
