//! Happens-before: what each wave is ordered after, and which of its accesses have completed.
//!
//! A vector clock has two components for each wave. The first is the usual one: the latest time of
//! that wave which happens before here. The second says up to which time that wave's accesses have
//! been *flushed*: made complete for the whole GPU by a write-back, or by a release of another wave
//! on its CU.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use super::clock::{Clock, Time};
use crate::caches::Level;
use crate::event::{Access, Atomicity, Origin, Outcome, Shared, Ticket};
use crate::isa::{Counter, Counters, Usage};
use crate::target::{Middle, Scope};

const NEVER: Time = Time::MAX;

/// Numbers the waves of a run. A workgroup goes by the number of its first wave.
pub(super) type Serial = u32;

fn time_of(wave: Serial) -> u64 {
    2 * u64::from(wave)
}

fn flush_of(wave: Serial) -> u64 {
    time_of(wave) + 1
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Load,
    Store,
    /// An update that adds to a count or the like, or whose result is not wanted.
    Count,
    /// An update that could be taking a lock, or polling.
    Exchange,
}

/// One memory instruction of one wave. The shadow memory points to it from each word.
pub(super) struct Record {
    pub(super) origin: Origin,
    pub(super) kind: Kind,
    pub(super) atomicity: Atomicity,
    pub(super) usage: Option<Rc<Usage>>,
    pub(super) wave: Serial,
    workgroup: Serial,
    /// Its epoch, with `wave`.
    issued: Time,
    /// When it was known to be complete for its workgroup, and for all others.
    done_for_workgroup: Cell<Time>,
    done_for_agent: Cell<Time>,
    /// From when a flush covers it.
    flushable: Cell<Time>,
    lingers: bool,
    /// What its wave knew, if it is a write that may be atomic.
    release: Option<Rc<Knowledge>>,
}

impl Record {
    /// The narrowest scope that holds this access and `other`. `Wave` if one wave made both.
    pub(super) fn apart(&self, other: &Self) -> Scope {
        match (self.wave == other.wave, self.workgroup == other.workgroup) {
            (true, _) => Scope::Wave,
            (_, true) => Scope::Workgroup,
            _ => Scope::Agent,
        }
    }

    /// Whether it is complete by the time `clock`, for a wave that is `apart` from its own.
    fn precedes(&self, clock: &Clock, apart: Scope) -> bool {
        let time = clock.get(time_of(self.wave));
        match apart {
            Scope::Wave => true,
            Scope::Workgroup => self.done_for_workgroup.get() <= time,
            Scope::Agent => {
                self.done_for_agent.get() <= time
                    || self.flushable.get() <= clock.get(flush_of(self.wave))
            }
        }
    }

    /// Notes that an atomic has read this write, which has therefore landed. The reader may go on
    /// to use the word plainly, as when the last wave to arrive resets a counter.
    ///
    /// Says whether it releases anything.
    pub(super) fn observe(&self) -> bool {
        if self.release.is_some() {
            lower(&self.done_for_workgroup, self.issued);
            lower(&self.flushable, self.issued);
            if self.atomicity.scope == Some(Scope::Agent) {
                lower(&self.done_for_agent, self.issued);
            }
        }
        self.release.is_some()
    }
}

fn lower(time: &Cell<Time>, to: Time) {
    time.set(time.get().min(to));
}

/// What a release passes to an acquire.
#[derive(Clone, Default)]
pub(super) struct Knowledge {
    ordered: Clock,
    /// The workgroup whose caches the next two describe. They mean nothing to any other.
    workgroup: Serial,
    /// The middle-level cache, and the first level, hold nothing older than these times.
    middle_is_fresh: Clock,
    first_is_fresh: Clock,
    /// Whether all waves of the workgroup have the same first level.
    one_cu: bool,
}

impl Knowledge {
    fn join(&mut self, other: &Self) {
        self.ordered.join(&other.ordered);
        if self.workgroup == other.workgroup {
            self.middle_is_fresh.join(&other.middle_is_fresh);
            if self.one_cu {
                self.first_is_fresh.join(&other.first_is_fresh);
            }
        }
    }

    /// Whether this includes everything that `write` releases.
    fn includes(&self, write: &Record) -> bool {
        self.ordered.get(time_of(write.wave)) >= write.issued
    }

