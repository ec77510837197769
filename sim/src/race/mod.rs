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
//! 3. for a write and a later read, each cache on the reader's path is invalidated. A lock that is
//!    taken with a compare-and-swap needs that for all that it guards, as it shows the acquire.
//!
//! A wave is one thread here, as its lanes run in lock step. They race only within one instruction.
//! Placement plays no part: two workgroups count as being as far apart as the chip allows.
//!
//! Between two GPUs, the write-back and the invalidation must have system scope. Streams and the
//! host order whole launches and transfers (`jobs`).

mod check;
mod clock;
mod jobs;
mod order;
mod record;
#[cfg(test)]
mod reference;
mod shadow;
mod suspects;
mod transfer;

use std::rc::{Rc, Weak};

use check::Check;
pub(crate) use clock::Joins;
pub(crate) use jobs::Past;
use jobs::{Jobs, TRANSFER};
use order::Order;
use record::{Kind, Knowledge, Record, Release};
use shadow::{Class, Entry, Overflow, Shadow, WORD};
use suspects::Suspects;

use crate::caches::Level;
use crate::event::{Access, Barrier, Event, Outcome, Shared, Touch, UpdateKind, WaveId};
use crate::isa::Usage;
use crate::problem::Problem;
use crate::target::Scope;

#[derive(Default)]
pub(crate) struct Detector {
    /// Whether host threads take part, and so can pass on what they have heard from a wave.
    pub(crate) host_threads: bool,
    /// If so, only atomics of system scope are atomic for all waves that can reach host memory.
    pub(crate) several_gpus: bool,
    jobs: Jobs,
    /// By slot.
    workgroups: Vec<Option<Workgroup>>,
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
    dispatch: u32,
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
    #[inline(always)]
    pub(crate) fn handle(&mut self, id: WaveId, event: Event) {
        let wave = id.index as usize;
        match event {
            Event::Start {
                dispatch,
                waves,
                one_cu,
            } => self.start(id.slot as usize, dispatch, waves, one_cu),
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
            Event::SystemWriteBack(ticket) => self.order(id).system_write_back(wave, ticket),
            Event::SystemInvalidate => self.order(id).system_invalidate(wave),
            Event::Barrier(Barrier::Arrive) => self.order(id).arrive(wave),
            Event::Barrier(Barrier::Open) => self.order(id).open(),
            Event::Barrier(Barrier::Pass) => self.order(id).pass(wave),
            Event::End => {
                let Workgroup {
                    dispatch, order, ..
                } = started(&mut self.workgroups, id);
                order.end(wave);
                if self.jobs.has_several_streams() {
                    self.jobs
                        .running(*dispatch)
                        .learned
                        .join(order.known_at_end(wave));
                }
            }
            _ => {}
        }
    }

    /// The pages of shadow memory so far, as a measure of the memory that it takes.
    pub(crate) fn pages(&self) -> usize {
        self.global.pages()
    }

    /// The races, one for each pair of instructions. Each is given once, when both its jobs have
    /// ended, as a load races only if its value is used.
    pub(crate) fn take_races(&mut self) -> Vec<Problem> {
        let has_ended = |record: &Record| {
            let dispatch = record.origin.dispatch;
            dispatch == TRANSFER || !self.jobs.is_running(dispatch)
        };
        self.suspects.take_problems(has_ended, |word| {
            let polls = self.global.page(word).get(Class::AtomicReads, word);
            polls.is_some_and(|polls| !polls.entries().is_empty())
        })
    }

    fn start(&mut self, slot: usize, dispatch: u32, waves: u32, one_cu: bool) {
        let serials = self.jobs.serials(waves);
        let slots = self.workgroups.len().max(slot + 1);
        self.workgroups.resize_with(slots, || None);
        self.workgroups[slot] = Some(Workgroup {
            dispatch,
            order: Order::new(serials, self.jobs.running(dispatch), one_cu),
            lds: Shadow::default(),
            recent: vec![Default::default(); waves as usize],
        });
    }

    fn order(&mut self, id: WaveId) -> &mut Order {
        &mut started(&mut self.workgroups, id).order
    }

    fn access(&mut self, id: WaveId, access: &Access, operation: Operation) {
        let Workgroup {
            dispatch,
            order,
            lds,
            recent,
        } = started(&mut self.workgroups, id);
        let (seen, loads) = &mut recent[id.index as usize];
        match operation.usage {
            Some(usage) => loads.note(access, usage),
            None if operation.is_compare_swap => loads.excuse_first_guess(access),
            None => {}
        }
        let (shadow, reach) = match access.memory {
            Shared::Lds => (lds, Scope::Workgroup),
            Shared::Host if self.several_gpus => (&mut self.global, Scope::System),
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
        if acquires {
            let swaps = access.touches.iter().any(|it| it.outcome != Outcome::Read);
            order.set_locked(id.index as usize, operation.is_compare_swap && swaps);
        }
        let mut check = Check {
            is_guarded: reach >= Scope::Agent
                && !access.atomicity.is_atomic()
                && order.is_locked(id.index as usize),
            order,
            suspects: &mut self.suspects,
            operation,
            covers_all,
            reach,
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
        if self.jobs.has_several_streams() && reach >= Scope::Agent {
            for transfer in &self.jobs.running(*dispatch).unordered {
                if transfer.check_later(&record, access, &mut check) && acquires {
                    self.releases.push(transfer.release());
                }
            }
        }
        if access.memory == Shared::Host && self.host_threads {
            let heard = acquires.then(|| Release::Joined(Rc::clone(&self.host)));
            self.releases.extend(heard);
            // The host could pass the release on to another GPU, which it must reach for that.
            let reaches_all = !self.several_gpus || access.atomicity.scope >= Some(reach);
            if reaches_all && record.observe() {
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
