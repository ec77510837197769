//! Text on its way to the host, in host memory.
//!
//! A thread does not know how long its line is until it has formatted it, and should do that only
//! once. So it takes a [`Chunk`] whenever the last is full, and links it to that one. It marks the
//! final chunk when it is done, and the host reads only lines that are marked. Like the mailbox,
//! this needs no atomic updates of host memory.

use core::{fmt, iter};

use crate::{
    atomic::{
        Atomic,
        Ordering::{Acquire, Relaxed, Release},
    },
    scope::System,
};

const WORD_BYTES: u32 = u64::BITS / 8;
const WORDS: usize = 7;
const TEXT_BYTES: u32 = WORDS as u32 * WORD_BYTES;

/// A cache line with a piece of some text. All-zero bytes are an unused one.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub struct Chunk {
    words: [Atomic<u64, System>; WORDS],
    /// The index of the chunk before, unless this is the text's first.
    previous: Atomic<u32, System>,
    /// In the last chunk of a finished text, one more than its length. Otherwise zero.
    end: Atomic<u32, System>,
}

impl Chunk {
    /// Removes the text that ends in `chunks[last]`, if one does, and gives its bytes to `take` in
    /// pieces, from the last to the first.
    pub fn take_text(chunks: &[Self], last: usize, mut take: impl FnMut(&[u8])) -> Option<()> {
        // Pairs with the release in `Writer::finish`.
        let len = chunks[last].end.load(Acquire).checked_sub(1)?;
        chunks[last].end.store(0, Relaxed);
        // A stray write may have changed the links. They lead to lower indices, so they do end.
        let before =
            |&at: &usize| Some(chunks[at].previous.load(Relaxed) as usize).filter(|&it| it < at);
        let starts = (0..len).step_by(TEXT_BYTES as usize).rev();
        for (at, start) in iter::successors(Some(last), before).zip(starts) {
            let words = chunks[at]
                .words
                .each_ref()
                .map(|word| word.load(Relaxed).to_le_bytes());
            take(&words.as_flattened()[..TEXT_BYTES.min(len - start) as usize]);
        }
        Some(())
    }
}

/// Writes one text. It must not panic, since it also writes a panic's message.
pub(super) struct Writer<'a, F> {
    chunks: &'a [Chunk],
    /// Gives the index of a chunk that nobody else has, and that is higher than the last.
    allocate: F,
    current: (u32, &'a Chunk),
    len: u32,
    /// The bytes since the last whole word. Each store crosses PCIe, so they are sent together.
    word: u64,
    is_cut: bool,
}

impl<'a, F: FnMut() -> usize> Writer<'a, F> {
    /// Returns `None` if there is no chunk left.
    pub(super) fn new(chunks: &'a [Chunk], mut allocate: F) -> Option<Self> {
        let index = allocate();
        Some(Self {
            current: (index as u32, chunks.get(index)?),
            chunks,
            allocate,
            len: 0,
            word: 0,
            is_cut: false,
        })
    }

    /// Whether the chunks ran out.
    pub(super) fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// Lets the host read what has been written.
    pub(super) fn finish(mut self) {
        if !self.len.is_multiple_of(WORD_BYTES) {
            self.store_word();
        }
        self.current.1.end.store(self.len + 1, Release);
    }

    fn push(&mut self, byte: u8) -> fmt::Result {
        if self.len > 0 && self.len.is_multiple_of(TEXT_BYTES) {
            let index = (self.allocate)();
            let Some(next) = self.chunks.get(index) else {
                self.is_cut = true;
                return Err(fmt::Error);
            };
            next.previous.store(self.current.0, Relaxed);
            self.current = (index as u32, next);
        }
        self.word |= u64::from(byte) << (self.len % WORD_BYTES * 8);
        self.len += 1;
        if self.len.is_multiple_of(WORD_BYTES) {
            self.store_word();
        }
        Ok(())
    }

    fn store_word(&mut self) {
        let index = (self.len - 1) % TEXT_BYTES / WORD_BYTES;
        self.current.1.words[index as usize].store(self.word, Relaxed);
        self.word = 0;
    }
}

impl<F: FnMut() -> usize> fmt::Write for Writer<'_, F> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().try_for_each(|byte| self.push(byte))
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    extern crate std;

    use core::{cell::Cell, fmt::Write};
    use std::{string::String, vec::Vec};

    use super::*;

    fn take(chunks: &[Chunk]) -> Vec<String> {
        let take = |last| {
            let mut bytes = Vec::new();
            Chunk::take_text(chunks, last, |piece| {
                drop(bytes.splice(..0, piece.to_vec()))
            })?;
            Some(String::from_utf8(bytes).unwrap())
        };
        (0..chunks.len()).filter_map(take).collect()
    }

    #[test]
    fn interleaved_texts_of_every_length_arrive_whole_and_once() {
        let chunks: [Chunk; 12] = Default::default();
        for len in 0..200 {
            let next = Cell::new(0);
            let writer = || Writer::new(&chunks, || next.replace(next.get() + 1)).unwrap();
            let mut writers = [writer(), writer(), writer()];
            let texts =
                ['0', 'A', 'a'].map(|first| String::from_iter((first..='z').cycle().take(len)));
            for i in 0..len {
                for (writer, text) in writers.iter_mut().zip(&texts) {
                    writer.write_str(&text[i..=i]).unwrap();
                }
            }
            let [first, _unfinished, last] = writers;
            first.finish();
            last.finish();
            assert_eq!(take(&chunks), [&*texts[0], &texts[2]]);
            assert!(take(&chunks).is_empty());
        }
    }

    #[test]
    fn damaged_links_and_lengths_end_the_text() {
        let chunks: [Chunk; 2] = Default::default();
        for previous in [1, 2, u32::MAX] {
            chunks[1].previous.store(previous, Relaxed);
            chunks[1].end.store(u32::MAX, Relaxed);
            assert!(take(&chunks)[0].len() <= TEXT_BYTES as usize);
        }
    }
}
