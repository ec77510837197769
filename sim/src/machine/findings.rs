//! Turns what the machine notices into findings.

use super::Machine;
use crate::race::{Conflict, Gap, Origin};
use crate::{Error, Finding, FindingKind};

/// After this many races, more would only bury the first.
const MAX_RACES: usize = 16;

/// A finding whose instructions have not been looked up yet.
pub(super) struct Problem {
    pub(super) kind: FindingKind,
    pub(super) origin: Origin,
    pub(super) other: Option<Origin>,
    pub(super) address: Option<u64>,
    pub(super) detail: String,
}

/// Why a run ends early.
pub(super) enum Stop {
    Finding(Box<Problem>),
    Error(Error),
}

impl Problem {
    pub(super) fn new(kind: FindingKind, origin: Origin, detail: impl Into<String>) -> Self {
        Self {
            kind,
            origin,
            other: None,
            address: None,
            detail: detail.into(),
        }
    }

    pub(super) fn at(self, address: u64) -> Self {
        Self {
            address: Some(address),
            ..self
        }
    }
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Finding(Box::new(problem))
    }
}

/// The conflict of an access's first lane to have one, and all the lanes that have one.
#[derive(Clone, Copy)]
pub(super) struct Race {
    pub(super) conflict: Conflict,
    pub(super) address: u64,
    pub(super) lanes: u64,
}

impl Race {
    pub(super) fn note(
        race: &mut Option<Self>,
        conflict: Option<Conflict>,
        lanes: u64,
        address: u64,
    ) {
        if let Some(conflict) = conflict {
            race.get_or_insert(Self {
                conflict,
                address,
                lanes: 0,
            })
            .lanes |= lanes;
        }
    }
}

#[derive(Default)]
pub(super) struct Findings {
    list: Vec<Finding>,
    /// The pair of instructions of each race in the list.
    races: Vec<(u64, u64)>,
}

impl Findings {
    /// Whether a race of the instruction at `pc` would add anything to the list.
    pub(super) fn is_new(&self, pc: u64, race: &Race) -> bool {
        self.races.len() < MAX_RACES && !self.races.contains(&(pc, race.conflict.write.pc))
    }

    pub(super) fn into_list(self) -> Vec<Finding> {
        self.list
    }
}

impl Machine<'_> {
    pub(super) fn add_race(&mut self, kind: FindingKind, origin: Origin, race: Race) {
        if !self.findings.is_new(origin.pc, &race) {
            return;
        }
        self.findings
            .races
            .push((origin.pc, race.conflict.write.pc));
        let effect = match (kind, race.conflict.gap) {
            (_, Gap::SameInstruction) => "only one of these lanes' writes survives",
            (FindingKind::StaleRead, _) => "this read can miss the other wave's write",
            _ => "this write and the other wave's can land in either order",
        };
        let cause = match race.conflict.gap {
            Gap::Release => "that wave has made no release of a wide enough scope since",
            Gap::Order => "no lock, flag or barrier orders this wave after that wave's release",
            Gap::Acquire => {
                "this wave has made no acquire of a wide enough scope since that wave's release"
            }
            Gap::SameInstruction => "they read one word together, and now update it together",
            Gap::WriteCameLater => "no lock, flag or barrier makes that wave wait for this read",
            Gap::ScalarCache => {
                "it goes through the scalar cache, which no acquire invalidates \
                 (build with -amdgpu-scalarize-global-loads=false)"
            }
        };
        let origin = Origin {
            lanes: race.lanes,
            ..origin
        };
        let problem = Problem::new(kind, origin, format!("{effect}: {cause}")).at(race.address);
        let other = Some(race.conflict.write);
        self.add_finding(Problem { other, ..problem });
    }

    pub(super) fn add_overtaken_reads(&mut self) {
        for (origin, conflict, address) in std::mem::take(&mut self.readers).into_races() {
            let race = Race {
                conflict,
                address,
                lanes: origin.lanes,
            };
            self.add_race(FindingKind::StaleRead, origin, race);
        }
    }

    pub(super) fn add_finding(&mut self, problem: Problem) {
        let site = |origin: Origin| self.dispatches[origin.dispatch as usize].site(origin);
        self.findings.list.push(Finding {
            kind: problem.kind,
            detail: problem.detail,
            site: site(problem.origin),
            other: problem.other.map(site),
            address: problem.address,
            seed: self.options.seed,
        });
    }
}
