//! A hash table with a lock for each bucket.

#![no_std]

use wavelock::{DeviceData, Mutex, grid, kernel};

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

/// One distinct word. A bucket with a count of zero is free, so zeroed memory is an empty table.
#[derive(DeviceData)]
#[repr(C)]
pub struct Bucket {
    pub word: Word,
    pub count: u32,
}

impl Bucket {
    /// Counts `word` here, unless another word has this bucket.
    fn try_count(&mut self, word: Word, text: &[u8]) -> bool {
        if self.count == 0 {
            self.word = word;
        } else if self.word.of(text) != word.of(text) {
            return false;
        }
        self.count += 1;
        true
    }
}

/// Counts `words` in `table`, which has a bucket for each distinct one, and more.
#[kernel]
pub fn count_words(text: &[u8], words: &[Word], table: &[Mutex<Bucket>]) {
    for i in grid::stride(words.len()) {
        let word = words[i];
        let mut slot = hash(word.of(text)) % table.len() as u32;
        // The lanes of a wave want different buckets, or for a common word the same one.
        while !table[slot as usize].with(|bucket| bucket.try_count(word, text)) {
            slot = (slot + 1) % table.len() as u32;
        }
    }
}

/// FNV-1a.
fn hash(bytes: &[u8]) -> u32 {
    let step = |hash: u32, &byte: &u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    bytes.iter().fold(0x811c_9dc5, step)
}
