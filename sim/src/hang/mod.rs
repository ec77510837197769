//! Tells a hang from slow progress in the machine's [events](Event), and says who waits for whom.
//!
//! A run hangs if nothing changes memory and every wave is stuck (`stall`), or if the only changes
//! are those of waves that take a lock to look at a condition (`livelock`). The diagnosis is a
//! cycle in the wait-for graph (`graph`), whose edges lead to the holders of locks (`claims`).

mod claims;
mod graph;
mod livelock;
mod poll;
mod stall;

use std::time::Duration;

use claims::{Abandoned, Claims};
pub(crate) use graph::Future;
use graph::{Graph, Stuck};
use livelock::Probe;
pub(crate) use poll::Poll;
pub(crate) use stall::Pace;
use stall::{Stall, Watch};

use crate::event::{Barrier, Cycles, Event, Moment, Origin, WaveId};
use crate::hash::AddressMap;
use crate::problem::Problem;

/// The most words for which it is remembered that their holder has ended.
const MAX_ABANDONED: usize = 4096;

#[derive(Default)]
pub(crate) struct Detector {
    /// Whether the host may yet write to mapped memory.
    pub(crate) host_threads: bool,
    /// By slot.
    workgroups: Vec<Vec<Wave>>,
    live_waves: u64,
    /// The instruction count and the time of the last progress.
    progress: (u64, Cycles),
    stall: Option<Stall>,
    probe: Option<Probe>,
    /// The instruction count from which to wait for the next probe.
    probed: u64,
    abandoned: AddressMap<Abandoned>,
}

#[derive(Default)]
struct Wave {
    ended: bool,
    blocked: bool,
    claims: Claims,
    watch: Option<Box<Watch>>,
}

/// A wave that has not ended, as the machine shows it for a diagnosis.
pub(crate) struct Resident {
    pub(crate) id: WaveId,
    /// Where it is, with the lanes that are active.
    pub(crate) origin: Origin,
    /// All its lanes that have a thread.
    pub(crate) lanes: u64,
}

/// How much of the launches is not among the resident waves.
#[derive(Clone, Copy)]
pub(crate) struct Absent {
    pub(crate) waiting_workgroups: u64,
    pub(crate) ended_waves: u64,
}

impl Detector {
    #[inline(always)]
    pub(crate) fn handle(&mut self, id: WaveId, event: Event, now: &Moment) {
        if !matches!(
            event,
            Event::Wait(_)
                | Event::WriteBack(_)
                | Event::Invalidate(..)
                | Event::SystemWriteBack(_)
                | Event::SystemInvalidate
        ) {
            self.note(id, event, now);
        }
    }

    fn note(&mut self, id: WaveId, event: Event, now: &Moment) {
        let slot = id.slot as usize;
        if let Event::Start { waves, .. } = event {
            let slots = self.workgroups.len().max(slot + 1);
            self.workgroups.resize_with(slots, Vec::new);
            for wave in &mut self.workgroups[slot] {
                (wave.ended, wave.blocked, wave.watch) = (false, false, None);
                wave.claims.clear();
            }
            self.workgroups[slot].resize_with(waves as usize, Wave::default);
            self.live_waves += u64::from(waves);
            return self.end_probe(now.instructions);
        }
        let siblings = self.workgroups[slot].len() as u64;
        let wave = &mut self.workgroups[slot][id.index as usize];
        wave.claims.note(event);
        match event {
            Event::Barrier(Barrier::Block) => wave.blocked = true,
            Event::Barrier(Barrier::Open) => {
                (self.workgroups[slot].iter_mut()).for_each(|wave| wave.blocked = false);
            }
            Event::End => {
                if self.abandoned.len() >= MAX_ABANDONED {
                    self.abandoned.clear();
                }
                let words = wave.claims.abandoned();
                (self.abandoned).extend(words.map(|(address, it)| (id.key_of(address), it)));
                wave.ended = true;
                self.live_waves -= 1;
                self.progressed(now.instructions, now.cycles);
                self.end_probe(now.instructions);
            }
            _ => {
                if let Some(stall) = &mut self.stall
                    && !matches!(event, Event::Compare(_))
                {
                    stall.study(&mut wave.watch, event, now, siblings);
                }
                if let Some(probe) = &mut self.probe
                    && probe.sees_progress(id, event, now, self.host_threads)
                {
                    self.end_probe(now.instructions);
                }
            }
        }
    }

    /// Notes that a write has changed memory.
    pub(crate) fn progressed(&mut self, instructions: u64, cycles: Cycles) {
        self.progress = (instructions, cycles);
        self.stall = None;
    }

