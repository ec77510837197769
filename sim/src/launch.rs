//! What to run, and how.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::{Error, Kernel, Module, Target};

/// The most threads that any AMD GPU puts in a workgroup.
const MAX_WORKGROUP_THREADS: u32 = 1024;
/// HIP rounds a lane's stack up to a multiple of this.
const STACK_ALIGN: u32 = 16;

/// One dispatch of a kernel: its shape and its arguments. See [`Gpu`](crate::Gpu) for an example.
#[derive(Clone, Debug)]
#[must_use]
pub struct Launch {
    pub(crate) module: Module,
    pub(crate) kernel: Kernel,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) args: Vec<u8>,
    pub(crate) dynamic_lds: u32,
    pub(crate) cooperative: bool,
}

impl Launch {
    /// A launch of one thread, with no arguments yet.
    pub fn new(module: &Module, kernel: &str) -> Result<Self, Error> {
        Ok(Self {
            module: module.clone(),
            kernel: module.code().kernel(kernel)?.clone(),
            grid: [1; 3],
            block: [1; 3],
            args: Vec::new(),
            dynamic_lds: 0,
            cooperative: false,
        })
    }

    /// Sets the number of workgroups along x, y and z.
    pub fn grid(self, grid: [u32; 3]) -> Self {
        Self { grid, ..self }
    }

    /// Sets the number of threads in a workgroup along x, y and z.
    pub fn block(self, block: [u32; 3]) -> Self {
        Self { block, ..self }
    }

    /// Sets the explicit arguments, each at the offset that [`Kernel::params`] gives.
    pub fn args(self, args: impl Into<Vec<u8>>) -> Self {
        let args = args.into();
        Self { args, ..self }
    }

    /// Gives each workgroup this many bytes of LDS beyond what the kernel declares.
    pub fn dynamic_lds(self, dynamic_lds: u32) -> Self {
        Self {
            dynamic_lds,
            ..self
        }
    }

    /// Asks for the whole grid to be resident at once. A grid that cannot be is refused.
    pub fn cooperative(self, cooperative: bool) -> Self {
        Self {
            cooperative,
            ..self
        }
    }

    /// How many of this launch's workgroups are resident at once. The grid plays no part.
    pub fn resident_workgroups(&self, options: &Options) -> u32 {
        let waves = options.resident_waves;
        waves.checked_div(self.waves_per_workgroup()).unwrap_or(0)
    }

    pub(crate) fn threads_per_workgroup(&self) -> u32 {
        self.block.into_iter().fold(1, u32::saturating_mul)
    }

    pub(crate) fn waves_per_workgroup(&self) -> u32 {
        self.threads_per_workgroup().div_ceil(self.kernel.wave_size)
    }

    pub(crate) fn workgroups(&self) -> u64 {
        self.grid
            .into_iter()
            .map(u64::from)
            .fold(1, u64::saturating_mul)
    }

    pub(crate) fn lds_bytes(&self) -> u32 {
        self.kernel.lds_bytes.saturating_add(self.dynamic_lds)
    }

    /// The scratch memory that each lane gets. As under HIP, the stack size counts only for a kernel
    /// whose need the compiler could not bound, and it includes that kernel's fixed part.
    pub(crate) fn scratch_bytes(&self, options: &Options) -> u32 {
        let kernel = &self.kernel;
        let stack = options.stack_bytes * u32::from(kernel.dynamic_stack);
        stack
            .max(kernel.scratch_bytes)
            .next_multiple_of(STACK_ALIGN)
    }

    pub(crate) fn refuse(&self, reason: String) -> Error {
        let kernel = self.kernel.name.clone();
        Error::Launch { kernel, reason }
    }

