//! The simulated GPU, as the host sees it.

use std::ops::Range;
use std::ptr::NonNull;

use crate::machine::{Machine, Slice};
use crate::memory::{HostMemory, Memory};
use crate::race::{Joins, Past};
use crate::{CodeObject, Error, Launch, Options, Output, Report, Target};

/// A simulated GPU. Its memory persists from one run to the next.
///
/// For one kernel with plain arguments, [`Check`](crate::Check) is shorter. For streams and several
/// GPUs, there is [`System`](crate::System).
///
/// ```no_run
/// use wavelock_sim::{CodeObject, Gpu, Launch, Options};
///
/// let code = CodeObject::open("counter.hsaco")?;
/// let mut gpu = Gpu::new(code.target()?);
/// let module = gpu.load(&code)?;
/// let total = gpu.alloc(8)?;
///
/// let launch = Launch::new(&module, "count")?.grid([4, 2, 1]).args(total.to_le_bytes());
/// let report = gpu.run(&[launch.clone(), launch], &Options::default().seed(7))?;
/// assert!(report.is_clean());
///
/// let mut bytes = [0; 8];
/// gpu.read(total, &mut bytes)?;
/// assert_eq!(u64::from_le_bytes(bytes), 16);
/// # Ok::<(), wavelock_sim::Error>(())
/// ```
pub struct Gpu {
    target: Target,
    memory: Memory,
    /// How many dispatches there have been. Each gets the next number as its id.
    dispatches: u64,
    output: Output,
}

/// A code object that is loaded on one GPU, with statics of its own. See [`Gpu`] for an example.
#[derive(Clone, Debug)]
pub struct Module {
    code: CodeObject,
    pub(crate) base: u64,
    pub(crate) gpu: usize,
}

impl Gpu {
    /// The rate of the steady clock that kernels read, as on the real GPUs.
    pub const CLOCK_HZ: u64 = 100_000_000;

    /// A GPU with nothing in its memory.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            memory: Memory::default(),
            dispatches: 0,
            output: Output::default(),
        }
    }

    /// The GPU that this one models.
    pub fn target(&self) -> Target {
        self.target
    }

    /// Copies a code object into device memory, and gives its statics their first values.
    ///
    /// The code must have been built for this GPU, or for the generic target of its family.
    pub fn load(&mut self, code: &CodeObject) -> Result<Module, Error> {
        Module::load(code, 0, self.target, &mut self.memory)
    }

    /// Frees a module's code and statics.
    pub fn unload(&mut self, module: Module) -> Result<(), Error> {
        self.free(module.base)
    }

    /// Allocates `len` zeroed bytes, at most 2 GiB and aligned to 4 KiB, and returns their address.
    pub fn alloc(&mut self, len: u64) -> Result<u64, Error> {
        self.memory.alloc(0, len, 0)
    }

    /// Frees the allocation, or ends the mapping, that starts at `address`.
    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        self.memory.free(address)
    }

    /// Copies from the device.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        self.memory.check(address, bytes.len() as u64)?;
        self.memory.read(address, bytes);
        Ok(())
    }

    /// Copies to the device.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        self.memory.check(address, bytes.len() as u64)?;
        self.memory.copy_in(address, bytes);
        Ok(())
    }

    /// Lets kernels use host memory, at the address that the host uses, which is returned.
    ///
    /// It is fine-grained and uncached: kernels reach it with the CPU's own atomics, so host threads
    /// can use it during a run. Say so with [`Options::host_threads`].
    ///
    /// # Safety
    ///
    /// The `len` bytes must be initialised, padding included, and stay valid until they are
    /// [freed](Self::free) or the GPU is dropped.
    pub unsafe fn map_host(&mut self, start: NonNull<u8>, len: usize) -> Result<u64, Error> {
        // SAFETY: the mapping lives until it is freed or dropped, as the caller's promise does.
        self.memory.map(unsafe { HostMemory::new(start, len) })
    }

    /// Runs the launches side by side until they end or a finding stops them.
    ///
    /// However the run ends, every write that was issued has reached memory afterwards.
    pub fn run(&mut self, launches: &[Launch], options: &Options) -> Result<Report, Error> {
        for launch in launches {
            launch.check(0, self.target, options)?;
        }
        let first_id = self.dispatches;
        self.dispatches += launches.len() as u64;
        let mut machine = Machine::new(std::mem::take(&mut self.memory), &[self.target]);
        machine.output = self.take_output();
        let report = run_to_the_end(&mut machine, launches, first_id, options);
        self.memory = std::mem::take(machine.memory_mut());
        self.output = std::mem::take(&mut machine.output);
        drop(Joins::take());
        report
    }

    /// What kernels have printed with C's `printf` since the last call, however their runs ended.
    pub fn take_output(&mut self) -> Output {
        std::mem::take(&mut self.output)
    }
}

fn run_to_the_end(
    machine: &mut Machine,
    launches: &[Launch],
    first_id: u64,
    options: &Options,
) -> Result<Report, Error> {
    // Each launch has a stream of its own.
    let begin = |(stream, launch): (usize, &Launch)| {
        let id = first_id + stream as u64;
        machine.begin(
            launch.clone(),
            options.clone(),
            id,
            stream,
            &Past::default(),
        )
    };
    let begun: Result<Vec<_>, _> = launches.iter().enumerate().map(begin).collect();
    let begun = begun.inspect_err(|_| machine.abort(0))?;
    while !machine.is_idle() {
        if machine.run(true) == Slice::Hung {
            machine.report_hang(0);
        }
    }
    machine.report(&begun)
}

impl std::fmt::Debug for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Gpu")
            .field("target", &self.target)
            .finish_non_exhaustive()
    }
}

impl Module {
    pub(crate) fn load(
        code: &CodeObject,
        gpu: usize,
        target: Target,
        memory: &mut Memory,
    ) -> Result<Self, Error> {
        if !wavelock_gfx::runs_on(code.gfx(), target.name()) {
            return Err(Error::WrongTarget {
                found: code.gfx().to_owned(),
                expected: target,
            });
        }
        let image = code.image();
        let base = memory.alloc_module(gpu, image.size, image.writable_from)?;
        let bytes = memory.device_bytes(base, image.size as usize);
        image.load(base, bytes.unwrap_or_default());
        Ok(Self {
            code: code.clone(),
            base,
            gpu,
        })
    }

    /// The code object that was loaded.
    pub fn code(&self) -> &CodeObject {
        &self.code
    }

    /// The addresses of an exported static.
    pub fn global(&self, name: &str) -> Option<Range<u64>> {
        let range = self.code.image().symbol(name)?;
        Some(self.base + range.start..self.base + range.end)
    }
}
