//! The containers that code objects come in. The format is in LLVM's "Clang Offload Bundler".

mod compressed;
mod program;
mod reader;

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::ptr::NonNull;

use self::reader::Reader;
use super::elf::{Elf, IDENT};
use super::{CodeObject, SizeLimit, damaged, metadata};
use crate::Error;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// The limit on a file, and on all that it decompresses to.
const LIMIT: SizeLimit = SizeLimit {
    what: "the program or its GPU code",
    bytes: 4 << 30,
};

/// The code objects of one translation unit, one for each target that it was built for.
///
/// ```no_run
/// for bundle in wavelock_sim::Bundle::open_all("a.out")? {
///     println!("built for {:?}", bundle.targets().collect::<Vec<_>>());
///     for kernel in bundle.code_for("gfx942")?.kernels() {
///         println!("{}", kernel.demangled_name());
///     }
/// }
/// # Ok::<(), wavelock_sim::Error>(())
/// ```
#[derive(Clone)]
pub struct Bundle {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    /// A processor and the features that its code needs, such as `gfx90a:xnack-`.
    target: String,
    code: Range<usize>,
}

impl Bundle {
    /// Reads a clang offload bundle of at most 4 GiB, compressed or not. A bare code object is a
    /// bundle of one.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        if is_bundle(bytes) {
            Self::read(Reader::new(bytes)).map(|(bundle, _)| bundle)
        } else if !bytes.is_empty()
            && (MAGIC.starts_with(bytes) || compressed::MAGIC.starts_with(bytes))
        {
            Err(damaged(format!("it is cut short at {} bytes", bytes.len())))
        } else {
            Self::of_one(bytes)
        }
    }

    /// Like [`parse`](Self::parse), but takes the length from the headers, as `hipModuleLoadData`
    /// does. The bytes are copied.
    ///
    /// # Safety
    ///
    /// If the memory at `start` begins like a bundle or a code object, all that its headers describe
    /// must be readable. Anything else must be readable up to the first byte that differs.
    pub unsafe fn from_ptr(start: NonNull<u8>) -> Result<Self, Error> {
        // SAFETY: `read` asks only for a magic number and for what the headers describe.
        let reader = unsafe { Reader::unbounded(start) };
        Self::read(reader).map(|(bundle, _)| bundle)
    }

    /// Every bundle in an executable, a shared library or an object file: one for each translation
    /// unit of HIP, and one for each code object that it holds as data. Any other file is
    /// [parsed](Self::parse) as a single bundle. It is an error if there is none.
    pub fn find_all(bytes: &[u8]) -> Result<Vec<Self>, Error> {
        match program::is_program(bytes) {
            true => program::bundles(bytes),
            false => Ok(vec![Self::parse(bytes)?]),
        }
    }

    /// Reads a file of at most 4 GiB, and [finds its bundles](Self::find_all).
    pub fn open_all(path: impl AsRef<Path>) -> Result<Vec<Self>, Error> {
        let limit = |head: &[u8]| match program::is_program(head) || is_bundle(head) {
            true => LIMIT,
            false => super::LIMIT,
        };
        Self::find_all(&super::read_file(path.as_ref(), limit)?)
    }

    /// What it has code for, such as `gfx90a:xnack-` or `gfx11-generic`.
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| &*entry.target)
    }

    /// The code that suits a GPU such as `gfx942` or `gfx942:sramecc+:xnack-` best.
    ///
    /// Code for the processor itself comes before code for its family. Where `gpu` leaves out a
    /// feature, either setting will do, and `xnack-` comes first, as it is the GPUs' default.
    pub fn code_for(&self, gpu: &str) -> Result<CodeObject, Error> {
        let gpu = gpu.trim().to_ascii_lowercase();
        let suitable = self.entries.iter().filter(|it| runs_on(&it.target, &gpu));
        let rank = |it: &&Entry| ["-generic", "xnack+"].map(|mark| it.target.contains(mark));
        match suitable.min_by_key(rank) {
            Some(entry) => CodeObject::parse(&self.bytes[entry.code.clone()]),
            None => Err(Error::NoCodeFor {
                gpu,
                targets: self.targets().map(str::to_owned).collect(),
            }),
        }
    }

    /// Also returns how many bytes it took up.
    fn read(mut reader: Reader) -> Result<(Self, u64), Error> {
        let bundle = if reader.starts_with(compressed::MAGIC) {
            let (bytes, len) = compressed::unwrap(reader)?;
            if !bytes.starts_with(MAGIC) {
                return Err(damaged("what it decompresses to is not an offload bundle"));
            }
            let (entries, _) = entries(Reader::new(&bytes))?;
            return Ok((Self { bytes, entries }, len));
        } else if reader.starts_with(MAGIC) {
            let (entries, len) = entries(reader)?;
            let bytes = reader.slice(len)?.to_vec();
            Self { bytes, entries }
        } else if reader.starts_with(IDENT) {
            Self::of_one(reader.slice(elf_len(reader)?)?)?
        } else {
            let reason = "it is neither an offload bundle nor an ELF file for HSA";
            return Err(Error::Foreign(reason.to_owned()));
        };
        Ok((bundle, reader.position))
    }

    fn of_one(code: &[u8]) -> Result<Self, Error> {
        super::LIMIT.check(code.len() as u64)?;
        let entry = Entry {
            target: metadata::target(Elf::parse(code)?.metadata()?[0])?,
            code: 0..code.len(),
        };
        Ok(Self {
            bytes: code.to_vec(),
            entries: vec![entry],
        })
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let targets: Vec<_> = self.targets().collect();
        f.debug_struct("Bundle")
            .field("targets", &targets)
            .finish_non_exhaustive()
    }
}

