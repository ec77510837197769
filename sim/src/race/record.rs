//! What is remembered of an access, and what a release passes on.
//!
//! A vector clock has two components for each wave. The first is the usual one: the latest time of
//! that wave which happens before here. The second says up to which time that wave's accesses have
//! been *flushed*: made complete for the whole GPU by a write-back, or by a release of another wave
//! on its CU. A stream has a component too, as if it were a wave: how many of its jobs have ended.

use std::cell::Cell;
use std::rc::Rc;

use super::clock::{Clock, Time};
use crate::event::{Atomicity, Origin};
use crate::isa::Usage;
use crate::target::Scope;

pub(super) const NEVER: Time = Time::MAX;

/// Numbers the waves of a run. A workgroup goes by the number of its first wave.
pub(super) type Serial = u32;

pub(super) fn time_of(wave: Serial) -> u64 {
    2 * u64::from(wave)
}

pub(super) fn flush_of(wave: Serial) -> u64 {
    time_of(wave) + 1
}

/// A launch's or a transfer's place in its stream.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub(super) stream: Serial,
    pub(super) time: Time,
    pub(super) gpu: u32,
    /// Whether other GPUs see its writes only after a write-back of system scope, and it theirs
    /// only after such an invalidation.
    pub(super) system_fences: bool,
}

impl Stamp {
    /// Whether the whole job has ended by the time `clock`.
    pub(super) fn precedes(self, clock: &Clock) -> bool {
        clock.get(time_of(self.stream)) >= self.time
    }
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
    pub(super) job: Stamp,
    pub(super) wave: Serial,
    pub(super) workgroup: Serial,
    /// Its epoch, with `wave`.
    pub(super) issued: Time,
    /// When it was known to be complete for its workgroup, and for all others.
    pub(super) done_for_workgroup: Cell<Time>,
    pub(super) done_for_agent: Cell<Time>,
    /// From when a flush covers it.
    pub(super) flushable: Cell<Time>,
    pub(super) lingers: bool,
    /// What its wave knew, if it is a write that may be atomic.
    pub(super) release: Option<Rc<Knowledge>>,
}

impl Record {
    /// The narrowest scope that holds this access and `other`. `Wave` if one wave made both.
    pub(super) fn apart(&self, other: &Self) -> Scope {
        match (self.wave == other.wave, self.workgroup == other.workgroup) {
            (true, _) => Scope::Wave,
            (_, true) => Scope::Workgroup,
            _ if self.job.gpu == other.job.gpu => Scope::Agent,
            _ => Scope::System,
        }
    }

    /// Whether it is complete by the time `clock`, for a wave that is `apart` from its own.
    pub(super) fn precedes(&self, clock: &Clock, apart: Scope) -> bool {
        let time = clock.get(time_of(self.wave));
        match apart {
            Scope::Wave => true,
            Scope::Workgroup => self.done_for_workgroup.get() <= time,
            Scope::Agent | Scope::System => {
                self.done_for_agent.get() <= time
                    || self.flushable.get() <= clock.get(flush_of(self.wave))
                    || self.job.precedes(clock)
            }
        }
    }

    /// Whether a wave of another GPU can see it, given that it is complete for its own.
    pub(super) fn has_left_its_gpu(&self, knows: &Knowledge) -> bool {
        let atomicity = self.atomicity;
        !self.job.system_fences
            || self.kind == Kind::Load
            || (atomicity.is_atomic() && atomicity.scope == Some(Scope::System))
            || self.job.precedes(&knows.ordered)
            || self.precedes(&knows.written_back, Scope::Agent)
    }

    /// Notes that an atomic has read this write, which has therefore landed. The reader may go on
    /// to use the word plainly, as when the last wave to arrive resets a counter.
    ///
    /// Says whether it releases anything.
    pub(super) fn observe(&self) -> bool {
        if self.release.is_some() {
            lower(&self.done_for_workgroup, self.issued);
            lower(&self.flushable, self.issued);
            if self.atomicity.scope >= Some(Scope::Agent) {
                lower(&self.done_for_agent, self.issued);
            }
        }
        self.release.is_some()
    }
}

pub(super) fn lower(time: &Cell<Time>, to: Time) {
    time.set(time.get().min(to));
}

/// What a release passes to an acquire.
#[derive(Clone, Default)]
pub(super) struct Knowledge {
    pub(super) ordered: Clock,
    /// The part of that which write-backs of system scope have covered.
    pub(super) written_back: Clock,
    /// What was known at an invalidation of system scope on this GPU. It means nothing to any other.
    pub(super) system_is_fresh: Clock,
    pub(super) gpu: u32,
    /// The workgroup whose caches the next two describe. They mean nothing to any other.
    pub(super) workgroup: Serial,
    /// The middle-level cache, and the first level, hold nothing older than these times.
    pub(super) middle_is_fresh: Clock,
    pub(super) first_is_fresh: Clock,
    /// Whether all waves of the workgroup have the same first level.
    pub(super) one_cu: bool,
}

impl Knowledge {
    pub(super) fn join(&mut self, other: &Self) {
        self.ordered.join(&other.ordered);
        self.written_back.join(&other.written_back);
        if self.gpu == other.gpu {
            self.system_is_fresh.join(&other.system_is_fresh);
        }
        if self.workgroup == other.workgroup {
            self.middle_is_fresh.join(&other.middle_is_fresh);
            if self.one_cu {
                self.first_is_fresh.join(&other.first_is_fresh);
            }
        }
    }

    /// Whether this includes everything that `write` releases.
    pub(super) fn includes(&self, write: &Record) -> bool {
        self.ordered.get(time_of(write.wave)) >= write.issued || write.job.precedes(&self.ordered)
    }

    pub(super) fn acquire(&mut self, write: &Record) {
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
            if std::mem::replace(&mut self.gpu, release.gpu) != release.gpu {
                self.system_is_fresh = Clock::default();
            }
            (self.workgroup, self.one_cu) = (release.workgroup, release.one_cu);
            self.acquire(write);
        }
    }
}

/// What an atomic read finds in a word.
pub(super) enum Release {
    Of(Rc<Record>),
    Joined(Rc<Knowledge>),
}
