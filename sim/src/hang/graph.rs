//! The wait-for graph of a run that hangs, and the diagnosis that follows from its cycles.
//!
//! A node is a *party*: some lanes of one wave that wait for the same thing.
//!
//! | a party that | waits for |
//! |---|---|
//! | polls a word | the lanes that hold it, or else those that would write it if they could go on |
//! | is parked | the lanes of its wave that spin |
//! | is at a barrier | the waves of its workgroup that are not |

use std::ops::Range;

use super::claims::{Abandoned, Claims, with_queues};
use super::poll::{Poll, Spin};
use super::{Absent, Resident};
use crate::event::{Origin, WaveId};
use crate::hash::AddressMap;
use crate::problem::{Problem, Step};
use crate::{FindingKind, Hang};

/// How many waves are run ahead to see what they would write.
const MAX_REHEARSALS: usize = 64;
/// How many of a word's holders or writers in other waves get an edge.
const MAX_EDGES: usize = 16;

/// What a wave would do if its wait ended.
#[derive(Default)]
pub(crate) struct Future {
    /// Each address that it writes, with the instruction and the lanes.
    pub(crate) writes: Vec<(u64, Origin)>,
    /// Whether it ends, so that the list is complete.
    pub(crate) ends: bool,
}

pub(super) struct Stuck<'a> {
    pub(super) resident: Resident,
    pub(super) at_barrier: bool,
    pub(super) spin: Spin,
    pub(super) claims: &'a Claims,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wait {
    Poll {
        address: u64,
        takes: bool,
    },
    /// In a loop that reads nothing.
    Loop,
    Parked,
    Barrier,
}

struct Party {
    id: WaveId,
    origin: Origin,
    wait: Wait,
}

/// Why a party waits for the one at the other end.
#[derive(Clone, Copy)]
enum Reason {
    /// That one took the word, here.
    Holds(Origin),
    /// That one would write the word, here.
    WouldWrite(Origin),
    /// It is parked behind that one, or at a barrier which that one has not reached.
    Behind,
}

type Edge = (usize, Reason);

pub(super) struct Graph {
    /// In the order of their waves.
    parties: Vec<Party>,
    /// By [word](WaveId::key_of).
    holders: AddressMap<Vec<Edge>>,
    writers: AddressMap<Vec<Edge>>,
    abandoned: AddressMap<Abandoned>,
    waves: usize,
    absent: Absent,
}

impl Graph {
    pub(super) fn new(
        mut waves: Vec<Stuck>,
        absent: Absent,
        abandoned: &AddressMap<Abandoned>,
        mut rehearse: impl FnMut(WaveId, &[Poll]) -> Future,
    ) -> Self {
        let mut graph = Self {
            parties: waves.iter().flat_map(parties).collect(),
            holders: AddressMap::default(),
            writers: AddressMap::default(),
            abandoned: with_queues(
                abandoned,
                waves.iter().map(|it| (it.resident.id, it.claims)),
            ),
            waves: waves.len(),
            absent,
        };
        // Those that hold something in lanes that do not poll have the most to tell.
        waves.sort_by_cached_key(|wave| {
            let polls = wave.spin.polls.iter();
            let polling = polls.fold(0, |lanes, poll| lanes | poll.origin.lanes);
            !wave.claims.held().any(|(_, it)| it.lanes & !polling != 0)
        });
        for (number, wave) in waves.iter().enumerate() {
            let id = wave.resident.id;
            let future = match number {
                ..MAX_REHEARSALS => rehearse(id, &wave.spin.polls),
                _ => Future::default(),
            };
            for &(address, write) in &future.writes {
                let edges = graph.edges_to(id, address, write.lanes, Reason::WouldWrite(write));
                (graph.writers.entry(id.key_of(address)).or_default()).extend(edges);
            }
            for (address, claim) in wave.claims.held() {
                // Lanes that have arrived at a grid barrier do not hold its counter.
                let gives_back = || future.writes.iter().any(|write| write.0 == address);
                let known = future.ends || number >= MAX_REHEARSALS;
                if absent.waiting_workgroups == 0 || !known || gives_back() {
                    let edges = graph.edges_to(id, address, claim.lanes, Reason::Holds(claim));
                    (graph.holders.entry(id.key_of(address)).or_default()).extend(edges);
                }
            }
        }
        for edges in graph.holders.values_mut().chain(graph.writers.values_mut()) {
            edges.sort_by_key(|&(to, _)| to);
        }
        graph
    }

