//! Finds waiters that take a lock to look at their condition, which keeps changing memory.
//!
//! Now and then a *probe* watches the run, until it sees progress: data that takes a value it has
//! not had, a wave that starts or ends, or one that reads the clock. A word that atomics update is
//! not data, as a ticket lock counts up for ever. So the state of a wave is compared without the
//! registers that depend on an atomic's result, and such a result is progress only when a new one
//! is compared with a limit. A loop that counts its rounds never repeats, so it gets much longer to
//! give up, and must be seen to branch on what it reads.

use std::collections::BTreeMap;

use super::poll::{Poll, Reads, Spin, read_of};
use crate::event::{Access, Barrier, Event, Moment, Outcome, Shared, Touch, WaveId};
use crate::hash::{AddressMap, mix};

/// Instructions between one probe and the next.
pub(super) const GRACE: u64 = 500_000;
/// The instructions for which a probe must see nothing new.
const PATIENCE: u64 = 3_000_000;
/// The same, if a wave's state does not repeat.
const PATIENCE_WITH_COUNTERS: u64 = 20_000_000;
/// A run that writes more words and values than this is making progress.
const MAX_VALUES: usize = 4096;
/// The same for what it compares. A waiter may look at its place in a queue of all resident waves.
const MAX_COMPARISONS: usize = 1 << 15;
/// The most states that are remembered of one wave.
const MAX_STATES: usize = 1024;
/// How often each wave must come back to an earlier state, or repeat a poll.
const RECURRENCES: u64 = 4;
const POLLS: u64 = 32;

pub(super) struct Probe {
    /// The instruction count when it last saw anything new.
    news: u64,
    /// The words that atomics have reached, and those that have changed.
    atomic_words: AddressMap<()>,
    changed_words: AddressMap<()>,
    /// The last value that was stored to each word.
    stored: AddressMap<u64>,
    /// A hash of each word of data with each value that it has taken.
    values: AddressMap<()>,
    comparisons: AddressMap<()>,
    waves: BTreeMap<WaveId, Rounds>,
}

/// What one wave has done during a probe.
#[derive(Default)]
struct Rounds {
    reads: Reads,
    /// Since it last read anything new: its repeated reads, and the lanes that were active.
    repeats: u64,
    active: u64,
    /// Whether it sleeps, or reads with an atomic.
    waits: bool,
    /// The first instruction with which it changed a word, and whether there is a second. A lock
    /// takes two, and a counter that hands out work only one.
    writer: Option<u64>,
    locks: bool,
    /// Whether it gets the old value of a word that it changes. If not, it takes no lock.
    takes: bool,
    states: AddressMap<()>,
    recurrences: u64,
    passed_barrier: u64,
}

impl Probe {
    pub(super) fn new(instructions: u64) -> Self {
        Self {
            news: instructions,
            atomic_words: AddressMap::default(),
            changed_words: AddressMap::default(),
            stored: AddressMap::default(),
            values: AddressMap::default(),
            comparisons: AddressMap::default(),
            waves: BTreeMap::new(),
        }
    }

    pub(super) fn has_seen_changes(&self) -> bool {
        !self.changed_words.is_empty()
    }

