//! Collects what the machine itself notices, and merges that with what the detectors find.

use std::collections::VecDeque;
use std::rc::Rc;

use crate::event::Origin;
use crate::isa::{Misuse, MisuseKind, SCRATCH_APERTURE, Usage};
use crate::problem::Problem;
use crate::{Error, FindingKind};

/// After this many findings of one kind, more would only bury the first.
const MAX_OF_A_KIND: usize = 8;
/// How many loads past the end of something are kept, to see whether their values are used.
const MAX_OVERHANGS: usize = 4096;

/// Why a launch ends early.
pub(super) enum Stop {
    Finding(Box<Problem>),
    Error(Error),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Finding(Box::new(problem))
    }
}

#[derive(Default)]
pub(super) struct Findings {
    list: Vec<Problem>,
    /// Each with its load, and the bytes of that which are out of bounds.
    overhangs: VecDeque<(Problem, Rc<Usage>, u64)>,
}

impl Findings {
    /// Adds a problem, unless its instruction has one of that kind already.
    pub(super) fn add(&mut self, problem: Problem) {
        let mut alike = self.list.iter().filter(|old| old.kind == problem.kind);
        if alike.clone().count() < MAX_OF_A_KIND
            && !alike.any(|old| old.origin.pc == problem.origin.pc)
        {
            self.list.push(problem);
        }
    }

    /// Adds a problem with a load, if its lanes go on to use these `bytes` of it.
    pub(super) fn add_if_used(&mut self, problem: Problem, usage: Option<Rc<Usage>>, bytes: u64) {
        let Some(usage) = usage else {
            return self.add(problem);
        };
        self.overhangs.push_back((problem, usage, bytes));
        self.settle_overhangs(MAX_OVERHANGS);
    }

    /// Adds a misuse by the wave that `here` belongs to.
    pub(super) fn add_misuse(&mut self, here: Origin, misuse: Misuse) {
        let at = |pc| Origin {
            pc,
            lanes: misuse.lanes,
            ..here
        };
        self.add(match misuse.kind {
            MisuseKind::Unwritten(load) => {
                let (detail, hint) = match load.address {
                    SCRATCH_APERTURE.. => (
                        "this reads scratch memory that was never written, and the value is then used",
                        "initialise the local variable or array",
                    ),
                    _ => (
                        "this reads LDS that was never written, and the value is then used",
                        "LDS starts as garbage: write every word that is read, even in threads that have no work",
                    ),
                };
                let problem = Problem::new(FindingKind::Uninitialised, at(load.pc), detail, hint);
                problem.at(load.address).and(at(misuse.pc))
            }
            MisuseKind::TooEarly(load) => Problem::new(
                FindingKind::MissingWait,
                at(misuse.pc),
                "this reads a register that the other instruction loads, with no wait for that load",
                "add the wait after the inline assembly; compilers only wait for their own loads",
            )
            .and(at(load)),
        });
    }

    /// Whether an access has been out of bounds.
    pub(super) fn has_fault(&self) -> bool {
        let mut kinds = self.list.iter().map(|problem| problem.kind);
        kinds.any(|kind| kind == FindingKind::OutOfBounds)
    }

    /// Adds those of another launch.
    pub(super) fn merge(&mut self, other: Self) {
        other.list.into_iter().for_each(|problem| self.add(problem));
    }

    /// All problems of a run, with the fatal ones last. `end` is the one that ended it.
    pub(super) fn finish(mut self, races: Vec<Problem>, end: Option<Problem>) -> Vec<Problem> {
        // A GPU would have stopped at the fault, so whatever followed from it is no news.
        let end = end.filter(|end| end.kind == FindingKind::OutOfBounds || !self.has_fault());
        // A read that races with the first write is one mistake, and not two.
        self.list.retain(|problem| {
            let same_read = |race: &Problem| race.origin.pc == problem.origin.pc;
            problem.kind != FindingKind::Uninitialised || !races.iter().any(same_read)
        });
        let mut all: Vec<_> = races.into_iter().chain(self.list).chain(end).collect();
        all.sort_by_key(|problem| problem.kind.is_fatal());
        all
    }

    /// Decides the oldest overhangs, until only so many are left.
    pub(super) fn settle_overhangs(&mut self, left: usize) {
        while self.overhangs.len() > left
            && let Some((problem, usage, bytes)) = self.overhangs.pop_front()
        {
            if usage.is_used(problem.origin.lanes, bytes) {
                self.add(problem);
            }
        }
    }
}
