//! Shadow memory: for each word, the accesses that a later one could still race with.
//!
//! As in FastTrack, a word usually needs one entry, and gets a list only while several waves share
//! it without order. Reads and writes are kept apart, and so are the atomics whose scope covers
//! every wave that can reach the word: two of those never race, so neither looks at the other.

use std::ops::Range;
use std::rc::Rc;

use super::record::{Kind, Knowledge, Record, Release};
use crate::hash::{AddressMap, mix};

pub(super) const WORD: u64 = 4;
const PAGE_WORDS: usize = 64;
/// The most entries that one list keeps. It is twice the default of resident waves.
const MAX_ENTRIES: usize = 1024;
/// Once global memory has room for this many entries in lists, no list grows any longer.
const BUDGET: usize = 1 << 19;
const FIRST_CAPACITY: usize = 4;
/// A list that is longer than this keeps the join of its releases, for the next reader.
const SHORT: usize = 8;

/// The part of an access that lies in one word.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) record: Rc<Record>,
    /// Where the word starts, in bytes from the start of the access.
    pub(super) offset: i8,
    /// One bit for each byte of the word.
    pub(super) bytes: u8,
    /// Whether the instruction spans the word. An update can, and still be about only some bytes.
    pub(super) whole: bool,
    /// The first and the last lane.
    pub(super) lanes: [u8; 2],
}

impl Entry {
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.bytes & other.bytes != 0 || (self.whole && other.whole)
    }

    /// Whether all that conflicts with `old` conflicts with this entry of the same class too.
    pub(super) fn stands_for(&self, old: &Self) -> bool {
        let (new, earlier) = (&self.record, &old.record);
        new.usage.is_none()
            && self.covers(old)
            && (earlier.kind != Kind::Count || new.kind == Kind::Count)
    }

    /// Whether it reaches all the bytes of `old`, and is as atomic.
    pub(super) fn covers(&self, old: &Self) -> bool {
        old.bytes & !self.bytes == 0 && old.record.atomicity == self.record.atomicity
    }

    pub(super) fn lanes(&self) -> u64 {
        let [first, last] = self.lanes;
        (u64::MAX << first) & (u64::MAX >> (63 - last)) & self.record.origin.lanes
    }

    /// Whether the program has used these bytes of the word, if this is a load.
    pub(super) fn is_used(&self, bytes: u8) -> bool {
        let in_access = (u128::from(bytes) << (self.offset + 4) >> 4) as u64;
        let usage = self.record.usage.as_ref();
        usage.is_none_or(|usage| usage.is_used(self.lanes(), in_access))
    }

    /// Whether it is a load of which these bytes can no longer be used.
    pub(super) fn is_discarded(&self, bytes: u8) -> bool {
        let usage = self.record.usage.as_ref();
        usage.is_some_and(|usage| {
            usage.is_excused() || (Rc::strong_count(usage) == 1 && !self.is_used(bytes))
        })
    }
}

/// Which of a word's four sets of entries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Reads,
    Writes,
    AtomicReads,
    AtomicWrites,
}

impl Class {
    pub(super) const ALL: [Self; 4] = [
        Self::Writes,
        Self::AtomicWrites,
        Self::Reads,
        Self::AtomicReads,
    ];

    pub(super) fn writes(self) -> bool {
        matches!(self, Self::Writes | Self::AtomicWrites)
    }

    pub(super) fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicReads | Self::AtomicWrites)
    }
}

#[derive(Default)]
pub(super) enum Slot {
    #[default]
    Empty,
    One(Entry),
    Many(Box<List>),
}

#[derive(Default)]
pub(super) struct List {
    /// Oldest first.
    entries: Vec<Entry>,
    /// The releases of the first `joined` entries, and of some that are gone.
    releases: Option<Rc<Knowledge>>,
    joined: u16,
    /// Whether a release that belongs here is in [`Overflow::releases`].
    overflowed: bool,
}

