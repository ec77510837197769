//! Works out what kind of hang a run is in, and which wave shows it best.

use std::sync::Arc;

use super::Machine;
use super::findings::{Problem, Stop};
use super::schedule::WaveId;
use super::turn::Turn;
use super::watchdog::Poll;
use super::workgroup::Status;
use crate::isa::{Program, lanes_of};
use crate::memory::word;
use crate::race::Origin;
use crate::{FindingKind, Hang};

/// How many waves are run ahead to see what their parked lanes would do.
const MAX_EXPERIMENTS: usize = 64;

/// A wave that is stuck in a loop.
struct Spinner {
    id: WaveId,
    /// Where it polls, or just where it is.
    origin: Origin,
    poll: Option<Poll>,
    /// The lanes that run the loop, and those that wait for it to end.
    active: u64,
    parked: u64,
    /// The lanes that won a lock or took a ticket, if the wave has written nothing since.
    claimants: u64,
    /// A wave of its workgroup that waits at the barrier.
    sibling_at_barrier: Option<Origin>,
}

/// What parked lanes do once the loop has ended.
#[derive(Clone, Copy)]
enum Afterwards {
    /// They make this write, to the word that is polled.
    Signal(Origin),
    /// They make this write, to somewhere else.
    Write(Origin),
    Nothing,
}

impl Machine<'_> {
    pub(super) fn diagnose(&mut self) -> Stop {
        let spinners = self.spinners();
        let Some(first) = spinners.first() else {
            let (group, index) = self
                .live_waves()
                .next()
                .expect("a resident workgroup has a live wave");
            let origin = group.origin(index, group.waves[index].registers.exec());
            let detail = "every wave waits at a barrier that some of them never signalled";
            return Problem::new(FindingKind::Hang(Hang::DivergentBarrier), origin, detail).into();
        };
        let divergent = spinners
            .iter()
            .filter(|spinner| spinner.parked != 0)
            .take(MAX_EXPERIMENTS);
        let divergent: Vec<_> = divergent
            .map(|spinner| (spinner, self.afterwards(spinner)))
            .collect();

        if let Some(spinner) = spinners
            .iter()
            .find(|spinner| spinner.claimants & spinner.parked != 0)
        {
            return spinner.own_wave(None);
        }
        for &(spinner, afterwards) in &divergent {
            if let Some(Afterwards::Signal(write)) = afterwards {
                return spinner.own_wave(Some(write));
            }
        }

        // An atomic that keeps failing waits for a holder, and a holder has been resident.
        let waiting: u64 = self
            .dispatches
            .iter()
            .map(|dispatch| dispatch.waiting())
            .sum();
        if waiting > 0
            && let Some(spinner) = spinners
                .iter()
                .find(|spinner| spinner.poll.is_some_and(|poll| !poll.takes))
        {
            let detail = format!(
                "all {} resident waves wait, and {waiting} more workgroups cannot start until they end; \
                 launch fewer workgroups, or allow more resident waves",
                self.resident_waves
            );
            return spinner.hang(Hang::NotResident, detail, None);
        }

        // One thread that waits for another workgroup, while its own waits for it, is the usual way.
        let alone = spinners
            .iter()
            .all(|spinner| spinner.id.slot == first.id.slot);
        let leads = |spinner: &Spinner| spinner.id.index == 0 && spinner.active == 1 && !alone;
        if let Some(spinner) = spinners
            .iter()
            .find(|spinner| spinner.sibling_at_barrier.is_some() && !leads(spinner))
        {
            let detail =
                "this wave spins, while another of its workgroup waits for it at a barrier";
            return spinner.hang(Hang::DivergentBarrier, detail, spinner.sibling_at_barrier);
        }

        for &(spinner, afterwards) in &divergent {
            match afterwards {
                Some(Afterwards::Write(write)) => return spinner.own_wave(Some(write)),
                None if spinner.poll.is_some() && (spinner.active != 1 || spinners.len() == 1) => {
                    return spinner.own_wave(None);
                }
                _ => {}
            }
        }

        // In a wave with no other left, some lanes have taken something or have stopped asking.
        let some_won = first.claimants != 0 || first.origin.lanes != first.active;
        if self.live_waves().count() == 1 && some_won && !first.active.is_power_of_two() {
            let detail = "these lanes wait for something that other lanes of their wave hold";
            return first.hang(Hang::OwnWave, detail, None);
        }

        let mut others = spinners[1..].iter();
        let address = |spinner: &Spinner| spinner.poll.map(|poll| poll.address);
        let other = others
            .clone()
            .find(|other| address(other) != address(first))
            .or(others.next());
        let detail = match first.poll {
            Some(_) => "every wave that is left waits for a write that none of them will make",
            None => "this wave loops for ever, and no other wave can go on",
        };
        first.hang(Hang::EachOther, detail, other.map(|other| other.origin))
    }

    fn spinners(&self) -> Vec<Spinner> {
        let mut spinners = Vec::new();
        for (slot, group) in (0..).zip(&self.workgroups) {
            let Some(group) = group else { continue };
            let here = |index: usize| group.origin(index, group.waves[index].registers.exec());
            let blocked = |wave| self.waits_at_barrier(wave);
            let sibling_at_barrier = group.waves.iter().position(blocked).map(here);
            for (index, wave) in (0..).zip(&group.waves) {
                let Some(watch) = self.current(&wave.watch) else {
                    continue;
                };
                if wave.status == Status::Ended || blocked(wave) {
                    continue;
                }
                let (poll, here) = (watch.poll.map(|(_, poll)| poll), here(index as usize));
                let parked = self.dispatches[group.dispatch as usize].lanes(index) & !watch.active;
                spinners.push(Spinner {
                    id: WaveId { slot, index },
                    origin: poll.map_or(here, |Poll { pc, lanes, .. }| Origin {
                        pc,
                        lanes,
                        ..here
                    }),
                    poll,
                    active: watch.active,
                    parked,
                    claimants: wave.claimants,
                    sibling_at_barrier,
                });
            }
        }
        spinners
    }

    /// Tries to get a copy of the wave out of its loop, by answering its poll with likely values.
    fn afterwards(&mut self, spinner: &Spinner) -> Option<Afterwards> {
        let poll = spinner.poll?;
        let slot = spinner.id.slot as usize;
        let mut group = self.workgroups[slot].take()?;
        let program = Arc::clone(&self.dispatches[group.dispatch as usize].program);
        let mut turn = Turn::new(self, &mut group, spinner.id);
        let answers: [fn(u64) -> u64; 4] = [
            |seen| seen.wrapping_add(1),
            |_| 0,
            |_| 1,
            |_| i32::MAX as u64,
        ];
        let afterwards = answers
            .into_iter()
            .find_map(|answer| turn.escape(&program, spinner, poll, answer));
        self.workgroups[slot] = Some(group);
        afterwards
    }
}

