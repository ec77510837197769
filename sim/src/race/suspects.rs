//! Unordered accesses, kept until it is known whether the program uses what they read.

use std::collections::BTreeMap;

use super::jobs::TRANSFER;
use super::order::Gap;
use super::record::{Kind, Record};

use super::shadow::{Entry, WORD};
use crate::FindingKind;
use crate::event::Origin;
use crate::isa::LDS_APERTURE;
use crate::problem::Problem;
use crate::target::Scope;

/// After this many races, more would only bury the first.
const MAX_RACES: usize = 16;
/// The most suspects that are kept for one pair of instructions.
const MAX_SUSPECTS: usize = 4096;

const BETWEEN_STREAMS: (&str, &str) = (
    "they are on different streams, and no event, wait or flag orders the two",
    "use one stream, or make the later stream wait for an event of the earlier",
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Unordered(Gap),
    /// They are different lanes' parts of one store.
    SameInstruction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Certain,
    /// It is no race if both accesses are atomic, and the machine code does not say.
    Uncertain,
}

/// Two accesses to one word.
struct Suspect {
    /// Counts the suspects of a run.
    number: u64,
    word: u64,
    /// The read, or else the later write.
    site: Entry,
    site_writes: bool,
    site_is_later: bool,
    other: Entry,
    cause: Cause,
}

#[derive(Default)]
struct Pair {
    suspects: Vec<Suspect>,
    /// How many more to pass over, once the list is full of suspects that still count.
    skip: usize,
}

#[derive(Default)]
pub(super) struct Suspects {
    /// By the addresses of the two instructions.
    pairs: BTreeMap<(u64, u64, Verdict), Pair>,
    count: u64,
}

impl Suspects {
    /// Each access comes with whether it writes.
    #[cold]
    pub(super) fn add(
        &mut self,
        word: u64,
        (old, old_writes): (&Entry, bool),
        (new, new_writes): (&Entry, bool),
        cause: Cause,
        verdict: Verdict,
    ) {
        let (site, other) = if old_writes { (new, old) } else { (old, new) };
        let (a, b) = (site.record.origin.pc, other.record.origin.pc);
        let pair = self.pairs.entry((a.min(b), a.max(b), verdict)).or_default();
        if pair.skip > 0 {
            return pair.skip -= 1;
        }
        if pair.suspects.len() == pair.suspects.capacity() {
            let counts = |suspect: &Suspect| !suspect.site.is_discarded(suspect.bytes());
            pair.suspects.retain(counts);
            if pair.suspects.len() > MAX_SUSPECTS / 2 {
                return pair.skip = MAX_SUSPECTS;
            }
            pair.suspects.reserve(pair.suspects.len());
        }
        self.count += 1;
        pair.suspects.push(Suspect {
            number: self.count,
            word,
            site: site.clone(),
            site_writes: old_writes && new_writes,
            site_is_later: old_writes,
            other: other.clone(),
            cause,
        });
    }

    /// Removes the suspects of which both jobs have ended, and returns the races among them, in the
    /// order in which they were met. `is_polled` says whether atomic loads have read the word with
    /// a given number.
    pub(super) fn take_problems(
        &mut self,
        has_ended: impl Fn(&Record) -> bool,
        mut is_polled: impl FnMut(u64) -> bool,
    ) -> Vec<Problem> {
        let mut races = Vec::new();
        for (&(.., verdict), pair) in &mut self.pairs {
            let is_decided =
                |it: &mut Suspect| has_ended(&it.site.record) && has_ended(&it.other.record);
            let mut suspects: Vec<_> = pair.suspects.extract_if(.., is_decided).collect();
            suspects.retain(|suspect| {
                let stores = |entry: &Entry| entry.record.kind == Kind::Store;
                let sets_a_flag = verdict == Verdict::Uncertain
                    && stores(&suspect.site)
                    && stores(&suspect.other)
                    && is_polled(suspect.word);
                suspect.site.is_used(suspect.bytes()) && !sets_a_flag
            });
            if let Some(first) = suspects.first() {
                races.push((first.number, first.problem(verdict, &suspects)));
            }
        }
        self.pairs.retain(|_, pair| !pair.suspects.is_empty());
        races.sort_by_key(|(number, _)| *number);
        let races = races.into_iter().map(|(_, problem)| problem);
        races.take(MAX_RACES).collect()
    }
}

impl Suspect {
    /// The bytes of the word that both reach.
    fn bytes(&self) -> u8 {
        match self.site.bytes & self.other.bytes {
            0 => self.site.bytes,
            both => both,
        }
    }

