//! The host and its GPUs, as a runtime sees them: streams of work that overlap.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::machine::Slice;
use crate::memory::HostMemory;
use crate::queues::{Queues, Work};
use crate::race::Joins;
use crate::transfer::Transfer;
use crate::{CodeObject, Error, Launch, Module, Options, Output, Report, Target};

/// Simulated GPUs that share the host's memory, and run streams of launches, copies and fills.
///
/// Any thread can queue work, allocate and load at any time. Work runs only inside
/// [`wait`](Self::wait), [`poll`](Self::poll) and [`advance`](Self::advance), so the same calls
/// with the same seeds give the same run. Jobs that no stream, [event](Self::order_after) or wait
/// of the host orders are checked for races with each other, whether or not they overlapped.
///
/// A [fatal](crate::FindingKind::is_fatal) finding or an error fails all jobs that its GPU has at
/// that time. Other GPUs go on.
///
/// GPUs are numbered from 0. A number, a [`Stream`] or a [`Job`] that this system did not give out
/// may cause a panic.
///
/// ```no_run
/// use wavelock_sim::{CodeObject, Launch, Options, Progress, System};
///
/// let code = CodeObject::open("flags.hsaco")?;
/// let system = System::new();
/// let gpu = system.add_gpu(code.target()?);
/// let module = system.load(gpu, &code)?;
/// let flag = system.alloc(gpu, 4)?;
///
/// // The kernel spins until another stream sets the flag.
/// let launch = Launch::new(&module, "wait_for_flag")?.args(flag.to_le_bytes());
/// let job = system.launch(system.stream(gpu), launch, &Options::default())?;
/// system.fill(system.stream(gpu), flag, &1_u32.to_le_bytes(), 4)?;
///
/// assert_eq!(system.wait(job), Progress::Done);
/// for (_, report) in system.take_reports() {
///     assert!(report?.is_clean());
/// }
/// # Ok::<(), wavelock_sim::Error>(())
/// ```
pub struct System {
    /// Held while waiting for `state`, so that a thread which runs slice after slice lets others in.
    next_in_line: Mutex<()>,
    state: Mutex<State>,
}

struct State {
    queues: Queues,
    joins: Joins,
}

// SAFETY: every owner of each `Rc` in it is in it too, so they all change threads together. The only
// others are a thread's recent joins, which `Locked` takes back before it unlocks. The pointers of
// downloads are vouched for on any thread by the callers of `download`.
unsafe impl Send for State {}

/// A queue of one GPU, whose jobs run one after another. See [`System`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Stream(pub(crate) usize);

/// Something that was queued on a [`Stream`]. It also serves as an event that is recorded behind
/// that. See [`System`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Job {
    pub(crate) stream: Stream,
    pub(crate) number: u64,
}

/// How far a [`Job`] has come. See [`System`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// It has ended. It may have raced.
    Done,
    /// It or another job of its GPU had a fatal finding or an error, or they were aborted.
    Failed,
    /// It has not ended.
    Running,
    /// It has not ended, and no wave gets any further unless the host queues more work, releases
    /// a hold or writes to mapped memory.
    Stuck,
}

impl System {
    /// A system with no GPU yet.
    pub fn new() -> Self {
        Self {
            next_in_line: Mutex::new(()),
            state: Mutex::new(State {
                queues: Queues::new(),
                joins: Joins::default(),
            }),
        }
    }

    /// Adds a GPU, and returns its number.
    pub fn add_gpu(&self, target: Target) -> usize {
        self.lock().machine.add_gpu(target)
    }

    /// A new stream of a GPU.
    pub fn stream(&self, gpu: usize) -> Stream {
        self.lock().add_stream(gpu)
    }

    /// Like [`Gpu::load`](crate::Gpu::load), for one of the GPUs.
    pub fn load(&self, gpu: usize, code: &CodeObject) -> Result<Module, Error> {
        let machine = &mut self.lock().machine;
        Module::load(code, gpu, machine.target(gpu), machine.memory_mut())
    }

    /// Frees a module's code and statics, without waiting for its launches.
    pub fn unload(&self, module: Module) -> Result<(), Error> {
        self.free(module.base)
    }