    fn acquire(&mut self, write: &Record) {
        if let Some(release) = write.release.as_ref().filter(|_| !self.includes(write)) {
            self.join(release);
            self.ordered.raise(time_of(write.wave), write.issued);
        }
    }

    /// Adds a release to those of one word. Of the caches, the latest workgroup's are kept.
    pub(super) fn accumulate(&mut self, write: &Record) {
        if let Some(release) = &write.release {
            if release.workgroup != self.workgroup {
                (self.middle_is_fresh, self.first_is_fresh) = Default::default();
            }
            (self.workgroup, self.one_cu) = (release.workgroup, release.one_cu);
            self.acquire(write);
        }
    }
}

/// Why an earlier access does not happen before a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Gap {
    /// The two waves have not synchronised since.
    Order,
    /// They have, but the earlier access had not completed.
    Release,
    /// It had, but a cache on the reader's path may hold the old value.
    Acquire,
    /// It had, but the read goes through the scalar cache, which no acquire invalidates.
    ScalarCache,
}

/// An operation that no wait has covered yet.
enum Outstanding {
    Access(Rc<Record>),
    /// A write-back that was issued at this time.
    WriteBack(Time),
    /// An invalidation of the middle level, which other CUs can then rely on.
    Invalidate(Clock),
}

struct Wave {
    now: Time,
    knows: Rc<Knowledge>,
    /// What it knew when it last invalidated each cache. For writes of its own workgroup, only
    /// the first level can be stale.
    first_invalidated: Clock,
    middle_invalidated: Clock,
    scalar_is_fresh: Clock,
    outstanding: Vec<(Ticket, Outstanding)>,
    done: Counters,
    /// What its atomic reads have seen. It is joined into `knows` only when that is needed, as a
    /// poll is usually followed by another that sees the same and more.
    acquiring: Vec<(Ticket, Release)>,
    /// The signature of its last access, if that was an atomic read, and nothing came after it.
    polling: Option<u64>,
    /// Whether it has acquired anything since it last flushed its siblings' accesses.
    has_news: bool,
}

/// The order among one workgroup's waves.
pub(super) struct Order {
    serials: Range<Serial>,
    waves: Vec<Wave>,
    middle: Middle,
    one_cu: bool,
    /// The releases of the waves that have arrived at the barrier, and the same when it last opened.
    arrived: Knowledge,
    opened: Knowledge,
}

impl Order {
    pub(super) fn new(serials: Range<Serial>, middle: Middle, one_cu: bool) -> Self {
        let nothing = Knowledge {
            workgroup: serials.start,
            one_cu,
            ..Knowledge::default()
        };
        let knows = Rc::new(nothing.clone());
        let wave = |_| Wave {
            now: 1,
            knows: Rc::clone(&knows),
            first_invalidated: Clock::default(),
            middle_invalidated: Clock::default(),
            scalar_is_fresh: Clock::default(),
            outstanding: Vec::new(),
            done: Counters::default(),
            acquiring: Vec::new(),
            polling: None,
            has_news: false,
        };
        Self {
            waves: serials.clone().map(wave).collect(),
            serials,
            middle,
            one_cu,
            arrived: nothing.clone(),
            opened: nothing,
        }
    }

