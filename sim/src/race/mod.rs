//! Finds data races in the machine's [events](Event), whatever values the run met.
//!
//! It is a happens-before detector with vector clocks and epochs, after Flanagan and Freund's
//! "FastTrack: Efficient and Precise Dynamic Race Detection". Two accesses *conflict* if they
//! overlap, one writes, and they are not both atomic at a scope that holds both waves. They *race*
//! if neither happens before the other.
//!
//! Machine code has no fences, only the instructions that they became. So an access happens before
//! one of another wave if these come between them, in order:
//!
//! 1. it completes: at a wait, or at the wait for a write-back (`order`);
//! 2. its wave releases, with a barrier or an atomic write, and the other wave acquires that, with
//!    the barrier or an atomic read that has completed; or a chain of such steps;
//! 3. for a write and a later read, each cache on the reader's path is invalidated.
//!
//! A wave is one thread here, as its lanes run in lock step. They race only within one instruction.
//! Placement plays no part: two workgroups count as being as far apart as the chip allows.

mod clock;
mod order;
mod record;
#[cfg(test)]
mod reference;
mod shadow;
mod suspects;

use std::rc::{Rc, Weak};

use order::Order;
use record::{Kind, Knowledge, Record, Release, Serial};
use shadow::{Class, Entry, Overflow, Page, Shadow, WORD};
use suspects::{Cause, Suspects, Verdict};

use crate::caches::Level;
use crate::event::{Access, Barrier, Event, Evidence, Outcome, Shared, Touch, UpdateKind, WaveId};
use crate::isa::Usage;
use crate::problem::Problem;
use crate::target::{Middle, Scope};

pub(crate) struct Detector {
    middle: Middle,
    /// Whether host threads take part, and so can pass on what they have heard from a wave.
    host_threads: bool,
    /// By slot.
    workgroups: Vec<Option<Workgroup>>,
    started_waves: Serial,
    global: Shadow,
    overflow: Overflow,
    /// All that has been released to host memory.
    host: Rc<Knowledge>,
    /// Counts the accesses that may have changed memory.
    changes: u64,
    /// Room to collect what one read acquires.
    releases: Vec<Release>,
    suspects: Suspects,
}

struct Workgroup {
    order: Order,
    lds: Shadow,
    /// For each wave, [`Detector::changes`] at its last access, and its last loads.
    recent: Vec<(u64, RecentLoads)>,
}

/// What an instruction does, beyond its [`Access`].
#[derive(Clone, Copy)]
struct Operation<'a> {
    kind: Kind,
    returns: bool,
    level: Level,
    usage: Option<&'a Rc<Usage>>,
    unanimous: bool,
    is_compare_swap: bool,
}

impl Operation<'_> {
    const STORE: Self = Self {
        kind: Kind::Store,
        returns: false,
        level: Level::Memory,
        usage: None,
        unanimous: false,
        is_compare_swap: false,
    };
}

