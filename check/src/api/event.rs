//! Events.

use std::cmp::Ordering;
use std::ffi::c_uint;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use super::{Out, Stream, call, forward};
use crate::runtime::gpu::{self, Gpu};
use crate::runtime::handles::{Handle, Handles};
use crate::runtime::lock;
use crate::runtime::progress::Work;
use crate::runtime::settings::is_checking;
use crate::runtime::status::{Result, Status};

const BLOCKING_SYNC: c_uint = 1;
const DISABLE_TIMING: c_uint = 2;
const INTERPROCESS: c_uint = 4;
/// Three flags that choose how far the event's release reaches.
const FENCES: c_uint = 0xE000_0000;

static EVENTS: Handles<State> = Handles::new();

/// A `hipEvent_t`.
pub(super) type Event = Handle<State>;

pub(super) struct State {
    gpu: &'static Gpu,
    flags: c_uint,
    record: Mutex<Option<Arc<Record>>>,
}

struct Record {
    work: Work,
    made: Instant,
    /// When the program first learned that it has happened.
    seen: OnceLock<Instant>,
}

impl Event {
    pub(super) fn record(self, stream: Stream) -> Result {
        let (event, stream) = (EVENTS.get(self)?, stream.get()?);
        Status::INVALID_HANDLE.unless(event.gpu.index == stream.gpu.index)?;
        *lock(&event.record) = Some(Arc::new(Record {
            work: stream.mark()?,
            made: Instant::now(),
            seen: OnceLock::new(),
        }));
        Ok(())
    }

    /// `None` if it was never recorded, which counts as having happened.
    fn latest(self) -> Result<Option<Arc<Record>>> {
        Ok(lock(&EVENTS.get(self)?.record).clone())
    }

    /// `ask` waits for the work, or queries it.
    fn check(self, ask: fn(Work) -> Result) -> Result {
        self.latest()?.map_or(Ok(()), |it| it.check(ask).map(drop))
    }
}

impl Record {
    fn check(&self, ask: fn(Work) -> Result) -> Result<Instant> {
        ask(self.work).map(|()| *self.seen.get_or_init(Instant::now))
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipEventCreateWithFlags(out: Out<Event>, flags: c_uint) -> Status {
    call(|| {
        let known = BLOCKING_SYNC | DISABLE_TIMING | INTERPROCESS | FENCES;
        Status::INVALID_VALUE.unless(flags & !known == 0)?;
        out.set(EVENTS.add(State {
            gpu: gpu::current()?,
            flags,
            record: Mutex::new(None),
        }))
    })
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn hipStreamWaitEvent(stream: Stream, event: Event, flags: c_uint) -> Status {
    call(|| {
        let stream = stream.get()?;
        Status::INVALID_VALUE.unless(flags <= 1)?;
        (event.latest()?).map_or(Ok(()), |record| stream.order_after(record.work))
    })
}

/// How long the simulator takes says nothing about a GPU, so an imitation gives zero. But programs
/// divide by it, so a check gives the time that has passed on the host.
#[unsafe(no_mangle)]
extern "C" fn hipEventElapsedTime(out: Out<f32>, start: Event, end: Event) -> Status {
    let timed = |event: Event| {
        let has_timing = EVENTS.get(event)?.flags & DISABLE_TIMING == 0;
        let record = event.latest()?.filter(|_| has_timing);
        record.ok_or(Status::INVALID_HANDLE)
    };
    call(|| {
        Status::INVALID_VALUE.unless(out.0.is_some())?;
        let (first, second) = (timed(start)?, timed(end)?);
        Status::INVALID_HANDLE
            .unless(EVENTS.get(start)?.gpu.index == EVENTS.get(end)?.gpu.index)?;
        let (first_seen, second_seen) = (first.check(Work::query)?, second.check(Work::query)?);
        let seconds = match first.made.cmp(&second.made) {
            Ordering::Less => (second_seen - first.made).as_secs_f32(),
            Ordering::Equal => 0.0,
            Ordering::Greater => -(first_seen - second.made).as_secs_f32(),
        };
        out.set(if is_checking() { seconds * 1e3 } else { 0.0 })
    })
}

forward! {
    hipEventCreate(out: Out<Event>) => hipEventCreateWithFlags(out, 0);
    hipEventDestroy(event: Event) => call(|| EVENTS.remove(event).map(drop));
    hipEventRecord(event: Event, stream: Stream) => call(|| event.record(stream));
    hipEventRecordWithFlags(event: Event, stream: Stream) => call(|| event.record(stream));
    hipEventQuery(event: Event) => call(|| event.check(Work::query));
    hipEventSynchronize(event: Event) => call(|| event.check(Work::wait));
}