    pub(super) fn issue(
        &mut self,
        access: &Access,
        kind: Kind,
        returns: bool,
        usage: Option<&Rc<Usage>>,
    ) -> Rc<Record> {
        let (index, is_global) = (access.origin.wave as usize, access.memory != Shared::Lds);
        let writes = access.touches.iter().any(|it| it.outcome != Outcome::Read);
        let releases = writes && access.atomicity.scope.is_some();
        let poll = (returns && access.atomicity.is_atomic()).then_some(access.signature);
        let wave = &mut self.waves[index];
        if poll.is_some() && wave.polling == poll {
            let done = wave.done;
            wave.acquiring.retain(|(ticket, _)| !ticket.is_done(&done));
        } else {
            wave.settle();
            // What an earlier read is still to acquire must not be mistaken for this poll's.
            wave.polling = poll.filter(|_| wave.acquiring.is_empty());
        }
        if releases && is_global && self.one_cu && self.middle != Middle::L2 {
            // This write queues up behind what the other waves of the CU have issued.
            self.flush_siblings(index);
        }
        let wave = &mut self.waves[index];
        let now = wave.now;
        // A CU performs its global accesses in order. No release waits for a scalar load on
        // gfx12, so compilers take one to be complete at once.
        let is_scalar = access.ticket.counter == Counter::Scalar;
        let in_order = (is_global && self.one_cu) || is_scalar;
        // Only its own wave's wait is known to cover an update that returns nothing.
        let can_be_flushed = returns || kind == Kind::Store;
        let time_if = |done| Cell::new(if done { now } else { NEVER });
        let record = Rc::new(Record {
            origin: access.origin,
            kind,
            atomicity: access.atomicity,
            usage: usage.cloned(),
            wave: self.serials.start + access.origin.wave,
            workgroup: self.serials.start,
            issued: now,
            done_for_workgroup: time_if(in_order),
            done_for_agent: time_if(is_scalar),
            flushable: time_if(in_order && can_be_flushed),
            lingers: access.lingers,
            release: releases.then(|| Rc::clone(&wave.knows)),
        });
        if releases {
            wave.tick();
        }
        if !is_scalar {
            let outstanding = Outstanding::Access(Rc::clone(&record));
            wave.outstanding.push((access.ticket, outstanding));
        }
        record
    }

    /// `None` if `earlier` happens before `later`, which has just been issued. `level` is the
    /// cache that answers, if `later` reads what `earlier` wrote.
    pub(super) fn gap(&self, earlier: &Record, later: &Record, level: Level) -> Option<Gap> {
        let (wave, apart) = (
            &self.waves[later.origin.wave as usize],
            later.apart(earlier),
        );
        if apart == Scope::Wave {
            return None;
        }
        if !earlier.precedes(&wave.knows.ordered, apart) {
            let synchronised = wave.knows.includes(earlier);
            return Some(if synchronised {
                Gap::Release
            } else {
                Gap::Order
            });
        }
        let is_fresh = |clock| earlier.precedes(clock, apart);
        let fresh = match (level, apart) {
            (Level::Scalar, _) => {
                return (!is_fresh(&wave.scalar_is_fresh)).then_some(Gap::ScalarCache);
            }
            (Level::First, Scope::Agent) => is_fresh(&wave.knows.first_is_fresh),
            (Level::First, _) => self.one_cu || is_fresh(&wave.first_invalidated),
            (Level::Middle, Scope::Agent) if self.middle != Middle::None => {
                is_fresh(&wave.knows.middle_is_fresh) || is_fresh(&wave.middle_invalidated)
            }
            _ => true,
        };
        (!fresh).then_some(Gap::Acquire)
    }

    /// Whether this atomic read is the same as the last thing that its wave did.
    pub(super) fn repeats(&self, access: &Access) -> bool {
        self.waves[access.origin.wave as usize].polling == Some(access.signature)
    }

    /// The wave acquires `releases` once the read with this ticket completes.
    pub(super) fn acquire(&mut self, wave: usize, ticket: Ticket, releases: &mut Vec<Release>) {
        let wave = &mut self.waves[wave];
        let releases = releases.drain(..).map(|release| (ticket, release));
        wave.acquiring.extend(releases);
    }

    pub(super) fn wait(&mut self, index: usize, done: &Counters) {
        let (wave, mut written_back) = (&mut self.waves[index], None);
        wave.done = *done;
        let completed = |(ticket, _): &mut (Ticket, _)| ticket.is_done(done);
        for (_, operation) in wave.outstanding.extract_if(.., completed) {
            match operation {
                Outstanding::Access(record) => {
                    lower(&record.done_for_workgroup, wave.now);
                    lower(&record.flushable, wave.now);
                    if !record.lingers {
                        lower(&record.done_for_agent, wave.now);
                    }
                }
                Outstanding::WriteBack(issued) => written_back = Some(issued),
                Outstanding::Invalidate(clock) => {
                    Rc::make_mut(&mut wave.knows).middle_is_fresh.join(&clock);
                }
            }
        }
        if let Some(issued) = written_back {
            wave.settle();
            let own = flush_of(self.serials.start + index as Serial);
            Rc::make_mut(&mut wave.knows).ordered.raise(own, issued);
            self.flush_siblings(index);
        }
    }

