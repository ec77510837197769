//! Streams and events.

use std::ffi::{c_int, c_uint};
use std::sync::{Arc, Mutex};

use crate::queue::{Outcome, Queue};
use crate::settings::number;
use crate::status::{Out, Status, answer};

/// A stream is a share in a hardware queue, for as long as it lives.
pub(crate) struct Stream(pub(crate) Arc<Queue>);

/// The last kernel that its queue held when it was recorded.
#[derive(Default)]
struct Event(Mutex<Option<Outcome>>);

impl Stream {
    /// Each priority has `GPU_MAX_HW_QUEUES` queues. Once all exist, the least used one is shared.
    fn new(priority: c_int) -> Self {
        static POOLS: Mutex<[Vec<Arc<Queue>>; 3]> = Mutex::new([const { Vec::new() }; 3]);
        let pool = &mut POOLS.lock().unwrap()[(priority.signum() + 1) as usize];
        if pool.len() < number("GPU_MAX_HW_QUEUES", 4) as usize {
            pool.push(Arc::new(Queue::new()));
        }
        let queue = pool.iter().min_by_key(|queue| Arc::strong_count(queue));
        Self(Arc::clone(queue.expect("GPU_MAX_HW_QUEUES is not 0")))
    }

    /// Waits for all that its queue holds, as anything does that is put there.
    pub(crate) fn wait(&self) -> Status {
        self.0.last().map_or(Status::SUCCESS, |last| last.wait())
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamCreateWithFlags(out: Out<Box<Stream>>, flags: c_uint) -> Status {
    hipStreamCreateWithPriority(out, flags, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamCreateWithPriority(
    out: Out<Box<Stream>>,
    _: c_uint,
    priority: c_int,
) -> Status {
    answer(out, Ok(Box::new(Stream::new(priority))))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamSynchronize(stream: &Stream) -> Status {
    stream.wait()
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamDestroy(stream: Box<Stream>) -> Status {
    stream.wait()
}

#[unsafe(no_mangle)]
extern "C" fn hipEventCreate(out: Out<Box<Event>>) -> Status {
    answer(out, Ok(Box::default()))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventRecord(event: &Event, stream: &Stream) -> Status {
    *event.0.lock().unwrap() = stream.0.last();
    Status::SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn hipEventQuery(event: &Event) -> Status {
    let last = event.0.lock().unwrap().clone();
    let outcome = |last: Outcome| last.poll().unwrap_or(Status::NOT_READY);
    last.map_or(Status::SUCCESS, outcome)
}

/// Always zero: how long the simulator takes says nothing about a GPU.
#[unsafe(no_mangle)]
extern "C" fn hipEventElapsedTime(out: Out<f32>, _start: &Event, end: &Event) -> Status {
    match hipEventQuery(end) {
        Status::SUCCESS => answer(out, Ok(0.0)),
        other => other,
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipEventDestroy(_: Box<Event>) -> Status {
    Status::SUCCESS
}