    /// `livelock` says that the waves take a lock in each round.
    pub(super) fn diagnose(&self, livelock: bool) -> Problem {
        let by_holders = || (self.cycle(true, false)).or_else(|| self.cycle(false, false));
        if let Some(cycle) = by_holders().or_else(|| self.cycle(true, true)) {
            return self.explain(&cycle);
        }
        // Whoever waits for a lock waits for a holder, and a holder has been resident.
        let waits_for_news = |party: &&Party| {
            matches!(party.wait, Wait::Poll { takes: false, .. })
                && !self.abandoned(party).is_some_and(|word| word.is_lock)
        };
        if self.absent.waiting_workgroups > 0
            && let Some(party) = self.parties.iter().find(waits_for_news)
        {
            let detail = format!(
                "all {} resident waves wait, and {} more workgroups cannot start until they end",
                self.waves, self.absent.waiting_workgroups
            );
            let hint = "launch fewer workgroups, or allow more resident waves";
            return party.hang(Hang::NotResident, detail, hint);
        }
        match self.cycle(false, true) {
            Some(cycle) => self.explain(&cycle),
            None => self.dead_end(livelock),
        }
    }

    /// What a wave that has ended left undone at the word that `party` polls.
    fn abandoned(&self, party: &Party) -> Option<&Abandoned> {
        self.abandoned.get(&party.id.key_of(party.address()?))
    }

    /// The parties of the waves in this range.
    fn among(&self, first: WaveId, last: WaveId) -> Range<usize> {
        let start = self.parties.partition_point(|party| party.id < first);
        start..self.parties.partition_point(|party| party.id <= last)
    }

    /// An edge to each party with some of `lanes`, except those that merely queue at `address`.
    fn edges_to(&self, id: WaveId, address: u64, lanes: u64, reason: Reason) -> Vec<Edge> {
        let wave = self.among(id, id);
        let queues = |party: &&Party| match party.wait {
            Wait::Poll { address: at, takes } => {
                at == address && !(takes && matches!(reason, Reason::Holds(_)))
            }
            _ => false,
        };
        let queueing = self.parties[wave.clone()].iter().filter(queues);
        let lanes = queueing.fold(lanes, |lanes, party| lanes & !party.origin.lanes);
        let reached = wave.filter(|&index| self.parties[index].origin.lanes & lanes != 0);
        reached.map(|index| (index, reason)).collect()
    }

    /// The edges from one party: only to its `own_wave`, or to any. Those to future `writers` are
    /// less sure than those to holders.
    fn edges(&self, from: usize, own_wave: bool, writers: bool) -> Vec<Edge> {
        let Party { id, wait, .. } = self.parties[from];
        let spinners = |first, last| {
            let spins = |&index: &usize| self.parties[index].spins();
            let spinners = self.among(first, last).filter(spins);
            spinners.map(|index| (index, Reason::Behind)).collect()
        };
        match wait {
            Wait::Poll { address, .. } => {
                let key = id.key_of(address);
                let holders = self.holders.get(&key).filter(|edges| !edges.is_empty());
                let edges = holders.or_else(|| self.writers.get(&key).filter(|_| writers));
                let edges = edges.map_or(&[][..], Vec::as_slice);
                let own = edges.partition_point(|&(to, _)| self.parties[to].id < id);
                let (before, from_own) = edges.split_at(own);
                let edges = from_own.iter().chain(before).take(MAX_EDGES).copied();
                let allowed = |&(to, _): &Edge| !own_wave || self.parties[to].id == id;
                edges.filter(allowed).collect()
            }
            Wait::Parked => spinners(id, id),
            Wait::Barrier if !own_wave => {
                spinners(WaveId { index: 0, ..id }, WaveId { index: !0, ..id })
            }
            Wait::Barrier | Wait::Loop => Vec::new(),
        }
    }

