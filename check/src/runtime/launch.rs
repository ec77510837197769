//! Checks a launch as HIP does, and queues it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, Once};
use std::time::Duration;

use wavelock_sim::{Job, Options};

use super::code::Function;
use super::gpu::Gpu;
use super::settings::{self, REQUEST, is_checking, version};
use super::status::{Result, Status};
use super::stream::{self, Stream};
use super::{SYSTEM, allocation, lock, occupancy, outcome};
use crate::journal::Entry;

pub(crate) const MAX_THREADS: u32 = 1024;
/// What HIP before 7.0 silently cuts a stack down to.
const STACK_CAP: u32 = 16 << 10;

/// The GPU of each launch whose report has not come.
static RUNNING: Mutex<BTreeMap<Job, &Gpu>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    /// In workgroups.
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) dynamic_lds: usize,
    pub(crate) cooperative: bool,
}

impl Shape {
    pub(crate) fn new(grid: [u32; 3], block: [u32; 3], dynamic_lds: usize) -> Self {
        Self {
            grid,
            block,
            dynamic_lds,
            cooperative: false,
        }
    }

    pub(crate) fn cooperative(self, cooperative: bool) -> Self {
        Self {
            cooperative,
            ..self
        }
    }

    /// Whether any kernel could have it.
    fn is_valid(&self) -> bool {
        let threads_along = |axis: usize| self.grid[axis].checked_mul(self.block[axis]);
        (0..3).all(|axis| threads_along(axis).is_some_and(|threads| threads > 0))
            && self.threads() <= MAX_THREADS
    }

    fn threads(&self) -> u32 {
        self.block.into_iter().fold(1, u32::saturating_mul)
    }
}

/// The GPU of `job`, if it is a launch.
pub(super) fn take_running(job: Job) -> Option<&'static Gpu> {
    lock(&RUNNING).remove(&job)
}

impl Function {
    pub(crate) fn launch(&self, shape: Shape, arguments: Vec<u8>, stream: &Stream) -> Result {
        let (gpu, kernel) = (self.gpu, &self.kernel);
        let forced = Status(settings::number("HIP_STAND_IN_LAUNCH_STATUS", 0));
        forced.unless(forced == Status::SUCCESS)?;
        Status::INVALID_HANDLE.unless(gpu.index == stream.gpu.index)?;
        self.check(shape)?;
        let cap = if version() < (7, 0) {
            STACK_CAP
        } else {
            u32::MAX
        };
        if !is_checking() && kernel.dynamic_stack && kernel.scratch_bytes > cap {
            // Its own frame is cut short, so none of its results are right.
            return Ok(());
        }
        let options = self
            .options(shape)
            .stack_bytes(gpu.stack_bytes.load(Relaxed).min(cap));
        let launch = self.launch.clone().args(arguments);
        let launch = launch.grid(shape.grid).block(shape.block);
        let launch = launch.dynamic_lds(shape.dynamic_lds as u32);
        // Hardware starts a grid that the runtime has let through, whether or not it fits.
        let fits = workgroups(shape) <= launch.resident_workgroups(&options);
        let launch = launch.cooperative(shape.cooperative && fits);

        if is_checking() {
            self.finish_at_exit();
        }
        let queue = |queue| {
            let mut previous = lock(&gpu.cooperative);
            if let Some(job) = previous.filter(|_| shape.cooperative) {
                SYSTEM.order_after(queue, job);
            }
            // Another thread may run it at once, and must then find it here.
            let mut running = lock(&RUNNING);
            let job = SYSTEM.launch(queue, launch, &options);
            let job = job.unwrap_or_else(|error| outcome::stop(error));
            outcome::record(Entry::Queued);
            running.insert(job, gpu);
            *previous = shape.cooperative.then_some(job).or(*previous);
            Ok(job)
        };
        stream.submit(queue).map(drop)
    }

