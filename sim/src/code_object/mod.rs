//! Reads and checks a code object. Nothing here needs LLVM or depends on the target.

mod bundle;
mod descriptor;
mod elf;
mod image;
mod marks;
mod metadata;

use std::collections::HashMap;
use std::ffi::CString;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

pub use bundle::Bundle;
pub(crate) use descriptor::{Descriptor, UserSgpr};
pub(crate) use image::Image;
use marks::Marks;
pub use metadata::{Kernel, Param, ParamKind};

use crate::atomics::Mark;
use crate::isa::Program;
use crate::source::Lines;
use crate::{Error, Target};

/// The largest file that is accepted. A code object holds one GPU's code: a few MiB at most.
const LIMIT: SizeLimit = SizeLimit {
    what: "the code object",
    bytes: 256 << 20,
};

/// A linked AMD code object (a `.hsaco` file) for any gfx, checked and ready to load.
///
/// Cloning is cheap, and clones share their decoded instructions. [`Bundle`] finds those of a program.
///
/// ```no_run
/// let code = wavelock_sim::CodeObject::open("counter.hsaco")?;
/// for kernel in code.kernels() {
///     println!("{} for {} takes {} arguments", kernel.name, code.gfx(), kernel.params.len());
/// }
/// # Ok::<(), wavelock_sim::Error>(())
/// ```
#[derive(Clone)]
pub struct CodeObject(Arc<Contents>);

struct Contents {
    gfx: String,
    version: u32,
    kernels: Vec<Kernel>,
    printf_formats: Vec<CString>,
    image: Image,
    lines: Lines,
    marks: Marks,
    /// Decoded code, by load address and wave size.
    programs: Mutex<HashMap<(u64, u32), Arc<Program>>>,
}

impl CodeObject {
    /// Checks the bytes of a code object of at most 256 MiB.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        LIMIT.check(bytes.len() as u64)?;
        let elf = elf::Elf::parse(bytes)?;
        let image = Image::new(&elf)?;
        let (gfx, kernels, printf_formats) = metadata::parse(&elf.metadata()?, &image)?;
        Ok(Self(Arc::new(Contents {
            gfx,
            version: elf.version,
            kernels,
            printf_formats,
            image,
            lines: Lines::new(|name| elf.section(name).unwrap_or_default().1),
            marks: Marks::read(&elf),
            programs: Mutex::default(),
        })))
    }

    /// Reads a file and [parses](Self::parse) it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::parse(&read_file(path.as_ref(), |_| LIMIT)?)
    }

    /// The processor it was built for, without feature suffixes: `gfx1151`, say.
    pub fn gfx(&self) -> &str {
        &self.0.gfx
    }

    /// The simulated GPU that runs it, if there is one.
    pub fn target(&self) -> Result<Target, Error> {
        self.gfx().parse()
    }

    /// The code object version: 4, 5 or 6.
    pub fn version(&self) -> u32 {
        self.0.version
    }

    /// Its kernels.
    pub fn kernels(&self) -> &[Kernel] {
        &self.0.kernels
    }

    /// The kernel of this name. The error lists some of the names that exist.
    pub fn kernel(&self, name: &str) -> Result<&Kernel, Error> {
        let kernels = self.kernels();
        let found = kernels.iter().find(|kernel| kernel.name == name);
        found.ok_or_else(|| Error::UnknownKernel {
            name: name.to_owned(),
            available: kernels.iter().map(|kernel| kernel.name.clone()).collect(),
        })
    }

    /// The instructions of a kernel, one a line, without those of the functions that it calls.
    ///
    /// Unlike the other methods, this needs the LLVM library of a Rust toolchain.
    pub fn disassemble(&self, kernel: &str) -> Result<String, Error> {
        let kernel = self.kernel(kernel)?;
        let program = self.program(0, kernel.wave_size)?;
        let code = self.image().symbol(&kernel.name).unwrap_or_default();
        let lines = code.step_by(4).map(|address| program.text(address));
        let lines = lines.filter(|line| !line.is_empty());
        Ok(lines.flat_map(|line| [line, "\n"]).collect())
    }

    pub(crate) fn printf_formats(&self) -> &[CString] {
        &self.0.printf_formats
    }

    /// The code, decoded for an image that is loaded at `base`.
    pub(crate) fn program(&self, base: u64, wave_size: u32) -> Result<Arc<Program>, Error> {
        let mut programs = self
            .0
            .programs
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(program) = programs.get(&(base, wave_size)) {
            return Ok(Arc::clone(program));
        }
        // LLVM ends the process when it is asked about a processor that it cannot disassemble.
        let target = self.target()?;
        let text = &self.image().text;
        let bytes = self.image().bytes(text.clone()).unwrap_or_default();
        let program = Program::decode(bytes, base + text.start, target, wave_size as usize)
            .map_err(|cause| Error::Disassembler(cause.to_string()))?;
        let slot = programs.entry((base, wave_size));
        Ok(Arc::clone(slot.or_insert(Arc::new(program))))
    }

    /// What the compiler says about the memory instruction at `pc` of a `program` at `base`.
    pub(crate) fn mark(&self, program: &Program, base: u64, pc: u64) -> Mark {
        let is_marked = |address| self.0.marks.lists(address - base);
        let is_about = |entry| program.marked_access(base + entry, is_marked) == Some(pc);
        match self.0.marks.get(pc - base, is_about) {
            Mark::Unknown => self.0.lines.mark(pc - base),
            mark => mark,
        }
    }

    pub(crate) fn lines(&self) -> &Lines {
        &self.0.lines
    }

    pub(crate) fn image(&self) -> &Image {
        &self.0.image
    }
}

impl std::fmt::Debug for CodeObject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CodeObject")
            .field("gfx", &self.0.gfx)
            .field("version", &self.0.version)
            .finish_non_exhaustive()
    }
}

#[derive(Clone, Copy)]
struct SizeLimit {
    what: &'static str,
    bytes: u64,
}

impl SizeLimit {
    fn check(self, len: u64) -> Result<(), Error> {
        let Self { what, bytes: limit } = self;
        (len <= limit)
            .then_some(())
            .ok_or(Error::TooLarge { what, limit })
    }
}

/// Reads a file, unless it is over the limit for a file that starts as it does.
fn read_file(path: &Path, limit: impl Fn(&[u8]) -> SizeLimit) -> Result<Vec<u8>, Error> {
    let failed = |cause| Error::Io {
        path: path.to_owned(),
        cause,
    };
    let file = File::open(path).map_err(failed)?;
    let mut bytes = Vec::new();
    let mut head = (&file).take(size_of::<elf::Header>() as u64);
    head.read_to_end(&mut bytes).map_err(failed)?;
    let limit = limit(&bytes);
    limit.check(file.metadata().map_err(failed)?.len())?;
    // A pipe or a device has no length, so the read is bounded as well.
    let mut rest = file.take(limit.bytes);
    rest.read_to_end(&mut bytes).map_err(failed)?;
    limit.check(bytes.len() as u64)?;
    Ok(bytes)
}

fn damaged(reason: impl std::fmt::Display) -> Error {
    Error::Damaged(reason.to_string())
}