impl Detector {
    pub(crate) fn new(middle: Middle, host_threads: bool) -> Self {
        Self {
            middle,
            host_threads,
            workgroups: Vec::new(),
            started_waves: 0,
            global: Shadow::default(),
            overflow: Overflow::default(),
            host: Rc::default(),
            changes: 0,
            releases: Vec::new(),
            suspects: Suspects::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn handle(&mut self, id: WaveId, event: Event) {
        let wave = id.index as usize;
        match event {
            Event::Start { waves, one_cu } => self.start(id.slot as usize, waves, one_cu),
            Event::Load {
                access,
                level,
                usage,
            } => {
                let load = Operation {
                    kind: Kind::Load,
                    returns: true,
                    level,
                    usage,
                    ..Operation::STORE
                };
                self.access(id, access, load);
            }
            Event::Store { access, unanimous } => {
                let store = Operation {
                    unanimous,
                    ..Operation::STORE
                };
                self.access(id, access, store);
            }
            Event::Update {
                access,
                kind,
                returns,
            } => {
                let counts =
                    !returns || (kind == UpdateKind::Arithmetic && access.changes_memory());
                let update = Operation {
                    kind: if counts { Kind::Count } else { Kind::Exchange },
                    returns,
                    is_compare_swap: kind == UpdateKind::CompareSwap,
                    ..Operation::STORE
                };
                self.access(id, access, update);
            }
            Event::Wait(done) => self.order(id).wait(wave, &done),
            Event::WriteBack(ticket) => self.order(id).write_back(wave, ticket),
            Event::Invalidate(level, ticket) => self.order(id).invalidate(wave, level, ticket),
            Event::Barrier(Barrier::Arrive) => self.order(id).arrive(wave),
            Event::Barrier(Barrier::Open) => self.order(id).open(),
            Event::Barrier(Barrier::Pass) => self.order(id).pass(wave),
            Event::End => self.order(id).end(wave),
            _ => {}
        }
    }

    /// The pages of shadow memory so far, as a measure of the memory that it takes.
    pub(crate) fn pages(&self) -> usize {
        self.global.pages()
    }

    /// The races, one for each pair of instructions. Only the end of a run can tell them, as a
    /// load races only if its value is used.
    pub(crate) fn finish(&mut self) -> Vec<Problem> {
        clock::forget_joins();
        std::mem::take(&mut self.suspects).into_problems(|word| {
            let polls = self.global.page(word).get(Class::AtomicReads, word);
            polls.is_some_and(|polls| !polls.entries().is_empty())
        })
    }

    fn start(&mut self, slot: usize, waves: u32, one_cu: bool) {
        let serials = self.started_waves..self.started_waves.saturating_add(waves);
        self.started_waves = serials.end;
        let slots = self.workgroups.len().max(slot + 1);
        self.workgroups.resize_with(slots, || None);
        self.workgroups[slot] = Some(Workgroup {
            order: Order::new(serials, self.middle, one_cu),
            lds: Shadow::default(),
            recent: vec![Default::default(); waves as usize],
        });
    }

    fn order(&mut self, id: WaveId) -> &mut Order {
        &mut started(&mut self.workgroups, id).order
    }

    fn access(&mut self, id: WaveId, access: &Access, operation: Operation) {
        let Workgroup { order, lds, recent } = started(&mut self.workgroups, id);
        let (seen, loads) = &mut recent[id.index as usize];
        match operation.usage {
            Some(usage) => loads.note(access, usage),
            None if operation.is_compare_swap => loads.excuse_first_guess(access),
            None => {}
        }
        let (shadow, reach) = match access.memory {
            Shared::Lds => (lds, Scope::Workgroup),
            _ => (&mut self.global, Scope::Agent),
        };
        let covers_all = access.atomicity.is_atomic() && access.atomicity.scope >= Some(reach);
        self.changes += u64::from(access.changes_memory());
        let is_news = std::mem::replace(seen, self.changes) != self.changes;
        if covers_all && !is_news && order.repeats(access) && access.memory != Shared::Host {
            return;
        }
        let record = order.issue(access, operation.kind, operation.returns, operation.usage);
        let acquires = operation.returns && access.atomicity.is_atomic();
        let mut check = Check {
            order,
            suspects: &mut self.suspects,
            operation,
            covers_all,
            is_global: reach == Scope::Agent,
        };
        for touch in access.touches {
            for (word, entry) in entries(&record, touch, access.size) {
                let page = shadow.page(word);
                for class in [Class::AtomicWrites, Class::Writes] {
                    if acquires && let Some(writes) = page.get(class, word) {
                        writes.release_to(&mut self.releases, &self.overflow);
                    }
                }
                let writes = touch.outcome != Outcome::Read;
                check.word(page, word, entry, writes, &mut self.overflow);
            }
        }
        if access.memory == Shared::Host && self.host_threads {
            let heard = acquires.then(|| Release::Joined(Rc::clone(&self.host)));
            self.releases.extend(heard);
            if record.observe() {
                Rc::make_mut(&mut self.host).accumulate(&record);
            }
        }
        order.acquire(id.index as usize, access.ticket, &mut self.releases);
    }
}

fn started(workgroups: &mut [Option<Workgroup>], id: WaveId) -> &mut Workgroup {
    let workgroup = workgroups[id.slot as usize].as_mut();
    workgroup.expect("a workgroup's first event is its start")
}

/// The number of each word that `touch` reaches, with its entry.
#[inline]
fn entries(record: &Rc<Record>, touch: &Touch, size: u8) -> impl Iterator<Item = (u64, Entry)> {
    let skipped = touch.address % WORD;
    let spanned = ((1_u128 << size) - 1) << skipped;
    let meant = match record.kind {
        Kind::Load | Kind::Store => spanned,
        Kind::Count | Kind::Exchange => touch.bytes.into(),
    };
    let lanes = [touch.lanes.trailing_zeros(), touch.lanes.ilog2()].map(|lane| lane as u8);
    (0..(skipped + u64::from(size)).div_ceil(WORD)).map(move |index| {
        let in_word = |bytes: u128| (bytes >> (WORD * index)) as u8 & 0xf;
        let entry = Entry {
            record: Rc::clone(record),
            offset: (WORD * index) as i8 - skipped as i8,
            bytes: in_word(meant),
            whole: in_word(spanned) == 0xf,
            lanes,
        };
        (touch.address / WORD + index, entry)
    })
}

/// Checks the words of one instruction against the shadow, and records them there.
struct Check<'a> {
    order: &'a Order,
    suspects: &'a mut Suspects,
    operation: Operation<'a>,
    /// Whether it is atomic for every wave that can reach its memory.
    covers_all: bool,
    is_global: bool,
}

impl Check<'_> {
    #[inline]
    fn word(&mut self, page: &mut Page, word: u64, new: Entry, writes: bool, room: &mut Overflow) {
        let Record {
            kind, atomicity, ..
        } = *new.record;
        if kind == Kind::Store && !atomicity.is_atomic() && new.lanes[0] != new.lanes[1] {
            self.lanes_together(page, word, &new);
        }
        // A store that is unlikely to be atomic still raises no alarm against atomic loads.
        let may_cover_all = atomicity.scope == Some(Scope::Agent) || !self.is_global;
        let ignores_polls = may_cover_all && atomicity.scope > Some(Scope::Wave);
        for class in Class::ALL {
            let can_conflict = (writes || class.writes())
                && !(self.covers_all && class.is_atomic())
                && !(ignores_polls && class == Class::AtomicReads);
            if can_conflict && let Some(slot) = page.get(class, word) {
                slot.retain(|old| self.pair(word, (old, class.writes()), (&new, writes)));
            }
        }

        let class = match (self.covers_all, writes) {
            (false, false) => Class::Reads,
            (false, true) => Class::Writes,
            (true, false) => Class::AtomicReads,
            (true, true) => Class::AtomicWrites,
        };
        let precedes = |old: &Entry, new: &Entry| {
            self.order
                .gap(&old.record, &new.record, Level::Memory)
                .is_none()
        };
        let slot = page.slot(class, word);
        if class == Class::AtomicWrites && self.operation.returns {
            slot.read_by(&new);
        }
        slot.push(new, room, self.is_global, precedes);
    }