    /// A cycle that starts at a poll: each party, and why it waits for the next.
    fn cycle(&self, own_wave: bool, writers: bool) -> Option<Vec<Edge>> {
        let mut visited = vec![false; self.parties.len()];
        // Where each party is on the path, while it is.
        let mut depths = vec![None; self.parties.len()];
        for root in 0..self.parties.len() {
            let mut path: Vec<(Edge, std::vec::IntoIter<Edge>)> = Vec::new();
            let mut next = Some(root);
            loop {
                if let Some(party) = next {
                    if let Some(depth) = depths[party] {
                        let mut cycle: Vec<_> = path.drain(depth..).map(|(edge, _)| edge).collect();
                        let first = cycle.iter().position(|edge| self.parties[edge.0].spins());
                        cycle.rotate_left(first.unwrap_or(0));
                        return Some(cycle);
                    }
                    if !std::mem::replace(&mut visited[party], true) {
                        depths[party] = Some(path.len());
                        let edges = self.edges(party, own_wave, writers);
                        path.push(((party, Reason::Behind), edges.into_iter()));
                    }
                }
                let Some(((party, reason), edges)) = path.last_mut() else {
                    break;
                };
                next = edges.next().map(|edge| {
                    *reason = edge.1;
                    edge.0
                });
                if next.is_none() {
                    depths[*party] = None;
                    path.pop();
                }
            }
        }
        None
    }

    fn explain(&self, cycle: &[Edge]) -> Problem {
        let party = |step: usize| &self.parties[cycle[step % cycle.len()].0];
        let (first, mut all) = (party(0), (0..cycle.len()).map(party));
        let (kind, detail, hint) = if cycle.len() == 1 {
            (
                Hang::OwnWave,
                "these lanes wait for something that they, or others that spin with them, hold"
                    .to_owned(),
                "release the lock before it is taken again, and let one lane of a wave ask at a time",
            )
        } else if all.clone().all(|party| party.id == first.id) {
            let (lanes, others) = (first.origin.lanes, party(1).origin.lanes);
            (
                Hang::OwnWave,
                format!(
                    "lanes {lanes:#x} spin, and lanes {others:#x} of the same wave cannot go on until they stop"
                ),
                "a wave's lanes run in lock step: let one lane wait at a time, or keep the work inside the loop",
            )
        } else if all.clone().all(|party| party.id.slot == first.id.slot)
            && all.any(|party| party.wait == Wait::Barrier)
        {
            (
                Hang::DivergentBarrier,
                "this wave spins, while another of its workgroup waits for it at a barrier"
                    .to_owned(),
                "do not wait before a barrier for something that happens after it",
            )
        } else {
            (
                Hang::EachOther,
                "these waves wait for each other in a cycle".to_owned(),
                "take locks in one order everywhere, and signal before waiting",
            )
        };
        let step = |(step, &(_, reason)): (usize, &Edge)| {
            let this = party(step);
            let reason = match (reason, this.wait) {
                (Reason::Holds(_), _) => "waits for a word that is held by",
                (Reason::WouldWrite(_), _) => "waits for a word that would be written by",
                (_, Wait::Barrier) => "waits at a barrier for",
                _ => "is parked behind",
            };
            Step {
                origin: this.origin,
                address: this.address(),
                reason: format!("{reason} {}", party(step + 1).name()),
            }
        };
        let other = match (cycle[0].1, kind) {
            (Reason::Holds(there) | Reason::WouldWrite(there), Hang::OwnWave) => there,
            _ => {
                let mut others = (1..cycle.len()).map(party);
                let other = others.find(|other| other.id != first.id);
                other.unwrap_or(first).origin
            }
        };
        Problem {
            waits: cycle.iter().enumerate().map(step).collect(),
            ..first.hang(kind, detail, hint).and(other)
        }
    }

