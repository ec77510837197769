//! Decides whether an access *can* go wrong, whatever values it met under this schedule.
//!
//! A write is *published* when its wave's instructions guarantee that it has left the wave: at the
//! wait, or the write-back, that covers it. A wave *knows* a time if it has read something, or
//! passed a barrier, that descends from a publication at that time. A read is safe if the write
//! before it was published by a time that the reader knew when it last invalidated its caches.
//!
//! This is happens-before with one number in place of a vector clock. A real chain of releases and
//! acquires always carries a late enough time, so correct code raises nothing; unrelated
//! synchronisation can hide a race, but only under some schedules. Placement plays no part: two
//! workgroups count as being as far apart as the chip allows.

mod order;
mod readers;
mod shadow;

use std::cell::Cell;
use std::rc::Rc;

pub(crate) use order::Order;
pub(crate) use readers::Readers;
pub(crate) use shadow::Shadow;

use crate::caches::Level;
use crate::target::Scope;

/// Counts the events of a run, in the order in which the simulator performs them.
pub(crate) type Time = u64;
const NEVER: Time = Time::MAX;

/// One execution of an instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    pub(crate) dispatch: u32,
    /// The workgroup's index in its grid, with x varying fastest.
    pub(crate) workgroup: u32,
    pub(crate) wave: u32,
    pub(crate) pc: u64,
    pub(crate) lanes: u64,
}

impl Origin {
    /// The narrowest scope that holds both waves.
    fn apart(&self, other: &Self) -> Scope {
        if (self.dispatch, self.workgroup) != (other.dispatch, other.workgroup) {
            Scope::Agent
        } else if self.wave != other.wave {
            Scope::Workgroup
        } else {
            Scope::Wave
        }
    }
}

/// A store or an atomic.
pub(crate) struct Write {
    origin: Origin,
    /// The widest scope at which this instruction could be an atomic.
    scope: Scope,
    is_rmw: bool,
    /// Its number among its wave's counted operations.
    number: u64,
    to_workgroup: Cell<Time>,
    to_agent: Cell<Time>,
}

impl Write {
    pub(crate) fn new(origin: Origin, scope: Scope, is_rmw: bool, number: u64) -> Rc<Self> {
        Rc::new(Self {
            origin,
            scope,
            is_rmw,
            number,
            to_workgroup: Cell::new(NEVER),
            to_agent: Cell::new(NEVER),
        })
    }

    fn published(&self, to: Scope) -> Time {
        match to {
            Scope::Wave => 0,
            Scope::Workgroup => self.to_workgroup.get(),
            Scope::Agent => self.to_agent.get(),
        }
    }

    fn publish(&self, to: Scope, now: Time) {
        self.to_workgroup.update(|time| time.min(now));
        if to == Scope::Agent {
            self.to_agent.update(|time| time.min(now));
        }
    }

    /// Notes that an atomic has read this write. Whoever has learned as much as that reader may
    /// then use the word plainly, as when the last wave to arrive resets a counter.
    fn observed(&self, apart: Scope, cell: &shadow::Cell) {
        if Scope::Wave < apart && apart <= self.scope {
            self.publish(apart, cell.knowledge);
        }
    }

    /// Whether it wrote these bytes of its cell. An atomic on a byte is compiled to an atomic on
    /// the whole word, which puts the other bytes back as they were.
    fn touched(&self, cell: &shadow::Cell, part: &shadow::Part) -> bool {
        !self.is_rmw || cell.old[part.in_cell.clone()] != cell.new[part.in_cell.clone()]
    }
}

/// A load.
pub(crate) struct Read {
    pub(crate) origin: Origin,
    pub(crate) level: Level,
    /// The scope that its bits give it.
    pub(crate) scope: Scope,
    /// Whether a workgroup-scope atomic load would look the same.
    pub(crate) may_be_atomic: bool,
}

impl Read {
    /// The widest scope at which it could be an atomic.
    fn widest_scope(&self) -> Scope {
        if self.may_be_atomic {
            self.scope.max(Scope::Workgroup)
        } else {
            self.scope
        }
    }
}

/// A load that may have been plain.
#[derive(Clone, Copy)]
pub(crate) struct PlainRead {
    /// The address of its first lane.
    address: u64,
    pc: u64,
    pub(crate) lanes: u64,
    /// The widest scope at which it could be an atomic.
    pub(crate) scope: Scope,
}

/// A wave's last few plain reads since it last synchronised.
#[derive(Default)]
pub(crate) struct PlainReads([Option<PlainRead>; 4]);

impl PlainReads {
    pub(crate) fn note(&mut self, address: u64, read: &Read) {
        if read.scope > Scope::Wave {
            return self.forget();
        }
        let scope = read.widest_scope();
        self.0.rotate_right(1);
        self.0[0] = Some(PlainRead {
            address,
            pc: read.origin.pc,
            lanes: read.origin.lanes,
            scope,
        });
    }

    pub(crate) fn take(&mut self, address: u64) -> Option<PlainRead> {
        let same = |read: &mut PlainRead| read.address == address;
        self.0.iter_mut().find_map(|read| read.take_if(same))
    }

