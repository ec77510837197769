//! Races between a kernel and a copy or a fill on another stream.
//!
//! A transfer can be huge, so it is kept as a range of addresses and not in the shadow memory. It
//! may set a flag that a kernel polls with an atomic, or fetch a few words that a kernel changes
//! with atomics. It then releases or acquires as an atomic would.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use super::check::Check;
use super::clock::Clock;
use super::jobs::{Past, TRANSFER};
use super::order::Gap;
use super::record::{Kind, Knowledge, Record, Release, Stamp, time_of};
use super::shadow::{Class, Entry, WORD};
use super::suspects::{Cause, Suspects, Verdict};
use super::{Detector, entries};
use crate::caches::Level;
use crate::event::{Access, Atomicity, Origin, Outcome};
use crate::target::Scope;

/// A copy of at most this many bytes may be looking at a flag or a count.
const MAX_FLAG_BYTES: u64 = 64;

/// The bytes that a transfer reads, or those that it writes.
#[derive(Clone)]
pub(super) struct Span {
    bytes: Range<u64>,
    record: Rc<Record>,
}

impl Span {
    fn new(bytes: Range<u64>, kind: Kind, job: Stamp, before: &Clock) -> Self {
        let release = Knowledge {
            ordered: before.clone(),
            workgroup: job.stream,
            gpu: job.gpu,
            ..Knowledge::default()
        };
        let record = Rc::new(Record {
            origin: Origin {
                dispatch: TRANSFER,
                workgroup: 0,
                wave: 0,
                pc: kind as u64,
                lanes: 1,
            },
            kind,
            atomicity: Atomicity::PLAIN,
            usage: None,
            job,
            wave: job.stream,
            workgroup: job.stream,
            issued: job.time,
            done_for_workgroup: Cell::new(job.time),
            done_for_agent: Cell::new(job.time),
            flushable: Cell::new(job.time),
            lingers: false,
            release: Some(Rc::new(release)),
        });
        Self { bytes, record }
    }

    pub(super) fn precedes(&self, clock: &Clock) -> bool {
        self.record.job.precedes(clock)
    }

    pub(super) fn release(&self) -> Release {
        Release::Of(Rc::clone(&self.record))
    }

    /// Checks a kernel's access that comes after the transfer, and says whether it reaches any
    /// bytes that the transfer wrote.
    pub(super) fn check_later(
        &self,
        record: &Rc<Record>,
        access: &Access,
        check: &mut Check,
    ) -> bool {
        let Range { start, end } = self.bytes;
        let size = u64::from(access.size);
        let touches = access.touches.iter();
        let mut touches = touches
            .filter(|it| it.address < end && start < it.address + size)
            .peekable();
        if touches.peek().is_none() {
            return false;
        }
        let level = match self.writes() {
            true => check.operation.level,
            false => Level::Memory,
        };
        if let Some(gap) = check.order.gap(&self.record, record, level) {
            for touch in touches {
                let writes = touch.outcome != Outcome::Read;
                for (word, entry) in entries(record, touch, access.size) {
                    self.add_suspect(word, (&entry, writes), gap, check.suspects);
                }
            }
        }
        self.writes()
    }

    /// Notes a kernel's access to a word that is not ordered with the transfer, if they conflict.
    fn add_suspect(
        &self,
        word: u64,
        (entry, writes): (&Entry, bool),
        gap: Gap,
        suspects: &mut Suspects,
    ) {
        let within = (0..WORD).filter(|byte| self.bytes.contains(&(word * WORD + byte)));
        let bytes = within.fold(0, |bytes, byte| bytes | 1 << byte);
        let own = Entry {
            record: Rc::clone(&self.record),
            offset: 0,
            bytes,
            whole: bytes == 0xf,
            lanes: [0, 0],
        };
        if (writes || self.writes())
            && own.overlaps(entry)
            && let Some(verdict) = self.judge(&entry.record)
        {
            let cause = Cause::Unordered(gap);
            suspects.add(word, (&own, self.writes()), (entry, writes), cause, verdict);
        }
    }

    fn judge(&self, access: &Record) -> Option<Verdict> {
        let is_flag = match self.writes() {
            true => matches!(access.kind, Kind::Load | Kind::Exchange),
            false => self.is_small(),
        };
        if !is_flag || access.atomicity.scope < Some(Scope::Agent) {
            return Some(Verdict::Certain);
        }
        (!access.atomicity.is_atomic()).then_some(Verdict::Uncertain)
    }

    fn writes(&self) -> bool {
        self.record.kind == Kind::Store
    }

    fn is_small(&self) -> bool {
        self.bytes.end - self.bytes.start <= MAX_FLAG_BYTES
    }
}

impl Detector {
    /// Checks a transfer that happens after `past`, and returns what happens before its end.
    pub(crate) fn transfer(
        &mut self,
        (stream, gpu): (usize, usize),
        [reads, writes]: [Range<u64>; 2],
        past: &Past,
    ) -> Past {
        let may_race = !self.all_precede(past);
        let job = self.jobs.stamp(stream, gpu);
        let mut knows = Knowledge {
            ordered: past.0.clone(),
            ..Knowledge::default()
        };
        for (bytes, kind) in [(reads, Kind::Load), (writes, Kind::Store)] {
            if !bytes.is_empty() {
                let span = Span::new(bytes, kind, job, &knows.ordered);
                if may_race {
                    self.check_earlier(&span, &mut knows);
                }
                self.jobs.add_span(span);
            }
        }
        self.changes += 1;
        knows.ordered.raise(time_of(job.stream), job.time);
        Past(knows.ordered)
    }

    /// Checks what kernels have done to the bytes of a transfer, which `knows` what it acquires.
    fn check_earlier(&mut self, span: &Span, knows: &mut Knowledge) {
        let words = span.bytes.start / WORD..span.bytes.end.div_ceil(WORD);
        self.global.for_each(words, |page, word| {
            for class in Class::ALL {
                let Some(slot) = page.get(class, word) else {
                    continue;
                };
                for old in slot.entries() {
                    if !old.record.precedes(&knows.ordered, Scope::Agent) {
                        let old = (old, class.writes());
                        span.add_suspect(word, old, Gap::Order, &mut self.suspects);
                    }
                }
                if class.writes() && !span.writes() && span.is_small() {
                    slot.release_to(&mut self.releases, &self.overflow);
                }
            }
        });
        for release in self.releases.drain(..) {
            match release {
                Release::Of(write) => knows.acquire(&write),
                Release::Joined(releases) => knows.join(&releases),
            }
        }
    }
}