    fn problem(&self, verdict: Verdict, all: &[Self]) -> Problem {
        let (site, other) = (&self.site.record, &self.other.record);
        let same = all.iter().filter(|suspect| {
            (suspect.site.record.origin, suspect.other.record.origin) == (site.origin, other.origin)
        });
        let lanes = |entry: fn(&Self) -> &Entry| {
            same.clone().fold(0, |lanes, it| lanes | entry(it).lanes())
        };
        let origin = Origin {
            lanes: lanes(|suspect| &suspect.site),
            ..site.origin
        };
        let address = self.word * WORD + u64::from(self.bytes().trailing_zeros() % 8);
        let other = Origin {
            lanes: lanes(|suspect| &suspect.other),
            ..other.origin
        };
        let problem = match (origin.dispatch, other.dispatch) {
            (TRANSFER, _) => self.with_transfer(other),
            (_, TRANSFER) => self.with_transfer(origin),
            _ => self.between_waves(origin).and(other),
        };
        Problem {
            uncertain: verdict == Verdict::Uncertain,
            ..problem.at(address)
        }
    }

    /// `origin` is the access of the kernel.
    fn with_transfer(&self, origin: Origin) -> Problem {
        let (kind, effect) = match (self.site_writes, self.site.record.origin.dispatch) {
            (true, _) => (
                FindingKind::LostWrite,
                "this write and a copy or fill can land in either order",
            ),
            (false, TRANSFER) => (
                FindingKind::StaleRead,
                "a copy can read this before or after this write",
            ),
            (false, _) => (
                FindingKind::StaleRead,
                "this read can come before or after a copy or fill writes it",
            ),
        };
        let (cause, hint) = match self.cause {
            Cause::Unordered(Gap::Acquire | Gap::InvalidationOrder | Gap::ScalarCache) => (
                "this wave has made no acquire since it saw the flag",
                "acquire at agent scope or wider, after the flag",
            ),
            _ => BETWEEN_STREAMS,
        };
        Problem::new(kind, origin, format!("{effect}: {cause}"), hint)
    }

    fn between_waves(&self, origin: Origin) -> Problem {
        let (kind, effect) = match (self.site_writes, self.cause) {
            (_, Cause::SameInstruction) => (
                FindingKind::LostWrite,
                "only one of these lanes' writes survives",
            ),
            (true, _) => (
                FindingKind::LostWrite,
                "this write and the other wave's can land in either order",
            ),
            (false, _) => (
                FindingKind::StaleRead,
                "this read can come before or after the other wave's write",
            ),
        };
        let (cause, hint) = self.explain();
        Problem::new(kind, origin, format!("{effect}: {cause}"), hint)
    }

    /// The cause, and a hint at the fix.
    fn explain(&self) -> (&'static str, &'static str) {
        let (site, other) = (&self.site.record, &self.other.record);
        let apart = site.apart(other);
        let in_lds = self.word * WORD >= LDS_APERTURE;
        let atomics = [site, other].map(|record| record.atomicity.is_atomic());
        let Cause::Unordered(gap) = self.cause else {
            return (
                "they store to one address in one instruction",
                "use an atomic update, or let one lane store",
            );
        };
        match gap {
            Gap::Order if apart == Scope::System && atomics == [true; 2] => (
                "both are atomic, but the scope of one is too narrow to reach the other GPU",
                "give both system scope",
            ),
            Gap::Release if apart == Scope::System => (
                "they are on different GPUs, and the release between them has too narrow a scope, or is missing",
                "release at system scope, before the flag or unlock",
            ),
            Gap::Acquire if apart == Scope::System => (
                "they are on different GPUs, and the acquire between them has too narrow a scope, or is missing",
                "acquire at system scope, after the flag or lock",
            ),
            Gap::Order if atomics == [true; 2] => (
                "both are atomic, but the scope of one does not reach the other wave",
                "give both a scope that covers the two threads",
            ),
            Gap::Order if site.job.stream != other.job.stream => BETWEEN_STREAMS,
            Gap::Order if apart == Scope::Workgroup => (
                "no barrier, lock or flag orders the two",
                "put a workgroup barrier between them, or make both atomic",
            ),
            Gap::Order => (
                "no lock or flag orders the two, which are in different workgroups",
                "guard both with a lock, or make both atomic (`volatile` is not)",
            ),
            Gap::Release if in_lds => (
                "the waves synchronise in between, but no release waits for the earlier access",
                "put a release fence before the barrier or flag; a bare `s_barrier` waits for nothing",
            ),
            Gap::Release if self.site_is_later => (
                "that wave has made no release of a wide enough scope since, or has not waited for it",
                "release at a scope that covers both threads, before the flag, unlock or barrier",
            ),
            Gap::Release => (
                "this wave made no release of a wide enough scope before it let that wave go on",
                "release at a scope that covers both threads, before the flag, unlock or barrier",
            ),
            Gap::Acquire => (
                "this wave has made no acquire of a wide enough scope since that wave's release",
                "acquire at a scope that covers both threads, after the flag, lock or barrier",
            ),
            Gap::InvalidationOrder => (
                "this wave's acquire invalidates the nearer cache first, which can fill again from the stale one behind it",
                "LLVM before 19 compiles every acquire on RDNA so; use a newer compiler, or check a CDNA target",
            ),
            Gap::ScalarCache => (
                "it goes through the scalar cache, which no acquire invalidates",
                "build with LLVM's option -amdgpu-scalarize-global-loads=false",
            ),
        }
    }
}
