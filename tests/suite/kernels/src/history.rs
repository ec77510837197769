//! Recording when each call on a collection began and ended, and what it found.

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::scope::Scope;
use wavelock::{DeviceData, grid::StrideMut};

use crate::Plain;

/// What a call does. A queue and a pool know only `Insert` and `Remove`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceData)]
#[repr(u32)]
#[allow(missing_docs, reason = "they are named after the hash map's methods")]
pub enum Op {
    Get,
    Insert,
    InsertIfAbsent,
    Update,
    UpdateOrInsert,
    Remove,
}

/// A call that the host plans, and a thread makes.
#[derive(Clone, Copy, Debug, DeviceData)]
#[repr(C)]
pub struct Record {
    /// What it does.
    pub op: Op,
    /// A map's key, or the index of a pool's node.
    pub key: u32,
    /// What it writes, if anything. No other call has this number, which is not 0.
    pub value: u32,
    /// The `value` that it read or replaced, or one of the constants below.
    pub found: u32,
    /// The clock's tick before it.
    pub start: u32,
    /// The clock's tick after it.
    pub end: u32,
}

impl Record {
    /// It found no value.
    pub const NOTHING: u32 = 0;
    /// It found no room.
    pub const FULL: u32 = u32::MAX - 1;
    /// It found parts of several values, or could not see what the value's writer wrote before.
    pub const DAMAGED: u32 = u32::MAX;

    /// Makes the call between two ticks of `clock`.
    ///
    /// The ticks are relaxed, since a fence here would stand in for one that the collection lacks.
    /// The branch keeps the call behind the first tick: a GPU does not speculate.
    #[inline(always)]
    pub fn time<S: Scope>(&mut self, clock: &Atomic<u32, S>, call: impl FnOnce(&mut Self) -> u32) {
        self.start = clock.fetch_add(1, Relaxed);
        if self.start != u32::MAX {
            self.found = call(self);
        }
        self.end = clock.fetch_add(1, Relaxed);
    }
}

/// Makes the calling thread's share of `records`. Before each it sets the note of its value with a
/// plain store, which whoever finds the value must see.
#[inline(always)]
pub(crate) fn play(
    records: StrideMut<'_, Record>,
    clock: &Atomic<u32>,
    notes: &[Plain<u64>],
    call: impl Fn(&mut Record) -> u32,
) {
    for (_, record) in records {
        let mut copy = *record;
        // SAFETY: nobody reads the note before this call has written its value.
        unsafe { notes[copy.value as usize].add(1) };
        copy.time(clock, &call);
        if copy.found != Record::NOTHING
            && let Some(note) = notes.get(copy.found as usize)
            // SAFETY: the collection orders this behind the write.
            && unsafe { note.read() } != 1
        {
            copy.found = Record::DAMAGED;
        }
        *record = copy;
    }
}

/// What a collection holds in place of a record's `value`.
pub trait Payload: DeviceData + Copy + Sync {
    /// The one that stands for `value`. It is all zeros for 0.
    fn new(value: u32) -> Self;

    /// What it stands for, or [`Record::DAMAGED`].
    fn value(self) -> u32;

    /// What a call found that gave `result`.
    #[inline(always)]
    fn found(result: Option<Self>) -> u32 {
        result.map_or(Record::NOTHING, Self::value)
    }

    /// What a call found that had no room for `value`, and gave this back.
    #[inline(always)]
    fn refused(self, value: u32) -> u32 {
        match self.value() == value {
            true => Record::FULL,
            false => Record::DAMAGED,
        }
    }
}

impl Payload for u32 {
    #[inline(always)]
    fn new(value: u32) -> Self {
        value
    }

    #[inline(always)]
    fn value(self) -> u32 {
        self
    }
}

/// Too large for one access.
pub type Large = [u64; 3];

impl Payload for Large {
    #[inline(always)]
    fn new(value: u32) -> Self {
        let word = u64::from(value) << 32 | u64::from(value);
        [word, word.rotate_left(1), word.rotate_left(2)]
    }

    #[inline(always)]
    fn value(self) -> u32 {
        let [a, b, c] = Self::new(self[0] as u32);
        match (a ^ self[0]) | (b ^ self[1]) | (c ^ self[2]) {
            0 => a as u32,
            _ => Record::DAMAGED,
        }
    }
}