    fn check(&self, shape: Shape) -> Result {
        let (gpu, kernel) = (self.gpu, &self.kernel);
        self.check_shape(shape, Status::INVALID_VALUE)?;
        let lds = shape.dynamic_lds.saturating_add(kernel.lds_bytes as usize);
        let (most_lds, most_threads) = (gpu.lds_per_workgroup(), kernel.max_workgroup_size);
        if lds > most_lds as usize {
            let reason =
                format!("it needs {lds} bytes of LDS, and a workgroup can have {most_lds}");
            return self.reject(Status::INVALID_VALUE, &reason);
        }
        if shape.threads() > most_threads {
            let reason =
                format!("it was compiled for workgroups of at most {most_threads} threads");
            return self.reject(Status::LAUNCH_FAILURE, &reason);
        }
        Status::LAUNCH_FAILURE.unless(!shape.cooperative || settings::launches_cooperatively())?;
        match shape.cooperative {
            true => self.check_that_it_fits(shape),
            false => Ok(()),
        }
    }

    fn check_that_it_fits(&self, shape: Shape) -> Result {
        let most = self.promised(shape);
        let fits = workgroups(shape) <= most;
        let on_the_largest = most / self.gpu.multiprocessors * Gpu::MAX_MULTIPROCESSORS;
        if fits || workgroups(shape) <= on_the_largest {
            let kernel = self.kernel.demangled_name();
            outcome::record(Entry::Cooperative { kernel, fits });
        }
        if fits {
            return Ok(());
        }
        let reason = format!("the GPU holds only {most} of its workgroups; see --multiprocessors");
        self.reject(Status::COOPERATIVE_LAUNCH_TOO_LARGE, &reason)
    }

    /// Fails with `status` if no kernel could have this shape.
    pub(crate) fn check_shape(&self, shape: Shape, status: Status) -> Result {
        let Shape { grid, block, .. } = shape;
        match shape.is_valid() {
            true => Ok(()),
            false => self.reject(
                status,
                &format!("no GPU runs {grid:?} workgroups of {block:?} threads"),
            ),
        }
    }

    fn reject(&self, status: Status, reason: &str) -> Result {
        let name = self.kernel.demangled_name();
        outcome::warn(format!("`{name}` did not run: {reason}"));
        Err(status)
    }

    /// The workgroups that the runtime says the GPU holds.
    fn promised(&self, shape: Shape) -> u32 {
        let lds = shape.dynamic_lds as u32;
        let each = occupancy::as_reported(self.gpu, &self.kernel, shape.threads(), lds);
        each * self.gpu.reported_multiprocessors()
    }

    fn options(&self, shape: Shape) -> Options {
        static LAUNCHES: AtomicU64 = AtomicU64::new(0);
        let (threads, lds) = (shape.threads(), shape.dynamic_lds as u32);
        let waves = |workgroups: u32| workgroups.max(1) * threads.div_ceil(self.kernel.wave_size);
        let fit = occupancy::in_truth(self.gpu, &self.kernel, threads, lds);
        let options = Options::default().host_threads(allocation::any_is_on_host());
        let Some(request) = &*REQUEST else {
            return options.timeout(Duration::MAX).resident_waves(waves(fit));
        };
        // A kernel that is launched many times meets many schedules.
        let step = LAUNCHES.fetch_add(1, Relaxed) << 32;
        let options = options.seed(request.seed.wrapping_add(step));
        let options = options.timeout(request.timeout);
        // A program is not to blame for believing the runtime.
        match waves(fit.max(self.promised(shape))) {
            // Left unset, the limit lets a long grid thin out, which is quicker.
            Options::DEFAULT_RESIDENT_WAVES => options,
            waves => options.resident_waves(waves),
        }
    }

    /// Has the launches that the program never waits for checked too.
    fn finish_at_exit(&self) {
        static ONCE: Once = Once::new();
        extern "C" fn finish() {
            _ = stream::synchronize(|_| true);
        }
        ONCE.call_once(|| {
            // Handlers run in reverse order. With LLVM loaded first, ours runs before its destructors.
            if let Err(error) = self.code.disassemble(&self.kernel.name) {
                outcome::stop(error);
            }
            // SAFETY: glibc runs the handler before it unloads this library.
            unsafe { libc::atexit(finish) };
        });
    }
}

fn workgroups(shape: Shape) -> u32 {
    shape.grid.into_iter().fold(1, u32::saturating_mul)
}