    /// Notes that the host has done something, which may let any wave go on.
    pub(crate) fn start_over(&mut self, instructions: u64, cycles: Cycles) {
        self.progressed(instructions, cycles);
        self.end_probe(instructions);
    }

    /// Forgets a workgroup that was stopped before its end.
    pub(crate) fn remove(&mut self, slot: u32) {
        for wave in &mut self.workgroups[slot as usize] {
            self.live_waves -= u64::from(!std::mem::replace(&mut wave.ended, true));
        }
    }

    /// Begins to study the waves if it is time to, and says whether a stall has just begun.
    pub(crate) fn review(&mut self, instructions: u64) -> bool {
        if self.is_worried(instructions) {
            self.end_probe(instructions);
        } else if self.probe.is_none() && instructions - self.probed > livelock::GRACE {
            self.probe = Some(Probe::new(instructions));
        }
        let grace = stall::grace(self.live_waves);
        let begins = self.stall.is_none() && instructions - self.progress.0 > grace;
        if begins {
            self.stall = Some(Stall::new(self.progress));
        }
        begins
    }

    /// Whether the stall has gone on for far longer than a slow hand-over would.
    pub(crate) fn is_worried(&self, instructions: u64) -> bool {
        instructions - self.progress.0 > stall::SPIN_OF_FOLLOWERS
    }

    /// How long the current stall has lasted, in simulated and in real time.
    pub(crate) fn stalled_for(&self, now: Cycles) -> Option<(Cycles, Duration)> {
        Some((now - self.progress.1, self.stall.as_ref()?.began.elapsed()))
    }

    /// Whether the machine has to follow the results of atomics through the registers.
    pub(crate) fn follows_atomics(&self) -> bool {
        self.probe.as_ref().is_some_and(Probe::has_seen_changes)
    }

    /// How fast a wave should run, for the verdict to come soon.
    #[inline]
    pub(crate) fn pace(&self, id: WaveId, instructions: u64) -> Pace {
        let Some(stall) = &self.stall else {
            return Pace::Usual;
        };
        let workgroup = &self.workgroups[id.slot as usize];
        let watches = workgroup.iter().map(|wave| &wave.watch);
        let view = stall.view(instructions, self.live_waves, self.host_threads);
        view.pace(&workgroup[id.index as usize].watch, watches)
    }

    /// Whether no wave will ever get any further, with or without the help of `host_threads`.
    pub(crate) fn hangs(&self, instructions: u64, cycles: Cycles, host_threads: bool) -> bool {
        let stalls = self.stall.as_ref().is_some_and(|stall| {
            let view = stall.view(instructions, self.live_waves, host_threads);
            self.live().all(|(_, wave)| {
                (wave.blocked && !view.passes_barriers(&wave.watch))
                    || view.is_stuck(&wave.watch, cycles)
            })
        });
        stalls || self.livelock(instructions).is_some()
    }

    /// Says why the run hangs. `rehearse` gives what a wave would do if these polls were answered.
    pub(crate) fn diagnose(
        &self,
        instructions: u64,
        residents: Vec<Resident>,
        absent: Absent,
        rehearse: impl FnMut(WaveId, &[Poll]) -> Future,
    ) -> Problem {
        let livelock = self.livelock(instructions);
        let stall = self.stall.as_ref();
        let view = stall.map(|it| it.view(instructions, self.live_waves, self.host_threads));
        let stuck = residents.into_iter().map(|resident| {
            let wave = &self.workgroups[resident.id.slot as usize][resident.id.index as usize];
            let spin = match (livelock, &view) {
                (Some(probe), _) => probe.spin(resident.id, instructions),
                (None, Some(view)) if !wave.blocked || view.passes_barriers(&wave.watch) => {
                    view.spin(&wave.watch)
                }
                _ => None,
            };
            Stuck {
                resident,
                at_barrier: wave.blocked && spin.is_none(),
                spin: spin.unwrap_or_default(),
                claims: &wave.claims,
            }
        });
        Graph::new(stuck.collect(), absent, &self.abandoned, rehearse).diagnose(livelock.is_some())
    }

    fn livelock(&self, instructions: u64) -> Option<&Probe> {
        let waves = self.live().map(|(id, wave)| (id, wave.blocked));
        let probe = self.probe.as_ref();
        probe.filter(|probe| probe.is_livelock(waves, instructions))
    }

    fn end_probe(&mut self, instructions: u64) {
        (self.probe, self.probed) = (None, instructions);
    }

    fn live(&self) -> impl Iterator<Item = (WaveId, &Wave)> {
        (0..).zip(&self.workgroups).flat_map(|(slot, waves)| {
            let live = (0..).zip(waves).filter(|(_, wave)| !wave.ended);
            live.map(move |(index, wave)| (WaveId { slot, index }, wave))
        })
    }
}
