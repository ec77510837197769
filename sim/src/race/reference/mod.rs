//! A slow and obvious race detector, which passes each step of a trace on to the real one.
//!
//! The reference has no clocks and forgets nothing. Each wave knows sets of accesses, which a
//! release copies and an acquire unites, and each access is compared with every earlier one.

mod traces;

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Detector, Past};
use crate::Target;
use crate::caches::Level;
use crate::event::*;
use crate::isa::{Counter, Counters, LDS_APERTURE};
use crate::target::{Middle, Scope, Spec};

const WORKGROUPS: usize = 3;
const WAVES: usize = 2;

/// Accesses, by their place in the trace.
type Set = BTreeSet<usize>;

#[derive(Clone, Default)]
struct Known {
    issued: Set,
    done_for_workgroup: Set,
    done_for_agent: Set,
    flushable: Set,
}

/// What is known, and what was known at the last invalidation of each cache.
#[derive(Clone, Default)]
struct View {
    now: Known,
    middle: Known,
    first: Known,
}

#[derive(Clone)]
struct Op {
    wave: usize,
    in_lds: bool,
    bytes: Range<u64>,
    reads: bool,
    writes: bool,
    atomic: bool,
    release: Option<View>,
    observed: bool,
    /// A later access to the same bytes happens after it, and can stand for it.
    replaced: bool,
    overwritten: bool,
}

enum Pending {
    Access(usize),
    /// The release of this write.
    Acquire(usize),
    WriteBack(Set),
}

#[derive(Default)]
struct Wave {
    view: View,
    at_first_invalidation: Known,
    issued: Counters,
    pending: Vec<(Ticket, Pending)>,
}

struct Trace {
    detector: Detector,
    middle: Middle,
    one_cu: bool,
    waves: Vec<Wave>,
    ops: Vec<Op>,
}

impl Known {
    fn join(&mut self, other: &Self) {
        self.issued.extend(&other.issued);
        self.done_for_workgroup.extend(&other.done_for_workgroup);
        self.done_for_agent.extend(&other.done_for_agent);
        self.flushable.extend(&other.flushable);
    }
}

fn together(a: usize, b: usize) -> bool {
    a / WAVES == b / WAVES
}

impl Trace {
    fn new(middle: Middle, one_cu: bool) -> Self {
        let mut trace = Self {
            detector: Detector::default(),
            middle,
            one_cu,
            waves: (0..WORKGROUPS * WAVES).map(|_| Wave::default()).collect(),
            ops: Vec::new(),
        };
        let spec = Spec {
            middle,
            ..*Target::Gfx942.spec()
        };
        trace.detector.begin_launch(0, (0, &spec), &Past::default());
        for first in (0..WORKGROUPS * WAVES).step_by(WAVES) {
            let waves = WAVES as u32;
            trace.emit(
                first,
                Event::Start {
                    dispatch: 0,
                    waves,
                    one_cu,
                },
            );
        }
        trace
    }

    fn emit(&mut self, wave: usize, event: Event) {
        let (slot, index) = ((wave / WAVES) as u32, (wave % WAVES) as u32);
        self.detector.handle(WaveId { slot, index }, event);
    }

    fn ticket(&mut self, wave: usize, counter: Counter) -> Ticket {
        self.waves[wave].issued[counter] += 1;
        let number = self.waves[wave].issued[counter];
        Ticket { counter, number }
    }

    fn is_done(&self, earlier: usize, known: &Known, wave: usize) -> bool {
        let op = &self.ops[earlier];
        let done = match together(op.wave, wave) {
            true => &known.done_for_workgroup,
            false => &known.done_for_agent,
        };
        op.wave == wave
            || done.contains(&earlier)
            || (op.observed && known.issued.contains(&earlier))
    }

    /// The earlier accesses that share a byte with `new`.
    fn overlapping(&self, new: &Op) -> Vec<usize> {
        let overlaps = |&earlier: &usize| {
            let old = &self.ops[earlier];
            old.in_lds == new.in_lds
                && (!old.in_lds || together(old.wave, new.wave))
                && old.bytes.start < new.bytes.end
                && new.bytes.start < old.bytes.end
        };
        (0..self.ops.len()).filter(overlaps).collect()
    }

    fn races(&self, new: &Op) -> Set {
        let wave = &self.waves[new.wave];
        let races = |&earlier: &usize| {
            let old = &self.ops[earlier];
            let cached = old.writes && !new.writes && !new.atomic && !new.in_lds;
            let fresh = match together(old.wave, new.wave) {
                true if self.one_cu => &wave.view.now,
                true => &wave.at_first_invalidation,
                false => &wave.view.first,
            };
            let ordered = self.is_done(earlier, &wave.view.now, new.wave)
                && (!cached || self.is_done(earlier, fresh, new.wave));
            (old.writes || new.writes) && !(old.atomic && new.atomic) && !ordered
        };
        self.overlapping(new).into_iter().filter(races).collect()
    }

    fn access(&mut self, mut op: Op) {
        let (id, wave) = (self.ops.len(), op.wave);
        let counter = match op {
            Op { in_lds: true, .. } => Counter::Lds,
            Op { reads: false, .. } if self.middle == Middle::Gl1 => Counter::Store,
            _ => Counter::Load,
        };
        let ticket = self.ticket(wave, counter);
        for earlier in self.overlapping(&op) {
            let ordered = self.is_done(earlier, &self.waves[wave].view.now, wave);
            let old = &mut self.ops[earlier];
            old.replaced |= ordered && (op.writes || !old.writes);
            old.overwritten |= op.writes && !op.atomic && op.bytes.end - op.bytes.start >= 4;
            if op.reads && op.atomic && old.release.is_some() && !old.overwritten {
                old.observed = true;
                let acquire = (ticket, Pending::Acquire(earlier));
                self.waves[wave].pending.push(acquire);
            }
        }
        let releases = op.writes && op.atomic;
        if releases && !op.in_lds && self.one_cu && self.middle != Middle::L2 {
            self.flush_siblings(wave);
        }
        let own = &mut self.waves[wave];
        own.view.now.issued.insert(id);
        if self.one_cu && !op.in_lds {
            own.view.now.done_for_workgroup.insert(id);
            own.view.now.flushable.insert(id);
        }
        own.pending.push((ticket, Pending::Access(id)));
        op.release = releases.then(|| own.view.clone());
        self.emit_access(id, &op, ticket);
        self.ops.push(op);
    }

