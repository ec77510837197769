//! A cache that keeps what it was given until it is told otherwise.

use std::ops::Range;

use crate::memory::LINE;

/// Small, so that thousands of runs start quickly. Any real cache may evict at any time.
const LINES: usize = 64;

pub(super) type Line = [u8; LINE];

#[derive(Clone, Copy)]
struct Entry {
    line: u64,
    data: Line,
}

/// Direct-mapped, and indexed by line number.
#[derive(Clone, Default)]
pub(super) struct Cache {
    entries: Vec<Entry>,
    valid: u64,
}

impl Cache {
    pub(super) fn get(&mut self, line: u64) -> Option<&mut Line> {
        let index = index(line);
        let entry = self.entries.get_mut(index)?;
        (self.valid >> index & 1 != 0 && entry.line == line).then_some(&mut entry.data)
    }

    pub(super) fn fill(&mut self, line: u64, data: Line) {
        let entry = Entry { line, data };
        self.entries.resize(LINES, entry);
        self.entries[index(line)] = entry;
        self.valid |= bit(line);
    }

    /// Updates the cached copy of these bytes, if there is one.
    pub(super) fn patch(&mut self, piece: &Piece, bytes: &[u8]) {
        if let Some(data) = self.get(piece.line) {
            data[piece.in_line.clone()].copy_from_slice(&bytes[piece.in_access.clone()]);
        }
    }

    pub(super) fn evict(&mut self, line: u64) {
        if self.get(line).is_some() {
            self.valid &= !bit(line);
        }
    }

    pub(super) fn invalidate(&mut self) {
        self.valid = 0;
    }
}

/// Neighbouring lines get different indices, and so do the starts of different allocations.
fn index(line: u64) -> usize {
    (line + (line >> 26) * 11) as usize % LINES
}

/// The line's bit in a 64-bit summary of a set of lines.
pub(super) fn bit(line: u64) -> u64 {
    1 << index(line)
}

/// The part of an access that lies in one line.
pub(super) struct Piece {
    pub(super) line: u64,
    pub(super) in_line: Range<usize>,
    pub(super) in_access: Range<usize>,
}

pub(super) fn pieces(address: u64, len: usize) -> impl Iterator<Item = Piece> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = address + done as u64;
        let start = at as usize % LINE;
        let size = (len - done).min(LINE - start);
        done += size;
        (size > 0).then(|| Piece {
            line: at / LINE as u64,
            in_line: start..start + size,
            in_access: done - size..done,
        })
    })
}
