//! HIP's streams, on those of the simulator.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

use wavelock_sim::{Job, Stream as Queue};

use super::gpu::{self, Gpu};
use super::handles::{Handle, Handles};
use super::progress::{self, Work};
use super::settings::{is_checking, number};
use super::status::Result;
use super::{SYSTEM, lock};

/// `hipStreamNonBlocking`.
pub(crate) const NON_BLOCKING: c_uint = 1;
/// `hipStreamLegacy`, another name of the null stream.
const LEGACY: usize = 1;
/// `hipStreamPerThread`.
const PER_THREAD: usize = 2;

pub(crate) static STREAMS: Handles<Stream> = Handles::new();

/// The stream that each GPU has for all threads, or for one, by the GPU's number.
type Defaults = BTreeMap<usize, Arc<Stream>>;

static NULL_STREAMS: Mutex<Defaults> = Mutex::new(BTreeMap::new());

thread_local! {
    /// It is never dropped, because the destructors of a program's statics run later and may use it.
    static OWN_STREAMS: ManuallyDrop<RefCell<Defaults>> =
        const { ManuallyDrop::new(RefCell::new(BTreeMap::new())) };
}

pub(crate) struct Stream {
    pub(crate) gpu: &'static Gpu,
    pub(crate) flags: c_uint,
    pub(crate) priority: c_int,
    role: Role,
    queue: Arc<Queue>,
    state: Mutex<State>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Null,
    PerThread,
    Created,
}

#[derive(Default)]
struct State {
    last: Option<Job>,
    /// The latest job of each other queue that this stream has waited for because of the null stream.
    follows: BTreeMap<Queue, Job>,
}

impl Handle<Stream> {
    /// What the handle means to a program that was built with `-fgpu-default-stream=per-thread`.
    pub(crate) const fn per_thread(self) -> Self {
        Self::new(if self.0 == 0 { PER_THREAD } else { self.0 })
    }

    pub(crate) fn get(self) -> Result<Arc<Stream>> {
        let default = |role, streams: &mut Defaults| {
            let gpu = gpu::current()?;
            let create = || {
                let stream = Arc::new(Stream {
                    role,
                    ..Stream::new(gpu, 0, 0)
                });
                STREAMS.add(Arc::clone(&stream));
                stream
            };
            Ok(Arc::clone(streams.entry(gpu.index).or_insert_with(create)))
        };
        match self.0 {
            0 | LEGACY => default(Role::Null, &mut lock(&NULL_STREAMS)),
            PER_THREAD => OWN_STREAMS.with(|own| default(Role::PerThread, &mut own.borrow_mut())),
            _ => STREAMS.get(self),
        }
    }
}

impl Stream {
    pub(crate) fn new(gpu: &'static Gpu, flags: c_uint, priority: c_int) -> Self {
        let priority = priority.signum();
        Self {
            gpu,
            flags,
            priority,
            role: Role::Created,
            queue: hardware_queue(gpu, priority),
            state: Mutex::default(),
        }
    }

    /// Queues the job that `queue` makes, behind all that HIP orders before it.
    pub(crate) fn submit(&self, queue: impl FnOnce(Queue) -> Result<Job>) -> Result<Work> {
        let earlier = self.implicitly_earlier();
        let mut state = lock(&self.state);
        for (other, job) in earlier {
            if state.follows.insert(other, job) != Some(job) {
                SYSTEM.order_after(*self.queue, job);
            }
        }
        let job = *state.last.insert(queue(*self.queue)?);
        drop(state);
        progress::note_work();
        Ok(Work { job, gpu: self.gpu })
    }

    /// What ends once all that has been queued so far has.
    pub(crate) fn mark(&self) -> Result<Work> {
        self.submit(|queue| Ok(SYSTEM.last(queue)))
    }

    /// Holds back what is queued from now on, until `work` has ended.
    pub(crate) fn order_after(&self, work: Work) -> Result {
        let follow = |queue| {
            SYSTEM.order_after(queue, work.job);
            Ok(SYSTEM.last(queue))
        };
        self.submit(follow).map(drop)
    }

    /// What `hipStreamSynchronize` waits for. For the null stream, that includes the blocking ones.
    pub(crate) fn end(&self) -> Result<Work> {
        match self.is_null() {
            true => self.mark(),
            false => Ok(Work {
                job: SYSTEM.last(*self.queue),
                gpu: self.gpu,
            }),
        }
    }

    fn is_null(&self) -> bool {
        self.role == Role::Null
    }

    /// The null stream and each stream without `hipStreamNonBlocking` wait for each other.
    fn implicitly_earlier(&self) -> Vec<(Queue, Job)> {
        let others = match self.is_null() {
            true => STREAMS.all(),
            false => Vec::from_iter(lock(&NULL_STREAMS).get(&self.gpu.index).cloned()),
        };
        let comes_first = |other: &&Arc<Self>| {
            other.gpu.index == self.gpu.index
                && other.is_null() != self.is_null()
                && (other.flags | self.flags) & NON_BLOCKING == 0
        };
        let last = |other: &Arc<Self>| Some((*other.queue, lock(&other.state).last?));
        others.iter().filter(comes_first).filter_map(last).collect()
    }
}

/// The last job of each stream of some GPUs.
pub(crate) fn latest_work(includes: impl Fn(&Gpu) -> bool) -> Vec<Work> {
    let last = |stream: Arc<Stream>| {
        let (job, gpu) = (lock(&stream.state).last?, stream.gpu);
        includes(gpu).then_some(Work { job, gpu })
    };
    STREAMS.all().into_iter().filter_map(last).collect()
}

/// Waits for every stream of some GPUs.
pub(crate) fn synchronize(includes: impl Fn(&Gpu) -> bool) -> Result {
    let results = latest_work(includes).into_iter().map(Work::wait);
    results.fold(Ok(()), Result::and)
}

/// Destroys the streams that the program has made on a GPU.
pub(crate) fn destroy_all(gpu: &Gpu) {
    STREAMS.retain(|it| it.gpu.index != gpu.index || it.role != Role::Created);
}

/// On hardware, each priority has `GPU_MAX_HW_QUEUES` queues, and once all exist the least used one
/// is shared. That is an order which no program may count on, so a check leaves it out.
fn hardware_queue(gpu: &Gpu, priority: c_int) -> Arc<Queue> {
    type Pool = Vec<Arc<Queue>>;
    static POOLS: Mutex<BTreeMap<(usize, c_int), Pool>> = Mutex::new(BTreeMap::new());
    let new = || Arc::new(SYSTEM.stream(gpu.index));
    if is_checking() {
        return new();
    }
    let mut pools = lock(&POOLS);
    let pool = pools.entry((gpu.index, priority)).or_default();
    if pool.len() < number("GPU_MAX_HW_QUEUES", 4) as usize {
        pool.push(new());
    }
    let least_used = pool.iter().min_by_key(|queue| Arc::strong_count(queue));
    least_used.map_or_else(new, Arc::clone)
}
