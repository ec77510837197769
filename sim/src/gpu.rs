//! The simulated GPU, as the host sees it.

use std::ops::Range;
use std::ptr::NonNull;

use crate::machine;
use crate::memory::{HostMemory, Memory};
use crate::{CodeObject, Error, Launch, Options, Report, Target};

/// A simulated GPU. Its memory persists from one run to the next.
///
/// For one kernel with plain arguments, [`Check`](crate::Check) is shorter.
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
}

/// A code object that is loaded on a [`Gpu`], with statics of its own. See there for an example.
#[derive(Clone, Debug)]
pub struct Module {
    code: CodeObject,
    pub(crate) base: u64,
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
        if !wavelock_gfx::runs_on(code.gfx(), self.target.name()) {
            return Err(Error::WrongTarget {
                found: code.gfx().to_owned(),
                expected: self.target,
            });
        }
        let image = code.image();
        let base = self.memory.alloc_module(image.size, image.writable_from)?;
        image.load(
            base,
            self.memory
                .device_bytes(base, image.size as usize)
                .unwrap_or_default(),
        );
        Ok(Module {
            code: code.clone(),
            base,
        })
    }

    /// Frees a module's code and statics.
    pub fn unload(&mut self, module: Module) -> Result<(), Error> {
        self.free(module.base)
    }

    /// Allocates `len` zeroed bytes, at most 2 GiB and aligned to 4 KiB, and returns their address.
    pub fn alloc(&mut self, len: u64) -> Result<u64, Error> {
        self.memory.alloc(len, 0)
    }

    /// Frees the allocation, or ends the mapping, that starts at `address`.
    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        self.memory.free(address)
    }

    /// Copies from the device.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        self.check(address, bytes)?;
        self.memory.read(address, bytes);
        Ok(())
    }

    /// Copies to the device.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        self.check(address, bytes)?;
        // `Memory::write` would branch on the bytes, some of which may be a value's padding.
        match self.memory.device_bytes(address, bytes.len()) {
            Some(place) => place.copy_from_slice(bytes),
            None => _ = self.memory.write(address, bytes),
        }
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
            launch.check(self.target, options)?;
        }
        let first_id = self.dispatches;
        self.dispatches += launches.len() as u64;
        machine::run(&mut self.memory, self.target, launches, first_id, options)
    }

    fn check(&self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let len = bytes.len() as u64;
        self.memory
            .backing(address, len)
            .map(drop)
            .ok_or(Error::BadAddress { address, len })
    }
}

impl std::fmt::Debug for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Gpu")
            .field("target", &self.target)
            .finish_non_exhaustive()
    }
}

impl Module {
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