    pub(crate) fn forget(&mut self) {
        *self = Self::default();
    }
}

/// Which step of a release and an acquire is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gap {
    /// The write has not been published.
    Release,
    /// It has, but nothing orders the other access after that.
    Order,
    /// It is ordered, but a cache on the way may still hold the old value.
    Acquire,
    /// It is read through the scalar cache, which no acquire invalidates.
    ScalarCache,
    /// It is another lane's part of the same instruction.
    SameInstruction,
    /// The read came first, but only by chance.
    WriteCameLater,
}

/// An earlier write with which an access is not synchronised.
#[derive(Clone, Copy)]
pub(crate) struct Conflict {
    pub(crate) write: Origin,
    pub(crate) gap: Gap,
    /// Whether it is a race only if the load is not an atomic, which its encoding leaves open.
    pub(crate) doubtful: bool,
}

impl Conflict {
    fn new(write: &Write, apart: Scope, known: Time) -> Self {
        let gap = match write.published(apart) {
            NEVER => Gap::Release,
            time if time > known => Gap::Order,
            _ => Gap::Acquire,
        };
        Self {
            write: write.origin,
            gap,
            doubtful: false,
        }
    }
}

impl Shadow {
    /// Checks one lane's read, and raises `learned` to what the lane learns. On a conflict, `bytes`
    /// become what the lane would have read had it missed the write.
    pub(crate) fn check_read(
        &mut self,
        order: &Order,
        read: &Read,
        address: u64,
        bytes: &mut [u8],
        learned: &mut Time,
    ) -> Option<Conflict> {
        let wave = read.origin.wave as usize;
        let mut conflict = None;
        self.read(address, bytes.len(), |cell, part| {
            *learned = cell.knowledge.max(*learned);
            let Some(write) = &cell.write else { return };
            let apart = read.origin.apart(&write.origin);
            let both_atomic = read.scope.min(write.scope) >= apart;
            if both_atomic {
                return write.observed(apart, cell);
            }
            if write.published(apart) <= order.sees(wave, read.level, apart)
                || !write.touched(cell, &part)
            {
                return;
            }
            let doubtful = read.may_be_atomic && apart == Scope::Workgroup && write.scope >= apart;
            if doubtful && write.is_rmw {
                return write.observed(apart, cell);
            }
            bytes[part.in_access].copy_from_slice(&cell.old[part.in_cell]);
            let mut found = Conflict {
                doubtful,
                ..Conflict::new(write, apart, order.known(wave))
            };
            if read.level == Level::Scalar {
                found.gap = Gap::ScalarCache;
            }
            conflict = Some(found);
            if doubtful && write.origin.lanes.is_power_of_two() {
                write.observed(apart, cell);
            }
        });
        conflict
    }

    /// Notes that one lane reads with an atomic, and returns what it learns.
    pub(crate) fn observe(&mut self, reader: &Origin, address: u64, len: usize) -> Time {
        let mut learned = 0;
        self.read(address, len, |cell, _| {
            learned = cell.knowledge.max(learned);
            if let Some(write) = &cell.write {
                write.observed(reader.apart(&write.origin), cell);
            }
        });
        learned
    }

    /// Replaces `bytes` with those of the last write that was issued, where there is one.
    pub(crate) fn latest(&mut self, address: u64, bytes: &mut [u8]) {
        self.read(address, bytes.len(), |cell, part| {
            if cell.write.is_some() {
                bytes[part.in_access].copy_from_slice(&cell.new[part.in_cell]);
            }
        });
    }

    /// Records one lane's write of `new` over `old`, and checks it against the write before.
    ///
    /// Two writes of one value lose nothing, unless the second follows a plain read of the same
    /// place, as when two waves add 1 to one counter. `read_scope` is the scope of such a read.
    pub(crate) fn check_write(
        &mut self,
        order: &Order,
        write: &Rc<Write>,
        address: u64,
        [old, new]: [&[u8]; 2],
        read_scope: Option<Scope>,
    ) -> Option<Conflict> {
        let wave = write.origin.wave as usize;
        let (known, teaches) = (order.known(wave), order.teaches(wave));
        let mut conflict = None;
        self.write(address, new.len(), |cell, part| {
            cell.knowledge = cell.knowledge.max(teaches);
            let (old, new) = (&old[part.in_access.clone()], &new[part.in_access.clone()]);
            if write.is_rmw && old == new {
                return;
            }
            if let Some(earlier) = &cell.write {
                let apart = write.origin.apart(&earlier.origin);
                let loses = read_scope.is_some_and(|scope| scope < apart)
                    || (write.scope.min(earlier.scope) < apart && old != new);
                if loses && earlier.published(apart) > known && earlier.touched(cell, &part) {
                    conflict = Some(Conflict::new(earlier, apart, known));
                }
            }
            cell.write = Some(Rc::clone(write));
            cell.old[part.in_cell.clone()].copy_from_slice(old);
            cell.new[part.in_cell].copy_from_slice(new);
        });
        conflict
    }
}