    /// Checks two accesses of which one writes, and says whether the older is still needed.
    #[inline]
    fn pair(
        &mut self,
        word: u64,
        (old, old_writes): (&mut Entry, bool),
        (new, new_writes): (&Entry, bool),
    ) -> bool {
        if !old.overlaps(new) {
            return true;
        }
        let (earlier, later) = (&*old.record, &*new.record);
        let overwrites = new_writes && !later.atomicity.is_atomic();
        let level = match old_writes {
            true => self.operation.level,
            false => Level::Memory,
        };
        let cause = if Rc::ptr_eq(&old.record, &new.record) {
            (overwrites && old.bytes & new.bytes != 0).then_some(Cause::SameInstruction)
        } else {
            self.order.gap(earlier, later, level).map(Cause::Unordered)
        };
        if let Some(cause) = cause {
            let Some(verdict) = judge(earlier, later) else {
                return true;
            };
            self.suspects
                .add(word, (old, old_writes), (new, new_writes), cause, verdict);
            // One report is enough. A release has to stay for those who acquire it.
            if !new_writes || (old_writes && !overwrites) {
                return true;
            }
        } else if !overwrites {
            return true;
        }
        // Whatever races with these bytes of the older access now races with the newer one.
        (old.bytes, old.whole) = (old.bytes & !new.bytes, false);
        old.bytes != 0
    }

    /// Checks a plain store of several lanes to one address.
    ///
    /// If the whole wave stores one value, it cannot matter which lane wins, unless they all
    /// meant to update the word: `*total += 1`.
    fn lanes_together(&mut self, page: &mut Page, word: u64, new: &Entry) {
        let by_several = |old: &Entry| {
            old.record.wave == new.record.wave && old.overlaps(new) && old.lanes[0] != old.lanes[1]
        };
        let reads = page.get(Class::Reads, word);
        if self.operation.unanimous && !reads.is_some_and(|it| it.entries().iter().any(by_several))
        {
            return;
        }
        let [first, last] = new.lanes;
        let part = |lanes| Entry {
            lanes,
            ..new.clone()
        };
        let (winner, losers) = (part([last, last]), part([first, last - 1]));
        if let Some(verdict) = judge(&new.record, &new.record) {
            let cause = Cause::SameInstruction;
            self.suspects
                .add(word, (&winner, true), (&losers, true), cause, verdict);
        }
    }
}

/// Whether two accesses that overlap without order are a race. One of them writes.
fn judge(earlier: &Record, later: &Record) -> Option<Verdict> {
    if earlier.atomicity.scope.min(later.atomicity.scope) < Some(later.apart(earlier)) {
        return Some(Verdict::Certain);
    }
    // Both could be atomic. A store is taken to be so if the other access looks like a poll.
    let suspect = |one: &Record, other: &Record| match (one.kind, one.atomicity.evidence) {
        (_, Evidence::Sure | Evidence::Likely) => false,
        (Kind::Load, _) => true,
        (_, Evidence::Constant) if one.origin.pc == other.origin.pc => false,
        _ => other.kind == Kind::Count || !other.atomicity.is_atomic(),
    };
    (suspect(earlier, later) || suspect(later, earlier)).then_some(Verdict::Uncertain)
}

/// A wave's last few loads: the first and the last address of each, and what becomes of it.
#[derive(Clone, Default)]
struct RecentLoads([([u64; 2], Weak<Usage>); 4]);

impl RecentLoads {
    fn note(&mut self, access: &Access, usage: &Rc<Usage>) {
        if let (Some(first), Some(last)) = (access.touches.first(), access.touches.last()) {
            self.0.rotate_right(1);
            self.0[0] = ([first.address, last.address], Rc::downgrade(usage));
        }
    }

    /// Compilers start a compare-and-swap loop with a plain load. A stale value costs one more try.
    fn excuse_first_guess(&mut self, swap: &Access) {
        let is_swapped =
            |it: &[u64; 2]| swap.touches.iter().any(|touch| it.contains(&touch.address));
        let load = self.0.iter().find(|(addresses, _)| is_swapped(addresses));
        if let Some(usage) = load.and_then(|(_, usage)| usage.upgrade()) {
            usage.excuse_as_first_guess();
        }
    }
}
