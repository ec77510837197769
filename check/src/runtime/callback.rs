//! Work for the host that takes its turn in a stream.

use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use wavelock_sim::Job;

use super::status::Result;
use super::stream::Stream;
use super::{SYSTEM, lock};

/// The simulator stands still this long for a callback, so that a brief one leaves the schedule
/// as the seed has it. One that takes longer may be waiting for the program.
const BRIEF: Duration = Duration::from_millis(200);

type Callback = Box<dyn FnOnce() + Send>;

static PENDING: Mutex<Vec<(Job, Callback)>> = Mutex::new(Vec::new());

/// Runs `callback` once all that is in `stream` has ended, and before anything that comes later.
pub(crate) fn add(stream: &Stream, callback: impl FnOnce() + Send + 'static) -> Result {
    let hold = |queue| {
        let job = SYSTEM.hold(queue);
        lock(&PENDING).push((job, Box::new(callback)));
        Ok(job)
    };
    stream.submit(hold).map(drop)
}

pub(super) fn any_is_pending() -> bool {
    !lock(&PENDING).is_empty()
}

/// Starts each callback whose turn has come, and says whether there was any.
pub(super) fn run_due() -> bool {
    let is_due = |(job, _): &mut (Job, _)| SYSTEM.is_reached(*job);
    let due: Vec<_> = lock(&PENDING).extract_if(.., is_due).collect();
    let any = !due.is_empty();
    for (job, callback) in due {
        let (running, ended) = mpsc::channel::<()>();
        thread::spawn(move || {
            callback();
            SYSTEM.release(job);
            drop(running);
        });
        _ = ended.recv_timeout(BRIEF);
    }
    any
}