    /// Notes an event, and says whether it shows that the run is no livelock.
    pub(super) fn sees_progress(
        &mut self,
        id: WaveId,
        event: Event,
        now: &Moment,
        host_threads: bool,
    ) -> bool {
        let access = match event {
            Event::Load { access, .. }
            | Event::Store { access, .. }
            | Event::Update { access, .. } => access,
            Event::Clock => return true,
            Event::Compare(comparison) => {
                if self.comparisons.insert(comparison, ()).is_none() {
                    self.news = now.instructions;
                }
                return self.comparisons.len() > MAX_COMPARISONS;
            }
            Event::Sleep => {
                self.waves.entry(id).or_default().waits = true;
                return false;
            }
            Event::Barrier(Barrier::Pass) => {
                self.waves.entry(id).or_default().passed_barrier = now.instructions;
                return false;
            }
            _ => return false,
        };
        let is_store = matches!(event, Event::Store { .. });
        self.note_words(id, access, is_store, now.instructions);
        let wave = self.waves.entry(id).or_default();
        wave.active |= access.origin.lanes;
        if read_of(event).is_some() {
            wave.waits |= access.atomicity.is_atomic();
            if wave.reads.count(event, access) == 1 {
                (wave.repeats, wave.recurrences) = (0, 0);
            }
            wave.repeats += 1;
        } else if access.changes_memory() {
            wave.locks |= *wave.writer.get_or_insert(access.origin.pc) != access.origin.pc;
            wave.takes |= matches!(event, Event::Update { returns: true, .. });
            if wave.recurrences < RECURRENCES {
                if wave.states.len() == MAX_STATES {
                    wave.states.clear();
                }
                let state = now.flow.fingerprint_without_atomics(now.registers);
                wave.recurrences += u64::from(wave.states.insert(state, ()).is_some());
            }
        }
        let words = self.values.len() + self.atomic_words.len();
        words > MAX_VALUES || (host_threads && access.memory == Shared::Host)
    }

    fn note_words(&mut self, id: WaveId, access: &Access, is_store: bool, instructions: u64) {
        for &Touch {
            address,
            outcome,
            value,
            ..
        } in access.touches
        {
            let word = id.key_of(address);
            if access.atomicity.is_atomic() {
                self.atomic_words.insert(word, ());
            }
            if outcome == Outcome::Changed {
                // A store in flight may only put back what was there, as an unlock often does.
                if !is_store
                    || self
                        .stored
                        .insert(word, value)
                        .is_some_and(|old| old != value)
                {
                    self.changed_words.insert(word, ());
                }
                let is_data = !self.atomic_words.contains_key(&word);
                if is_data && self.values.insert(mix(mix(0, word), value), ()).is_none() {
                    self.news = instructions;
                }
            }
        }
    }

    /// Each of the live `waves` comes with whether it is at a barrier.
    pub(super) fn is_livelock(
        &self,
        mut waves: impl Iterator<Item = (WaveId, bool)>,
        instructions: u64,
    ) -> bool {
        let (mut any_writes, quiet) = (false, instructions - self.news);
        let is_stuck = |(id, at_barrier)| match self.waves.get(&id) {
            _ if at_barrier && !self.passes_barriers(id, instructions) => true,
            Some(wave) if wave.writer.is_some() => {
                any_writes = true;
                let polls = self.spin(id, instructions).unwrap_or_default().polls;
                let repeats = wave.recurrences >= RECURRENCES && !polls.is_empty();
                let persists = quiet > PATIENCE_WITH_COUNTERS
                    && wave.repeats >= POLLS
                    && polls.iter().any(Poll::steers);
                match wave.takes {
                    true => wave.locks && (repeats || persists),
                    false => repeats,
                }
            }
            Some(wave) if wave.waits => wave.repeats >= POLLS,
            // It follows a leader of its workgroup, from barrier to barrier.
            _ => self.passes_barriers(id, instructions),
        };
        quiet > PATIENCE && waves.all(is_stuck) && any_writes
    }

    /// The reads of a wave that never see anything new: its condition, and not its lock.
    pub(super) fn spin(&self, id: WaveId, instructions: u64) -> Option<Spin> {
        let wave = self.waves.get(&id)?;
        let is_lock =
            |&(address, _): &(u64, u64)| self.changed_words.contains_key(&id.key_of(address));
        let polls = wave
            .reads
            .polls(|poll| !poll.of_host && !poll.words.iter().any(is_lock));
        let goes_round = !polls.is_empty() || self.passes_barriers(id, instructions);
        goes_round.then_some(Spin {
            polls,
            lanes: wave.active,
        })
    }

    fn passes_barriers(&self, id: WaveId, instructions: u64) -> bool {
        let wave = self.waves.get(&id);
        wave.is_some_and(|wave| wave.passed_barrier > self.news.midpoint(instructions))
    }
}
