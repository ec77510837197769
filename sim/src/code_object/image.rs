//! A code object as it lies in device memory: segments, symbols and relocations.

use std::collections::HashMap;
use std::ops::Range;

use object::LittleEndian as LE;
use object::read::elf::{ProgramHeader, Rela, SectionHeader, Sym};
use object::{SymbolIndex, elf};

use super::damaged;
use super::elf::Elf;
use crate::Error;

/// The limit on code and statics together.
const MAX_IMAGE_BYTES: u64 = 1 << 30;

const R_AMDGPU_NONE: u32 = 0;
const R_AMDGPU_ABS32_LO: u32 = 1;
const R_AMDGPU_ABS32_HI: u32 = 2;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;

/// The loadable part of a code object. Every position is an offset from the load address.
pub(crate) struct Image {
    pub(crate) size: u64,
    /// Where the statics that kernels can write begin. Linkers put them last.
    pub(crate) writable_from: u64,
    segments: Vec<Segment>,
    /// The instructions.
    pub(crate) text: Range<u64>,
    symbols: HashMap<String, Range<u64>>,
    /// Every static that has a name, exported or not.
    statics: Vec<(Range<u64>, String)>,
    relocations: Vec<Relocation>,
}

struct Segment {
    range: Range<u64>,
    /// The start of the segment. The rest, `.bss`, is zero.
    bytes: Vec<u8>,
}

/// Asks for some bytes of the address of `target` to be written at `at`.
struct Relocation {
    at: u64,
    target: u64,
    part: Range<usize>,
}

impl Image {
    pub(super) fn new(elf: &Elf) -> Result<Self, Error> {
        let segments = segments(elf)?;
        let text = elf.sections.section_by_name(LE, b".text");
        let mut image = Self {
            size: segments.last().map_or(0, |segment| segment.range.end),
            writable_from: writable_from(elf),
            segments,
            text: text.map_or(0..0, |(_, text)| span(text.sh_addr(LE), text.sh_size(LE))),
            symbols: symbols(elf)?,
            statics: statics(elf),
            relocations: relocations(elf)?,
        };
        image.symbols.retain(|_, range| range.end <= image.size);
        image.relocations.extend(managed_variables(&image.symbols));
        if image.text.is_empty() {
            return Err(Error::Foreign("it contains no code".to_owned()));
        }
        if image.bytes(image.text.clone()).is_none() {
            return Err(damaged("its code lies outside its segments"));
        }
        let outside = |fix: &Relocation| fix.at.saturating_add(fix.part.len() as u64) > image.size;
        if image.relocations.iter().any(outside) {
            return Err(damaged("a relocation lies outside its segments"));
        }
        Ok(image)
    }

    /// Where a global function or static lies.
    pub(crate) fn symbol(&self, name: &str) -> Option<Range<u64>> {
        self.symbols.get(name).cloned()
    }

    /// The symbol of the static at `position`, and how far into it that is.
    pub(crate) fn static_at(&self, position: u64) -> Option<(&str, u64)> {
        let (range, name) = self.statics.iter().find(|it| it.0.contains(&position))?;
        Some((name, position - range.start))
    }

    /// The bytes that the file gives for `range`, before relocation.
    pub(crate) fn bytes(&self, range: Range<u64>) -> Option<&[u8]> {
        let mut segments = self.segments.iter();
        let segment = segments.find(|segment| segment.range.contains(&range.start))?;
        let index = |position: u64| usize::try_from(position - segment.range.start).ok();
        segment.bytes.get(index(range.start)?..index(range.end)?)
    }

    /// Fills `memory`, which is zeroed and `size` bytes long, to run at the address `base`.
    pub(crate) fn load(&self, base: u64, memory: &mut [u8]) {
        let mut put = |at: u64, bytes: &[u8]| {
            memory[at as usize..][..bytes.len()].copy_from_slice(bytes);
        };
        for segment in &self.segments {
            put(segment.range.start, &segment.bytes);
        }
        for fix in &self.relocations {
            let address = base.wrapping_add(fix.target).to_le_bytes();
            put(fix.at, &address[fix.part.clone()]);
        }
    }
}

pub(super) fn span(start: u64, len: u64) -> Range<u64> {
    start..start.saturating_add(len)
}

fn segments(elf: &Elf) -> Result<Vec<Segment>, Error> {
    let mut segments: Vec<Segment> = Vec::new();
    for header in elf
        .segments
        .iter()
        .filter(|header| header.p_type(LE) == elf::PT_LOAD)
    {
        let range = span(header.p_vaddr(LE), header.p_memsz(LE));
        if range.end > MAX_IMAGE_BYTES {
            return Err(Error::TooLarge {
                what: "the memory for the code object's code and statics",
                limit: MAX_IMAGE_BYTES,
            });
        }
        let overlaps = segments
            .last()
            .is_some_and(|last| last.range.end > range.start);
        if overlaps || header.p_filesz(LE) > header.p_memsz(LE) {
            return Err(damaged("its segments overlap"));
        }
        segments.push(Segment {
            range,
            bytes: header.data(LE, elf.bytes).unwrap_or_default().to_vec(),
        });
    }
    Ok(segments)
}