    /// A write-back goes behind the wave's own accesses, whether or not they have completed.
    pub(super) fn write_back(&mut self, wave: usize, ticket: Ticket) {
        let wave = &mut self.waves[wave];
        wave.settle();
        for (_, operation) in &wave.outstanding {
            if let Outstanding::Access(record) = operation {
                lower(&record.flushable, wave.now);
            }
        }
        let write_back = Outstanding::WriteBack(wave.now);
        wave.outstanding.push((ticket, write_back));
        wave.tick();
    }

    /// An invalidation covers only what the wave has acquired already: a read that is still
    /// outstanding may complete after it.
    pub(super) fn invalidate(&mut self, wave: usize, level: Level, ticket: Option<Ticket>) {
        let wave = &mut self.waves[wave];
        wave.settle();
        let ordered = wave.knows.ordered.clone();
        // A cache fills again from the level behind it, which may be stale itself.
        let refill = |wave: &Wave| match self.middle {
            Middle::None => wave.knows.ordered.clone(),
            _ => {
                let mut clock = wave.middle_invalidated.clone();
                clock.join(&wave.knows.middle_is_fresh);
                clock
            }
        };
        match (level, ticket) {
            (Level::Scalar, _) => wave.scalar_is_fresh = refill(wave),
            (Level::First, _) => {
                Rc::make_mut(&mut wave.knows).first_is_fresh = refill(wave);
                wave.first_invalidated = ordered;
            }
            (Level::Middle, Some(ticket)) => {
                wave.middle_invalidated = ordered.clone();
                let invalidate = Outstanding::Invalidate(ordered);
                wave.outstanding.push((ticket, invalidate));
            }
            (Level::Middle, None) => Rc::make_mut(&mut wave.knows).middle_is_fresh = ordered,
            (Level::Memory, _) => {}
        }
    }

    pub(super) fn arrive(&mut self, index: usize) {
        let wave = &mut self.waves[index];
        wave.settle();
        self.arrived.join(&wave.knows);
        let own = time_of(self.serials.start + index as Serial);
        self.arrived.ordered.raise(own, wave.now);
        wave.tick();
    }

    pub(super) fn open(&mut self) {
        self.opened = self.arrived.clone();
    }

    pub(super) fn pass(&mut self, wave: usize) {
        let wave = &mut self.waves[wave];
        Rc::make_mut(&mut wave.knows).join(&self.opened);
        wave.has_news = true;
    }

    /// A wave waits for all its operations before it ends, and then leaves the barrier.
    pub(super) fn end(&mut self, wave: usize) {
        if self.waves.len() > 1 {
            self.wait(wave, &Counters::MAX);
            self.arrive(wave);
        }
    }

    /// Flushes the accesses of the other waves, as far as this one is ordered after them.
    fn flush_siblings(&mut self, index: usize) {
        let (wave, own) = (&mut self.waves[index], self.serials.start + index as Serial);
        if std::mem::take(&mut wave.has_news) {
            for sibling in self.serials.clone().filter(|&sibling| sibling != own) {
                let ordered = &mut Rc::make_mut(&mut wave.knows).ordered;
                ordered.raise(flush_of(sibling), ordered.get(time_of(sibling)));
            }
        }
    }
}

impl Wave {
    /// Acquires what the reads that have completed have seen.
    #[inline]
    fn settle(&mut self) {
        self.polling = None;
        let completed = |(ticket, _): &mut (Ticket, _)| ticket.is_done(&self.done);
        for (_, release) in self.acquiring.extract_if(.., completed) {
            match release {
                Release::Of(write) if self.knows.includes(&write) => continue,
                Release::Of(write) => Rc::make_mut(&mut self.knows).acquire(&write),
                Release::Joined(releases) => Rc::make_mut(&mut self.knows).join(&releases),
            }
            self.has_news = true;
        }
    }

    /// After four billion releases a wave's time stands still, which can only hide races.
    fn tick(&mut self) {
        self.now = (self.now + 1).min(NEVER - 1);
    }
}

/// What an atomic read finds in a word.
pub(super) enum Release {
    Of(Rc<Record>),
    Joined(Rc<Knowledge>),
}