/// What keeps the lists of global memory within bounds.
#[derive(Default)]
pub(super) struct Overflow {
    /// The room that all lists have been given, in entries.
    spent: usize,
    /// The releases of all writes that had to be forgotten. A reader of such a word acquires them
    /// all, which can hide a race, but cannot invent one.
    releases: Rc<Knowledge>,
    /// Room for [`List::compact`] to work in.
    covered: AddressMap<u8>,
}

impl Slot {
    pub(super) fn entries(&self) -> &[Entry] {
        match self {
            Self::Empty => &[],
            Self::One(entry) => std::slice::from_ref(entry),
            Self::Many(list) => &list.entries,
        }
    }

    #[inline]
    pub(super) fn retain(&mut self, mut keep: impl FnMut(&mut Entry) -> bool) {
        match self {
            Self::Empty => {}
            Self::One(entry) => {
                if !keep(entry) {
                    *self = Self::Empty;
                }
            }
            Self::Many(list) => list.retain(keep),
        }
    }

    /// Adds an entry. `replaces` says whether it makes an older one needless. A list that is not
    /// `bounded` never forgets any other.
    #[inline]
    pub(super) fn push(
        &mut self,
        entry: Entry,
        overflow: &mut Overflow,
        bounded: bool,
        replaces: impl Fn(&Entry, &Entry) -> bool,
    ) {
        let replaces = |old: &Entry| replaces(old, &entry);
        match self {
            Self::Empty => *self = Self::One(entry),
            Self::One(old) if replaces(old) => *old = entry,
            Self::One(old) => {
                let mut list = Box::<List>::default();
                list.entries.reserve_exact(FIRST_CAPACITY);
                list.entries.extend([old.clone(), entry]);
                overflow.spent += if bounded { FIRST_CAPACITY } else { 0 };
                *self = Self::Many(list);
            }
            Self::Many(list) => {
                if list.entries.len() == list.entries.capacity() {
                    list.make_room(overflow, bounded, replaces);
                }
                list.entries.push(entry);
            }
        }
    }

    /// Drops the writes that `update` has just read, if their releases are kept without them.
    /// Whoever is ordered after the update is ordered after them too.
    pub(super) fn read_by(&mut self, update: &Entry) {
        if let Self::Many(list) = self
            && list.releases.is_some()
        {
            list.entries.retain(|old| !update.stands_for(old));
            list.joined = list.entries.len() as u16;
        }
    }

    /// Adds the releases of these writes to what an atomic read acquires.
    pub(super) fn release_to(&mut self, releases: &mut Vec<Release>, overflow: &Overflow) {
        if let Self::Many(list) = self {
            if list.overflowed {
                releases.push(Release::Joined(Rc::clone(&overflow.releases)));
            }
            if list.entries.len() > SHORT || list.releases.is_some() {
                return releases.push(Release::Joined(list.join_releases()));
            }
        }
        // The newest release often includes the others.
        let writes = self.entries().iter().rev().map(|entry| &entry.record);
        let writes = writes.filter(|write| write.observe());
        releases.extend(writes.cloned().map(Release::Of));
    }
}

impl List {
    fn retain(&mut self, mut keep: impl FnMut(&mut Entry) -> bool) {
        let (mut index, joined) = (0, self.joined);
        self.entries.retain_mut(|entry| {
            let kept = keep(entry);
            self.joined -= u16::from(!kept && index < joined);
            index += 1;
            kept
        });
        if self.entries.is_empty() {
            (self.releases, self.overflowed) = (None, false);
        }
    }

    fn join_releases(&mut self) -> Rc<Knowledge> {
        let releases = self.releases.get_or_insert_default();
        for entry in &self.entries[self.joined.into()..] {
            entry.record.observe();
            Rc::make_mut(releases).accumulate(&entry.record);
        }
        self.joined = self.entries.len() as u16;
        Rc::clone(releases)
    }