    /// Like [`Gpu::alloc`](crate::Gpu::alloc). Only this GPU's kernels can reach the bytes, but
    /// any stream can copy them.
    pub fn alloc(&self, gpu: usize, len: u64) -> Result<u64, Error> {
        self.lock().machine.memory_mut().alloc(gpu, len, 0)
    }

    /// Like [`Gpu::map_host`](crate::Gpu::map_host), for all GPUs.
    ///
    /// # Safety
    ///
    /// The `len` bytes must be initialised, padding included, and stay valid until they are
    /// [freed](Self::free) or the system is dropped.
    pub unsafe fn map_host(&self, start: NonNull<u8>, len: usize) -> Result<u64, Error> {
        // SAFETY: the mapping lives until it is freed or dropped, as the caller's promise does.
        let memory = unsafe { HostMemory::new(start, len) };
        self.lock().machine.memory_mut().map(memory)
    }

    /// Says whether the mapping that holds `address` is coarse-grained, which none is at first.
    /// There every atomic works, though only for the GPU; elsewhere some are
    /// [dropped](crate::FindingKind::DroppedAtomic).
    pub fn set_coarse_grained(&self, address: u64, is: bool) -> Result<(), Error> {
        self.lock()
            .machine
            .memory_mut()
            .set_coarse_grained(address, is)
    }

    /// Frees the allocation, or ends the mapping, that starts at `address`. It does not wait: a
    /// job that still uses the memory fails.
    pub fn free(&self, address: u64) -> Result<(), Error> {
        self.lock().machine.free(address)
    }

