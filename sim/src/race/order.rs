//! What the instructions of one workgroup guarantee about the visibility of writes.

use std::rc::Rc;

use super::{NEVER, Time, Write};
use crate::caches::Level;
use crate::target::{Middle, Scope, Spec};

/// The counters that waits use have six bits, so a wave stalls before it has more outstanding.
const MAX_OUTSTANDING: u64 = 64;

#[derive(Default)]
struct WaveOrder {
    /// This wave is ordered after every write that was published by this time.
    known: Time,
    /// When this wave last published a write, or made a plain read.
    released: Time,
    /// What it knew when it last invalidated its first-level cache. Within a workgroup, that is
    /// the only cache that can be stale.
    clean_for_workgroup: Time,
    /// The same, but no more than the middle level could supply at the time.
    clean_for_agent: Time,
    clean_scalar: Time,
    /// Writes that no wait has covered yet, oldest first.
    outstanding: Vec<Rc<Write>>,
    /// Writes that have reached an XCD's L2, and no further.
    dirty: Vec<Rc<Write>>,
    /// A write-back is complete once the write with this number is.
    write_back_behind: Option<u64>,
    /// What it knew when it last published the stores of other waves.
    known_at_publish: Time,
}

pub(crate) struct Order {
    waves: Vec<WaveOrder>,
    middle: Middle,
    /// Whether the waves share a first-level cache.
    one_cu: bool,
    /// The most that any wave knew when it invalidated a cache that they all share.
    clean_first: Time,
    clean_middle: Time,
    /// When a write that had been in flight was last published to the agent, by any of the waves.
    released: Time,
}

impl Order {
    pub(crate) fn new(spec: &Spec, waves: usize, one_cu: bool) -> Self {
        Self {
            waves: (0..waves).map(|_| WaveOrder::default()).collect(),
            middle: spec.middle,
            one_cu,
            released: 0,
            clean_first: 0,
            clean_middle: if spec.middle == Middle::None {
                NEVER
            } else {
                0
            },
        }
    }

    pub(crate) fn known(&self, wave: usize) -> Time {
        self.waves[wave].known
    }

    pub(crate) fn learn(&mut self, wave: usize, time: Time) {
        let known = &mut self.waves[wave].known;
        *known = time.max(*known);
    }

    /// What another wave learns by seeing this one's next write, or by meeting it at a barrier.
    pub(crate) fn teaches(&self, wave: usize) -> Time {
        self.waves[wave].known.max(self.waves[wave].released)
    }

    /// A load through `level` is sure to see the writes that were published by this time, by waves
    /// that are `apart` from this one.
    pub(super) fn sees(&self, wave: usize, level: Level, apart: Scope) -> Time {
        let wave = &self.waves[wave];
        let clean = match (level, apart) {
            (Level::Scalar, _) => wave.clean_scalar,
            (Level::First, Scope::Agent) if self.one_cu => self.clean_first,
            (Level::First, Scope::Agent) => wave.clean_for_agent,
            (Level::First, _) if !self.one_cu => wave.clean_for_workgroup,
            (Level::Middle, Scope::Agent) => self.clean_middle,
            _ => NEVER,
        };
        clean.min(wave.known)
    }

    pub(crate) fn invalidate(&mut self, wave: usize, level: Level) {
        let wave = &mut self.waves[wave];
        let refills_with = wave.known.min(self.clean_middle);
        match level {
            Level::Scalar => wave.clean_scalar = refills_with,
            Level::First => {
                wave.clean_for_workgroup = wave.known;
                wave.clean_for_agent = refills_with;
                self.clean_first = self.clean_first.max(refills_with);
            }
            Level::Middle => self.clean_middle = self.clean_middle.max(wave.known),
            Level::Memory => {}
        }
    }

    /// Must precede each write to global memory. On one CU, that write queues up behind the stores
    /// of the other waves, and so publishes them.
    pub(crate) fn before_write(&mut self, wave: usize, now: Time) {
        if self.one_cu && self.middle != Middle::L2 {
            self.publish_others(wave, now);
        }
    }

    /// Notes a plain read. Whoever hears from the wave afterwards may overwrite what it read.
    pub(crate) fn read(&mut self, wave: usize, now: Time) {
        self.waves[wave].released = now;
    }

    /// Notes a write that takes effect as it is issued: to LDS, or an atomic that returns.
    pub(crate) fn performed(&mut self, wave: usize, write: &Write, now: Time) {
        write.publish(Scope::Agent, now);
        self.waves[wave].released = now;
    }

    /// Notes a write that is in flight until a wait covers it.
    pub(crate) fn posted(&mut self, wave: usize, write: Rc<Write>, now: Time) {
        self.wait(wave, write.number.saturating_sub(MAX_OUTSTANDING), now);
        if self.one_cu {
            write.publish(Scope::Workgroup, now);
            self.waves[wave].released = now;
        }
        self.waves[wave].outstanding.push(write);
    }

    /// The wave has waited for its writes up to the one with this number.
    pub(crate) fn wait(&mut self, index: usize, number: u64, now: Time) {
        let wave = &mut self.waves[index];
        let done = wave
            .outstanding
            .partition_point(|write| write.number <= number);
        for write in wave.outstanding.drain(..done) {
            wave.released = now;
            if self.middle == Middle::L2 && write.scope < Scope::Agent {
                write.publish(Scope::Workgroup, now);
                if wave.dirty.len() == wave.dirty.capacity() {
                    // A write that the shadow has forgotten will never be asked about.
                    wave.dirty.retain(|write| Rc::strong_count(write) > 1);
                    wave.dirty.reserve(wave.dirty.len());
                }
                wave.dirty.push(write);
            } else {
                write.publish(Scope::Agent, now);
                self.released = now;
            }
        }
        if let Some(last) = wave.write_back_behind.take_if(|last| *last <= number) {
            for write in wave.dirty.extract_if(.., |write| write.number <= last) {
                write.publish(Scope::Agent, now);
                self.released = now;
            }
            self.publish_others(index, now);
        }
    }

    /// The wave asks its XCD's L2 to write back, behind its operations up to `number`.
    pub(crate) fn write_back(&mut self, wave: usize, number: u64, now: Time) {
        self.waves[wave].write_back_behind = Some(number);
        if self.waves[wave].outstanding.is_empty() {
            self.wait(wave, number, now);
        }
    }

    /// Publishes to the agent those stores of the other waves that this one is ordered after.
    ///
    /// Atomics that return nothing are left out: only their own wave's wait is known to cover them.
    fn publish_others(&mut self, index: usize, now: Time) {
        let known = self.waves[index].known;
        if std::mem::replace(&mut self.waves[index].known_at_publish, known) != known {
            let covered =
                |write: &mut Rc<Write>| !write.is_rmw && write.published(Scope::Workgroup) <= known;
            let others = self
                .waves
                .iter_mut()
                .enumerate()
                .filter(|(other, _)| *other != index);
            for (
                _,
                WaveOrder {
                    outstanding, dirty, ..
                },
            ) in others
            {
                for write in outstanding
                    .extract_if(.., covered)
                    .chain(dirty.extract_if(.., covered))
                {
                    write.publish(Scope::Agent, now);
                    self.released = now;
                }
            }
        }
        // This release also stands for the writes that another wave happened to publish first.
        let released = &mut self.waves[index].released;
        *released = self.released.max(*released);
    }
}
