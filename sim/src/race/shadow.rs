//! Remembers the last write to each byte.

use std::ops::Range;
use std::rc::Rc;

use super::{Time, Write};
use crate::hash::AddressMap;

const PAGE: usize = 256;
const WORD: usize = 4;

/// The history of one word, or of one byte. Byte `n` of a word is at index `n` either way.
#[derive(Clone, Default)]
pub(super) struct Cell {
    pub(super) write: Option<Rc<Write>>,
    /// What a wave learns by reading this cell.
    pub(super) knowledge: Time,
    /// The bytes before the write and after it.
    pub(super) old: [u8; WORD],
    pub(super) new: [u8; WORD],
}

/// A page has a cell for each word, until a write splits a word. Then it has one for each byte.
#[derive(Default)]
pub(crate) struct Shadow {
    pages: Vec<Vec<Cell>>,
    index: AddressMap<usize>,
    /// The last page that was looked up, and its index. Lanes tend to share a page.
    recent: Option<(u64, Option<usize>)>,
}

/// The bytes of an access that one cell covers.
pub(super) struct Part {
    pub(super) in_cell: Range<usize>,
    pub(super) in_access: Range<usize>,
}

impl Shadow {
    /// Visits the cells of the `len` bytes at `address`, skipping pages that were never written.
    pub(super) fn read(&mut self, address: u64, len: usize, mut visit: impl FnMut(&Cell, Part)) {
        let mut done = 0;
        while done < len {
            let at = address + done as u64;
            let Some(page) = self.find(at) else {
                done += PAGE - at as usize % PAGE;
                continue;
            };
            let (cell, part) = cell_at(&mut self.pages[page], at, done..len);
            done = part.in_access.end;
            visit(cell, part);
        }
    }

    /// Visits cells that cover exactly the `len` bytes at `address`.
    pub(super) fn write(
        &mut self,
        address: u64,
        len: usize,
        mut visit: impl FnMut(&mut Cell, Part),
    ) {
        let splits_words = !(address as usize | len).is_multiple_of(WORD);
        let mut done = 0;
        while done < len {
            let at = address + done as u64;
            let page = self.find(at).unwrap_or_else(|| self.add(at));
            let page = &mut self.pages[page];
            if splits_words && page.len() < PAGE {
                *page = page.iter().flat_map(|cell| [cell; WORD]).cloned().collect();
            }
            let (cell, part) = cell_at(page, at, done..len);
            done = part.in_access.end;
            visit(cell, part);
        }
    }

    fn find(&mut self, address: u64) -> Option<usize> {
        let page = address / PAGE as u64;
        match self.recent {
            Some((recent, index)) if recent == page => index,
            _ => self.recent.insert((page, self.index.get(&page).copied())).1,
        }
    }

    fn add(&mut self, address: u64) -> usize {
        self.index.insert(address / PAGE as u64, self.pages.len());
        self.pages.push(vec![Cell::default(); PAGE / WORD]);
        self.recent = None;
        self.pages.len() - 1
    }
}

/// The cell at `address`, and how much of the `rest` of an access it covers.
fn cell_at(page: &mut [Cell], address: u64, rest: Range<usize>) -> (&mut Cell, Part) {
    let (offset, start) = (address as usize % PAGE, address as usize % WORD);
    let (index, len) = match page.len() {
        PAGE => (offset, 1),
        _ => (offset / WORD, rest.len().min(WORD - start)),
    };
    let part = Part {
        in_cell: start..start + len,
        in_access: rest.start..rest.start + len,
    };
    (&mut page[index], part)
}
