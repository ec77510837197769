//! The lists of atomics that clang writes with `-fexperimental-sanitize-metadata=atomics`.
//!
//! Each entry starts with a 32-bit distance from itself to an instruction. In the list of
//! functions, a length and some flags follow, both in LEB128.

use std::ops::Range;

use gimli::{EndianSlice, LittleEndian, Reader};

use super::elf::Elf;
use crate::atomics::Mark;
use crate::target::Scope;

#[derive(Default)]
pub(super) struct Marks {
    /// Sorted. Some are those of an instruction shortly before the access.
    atomics: Vec<u64>,
    /// Sorted. Those that were compiled with the option.
    functions: Vec<Range<u64>>,
}

impl Marks {
    pub(super) fn read(elf: &Elf) -> Self {
        let mut marks = Self {
            atomics: entries(elf, "sanmd_atomics2", |at, _| Some(at)),
            functions: entries(elf, "sanmd_covered2", |at, rest| {
                let (len, _flags) = (rest.read_uleb128().ok()?, rest.read_uleb128().ok()?);
                Some(at..at.saturating_add(len))
            }),
        };
        marks.atomics.sort_unstable();
        marks.functions.sort_by_key(|range| range.start);
        marks
    }

    /// Whether an entry names this very instruction.
    pub(super) fn lists(&self, pc: u64) -> bool {
        self.atomics.binary_search(&pc).is_ok()
    }

    /// The mark of the instruction at `pc`. `is_about` says whether an entry is about it.
    pub(super) fn get(&self, pc: u64, is_about: impl Fn(u64) -> bool) -> Mark {
        let started = &self.functions[..self.functions.partition_point(|it| it.start <= pc)];
        let Some(function) = started.last().filter(|it| it.contains(&pc)) else {
            return Mark::Unknown;
        };
        let before = |end| self.atomics.partition_point(|&at| at < end);
        let earlier = &self.atomics[before(function.start)..before(pc + 1)];
        match earlier.iter().rev().take(8).any(|&at| is_about(at)) {
            true => Mark::Atomic(Scope::System),
            false => Mark::Unlisted {
                others: before(function.start) < before(function.end),
            },
        }
    }
}

/// Reads a list. `entry` gets the address that each entry names, and reads the rest of it.
fn entries<T>(
    elf: &Elf,
    section: &str,
    entry: impl Fn(u64, &mut EndianSlice<LittleEndian>) -> Option<T>,
) -> Vec<T> {
    let (start, bytes) = elf.section(section).unwrap_or_default();
    let mut rest = EndianSlice::new(bytes, LittleEndian);
    let next = || {
        let here = start.wrapping_add((bytes.len() - rest.len()) as u64);
        let distance = rest.read_i32().ok()?;
        entry(here.wrapping_add_signed(distance.into()), &mut rest)
    };
    std::iter::from_fn(next).collect()
}
