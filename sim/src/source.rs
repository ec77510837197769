//! From an instruction to its source lines, through the code object's line tables.

use std::borrow::Cow;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use addr2line::Context;
use gimli::{Dwarf, EndianArcSlice, LittleEndian};

use crate::Frame;
use crate::atomics::Mark;
use crate::target::Scope;

/// Each atomic of wavelock's is inlined from a function of this name, whose line is its scope.
const WAVELOCK_ATOMIC: &str = "wavelock_atomic";
/// The files that hold the atomics of Rust's `core`, and those of HIP.
const ATOMIC_FILES: [&str; 2] = ["core/src/sync/atomic.rs", "/amd_hip_atomic.h"];
/// Parts of the paths of code that is not the user's own.
const LIBRARY_PATHS: &[&str] = &[
    "/library/core/",
    "/library/stdarch/",
    "/registry/src/",
    "/include/hip/",
    "/include/c++/",
    "/lib/clang/",
    "/opt/rocm",
];
/// The unit of those functions. Its directory is that of wavelock's source.
const WAVELOCK_UNIT: &[u8] = b"wavelock.ll";
/// What `#[kernel]` names the user's function, inside the entry point that it writes.
const KERNEL_BODY: &str = "__wavelock_kernel";
/// A larger file is not read for one of its lines.
const MAX_SOURCE_BYTES: u64 = 16 << 20;
const MAX_LINE_CHARS: usize = 200;

type Section = EndianArcSlice<LittleEndian>;

/// The line tables. Damaged ones count as missing: they only serve to explain.
pub(crate) struct Lines {
    dwarf: Arc<Dwarf<Section>>,
    /// Most code objects never need it.
    context: OnceLock<Option<Mutex<Context<Section>>>>,
}

impl Lines {
    /// `section` gives the bytes of the section with a name, which are empty if there is none.
    pub(crate) fn new<'a>(section: impl Fn(&str) -> &'a [u8]) -> Self {
        let load = |id: gimli::SectionId| {
            Ok::<_, std::convert::Infallible>(Section::new(section(id.name()).into(), LittleEndian))
        };
        let Ok(dwarf) = Dwarf::load(load);
        Self {
            dwarf: Arc::new(dwarf),
            context: OnceLock::new(),
        }
    }

    /// What the frames of an instruction say about it. In Rust every atomic comes from one of a few
    /// functions, and in C++ most do. Unlike a list of addresses, a frame survives instruction
    /// selection.
    pub(crate) fn mark(&self, pc: u64) -> Mark {
        let frames = self.inlined(pc);
        let (Some(inner), Some(outer)) = (frames.first(), frames.last()) else {
            return Mark::Unknown;
        };
        match inner.line {
            // The compiler has merged instructions from several places.
            0 => Mark::Unknown,
            1 | 2 if inner.function == WAVELOCK_ATOMIC => Mark::Atomic(Scope::Wave),
            3 if inner.function == WAVELOCK_ATOMIC => Mark::Atomic(Scope::Workgroup),
            4 if inner.function == WAVELOCK_ATOMIC => Mark::Atomic(Scope::Agent),
            _ if inner.function == WAVELOCK_ATOMIC => Mark::Atomic(Scope::System),
            _ if ATOMIC_FILES.iter().any(|it| inner.file.ends_with(it)) => {
                Mark::Atomic(Scope::System)
            }
            _ if outer.file.ends_with(".rs") => Mark::Plain,
            _ => Mark::Unknown,
        }
    }

    /// The frames of an instruction, innermost first, with the text of the user's own.
    pub(crate) fn frames(&self, pc: u64) -> Vec<Frame> {
        let mut frames = self.inlined(pc);
        frames.retain(|frame| frame.function != WAVELOCK_ATOMIC);
        if let [.., body, entry] = &mut frames[..]
            && body.function == KERNEL_BODY
        {
            body.function = std::mem::take(&mut entry.function);
            frames.pop();
        }
        let wavelock = self.wavelock_source();
        for frame in &mut frames {
            frame.library = LIBRARY_PATHS.iter().any(|part| frame.file.contains(part))
                || wavelock
                    .as_ref()
                    .is_some_and(|it| Path::new(&frame.file).starts_with(it));
            if !frame.library {
                frame.text = line_of(&frame.file, frame.line);
            }
        }
        frames
    }

    fn wavelock_source(&self) -> Option<String> {
        let mut headers = self.dwarf.units();
        let mut units = std::iter::from_fn(|| self.dwarf.unit(headers.next().ok()??).ok());
        let unit = units.find(|unit| unit.name.as_deref() == Some(WAVELOCK_UNIT))?;
        Some(String::from_utf8_lossy(&unit.comp_dir?).into_owned())
    }

    fn inlined(&self, pc: u64) -> Vec<Frame> {
        let parse = || Context::from_arc_dwarf(Arc::clone(&self.dwarf)).ok();
        let Some(context) = self.context.get_or_init(|| parse().map(Mutex::new)) else {
            return Vec::new();
        };
        let context = context.lock().unwrap_or_else(PoisonError::into_inner);
        let Ok(mut frames) = context.find_frames(pc).skip_all_loads() else {
            return Vec::new();
        };
        let frames = std::iter::from_fn(|| frames.next().ok().flatten());
        let frames = frames.filter_map(|frame| {
            let name = frame.function.as_ref().and_then(|it| it.raw_name().ok());
            let (function, location) = (demangle(&name.unwrap_or_default()), frame.location?);
            let file = location.file?.to_owned();
            Some(Frame {
                library: false,
                function,
                file,
                line: location.line.unwrap_or(0),
                column: location.column.unwrap_or(0),
                text: None,
            })
        });
        frames.collect()
    }
}

/// A Rust or C++ symbol as its source spells it. Any other stays as it is.
pub(crate) fn demangle(symbol: &str) -> String {
    // The demangler would take a C name such as `f` for a type.
    match symbol.starts_with("_Z") || symbol.starts_with("_R") {
        true => addr2line::demangle_auto(Cow::from(symbol), None).into_owned(),
        false => symbol.to_owned(),
    }
}

/// A line of a source file, if that is still there.
pub(crate) fn line_of(file: &str, line: u32) -> Option<String> {
    let is_source = |file: &fs::Metadata| file.is_file() && file.len() <= MAX_SOURCE_BYTES;
    fs::metadata(file).ok().filter(is_source)?;
    let bytes = fs::read(file).ok()?;
    let text = bytes
        .split(|&byte| byte == b'\n')
        .nth(line.checked_sub(1)? as usize)?;
    let text = String::from_utf8_lossy(text);
    let printable = |char: char| if char.is_control() { ' ' } else { char };
    Some(
        text.trim_end()
            .chars()
            .take(MAX_LINE_CHARS)
            .map(printable)
            .collect(),
    )
}
