//! A hash map whose keys are places in a text, and are compared by the words there.

#![no_std]

use wavelock::atomic::Ordering::Relaxed;
use wavelock::{DeviceData, collections::InsertOnlyMap, grid, kernel};

/// Where a word lies in the text.
#[derive(Clone, Copy, DeviceData)]
#[repr(C)]
pub struct Word {
    pub start: u32,
    pub len: u32,
}

impl Word {
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..][..self.len as usize]
    }
}

/// Counts `words`. The key of each count is one of the places where its word occurs.
#[kernel]
pub fn count_words(text: &[u8], words: &[Word], counts: InsertOnlyMap<'_, Word, u32>) {
    for i in grid::stride(words.len()) {
        let count = counts.entry_by(words[i], |word| word.of(text));
        count.expect("every word has room").fetch_add(1, Relaxed);
    }
}
