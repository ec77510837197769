//! Happens-before: what each wave is ordered after, and which of its accesses have completed.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use super::clock::{Clock, Time};
use super::jobs::Running;
use super::record::{
    Kind, Knowledge, NEVER, Record, Release, Serial, Stamp, flush_of, lower, time_of,
};
use crate::caches::Level;
use crate::event::{Access, Outcome, Shared, Ticket};
use crate::isa::{Counter, Counters, Usage};
use crate::target::{Middle, Scope};

/// Why an earlier access does not happen before a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Gap {
    /// The two waves have not synchronised since.
    Order,
    /// They have, but the earlier access had not completed.
    Release,
    /// It had, but a cache on the reader's path may hold the old value.
    Acquire,
    /// It had, but the reader invalidated its first cache while the middle one was still stale.
    InvalidationOrder,
    /// It had, but the read goes through the scalar cache, which no acquire invalidates.
    ScalarCache,
}

/// An operation that no wait has covered yet.
enum Outstanding {
    Access(Rc<Record>),
    /// A write-back that was issued at this time.
    WriteBack(Time),
    SystemWriteBack,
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
    /// Whether it last synchronised with a compare-and-swap that succeeded.
    is_locked: bool,
}

/// The order among one workgroup's waves.
pub(super) struct Order {
    serials: Range<Serial>,
    waves: Vec<Wave>,
    job: Stamp,
    /// What happens before the launch, which begins with all caches empty.
    before: Clock,
    middle: Middle,
    one_cu: bool,
    /// The releases of the waves that have arrived at the barrier, and the same when it last opened.
    arrived: Knowledge,
    opened: Knowledge,
}

impl Order {
    pub(super) fn new(serials: Range<Serial>, launch: &Running, one_cu: bool) -> Self {
        let at_start = Knowledge {
            ordered: launch.before.clone(),
            gpu: launch.stamp.gpu,
            workgroup: serials.start,
            one_cu,
            ..Knowledge::default()
        };
        let knows = Rc::new(at_start.clone());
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
            is_locked: false,
        };
        Self {
            waves: serials.clone().map(wave).collect(),
            serials,
            job: launch.stamp,
            before: launch.before.clone(),
            middle: launch.middle,
            one_cu,
            arrived: at_start.clone(),
            opened: at_start,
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
            job: self.job,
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
        if apart == Scope::Wave || self.began_after(earlier) {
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
        if apart == Scope::System {
            if !earlier.has_left_its_gpu(&wave.knows) {
                return Some(Gap::Release);
            }
            let may_be_cached = self.job.system_fences && level != Level::Memory;
            if may_be_cached && !is_fresh(&wave.knows.system_is_fresh) {
                return Some(Gap::Acquire);
            }
        }
        let middle_is_fresh =
            || is_fresh(&wave.knows.middle_is_fresh) || is_fresh(&wave.middle_invalidated);
        let fresh = match (level, apart.min(Scope::Agent)) {
            (Level::Scalar, _) => {
                return (!is_fresh(&wave.scalar_is_fresh)).then_some(Gap::ScalarCache);
            }
            (Level::First, Scope::Agent) if is_fresh(&wave.knows.first_is_fresh) => true,
            (Level::First, Scope::Agent) => {
                let has_both = is_fresh(&wave.first_invalidated) && middle_is_fresh();
                return Some(if has_both {
                    Gap::InvalidationOrder
                } else {
                    Gap::Acquire
                });
            }
            (Level::First, _) => self.one_cu || is_fresh(&wave.first_invalidated),
            (Level::Middle, Scope::Agent) if self.middle != Middle::None => middle_is_fresh(),
            _ => true,
        };
        (!fresh).then_some(Gap::Acquire)
    }

    /// Whether the whole launch happens after this access.
    #[inline]
    pub(super) fn began_after(&self, earlier: &Record) -> bool {
        let job = earlier.job;
        match job.stream == self.job.stream {
            true => job.time < self.job.time,
            false => earlier.precedes(&self.before, Scope::Agent),
        }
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
        let mut for_system = false;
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
                Outstanding::SystemWriteBack => for_system = true,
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
        if for_system {
            self.complete_system_write_back(index);
        }
    }

    pub(super) fn system_write_back(&mut self, wave: usize, ticket: Ticket) {
        self.waves[wave]
            .outstanding
            .push((ticket, Outstanding::SystemWriteBack));
    }

    /// It covers all that the wave knows to be complete for its GPU, whichever wave wrote it.
    fn complete_system_write_back(&mut self, index: usize) {
        self.waves[index].settle();
        if self.one_cu {
            self.flush_siblings(index);
        }
        let wave = &mut self.waves[index];
        let knows = Rc::make_mut(&mut wave.knows);
        knows.written_back.join(&knows.ordered);
        let own = time_of(self.serials.start + index as Serial);
        knows.written_back.raise(own, wave.now);
        wave.tick();
    }

    pub(super) fn system_invalidate(&mut self, wave: usize) {
        let wave = &mut self.waves[wave];
        wave.settle();
        let knows = Rc::make_mut(&mut wave.knows);
        knows.system_is_fresh = knows.ordered.clone();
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
        (wave.has_news, wave.is_locked) = (true, false);
    }

    pub(super) fn set_locked(&mut self, wave: usize, is_locked: bool) {
        self.waves[wave].is_locked = is_locked;
    }

    pub(super) fn is_locked(&self, wave: usize) -> bool {
        self.waves[wave].is_locked
    }

    /// A wave waits for all its operations before it ends, and then leaves the barrier.
    pub(super) fn end(&mut self, wave: usize) {
        if self.waves.len() > 1 {
            self.wait(wave, &Counters::MAX);
            self.arrive(wave);
        }
    }

    /// All that happens before the end of a wave.
    pub(super) fn known_at_end(&mut self, wave: usize) -> &Clock {
        let wave = &mut self.waves[wave];
        wave.settle();
        &wave.knows.ordered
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
