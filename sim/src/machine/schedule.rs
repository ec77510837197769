//! Simulated time: the queue of things that are due, and the seeded delays that order them.
//!
//! The delays are chosen to vary the order of events. They say nothing about real hardware.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use crate::caches::Port;
use crate::hash::Random;

/// Shader clocks, at a nominal 2 GHz.
pub(super) type Cycles = u64;
pub(super) const CYCLES_PER_SECOND: Cycles = 2_000_000_000;

/// A resident wave: its workgroup's slot, and its index in the workgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct WaveId {
    pub(super) slot: u32,
    pub(super) index: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Event {
    /// The wave runs, unless it has run since this was queued.
    Resume(WaveId),
    /// A write in flight lands.
    Arrive(Port, u64),
    /// The next poller in this queue gets its turn.
    Serve(u16),
}

struct Entry {
    /// When it is due, then a serial number that breaks ties.
    key: Reverse<(Cycles, u64)>,
    event: Event,
}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Entry {}

pub(super) struct Schedule {
    pub(super) now: Cycles,
    pub(super) random: Random,
    queue: BinaryHeap<Entry>,
    serial: u64,
    /// Workgroups start up to `2^spread` cycles late: from side by side to one after another.
    spread: u64,
    /// A wave lets others run after one access in this many.
    burst: u64,
    /// One pause in this many is a long stall.
    stall_odds: u64,
}

impl Schedule {
    /// Each seed has a character of its own, as well as its own dice.
    pub(super) fn new(seed: u64) -> Self {
        let mut random = Random::new(seed);
        Self {
            now: 0,
            queue: BinaryHeap::new(),
            serial: 0,
            spread: random.pick(&[4, 8, 10, 12, 12, 14, 16, 19]),
            burst: random.pick(&[1, 1, 2, 3]),
            stall_odds: random.pick(&[8, 32, 128]),
            random,
        }
    }

    /// Queues an event, and returns its serial number.
    pub(super) fn after(&mut self, delay: Cycles, event: Event) -> u64 {
        self.serial += 1;
        let key = Reverse((self.now.saturating_add(delay), self.serial));
        self.queue.push(Entry { key, event });
        self.serial
    }

    /// Moves on to the next event, and returns it with its serial number.
    pub(super) fn next(&mut self) -> Option<(Event, u64)> {
        let Entry {
            key: Reverse((due, serial)),
            event,
        } = self.queue.pop()?;
        self.now = due;
        Some((event, serial))
    }

    /// Lets `delay` pass, unless some event is due first.
    pub(super) fn try_skip(&mut self, delay: Cycles) -> bool {
        let then = self.now.saturating_add(delay);
        let quiet = self.queue.peek().is_none_or(|entry| entry.key.0.0 > then);
        if quiet {
            self.now = then;
        }
        quiet
    }

    pub(super) fn workgroup_delay(&mut self) -> Cycles {
        self.random.below(1 << self.spread)
    }

    pub(super) fn wave_delay(&mut self) -> Cycles {
        self.random.any_magnitude(self.spread.max(12))
    }

    /// Some waves are always slow, as if the others on their SIMD had priority.
    pub(super) fn cycles_per_instruction(&mut self) -> Cycles {
        self.random.pick(&[1, 2, 2, 4, 4, 4, 8, 24])
    }

    /// How long a wave pauses after an access, if it does.
    pub(super) fn pause(&mut self) -> Cycles {
        if !self.random.one_in(self.burst) {
            0
        } else if self.random.one_in(self.stall_odds) {
            self.random.below(1 << 13)
        } else {
            self.random.below(1 << 9)
        }
    }

    /// How long a write stays in flight if nothing waits for it.
    pub(super) fn flight(&mut self) -> Cycles {
        let bits = if self.random.one_in(self.stall_odds) {
            15
        } else {
            11
        };
        self.random.below(1 << bits)
    }
}
