//! The simulated GPU, as the host sees it.

use std::ops::Range;
use std::ptr::NonNull;

use crate::{CodeObject, Error, Launch, Options, Report, Target};

/// A simulated GPU. Its memory persists from one run to the next.
#[derive(Debug)]
pub struct Gpu {
    target: Target,
}

/// A code object that is loaded on a [`Gpu`], with statics of its own.
#[derive(Clone, Debug)]
pub struct Module {
    code: CodeObject,
    pub(crate) base: u64,
}

#[allow(unused_variables)]
impl Gpu {
    /// The rate of the steady clock that kernels read, as on the real GPUs.
    pub const CLOCK_HZ: u64 = 100_000_000;

    /// A GPU with nothing in its memory.
    pub fn new(target: Target) -> Self {
        Self { target }
    }

    /// The GPU that this one models.
    pub fn target(&self) -> Target {
        self.target
    }

    /// Copies a code object into device memory, and gives its statics their first values.
    pub fn load(&mut self, code: &CodeObject) -> Result<Module, Error> {
        Err(pending())
    }

    /// Frees a module's code and statics.
    pub fn unload(&mut self, module: Module) -> Result<(), Error> {
        self.free(module.base)
    }

    /// Allocates `len` zeroed bytes, aligned to 4 KiB, and returns their address.
    pub fn alloc(&mut self, len: u64) -> Result<u64, Error> {
        Err(pending())
    }

    /// Frees the allocation, or ends the mapping, that starts at `address`.
    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        Err(pending())
    }

    /// Copies from the device.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        Err(pending())
    }

    /// Copies to the device.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        Err(pending())
    }

    /// Lets kernels use host memory, at the address that the host uses, which is returned.
    ///
    /// # Safety
    ///
    /// The `len` bytes must stay valid until they are [freed](Self::free) or the GPU is dropped.
    pub unsafe fn map_host(&mut self, start: NonNull<u8>, len: usize) -> Result<u64, Error> {
        Err(pending())
    }

    /// Runs the launches side by side until they end or a finding stops them.
    pub fn run(&mut self, launches: &[Launch], options: &Options) -> Result<Report, Error> {
        Err(pending())
    }
}

fn pending() -> Error {
    Error::Unsupported("the machine has not landed yet".to_owned())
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
