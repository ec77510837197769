//! Remembers recent plain reads, to catch a store that follows one with nothing in between.
//!
//! Another seed would usually put the store first, where the shadow catches it. This is for the
//! run in which the read really missed it. The table is small, and forgetting only costs a finding.

use std::collections::{BTreeMap, BTreeSet};

use super::{Conflict, Gap, Origin, PlainReads, Read, Time};
use crate::hash::mix;
use crate::target::Scope;

const ENTRIES: usize = 2048;
const WORD: u64 = 4;

#[derive(Clone, Copy)]
struct Entry {
    word: u64,
    /// One bit for each byte of the word that was read.
    bytes: u8,
    origin: Origin,
    scope: Scope,
    time: Time,
}

#[derive(Default)]
pub(crate) struct Readers {
    entries: Vec<Option<Entry>>,
    /// By the addresses of the two instructions: the read, the store that overtook it, and where.
    overtaken: BTreeMap<(u64, u64), (Origin, Origin, u64)>,
    /// Loads that came just before a compare-and-swap, whose loop they may only be starting.
    excused: BTreeSet<u64>,
}

impl Readers {
    /// Notes one lane's plain read.
    pub(crate) fn read(&mut self, read: &Read, address: u64, len: usize, time: Time) {
        self.entries.resize(ENTRIES, None);
        let (origin, scope) = (read.origin, read.widest_scope());
        for (word, bytes) in words(address, len) {
            self.entries[index(word)] = Some(Entry {
                word,
                bytes,
                origin,
                scope,
                time,
            });
        }
    }

    /// Checks one lane's store, by a wave that is ordered after the time `known`.
    pub(crate) fn store(&mut self, store: Origin, address: u64, len: usize, known: Time) {
        for (word, bytes) in words(address, len) {
            if let Some(read) = self.get(word)
                && read.bytes & bytes != 0
                && read.time > known
                && read.scope < read.origin.apart(&store)
            {
                let pair = self.overtaken.entry((read.origin.pc, store.pc));
                pair.or_insert((read.origin, store, address));
            }
        }
    }

    /// Notes a compare-and-swap, by a wave that has just made these `reads`.
    pub(crate) fn compare_and_swap(&mut self, reads: &PlainReads) {
        self.excused
            .extend(reads.0.iter().flatten().map(|read| read.pc));
    }

    /// The reads that missed a write, each with its address. Only the end of a run can tell.
    pub(crate) fn into_races(self) -> impl Iterator<Item = (Origin, Conflict, u64)> {
        let races = self.overtaken.into_values();
        races
            .filter(move |(read, ..)| !self.excused.contains(&read.pc))
            .map(|(read, write, address)| {
                let conflict = Conflict {
                    write,
                    gap: Gap::WriteCameLater,
                    doubtful: false,
                };
                (read, conflict, address)
            })
    }

    fn get(&self, word: u64) -> Option<Entry> {
        self.entries
            .get(index(word))?
            .filter(|entry| entry.word == word)
    }
}

fn index(word: u64) -> usize {
    mix(0, word) as usize % ENTRIES
}

/// The number of each word that an access touches, with one bit for each byte that it touches.
fn words(address: u64, len: usize) -> impl Iterator<Item = (u64, u8)> {
    let bytes = ((1_u128 << len) - 1) << (address % WORD);
    let masks = (0..).map(move |word| (bytes >> (WORD * word)) as u8 & 0xf);
    (address / WORD..).zip(masks.take_while(|&mask| mask != 0))
}
