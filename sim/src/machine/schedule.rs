//! Simulated time: the queue of things that are due, and the seeded delays that order them.
//!
//! The delays are chosen to vary the order of events. They say nothing about real hardware.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use crate::caches::Port;
use crate::event::{Cycles, WaveId};
use crate::hash::Random;

/// Something that happens at a set time.
#[derive(Clone, Copy)]
pub(super) enum Due {
    /// The wave runs, unless it has run since this was queued.
    Resume(WaveId),
    /// A write in flight lands.
    Arrive(Port, u64),
    /// The next poller in this queue gets its turn.
    Serve(u16),
}

struct Entry {
    /// When it is due, in the upper half, and a serial number that breaks ties. As one number,
    /// they compare without a branch.
    key: Reverse<u128>,
    /// Its place in [`Schedule::events`], which keeps the heap small.
    place: u32,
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
    events: Vec<Due>,
    free_places: Vec<u32>,
    serial: u64,
    /// Workgroups start up to `2^spread` cycles late: from side by side to one after another.
    spread: u64,
    /// A wave lets others run after one access in this many.
    burst: u64,
    /// One pause in this many is a long stall.
    stall_odds: u64,
}

impl Schedule {
    /// A schedule that has yet to be [seeded](Self::seed).
    pub(super) fn new(now: Cycles) -> Self {
        Self {
            now,
            queue: BinaryHeap::new(),
            events: Vec::new(),
            free_places: Vec::new(),
            serial: 0,
            spread: 0,
            burst: 1,
            stall_odds: 1,
            random: Random::new(0),
        }
    }

    /// Each seed has a character of its own, as well as its own dice.
    pub(super) fn seed(&mut self, seed: u64) {
        self.random = Random::new(seed);
        self.spread = self.random.pick(&[4, 8, 10, 12, 12, 14, 16, 19]);
        self.burst = self.random.pick(&[1, 1, 2, 3]);
        self.stall_odds = self.random.pick(&[8, 32, 128]);
    }

    /// Queues an event, and returns its serial number.
    pub(super) fn after(&mut self, delay: Cycles, event: Due) -> u64 {
        self.serial += 1;
        let key =
            Reverse(u128::from(self.now.saturating_add(delay)) << 64 | u128::from(self.serial));
        let place = self.free_places.pop().unwrap_or_else(|| {
            self.events.push(event);
            self.events.len() as u32 - 1
        });
        self.events[place as usize] = event;
        self.queue.push(Entry { key, place });
        self.serial
    }

    /// Moves on to the next event, and returns it with its serial number.
    pub(super) fn next(&mut self) -> Option<(Due, u64)> {
        let Entry { key, place } = self.queue.pop()?;
        self.now = (key.0 >> 64) as Cycles;
        self.free_places.push(place);
        Some((self.events[place as usize], key.0 as u64))
    }

    /// Lets `delay` pass, unless some event is due first.
    pub(super) fn try_skip(&mut self, delay: Cycles) -> bool {
        let then = self.now.saturating_add(delay);
        let quiet = self
            .queue
            .peek()
            .is_none_or(|entry| entry.key.0 >> 64 > then.into());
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