    /// Refuses whatever the hardware or its runtime would.
    pub(crate) fn check(&self, gpu: usize, target: Target, options: &Options) -> Result<(), Error> {
        let kernel = &self.kernel;
        let (threads, workgroups) = (self.threads_per_workgroup(), self.workgroups());
        let max_threads = kernel.max_workgroup_size.min(MAX_WORKGROUP_THREADS);
        let max_lds = target.processor().limits().lds_per_workgroup;
        let stack = kernel.scratch_bytes.max(options.stack_bytes);
        let resident = self.resident_workgroups(options);
        let ends = kernel.params.iter().map(|param| param.offset + param.size);
        let arg_bytes = ends.max().unwrap_or(0) as usize;
        let overflows = |axis: usize| self.grid[axis].checked_mul(self.block[axis]).is_none();

        let reason = if self.module.gpu != gpu {
            format!(
                "its module is loaded on GPU {}; load one on GPU {gpu}",
                self.module.gpu
            )
        } else if threads == 0 || workgroups == 0 {
            "the grid or the block is empty; make each at least 1 along every axis".to_owned()
        } else if threads > max_threads {
            format!("a block of {threads} threads is too large; use at most {max_threads}")
        } else if (0..3).any(overflows) || workgroups > u32::MAX.into() {
            "the grid is too large; keep its workgroups, and its threads along each axis, below 2^32"
                .to_owned()
        } else if kernel.wave_size == 32 && !target.spec().paired_cus {
            format!("it was built for waves of 32 lanes, which {target} does not have")
        } else if self.lds_bytes() > max_lds {
            format!(
                "it needs {} bytes of LDS, and {target} has {max_lds}",
                self.lds_bytes()
            )
        } else if stack > Options::MAX_STACK_BYTES {
            format!(
                "a stack of {stack} bytes is more scratch memory than a lane can have; the most is {}",
                Options::MAX_STACK_BYTES
            )
        } else if !(arg_bytes..=arg_bytes.next_multiple_of(16)).contains(&self.args.len()) {
            format!(
                "it takes {arg_bytes} bytes of arguments, but {} were given",
                self.args.len()
            )
        } else if resident == 0 {
            let waves = self.waves_per_workgroup();
            format!("one workgroup has {waves} waves; allow at least that many resident waves")
        } else if self.cooperative && workgroups > resident.into() {
            format!(
                "only {resident} of its {workgroups} workgroups fit at once; use a smaller grid"
            )
        } else {
            return Ok(());
        };
        Err(self.refuse(reason))
    }
}

/// How one run is scheduled and bounded.
///
/// ```
/// use std::time::Duration;
///
/// let options = wavelock_sim::Options::default().seed(7).timeout(Duration::from_secs(10));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) seed: u64,
    pub(crate) resident_waves: u32,
    /// Whether a long grid may run with fewer waves than that, which is quicker to simulate.
    pub(crate) may_thin_out: bool,
    pub(crate) timeout: Duration,
    pub(crate) cancel: Option<Arc<AtomicBool>>,
    pub(crate) cancel_grace: u64,
    pub(crate) host_threads: bool,
    pub(crate) stack_bytes: u32,
}

impl Options {
    /// The waves that are resident at once, unless [`resident_waves`](Self::resident_waves) is set.
    pub const DEFAULT_RESIDENT_WAVES: u32 = 512;
    /// The most waves that can be resident, which is more than any of the targets holds.
    pub const MAX_RESIDENT_WAVES: u32 = 16_384;
    /// The real time that a run may take, unless [`timeout`](Self::timeout) is set.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
    /// The stack of each lane, unless [`stack_bytes`](Self::stack_bytes) is set.
    pub const DEFAULT_STACK_BYTES: u32 = 16 << 10;
    /// The largest stack that HIP gives a lane on every target.
    pub const MAX_STACK_BYTES: u32 = (128 << 10) - STACK_ALIGN;

    /// Picks the schedule. The same seed replays a run exactly, unless host threads take part.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Limits the waves that are resident at once. A workgroup starts when all its waves fit.
    ///
    /// Without this, a grid that is many times the default limit keeps fewer waves resident after a
    /// while, unless they then get stuck. With it, the GPU is kept full throughout.
    pub fn resident_waves(self, waves: u32) -> Self {
        let resident_waves = waves.min(Self::MAX_RESIDENT_WAVES);
        Self {
            resident_waves,
            may_thin_out: false,
            ..self
        }
    }

    /// Ends the run with a [timeout](crate::FindingKind::Timeout) after this much real time.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Ends the run with a [timeout](crate::FindingKind::Timeout) once `flag` is set.
    pub fn cancel(self, flag: Arc<AtomicBool>) -> Self {
        let cancel = Some(flag);
        Self { cancel, ..self }
    }

    /// Lets a run go on for this many instructions after it is [cancelled](Self::cancel), so that
    /// kernels can end by themselves. Unlike a time, it does not depend on the host's load.
    pub fn cancel_grace(self, cancel_grace: u64) -> Self {
        Self {
            cancel_grace,
            ..self
        }
    }

    /// Says that host threads write to mapped memory during the run, so that a wave which polls
    /// it is waiting and has not hung.
    pub fn host_threads(self, host_threads: bool) -> Self {
        Self {
            host_threads,
            ..self
        }
    }

    /// Sets the stack of each lane, as `hipLimitStackSize` does, for kernels that recurse or call
    /// through a pointer. Any other kernel gets what the compiler worked out for it.
    ///
    /// The default is that of `wavelock-host`. A HIP program that sets no limit has 1,024 bytes.
    pub fn stack_bytes(self, stack_bytes: u32) -> Self {
        Self {
            stack_bytes,
            ..self
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            resident_waves: Self::DEFAULT_RESIDENT_WAVES,
            may_thin_out: true,
            timeout: Self::DEFAULT_TIMEOUT,
            cancel: None,
            cancel_grace: 0,
            host_threads: false,
            stack_bytes: Self::DEFAULT_STACK_BYTES,
        }
    }
}