    /// Copies from memory at once, in no stream and with no check for races.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        let queues = self.lock();
        let memory = queues.machine.memory();
        memory.check(address, bytes.len() as u64)?;
        memory.read(address, bytes);
        Ok(())
    }

    /// Copies to memory at once, in no stream and with no check for races.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let (machine, len) = (&mut self.lock().machine, bytes.len() as u64);
        machine.memory().check(address, len)?;
        machine.memory_mut().copy_in(address, bytes);
        machine.host_wrote(address..address + len);
        Ok(())
    }

    /// Queues a launch.
    ///
    /// The seed of `options` picks the schedule if no other launch is running when this one
    /// begins. A GPU holds as many waves as any of its launches has allowed since it was idle. The
    /// timeout counts only the time that is spent simulating.
    pub fn launch(&self, stream: Stream, launch: Launch, options: &Options) -> Result<Job, Error> {
        let mut queues = self.lock();
        let gpu = queues.gpu(stream);
        launch.check(gpu, queues.machine.target(gpu), options)?;
        Ok(queues.push(stream, Work::Launch(Box::new((launch, options.clone())))))
    }

    /// Queues a copy within the memory of any GPUs and mapped memory. The two ranges should not overlap.
    pub fn copy(&self, stream: Stream, to: u64, from: u64, len: u64) -> Result<Job, Error> {
        self.transfer(stream, Transfer::Copy { to, from, len })
    }

    /// Queues a fill of `len` bytes with copies of `pattern`.
    ///
    /// # Panics
    ///
    /// If the pattern is empty.
    pub fn fill(&self, stream: Stream, to: u64, pattern: &[u8], len: u64) -> Result<Job, Error> {
        assert!(!pattern.is_empty(), "a fill needs a pattern");
        let pattern = pattern.to_vec();
        self.transfer(stream, Transfer::Fill { to, pattern, len })
    }

    /// Queues a copy of `bytes` to a GPU.
    pub fn upload(&self, stream: Stream, to: u64, bytes: Vec<u8>) -> Result<Job, Error> {
        self.transfer(stream, Transfer::Upload { to, bytes })
    }

    /// Queues a copy from a GPU to host memory that need not be mapped.
    ///
    /// # Safety
    ///
    /// Until the job has ended or the system is dropped, the `len` bytes at `to` must be valid for
    /// writes by any thread, and nothing else may use them.
    pub unsafe fn download(
        &self,
        stream: Stream,
        to: NonNull<u8>,
        from: u64,
        len: usize,
    ) -> Result<Job, Error> {
        let len = len as u64;
        self.transfer(stream, Transfer::Download { to, from, len })
    }

    /// The last job of a stream so far. That of an empty stream is done.
    pub fn last(&self, stream: Stream) -> Job {
        self.lock().last(stream)
    }

    /// Holds back what is queued on `stream` from now on, until `job` has ended or failed.
    pub fn order_after(&self, stream: Stream, job: Job) {
        self.lock().push(stream, Work::After(job));
    }

    /// Queues a job that ends only once it is [released](Self::release), as a callback on the host
    /// does. Until then, only another thread can end a [`wait`](Self::wait) for a job behind it.
    pub fn hold(&self, stream: Stream) -> Job {
        self.lock().push(stream, Work::Hold { released: false })
    }

    /// Whether every job before this one in its stream has ended. It runs and orders nothing.
    pub fn is_reached(&self, job: Job) -> bool {
        self.lock().is_reached(job)
    }

    /// Lets a [`hold`](Self::hold) end. It does nothing to any other job, or to one that has failed.
    pub fn release(&self, hold: Job) {
        self.lock().release(hold);
    }

    /// Runs the GPUs for a moment unless `job` has ended, and says how far it has come.
    ///
    /// Once this or [`wait`](Self::wait) has told of its end, everything that is queued later
    /// happens after it.
    pub fn poll(&self, job: Job) -> Progress {
        let mut queues = self.lock();
        queues.outcome(job).unwrap_or_else(|| {
            let slice = queues.step(true);
            queues.outcome(job).unwrap_or(slice.into())
        })
    }

    /// Runs the GPUs until `job` is done or has failed.
    ///
    /// It takes the host to do nothing more, so waves that get stuck are a
    /// [hang](crate::FindingKind::Hang). While another thread may still help them, [`poll`](Self::poll).
    pub fn wait(&self, job: Job) -> Progress {
        let mut is_first = true;
        loop {
            let mut queues = self.lock();
            if let Some(outcome) = queues.outcome(job) {
                return outcome;
            }
            if std::mem::take(&mut is_first) {
                queues.machine.reconsider();
            }
            if queues.step(false) == Slice::Hung && !queues.has_ended(job) {
                queues.report_hang(job);
            }
        }
    }

    /// Runs the GPUs for a moment, for a host that waits in some other way, such as by spinning on
    /// mapped memory. It orders nothing, and gives [`Progress::Done`] once no job is left.
    pub fn advance(&self) -> Progress {
        let mut queues = self.lock();
        match queues.step(true) {
            _ if queues.is_empty() => Progress::Done,
            slice => slice.into(),
        }
    }

    /// Fails every job of a GPU that has not ended, with no finding for that.
    pub fn abort(&self, gpu: usize) {
        self.lock().abort(gpu);
    }

    /// The report of each launch that has ended since the last call, and of each copy or fill that
    /// has a finding or an error. A job that failed before it began has none.
    ///
    /// A hang, a trap or a fault is in the report of its own launch. A race between two jobs comes
    /// with the one that ends last.
    pub fn take_reports(&self) -> Vec<(Job, Result<Report, Error>)> {
        std::mem::take(&mut self.lock().reports)
    }

    /// What kernels have printed with C's `printf` since the last call. Those that were built with
    /// `-mprintf-kind=buffered` print when they end.
    pub fn take_output(&self) -> Output {
        std::mem::take(&mut self.lock().machine.output)
    }

    fn transfer(&self, stream: Stream, transfer: Transfer) -> Result<Job, Error> {
        let mut queues = self.lock();
        transfer.ranges(queues.machine.memory())?;
        Ok(queues.push(stream, Work::Transfer(transfer)))
    }

    fn lock(&self) -> Locked<'_> {
        let _in_line = self.next_in_line.lock();
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut state.joins).resume();
        Locked(state)
    }
}

impl Default for System {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for System {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("System").finish_non_exhaustive()
    }
}

impl From<Slice> for Progress {
    fn from(slice: Slice) -> Self {
        match slice {
            Slice::Running => Self::Running,
            Slice::AwaitsHost | Slice::Hung => Self::Stuck,
        }
    }
}

struct Locked<'a>(MutexGuard<'a, State>);

impl Deref for Locked<'_> {
    type Target = Queues;

    fn deref(&self) -> &Queues {
        &self.0.queues
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Queues {
        &mut self.0.queues
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        self.0.joins = Joins::take();
    }
}