impl Turn<'_, '_> {
    /// `None` if the copy does not leave the loop.
    fn escape(
        &mut self,
        program: &Program,
        spinner: &Spinner,
        poll: Poll,
        answer: fn(u64) -> u64,
    ) -> Option<Afterwards> {
        let registers = self.wave().registers.clone();
        let mut ghost = self.ghost(registers);
        if let Some((_, Some(access))) = &self.wave().held {
            ghost.access.clone_from(access);
        } else if !self.haunt(program, &mut ghost) {
            return None;
        }
        let mut afterwards = Afterwards::Nothing;
        loop {
            let (pc, lanes) = (ghost.registers.stopped_at(), ghost.access.lanes);
            if pc == poll.pc && lanes & spinner.active != 0 {
                for lane in lanes_of(lanes) {
                    let data = &mut ghost.access.data[lane];
                    *data = u128::from(answer(word(&data[..8]))).to_le_bytes();
                }
            } else if ghost.writes() && lanes & spinner.active == 0 {
                let write = Origin {
                    pc,
                    lanes,
                    ..spinner.origin
                };
                if ghost.touches(poll.address) {
                    return Some(Afterwards::Signal(write));
                }
                afterwards = Afterwards::Write(write);
            }
            ghost.registers.complete(program, &ghost.access);
            if !self.haunt(program, &mut ghost) {
                let escaped = ghost.ended() || matches!(afterwards, Afterwards::Write(_));
                return escaped.then_some(afterwards);
            }
        }
    }
}

impl Spinner {
    fn hang(&self, kind: Hang, detail: impl Into<String>, other: Option<Origin>) -> Stop {
        let problem = Problem::new(FindingKind::Hang(kind), self.origin, detail);
        Problem {
            other,
            address: self.poll.map(|poll| poll.address),
            ..problem
        }
        .into()
    }

    fn own_wave(&self, write: Option<Origin>) -> Stop {
        let detail = format!(
            "lanes {:#x} spin, and lanes {:#x} of the same wave cannot go on until they stop",
            self.active, self.parked
        );
        self.hang(Hang::OwnWave, detail, write)
    }
}
