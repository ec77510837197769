//! The simulated GPU, and copies to and from it while it runs kernels.
//!
//! A run has the simulator to itself. Copies go to a snapshot of the buffers meanwhile, which is all
//! that HIP promises of coarse-grained memory before a kernel ends. Everything else waits.

use std::collections::BTreeMap;
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard};

use wavelock_sim::{Error, Gpu, Launch, Options, Report};

use crate::settings;

struct State {
    /// `None` during a run.
    gpu: Option<Gpu>,
    /// Each buffer by its address, as it was when the last run began.
    snapshot: BTreeMap<u64, Vec<u8>>,
    /// What was copied to the device during the run.
    writes: Vec<(u64, Vec<u8>)>,
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
    let target = settings::processor(0).parse();
    Mutex::new(State {
        gpu: Some(Gpu::new(target.expect("the GPU is a simulated target"))),
        snapshot: BTreeMap::new(),
        writes: Vec::new(),
    })
});
static RUN_ENDED: Condvar = Condvar::new();

impl State {
    fn gpu(&mut self) -> &mut Gpu {
        self.gpu.as_mut().expect("no run is under way")
    }

    /// The snapshot of these bytes, if a run is under way and they are in a buffer.
    fn in_snapshot(&mut self, address: u64, len: usize) -> Option<&mut [u8]> {
        let (start, bytes) = self.snapshot.range_mut(..=address).next_back()?;
        let rest = bytes.get_mut((address - start) as usize..)?;
        rest.get_mut(..len).filter(|_| self.gpu.is_none())
    }
}

fn lock() -> MutexGuard<'static, State> {
    STATE.lock().unwrap()
}

fn when_idle(state: MutexGuard<'static, State>) -> MutexGuard<'static, State> {
    let waited = RUN_ENDED.wait_while(state, |state| state.gpu.is_none());
    waited.unwrap()
}

/// Waits until no run is under way.
pub(crate) fn with<R>(work: impl FnOnce(&mut Gpu) -> R) -> R {
    work(when_idle(lock()).gpu())
}

pub(crate) fn allocate(len: usize, filler: u8) -> Result<u64, Error> {
    let mut state = when_idle(lock());
    let address = state.gpu().alloc(len as u64)?;
    let contents = vec![filler; len];
    state.gpu().write(address, &contents)?;
    state.snapshot.insert(address, contents);
    Ok(address)
}

pub(crate) fn free(address: u64) -> Result<(), Error> {
    let mut state = when_idle(lock());
    state.snapshot.remove(&address);
    state.gpu().free(address)
}

pub(crate) fn read(address: u64, bytes: &mut [u8]) -> Result<(), Error> {
    let mut state = lock();
    match state.in_snapshot(address, bytes.len()) {
        Some(snapshot) => bytes.copy_from_slice(snapshot),
        None => when_idle(state).gpu().read(address, bytes)?,
    }
    Ok(())
}

pub(crate) fn write(address: u64, bytes: &[u8]) -> Result<(), Error> {
    let mut state = lock();
    let Some(snapshot) = state.in_snapshot(address, bytes.len()) else {
        return when_idle(state).gpu().write(address, bytes);
    };
    snapshot.copy_from_slice(bytes);
    state.writes.push((address, bytes.to_vec()));
    Ok(())
}

pub(crate) fn run(launches: &[Launch], options: &Options) -> Result<Report, Error> {
    let mut state = when_idle(lock());
    let mut gpu = state.gpu.take().expect("no run is under way");
    for (&address, bytes) in &mut state.snapshot {
        gpu.read(address, bytes).expect("the buffer is live");
    }
    drop(state);

    let report = gpu.run(launches, options);

    let mut state = lock();
    for (address, bytes) in state.writes.drain(..) {
        gpu.write(address, &bytes).expect("the buffer is live");
    }
    state.gpu = Some(gpu);
    RUN_ENDED.notify_all();
    report
}