    /// The diagnosis of a hang with no cycle that can be seen.
    fn dead_end(&self, livelock: bool) -> Problem {
        let find = |wanted: fn(&Party) -> bool| self.parties.iter().find(|party| wanted(party));
        let Some(first) = find(|party| party.address().is_some()).or(find(Party::spins)) else {
            let detail = "every wave waits at a barrier that some of them never signalled";
            let hint = "make every wave signal the barrier before it waits for it";
            return self.parties[0].hang(Hang::DivergentBarrier, detail, hint);
        };
        let abandoned = self.parties.iter().find_map(|party| {
            let word = self.abandoned(party)?;
            let is_lock = word.is_lock || matches!(party.wait, Wait::Poll { takes: true, .. });
            Some((party, word.taken.filter(|_| is_lock)?))
        });
        if let Some((party, holder)) = abandoned {
            let detail = "the lanes that took this word last have ended without giving it back";
            let hint = "unlock on every path, early returns included";
            return party.hang(Hang::EachOther, detail, hint).and(holder);
        }
        let whole_launch = self.absent.ended_waves + self.absent.waiting_workgroups == 0;
        let alone = whole_launch && self.waves == 1 && first.address().is_some();
        if let Some(parked) = find(|party| party.wait == Wait::Parked).filter(|_| alone) {
            let detail = format!(
                "lanes {:#x} spin, and only lanes {:#x} of the same wave are left to answer them",
                first.origin.lanes, parked.origin.lanes
            );
            let hint = "a wave's lanes run in lock step: do not make them wait for each other";
            return first.hang(Hang::OwnWave, detail, hint);
        }
        let one_workgroup = self.parties.iter().all(|it| it.id.slot == first.id.slot);
        let blocked = find(|party| party.wait == Wait::Barrier);
        if let Some(blocked) = blocked.filter(|_| whole_launch && one_workgroup) {
            let detail =
                "this wave spins, while another of its workgroup waits for it at a barrier";
            let hint = "do not wait before a barrier for something that happens after it";
            let problem = first.hang(Hang::DivergentBarrier, detail, hint);
            return problem.and(blocked.origin);
        }
        let (detail, hint) = match first.wait {
            Wait::Loop => (
                "this wave loops for ever, and no other wave can go on",
                "check the loop's condition",
            ),
            _ if livelock => (
                "every wave that is left changes only a lock or a count, while it looks for a change that none of them will make",
                "check that whoever finishes the work also tells the waiters to stop",
            ),
            _ => (
                "every wave that is left waits for a write that none of them will make",
                "check that the write is made on every path, and is not overwritten before it is seen",
            ),
        };
        let mut others = (self.parties.iter()).filter(|it| it.spins() && it.id != first.id);
        let elsewhere = others.clone().find(|it| it.address() != first.address());
        Problem {
            other: elsewhere.or(others.next()).map(|other| other.origin),
            ..first.hang(Hang::EachOther, detail, hint)
        }
    }
}

/// The parties of one wave.
fn parties(wave: &Stuck) -> Vec<Party> {
    let Resident { id, origin, lanes } = wave.resident;
    let party = |origin, lanes, wait| Party {
        id,
        origin: Origin { lanes, ..origin },
        wait,
    };
    if wave.at_barrier {
        return vec![party(origin, lanes, Wait::Barrier)];
    }
    let mut parties = Vec::new();
    for poll in &wave.spin.polls {
        for &(address, lanes) in &poll.words {
            let takes = poll.takes;
            parties.push(party(poll.origin, lanes, Wait::Poll { address, takes }));
        }
    }
    if parties.is_empty() {
        parties.push(party(origin, wave.spin.lanes | origin.lanes, Wait::Loop));
    }
    // Lanes that go round the loop without polling are held up by it all the same.
    let parked = (parties.iter()).fold(lanes, |lanes, party| lanes & !party.origin.lanes);
    let at = parties[0].origin;
    parties.extend((parked != 0).then(|| party(at, parked, Wait::Parked)));
    parties
}

impl Party {
    fn spins(&self) -> bool {
        matches!(self.wait, Wait::Poll { .. } | Wait::Loop)
    }

    fn address(&self) -> Option<u64> {
        match self.wait {
            Wait::Poll { address, .. } => Some(address),
            _ => None,
        }
    }

    fn name(&self) -> String {
        let Origin {
            workgroup,
            wave,
            lanes,
            ..
        } = self.origin;
        format!("workgroup {workgroup}, wave {wave}, lanes {lanes:#x}")
    }

    fn hang(&self, kind: Hang, detail: impl Into<String>, hint: &'static str) -> Problem {
        Problem {
            address: self.address(),
            ..Problem::new(FindingKind::Hang(kind), self.origin, detail, hint)
        }
    }
}