    fn emit_access(&mut self, id: usize, op: &Op, ticket: Ticket) {
        let (memory, base, scope) = match op.in_lds {
            true => (Shared::Lds, LDS_APERTURE, Scope::Workgroup),
            false => (Shared::Device, 0, Scope::Agent),
        };
        let access = &Access {
            origin: Origin {
                dispatch: 0,
                workgroup: (op.wave / WAVES) as u32,
                wave: (op.wave % WAVES) as u32,
                pc: id as u64,
                lanes: 1,
            },
            memory,
            size: (op.bytes.end - op.bytes.start) as u8,
            atomicity: if op.atomic {
                Atomicity::sure(scope)
            } else {
                Atomicity::PLAIN
            },
            lingers: self.lingers(op),
            ticket,
            touches: &[Touch {
                address: base + op.bytes.start,
                lanes: 1,
                bytes: 0xf,
                outcome: if op.writes {
                    Outcome::Changed
                } else {
                    Outcome::Read
                },
                value: 0,
            }],
            signature: id as u64,
        };
        let event = match (op.reads, op.writes) {
            (true, true) => Event::Update {
                access,
                kind: UpdateKind::Arithmetic,
                returns: true,
            },
            (true, false) => Event::Load {
                access,
                level: if op.atomic || op.in_lds {
                    Level::Memory
                } else {
                    Level::First
                },
                usage: None,
            },
            _ => Event::Store {
                access,
                unanimous: false,
            },
        };
        self.emit(op.wave, event);
    }

    fn lingers(&self, op: &Op) -> bool {
        self.middle == Middle::L2 && op.writes && !op.atomic && !op.in_lds
    }

    fn flush_siblings(&mut self, wave: usize) {
        let known = &mut self.waves[wave].view.now;
        let of_sibling = |id: &&usize| {
            let op = &self.ops[**id];
            let flushable = known.flushable.contains(id) || op.observed;
            flushable && op.wave != wave && together(op.wave, wave)
        };
        let flushed: Vec<usize> = known.issued.iter().filter(of_sibling).copied().collect();
        known.done_for_agent.extend(flushed);
    }

    fn acquire(&mut self, wave: usize, from: usize, view: &View) {
        let own = &mut self.waves[wave].view;
        own.now.join(&view.now);
        if together(wave, from) {
            own.middle.join(&view.middle);
            if self.one_cu {
                own.first.join(&view.first);
            }
        }
    }

    fn wait(&mut self, wave: usize, done: Counters) {
        let pending = &mut self.waves[wave].pending;
        let completed: Vec<_> = pending.extract_if(.., |it| it.0.is_done(&done)).collect();
        let mut written_back = false;
        for (_, pending) in completed {
            match pending {
                Pending::Access(id) => {
                    let lingers = self.lingers(&self.ops[id]);
                    let known = &mut self.waves[wave].view.now;
                    known.done_for_workgroup.insert(id);
                    known.flushable.insert(id);
                    known.done_for_agent.extend((!lingers).then_some(id));
                }
                Pending::Acquire(id) => {
                    let Op {
                        wave: from,
                        release,
                        ..
                    } = self.ops[id].clone();
                    self.acquire(wave, from, &release.unwrap());
                }
                Pending::WriteBack(ids) => {
                    self.waves[wave].view.now.done_for_agent.extend(ids);
                    written_back = true;
                }
            }
        }
        if written_back {
            self.flush_siblings(wave);
        }
        self.emit(wave, Event::Wait(done));
    }

    fn write_back(&mut self, wave: usize) {
        if self.middle == Middle::L2 {
            let ticket = self.ticket(wave, Counter::Load);
            let own = (0..self.ops.len()).filter(|&id| self.ops[id].wave == wave);
            let write_back = (ticket, Pending::WriteBack(own.collect()));
            self.waves[wave].pending.push(write_back);
            self.emit(wave, Event::WriteBack(ticket));
        }
    }

    fn invalidate(&mut self, wave: usize, level: Level) {
        let own = &mut self.waves[wave];
        match (level, self.middle) {
            (Level::Middle, Middle::None) => return,
            (Level::Middle, _) => own.view.middle = own.view.now.clone(),
            (_, Middle::None) => own.view.first = own.view.now.clone(),
            _ => own.view.first = own.view.middle.clone(),
        }
        if level == Level::First {
            own.at_first_invalidation = own.view.now.clone();
        }
        self.emit(wave, Event::Invalidate(level, None));
    }

    fn barrier(&mut self, workgroup: usize) {
        let waves = workgroup * WAVES..(workgroup + 1) * WAVES;
        let views: Vec<_> = waves
            .clone()
            .map(|it| self.waves[it].view.clone())
            .collect();
        for wave in waves.clone() {
            self.emit(wave, Event::Barrier(Barrier::Arrive));
        }
        self.emit(waves.start, Event::Barrier(Barrier::Open));
        for wave in waves {
            views.iter().for_each(|view| self.acquire(wave, wave, view));
            self.emit(wave, Event::Barrier(Barrier::Pass));
        }
    }
}