fn writable_from(elf: &Elf) -> u64 {
    let starts = |kind| {
        let segments = elf.segments.iter();
        segments.filter(move |header| header.p_type(LE) == kind)
    };
    // Tables of addresses are writable only for the loader's sake.
    let is_table = |start| starts(elf::PT_GNU_RELRO).any(|table| table.p_vaddr(LE) == start);
    starts(elf::PT_LOAD)
        .filter(|header| header.p_flags(LE) & elf::PF_W != 0)
        .map(|header| header.p_vaddr(LE))
        .find(|&start| !is_table(start))
        .unwrap_or(u64::MAX)
}

fn symbols(elf: &Elf) -> Result<HashMap<String, Range<u64>>, Error> {
    let table = elf
        .sections
        .symbols(LE, elf.bytes, elf::SHT_DYNSYM)
        .map_err(damaged)?;
    let mut symbols = HashMap::new();
    for symbol in table.iter().skip(1) {
        let name = String::from_utf8_lossy(table.symbol_name(LE, symbol).map_err(damaged)?);
        if !symbol.is_undefined(LE) {
            symbols.insert(
                name.into_owned(),
                span(symbol.st_value(LE), symbol.st_size(LE)),
            );
        }
    }
    Ok(symbols)
}

/// Code reaches a `__managed__` variable `x` through a pointer of that name, which the runtime has
/// to set. Here it points to the first value, `x.managed`, until a runtime moves the variable.
fn managed_variables(symbols: &HashMap<String, Range<u64>>) -> impl Iterator<Item = Relocation> {
    symbols.iter().filter_map(|(name, value)| {
        Some(Relocation {
            at: symbols.get(name.strip_suffix(".managed")?)?.start,
            target: value.start,
            part: 0..8,
        })
    })
}

fn statics(elf: &Elf) -> Vec<(Range<u64>, String)> {
    let tables =
        [elf::SHT_SYMTAB, elf::SHT_DYNSYM].map(|it| elf.sections.symbols(LE, elf.bytes, it));
    let mut statics = Vec::new();
    for table in tables.into_iter().flatten() {
        for symbol in table.iter().filter(|it| it.st_type() == elf::STT_OBJECT) {
            let name = String::from_utf8_lossy(table.symbol_name(LE, symbol).unwrap_or_default());
            statics.push((
                span(symbol.st_value(LE), symbol.st_size(LE)),
                name.into_owned(),
            ));
        }
    }
    statics
}

fn relocations(elf: &Elf) -> Result<Vec<Relocation>, Error> {
    let table = elf
        .sections
        .symbols(LE, elf.bytes, elf::SHT_DYNSYM)
        .map_err(damaged)?;
    let Some((_, section)) = elf.sections.section_by_name(LE, b".rela.dyn") else {
        return Ok(Vec::new());
    };
    let entries = section.rela(LE, elf.bytes).map_err(damaged)?;
    let mut relocations = Vec::new();
    for entry in entries.map_or(&[][..], |(entries, _)| entries) {
        let part = match entry.r_type(LE, false) {
            R_AMDGPU_NONE => continue,
            R_AMDGPU_ABS32_LO => 0..4,
            R_AMDGPU_ABS32_HI => 4..8,
            R_AMDGPU_ABS64 | R_AMDGPU_RELATIVE64 => 0..8,
            other => {
                return Err(damaged(format!(
                    "it has a relocation of unknown type {other}"
                )));
            }
        };
        let origin = match entry.r_sym(LE, false) {
            0 => 0,
            index => {
                let symbol = table.symbol(SymbolIndex(index as usize)).map_err(damaged)?;
                // An undefined symbol matters only here. LLVM 15 leaves one for each LDS variable.
                match (symbol.is_undefined(LE), symbol.is_weak()) {
                    (false, _) => {}
                    // It stays null.
                    (true, true) => continue,
                    (true, false) => {
                        let name = table.symbol_name(LE, symbol).map_err(damaged)?;
                        let name = String::from_utf8_lossy(name);
                        let reason = format!("it uses `{name}`, which was never linked in");
                        return Err(Error::Foreign(reason));
                    }
                }
                symbol.st_value(LE)
            }
        };
        relocations.push(Relocation {
            at: entry.r_offset(LE),
            target: origin.wrapping_add_signed(entry.r_addend(LE)),
            part,
        });
    }
    Ok(relocations)
}
