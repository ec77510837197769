//! Keeps waves that poll from costing anything while there is nothing new for them to see.
//!
//! Any wave may be delayed for any time, so none of this needs to prove anything. A wave that is
//! about to repeat a poll joins a queue for the words that it polls. When one of them changes, the
//! queue is served slowly, as a memory channel would serve it, starting with the wave that has
//! waited longest: for a fair lock, that is the next in line. So a hand-over costs a few polls,
//! however many waves wait. A wave that is not served polls again when its patience ends.

use std::collections::VecDeque;

use super::schedule::{Due, Schedule};
use crate::event::{Cycles, WaveId};
use crate::hash::mix;

/// Counts the accesses of a run, in the order in which the machine performs them.
pub(super) type Time = u64;

/// Words share queues by hash. A collision only wakes a wave for nothing.
const QUEUES: usize = 512;
/// The mean time between two polls of one queue.
const SERVE_INTERVAL: Cycles = 10_000;
/// Patience grows with the number of waiters, so that the cost of their polls does not. It grows
/// more slowly beyond a millisecond, as it also delays the waves that are watching a deadline.
const PATIENCE_PER_WAITER: Cycles = 24_000;
const LONG_PATIENCE: Cycles = 2_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Waiter {
    since: Time,
    wave: WaveId,
    last_poll: Time,
}

#[derive(Default)]
struct Queue {
    /// Longest wait first.
    waiters: VecDeque<Waiter>,
    changed: Time,
    /// The serial number of the event that serves it next. Any other such event is out of date.
    serving: Option<u64>,
}

/// A wave's place in the queues.
pub(super) struct Parked {
    waiter: Waiter,
    queues: Vec<u16>,
}

pub(super) struct Pollers {
    queues: Vec<Queue>,
    parked: u64,
}

impl Pollers {
    pub(super) fn new() -> Self {
        let queues = (0..QUEUES).map(|_| Queue::default()).collect();
        Self { queues, parked: 0 }
    }

    /// How long a wave waits before it polls memory that has not changed.
    pub(super) fn patience(&self, schedule: &mut Schedule) -> Cycles {
        let full = (self.parked + 1) * PATIENCE_PER_WAITER;
        let mean = full.min(LONG_PATIENCE + full / 8);
        mean / 2 + schedule.random.below(mean)
    }

    /// Queues a wave for the words at `addresses`.
    pub(super) fn park(
        &mut self,
        schedule: &mut Schedule,
        wave: WaveId,
        repeat: Repeat,
        addresses: Vec<u64>,
    ) -> Parked {
        let Repeat {
            since, last_poll, ..
        } = repeat;
        let waiter = Waiter {
            since,
            wave,
            last_poll,
        };
        let mut queues: Vec<_> = addresses.into_iter().map(queue_of).collect();
        queues.sort_unstable();
        queues.dedup();
        for &index in &queues {
            let queue = &mut self.queues[usize::from(index)];
            let place = queue.waiters.partition_point(|other| *other < waiter);
            queue.waiters.insert(place, waiter);
            if queue.changed >= last_poll && queue.serving.is_none() {
                queue.serving = Some(schedule.after(0, Due::Serve(index)));
            }
        }
        self.parked += 1;
        Parked { waiter, queues }
    }

    pub(super) fn unpark(&mut self, parked: Parked) {
        for index in parked.queues {
            let waiters = &mut self.queues[usize::from(index)].waiters;
            if let Ok(place) = waiters.binary_search(&parked.waiter) {
                waiters.remove(place);
            }
        }
        self.parked -= 1;
    }

    /// Notes that these bytes have changed.
    pub(super) fn changed(&mut self, schedule: &mut Schedule, address: u64, size: u8, now: Time) {
        for address in (address..address + u64::from(size)).step_by(8) {
            let index = queue_of(address);
            let queue = &mut self.queues[usize::from(index)];
            if std::mem::replace(&mut queue.changed, now) != now && !queue.waiters.is_empty() {
                let delay = schedule.random.below(SERVE_INTERVAL / 16);
                queue.serving = Some(schedule.after(delay, Due::Serve(index)));
            }
        }
    }

    /// Picks the wave that polls next, from those that have not seen the latest change.
    pub(super) fn serve(
        &mut self,
        schedule: &mut Schedule,
        index: u16,
        serial: u64,
    ) -> Option<WaveId> {
        let queue = &mut self.queues[usize::from(index)];
        queue.serving.take_if(|serving| *serving == serial)?;
        let mut due = queue
            .waiters
            .iter()
            .filter(|waiter| waiter.last_poll <= queue.changed);
        let oldest = due.next()?;
        // Sometimes the newest pushes in, so that an unfair lock is seen to be unfair.
        let newest = due.next_back().filter(|_| schedule.random.one_in(8));
        let delay = schedule.random.below(2 * SERVE_INTERVAL);
        queue.serving = Some(schedule.after(delay, Due::Serve(index)));
        Some(newest.unwrap_or(oldest).wave)
    }
}

fn queue_of(address: u64) -> u16 {
    (mix(0, address / 8) % QUEUES as u64) as u16
}

/// A read that a wave has made before, with no write and no new read in between.
#[derive(Clone, Copy)]
pub(super) struct Repeat {
    pub(super) count: u32,
    /// Whether the wave has slept since the last time.
    pub(super) slept: bool,
    /// When the wave last wrote.
    since: Time,
    last_poll: Time,
}

/// The last few reads of one wave.
#[derive(Default)]
pub(super) struct Reads {
    /// Newest first: a hash of the instruction and its operands, and how it has repeated.
    recent: [Option<(u64, Repeat)>; 4],
    since: Time,
}

impl Reads {
    pub(super) fn repeat(&self, signature: u64) -> Option<Repeat> {
        let mut recent = self.recent.iter().flatten();
        recent
            .find(|(other, _)| *other == signature)
            .map(|(_, repeat)| *repeat)
    }

    pub(super) fn read(&mut self, signature: u64, now: Time) {
        let fresh = Repeat {
            count: 0,
            slept: false,
            since: self.since,
            last_poll: now,
        };
        let mut recent = self.recent.iter_mut().flatten();
        if let Some((_, repeat)) = recent.find(|(other, _)| *other == signature) {
            *repeat = Repeat {
                count: repeat.count.saturating_add(1),
                ..fresh
            };
        } else {
            self.recent
                .iter_mut()
                .flatten()
                .for_each(|(_, repeat)| repeat.count = 0);
            self.recent.rotate_right(1);
            self.recent[0] = Some((signature, fresh));
        }
    }

    pub(super) fn slept(&mut self) {
        self.recent
            .iter_mut()
            .flatten()
            .for_each(|(_, repeat)| repeat.slept = true);
    }

    pub(super) fn wrote(&mut self, now: Time) {
        *self = Self {
            recent: Default::default(),
            since: now,
        };
    }
}
