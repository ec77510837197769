//! What is looked at between two slices: deadlines, faults and hangs.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::findings::Stop;
use super::turn::Turn;
use super::workgroup::Status;
use super::{Machine, Slice};
use crate::event::{CYCLES_PER_SECOND, Cycles, Origin, WaveId};
use crate::hang::{Absent, Resident};
use crate::memory::ensure_headroom;
use crate::problem::Problem;
use crate::{FindingKind, Options};

/// How many instructions a launch goes on for after an access out of bounds, to find races too.
const AFTER_A_FAULT: u64 = 20_000_000;

impl Machine {
    pub(super) fn review(&mut self) -> Slice {
        if (0..self.running.len()).any(|index| self.stop_if_due(self.running[index])) {
            return Slice::Running;
        }
        if let Err(error) = ensure_headroom() {
            self.stop(self.running[0], Stop::Error(error));
            return Slice::Running;
        }
        let (instructions, now) = (self.instructions, self.schedule.now);
        let stuck = self.hangs.hangs(instructions, now, false);
        if self.hangs.review(instructions) || stuck {
            // A wave may only be waiting for a write that is still in some cache.
            self.settle();
        }
        for gpu in 0..self.chips.len() {
            if self.chips[gpu].thins_out() && (stuck || self.hangs.is_worried(instructions)) {
                // Or for a workgroup that a full GPU would have started.
                self.chips[gpu].may_thin_out = false;
                self.start_workgroups(gpu);
            }
        }
        self.is_stuck = stuck && self.hangs.hangs(instructions, now, false);
        if self.is_stuck && self.hangs.hangs(instructions, now, self.hangs.host_threads) {
            return Slice::Hung;
        }
        if self.hangs.host_threads
            && let Some((cycles, real)) = self.hangs.stalled_for(now)
        {
            // Waves that wait for the host must not run out their deadlines faster than it lives.
            let ahead = duration(cycles).saturating_sub(real);
            std::thread::sleep(ahead.min(Duration::from_millis(2)));
        }
        match self.is_stuck {
            true => Slice::AwaitsHost,
            false => Slice::Running,
        }
    }

    /// Stops a launch whose time is up, and says whether it did.
    fn stop_if_due(&mut self, number: u32) -> bool {
        let (dispatch, instructions) = (&mut self.dispatches[number as usize], self.instructions);
        let since =
            |first_seen: &mut Option<u64>| instructions - *first_seen.get_or_insert(instructions);
        let Options {
            cancel,
            cancel_grace,
            timeout,
            ..
        } = &dispatch.options;
        let cancelled = cancel.as_ref().is_some_and(|flag| flag.load(Relaxed));
        let detail = if cancelled && since(&mut dispatch.cancelled_at) >= *cancel_grace {
            "the run was cancelled".to_owned()
        } else if self.worked - dispatch.began >= *timeout {
            format!("still running after {timeout:?}, and still making progress")
        } else if dispatch.findings.has_fault() && since(&mut dispatch.faulted_at) > AFTER_A_FAULT {
            let gpu = dispatch.gpu;
            self.abort(gpu);
            return true;
        } else {
            return false;
        };
        let entry = dispatch.entry(number);
        let first = self
            .residents()
            .map(|wave| wave.origin)
            .find(|origin| origin.dispatch == number);
        let hint = "unless it is a livelock, give it a longer timeout or a smaller grid";
        let problem = Problem::new(FindingKind::Timeout, first.unwrap_or(entry), detail, hint);
        self.stop(number, problem.into());
        true
    }

    /// Takes back the verdict that waves are stuck, if the host may have written what they poll.
    pub(crate) fn reconsider(&mut self) {
        if self.memory().has_host_memory() {
            self.hangs.start_over(self.instructions, self.schedule.now);
        }
    }

    /// Ends the launches of a GPU after a slice has found them hung, and gives one the diagnosis.
    pub(crate) fn report_hang(&mut self, gpu: usize) {
        // A cycle may pass through other GPUs. Otherwise their waves are no part of the answer.
        let mut problem = self.diagnose(|_| true);
        let gpu_of = |origin: Origin| self.dispatches[origin.dispatch as usize].gpu;
        if gpu_of(problem.origin) != gpu {
            match problem
                .waits
                .iter()
                .position(|step| gpu_of(step.origin) == gpu)
            {
                Some(first) => {
                    problem.waits.rotate_left(first);
                    let step = &problem.waits[0];
                    problem.other = Some(problem.origin);
                    (problem.origin, problem.address) = (step.origin, step.address);
                }
                None => problem = self.diagnose(|other| other == gpu),
            }
        }
        self.stop(problem.origin.dispatch, problem.into());
    }

    /// Says why the waves of some GPUs hang.
    fn diagnose(&mut self, includes: impl Fn(usize) -> bool) -> Problem {
        let gpu_of = |wave: &Resident| self.dispatches[wave.origin.dispatch as usize].gpu;
        let residents: Vec<_> = self
            .residents()
            .filter(|wave| includes(gpu_of(wave)))
            .collect();
        let launches = self.running().filter(|(_, it)| includes(it.gpu));
        let chips = self
            .chips
            .iter()
            .enumerate()
            .filter(|&(gpu, _)| includes(gpu));
        let started_waves: u64 = chips.map(|(_, chip)| chip.started_waves).sum();
        let absent = Absent {
            waiting_workgroups: launches.map(|(_, it)| it.waiting()).sum(),
            ended_waves: started_waves - residents.len() as u64,
        };
        let hangs = std::mem::take(&mut self.hangs);
        let problem = hangs.diagnose(self.instructions, residents, absent, |id, polls| {
            let slot = id.slot as usize;
            let mut group = self.workgroups[slot].take().expect("the wave is resident");
            let future = Turn::new(self, &mut group, id).rehearse(polls);
            self.workgroups[slot] = Some(group);
            future
        });
        self.hangs = hangs;
        problem
    }

    /// Every wave that has not ended.
    fn residents(&self) -> impl Iterator<Item = Resident> {
        let groups = (0..).zip(&self.workgroups);
        let groups = groups.filter_map(|(slot, group)| Some((slot, group.as_deref()?)));
        groups.flat_map(|(slot, group)| {
            let dispatch = &self.dispatches[group.dispatch as usize];
            let live = (0..)
                .zip(&group.waves)
                .filter(|(_, wave)| wave.status != Status::Ended);
            live.map(move |(index, wave)| Resident {
                id: WaveId { slot, index },
                origin: group.origin(index as usize, wave.registers.exec()),
                lanes: dispatch.lanes(index),
            })
        })
    }
}

fn duration(cycles: Cycles) -> Duration {
    Duration::from_secs_f64(cycles as f64 / CYCLES_PER_SECOND as f64)
}