pub(super) fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(compressed::MAGIC)
}

/// The table of a plain bundle, and the bundle's length.
fn entries(start: Reader) -> Result<(Vec<Entry>, u64), Error> {
    /// Both are many times what LLVM could write.
    const MAX_ENTRIES: u64 = 4096;
    const MAX_ID_BYTES: u64 = 1024;

    let impossible = || damaged("the offload bundle has an impossible table of contents");
    let mut table = start.at(MAGIC.len() as u64);
    let count = Some(table.number(8)?).filter(|&it| it <= MAX_ENTRIES);
    let (mut entries, mut end) = (Vec::new(), 0);
    for _ in 0..count.ok_or_else(impossible)? {
        let (offset, len) = (table.number(8)?, table.number(8)?);
        let id_len = Some(table.number(8)?).filter(|&it| it <= MAX_ID_BYTES);
        let id = table.slice(id_len.ok_or_else(impossible)?)?;
        let id = str::from_utf8(id).map_err(|_| impossible())?;
        if len > 0 {
            start.at(offset).slice(len)?;
            end = end.max(offset + len);
        }
        if len > 0 && !id.starts_with("host-") {
            entries.push(Entry {
                target: target_of(id).to_owned(),
                code: offset as usize..(offset + len) as usize,
            });
        }
    }
    Ok((entries, end.max(table.position)))
}

/// An id is a kind, a triple and a target: `hipv4-amdgcn-amd-amdhsa--gfx942:xnack-`. Older ones have
/// no empty part before the target.
fn target_of(id: &str) -> &str {
    let target = id.split_once("-amdhsa-").map_or(id, |(_, target)| target);
    target.trim_start_matches("unknown").trim_start_matches('-')
}

fn runs_on(target: &str, gpu: &str) -> bool {
    let (mut needs, mut has) = (target.split(':'), gpu.split(':'));
    let (built_for, processor) = (needs.next(), has.next());
    let differ = |need: &str, have: &str| {
        need != have && need.trim_end_matches(['+', '-']) == have.trim_end_matches(['+', '-'])
    };
    wavelock_gfx::runs_on(built_for.unwrap_or_default(), processor.unwrap_or_default())
        && !needs.any(|need| has.clone().any(|have| differ(need, have)))
}

/// The end of an ELF file: that of its section headers, or of a section behind them.
fn elf_len(file: Reader) -> Result<u64, Error> {
    const SECTION_HEADER_BYTES: u64 = 64;
    let (table, count) = (file.at(0x28).number(8)?, file.at(0x3c).number(2)?);
    let headers = file.at(table).slice(count * SECTION_HEADER_BYTES)?;
    let mut end = table + headers.len() as u64;
    for header in headers.chunks(SECTION_HEADER_BYTES as usize) {
        let header = Reader::new(header);
        if header.at(4).number(4)? != u64::from(object::elf::SHT_NOBITS) {
            let (offset, len) = (header.at(24).number(8)?, header.at(32).number(8)?);
            end = end.max(offset.saturating_add(len));
        }
    }
    Ok(end)
}