    #[cold]
    fn make_room(
        &mut self,
        overflow: &mut Overflow,
        bounded: bool,
        replaces: impl Fn(&Entry) -> bool,
    ) {
        let capacity = self.entries.capacity();
        // What was released before is still released, even if no entry is left.
        let kept = (self.releases.take(), self.overflowed);
        self.retain(|entry| !replaces(entry) && !entry.is_discarded(entry.bytes));
        self.compact(&mut overflow.covered);
        (self.releases, self.overflowed) = kept;
        let len = self.entries.len();
        if len <= capacity / 2 {
            return;
        }
        if capacity < MAX_ENTRIES && (!bounded || overflow.spent < BUDGET) {
            self.entries.reserve_exact(2 * capacity - len);
            overflow.spent += if bounded { capacity } else { 0 };
            return;
        }
        // The oldest and the newest are the likeliest to come from different workgroups.
        let forgotten = capacity / 4..len - capacity / 4;
        for index in forgotten
            .clone()
            .filter(|&index| index >= self.joined.into())
        {
            Rc::make_mut(&mut overflow.releases).accumulate(&self.entries[index].record);
            self.overflowed = true;
        }
        let mut indices = 0..;
        self.retain(|_| indices.next().is_some_and(|at| !forgotten.contains(&at)));
    }

    /// Drops each entry for which a later one of the same wave stands.
    fn compact(&mut self, covered: &mut AddressMap<u8>) {
        let waves = self.entries.iter().map(|entry| entry.record.wave);
        let repeats = |wave| waves.clone().filter(|&other| other == wave).count() > 1;
        if self.entries.len() <= SHORT && !waves.clone().any(repeats) {
            return;
        }
        covered.clear();
        let mut needless = Vec::with_capacity(self.entries.len());
        for entry in self.entries.iter().rev() {
            let Record {
                wave,
                kind,
                atomicity,
                ..
            } = *entry.record;
            let scope = atomicity.scope.map_or(0, |scope| scope as u64 + 1);
            let manner = scope << 4 | (atomicity.evidence as u64) << 2 | kind as u64;
            let covered = covered.entry(mix(manner << 32, wave.into())).or_default();
            let bytes = entry.bytes | u8::from(entry.whole) << WORD;
            needless.push(bytes & !*covered == 0);
            if entry.is_used(entry.bytes) {
                *covered |= bytes;
            }
        }
        self.retain(|_| needless.pop() == Some(false));
    }
}

/// The slots of neighbouring words. Those of each class are allocated when first needed.
#[derive(Default)]
pub(super) struct Page([Option<Box<[Slot; PAGE_WORDS]>>; 4]);

impl Page {
    pub(super) fn get(&mut self, class: Class, word: u64) -> Option<&mut Slot> {
        Some(&mut self.0[class as usize].as_mut()?[word as usize % PAGE_WORDS])
    }

    pub(super) fn slot(&mut self, class: Class, word: u64) -> &mut Slot {
        let empty = || Box::new(std::array::from_fn(|_| Slot::Empty));
        &mut self.0[class as usize].get_or_insert_with(empty)[word as usize % PAGE_WORDS]
    }
}

#[derive(Default)]
pub(super) struct Shadow {
    pages: Vec<Page>,
    index: AddressMap<usize>,
    /// The last page that was looked up, and its index. Lanes tend to share a page.
    recent: Option<(u64, usize)>,
}

impl Shadow {
    /// The page of the word with this number.
    #[inline]
    pub(super) fn page(&mut self, word: u64) -> &mut Page {
        let number = word / PAGE_WORDS as u64;
        let index = match self.recent {
            Some((recent, index)) if recent == number => index,
            _ => {
                let index = *self.index.entry(number).or_insert(self.pages.len());
                if index == self.pages.len() {
                    self.pages.push(Page::default());
                }
                self.recent.insert((number, index)).1
            }
        };
        &mut self.pages[index]
    }

    /// Visits each of these words whose page exists, in order.
    pub(super) fn for_each(&mut self, words: Range<u64>, mut visit: impl FnMut(&mut Page, u64)) {
        let page_words = PAGE_WORDS as u64;
        for number in words.start / page_words..words.end.div_ceil(page_words) {
            if let Some(&index) = self.index.get(&number) {
                let first = number * page_words;
                for word in first.max(words.start)..words.end.min(first + page_words) {
                    visit(&mut self.pages[index], word);
                }
            }
        }
    }

    pub(super) fn pages(&self) -> usize {
        self.pages.len()
    }
}
