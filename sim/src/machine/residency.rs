//! Which workgroups each GPU holds: starts them as room allows, and clears them away.

use std::ops::Range;

use super::dispatch::Dispatch;
use super::findings::Stop;
use super::schedule::Due;
use super::turn::Turn;
use super::workgroup::{Status, Workgroup};
use super::{Ended, Machine};
use crate::Target;
use crate::event::{Event, WaveId};
use crate::hash::AddressMap;

/// After the GPU has been filled this many times over, a default run keeps only so many waves
/// resident. Waiters sleep in loops whose cost grows with the queue, and a long queue has by then
/// shown what it can.
const FULL_ROUNDS: u64 = 4;
const THINNED_WAVES: u32 = 64;

/// One GPU. Its counts and limits start anew whenever it has no launch.
pub(super) struct Chip {
    pub(super) target: Target,
    clusters: Range<usize>,
    /// Counted from its first.
    next_cluster: usize,
    max_waves: u32,
    resident_waves: u32,
    pub(super) started_waves: u64,
    pub(super) may_thin_out: bool,
    /// Whether a launch has begun whose workgroups have not been offered any room.
    pub(super) has_new_launches: bool,
    /// How many read-modify-write instructions each line of global memory has had.
    pub(super) line_updates: AddressMap<u64>,
}

impl Chip {
    pub(super) fn new(target: Target, clusters: Range<usize>) -> Self {
        Self {
            target,
            clusters,
            next_cluster: 0,
            max_waves: 0,
            resident_waves: 0,
            started_waves: 0,
            may_thin_out: true,
            has_new_launches: false,
            line_updates: AddressMap::default(),
        }
    }

    pub(super) fn thins_out(&self) -> bool {
        self.may_thin_out && self.started_waves >= FULL_ROUNDS * u64::from(self.max_waves)
    }

    fn has_room_for(&self, waves: u32) -> bool {
        let limit = match self.thins_out() {
            true => THINNED_WAVES,
            false => self.max_waves,
        };
        self.resident_waves + waves <= limit
    }
}

impl Machine {
    /// Prepares a GPU for one more launch.
    pub(super) fn admit(&mut self, dispatch: &Dispatch) {
        let is_idle = self.running().all(|(_, it)| it.gpu != dispatch.gpu);
        let chip = &mut self.chips[dispatch.gpu];
        if is_idle {
            *chip = Chip::new(chip.target, chip.clusters.clone());
            chip.next_cluster = self.schedule.random.below(chip.clusters.len() as u64) as usize;
        }
        chip.max_waves = chip.max_waves.max(dispatch.options.resident_waves);
        chip.may_thin_out &= dispatch.options.may_thin_out && !dispatch.launch.cooperative;
        chip.has_new_launches = true;
        if !is_idle {
            self.settle_gpu(dispatch.gpu);
        }
    }

    /// Starts workgroups while they fit. Each launch starts its own in order, as hardware does.
    pub(super) fn start_workgroups(&mut self, gpu: usize) {
        loop {
            let running = self.running.iter();
            let running = running.map(|&number| (number, &self.dispatches[number as usize]));
            let waiting = running.filter(|(_, it)| it.gpu == gpu && it.waiting() > 0);
            let pick = self.schedule.random.below(waiting.clone().count() as u64) as usize;
            // A cooperative grid starts as a whole, so nothing else may take its room.
            let cooperative = waiting.clone().find(|(_, it)| it.launch.cooperative);
            let Some((number, dispatch)) = cooperative.or_else(|| waiting.clone().nth(pick)) else {
                return;
            };
            if !self.chips[gpu].has_room_for(dispatch.launch.waves_per_workgroup()) {
                return;
            }
            self.start_workgroup(number);
        }
    }

    fn start_workgroup(&mut self, number: u32) {
        let (dispatch, schedule) = (&mut self.dispatches[number as usize], &mut self.schedule);
        let chip = &mut self.chips[dispatch.gpu];
        let waves = dispatch.launch.waves_per_workgroup();
        chip.next_cluster = (chip.next_cluster + 1) % chip.clusters.len();
        let mut group = Workgroup::new(
            (number, dispatch),
            chip.clusters.start + chip.next_cluster,
            self.started_waves,
            schedule,
            &mut self.flows,
        );
        dispatch.started += 1;
        chip.resident_waves += waves;
        chip.started_waves += u64::from(waves);
        self.started_waves += u64::from(waves);

        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.workgroups.push(None);
            self.workgroups.len() as u32 - 1
        });
        let start = schedule.workgroup_delay();
        for (index, wave) in (0..).zip(&mut group.waves) {
            let delay = start + schedule.wave_delay();
            wave.status = Status::Due(schedule.after(delay, Due::Resume(WaveId { slot, index })));
        }
        let event = Event::Start {
            dispatch: number,
            waves,
            one_cu: dispatch.one_cu,
        };
        Turn::new(self, &mut group, WaveId { slot, index: 0 }).emit(event);
        self.workgroups[slot as usize] = Some(Box::new(group));
    }

    /// Gives the room of a workgroup whose waves have all ended to the next.
    pub(super) fn end_workgroup(&mut self, slot: u32, group: Workgroup) {
        let number = group.dispatch;
        self.vacate(slot, group);
        let dispatch = &mut self.dispatches[number as usize];
        dispatch.unfinished -= 1;
        let gpu = dispatch.gpu;
        if dispatch.unfinished == 0 {
            self.end_launch(number);
        }
        self.start_workgroups(gpu);
    }

    fn vacate(&mut self, slot: u32, group: Workgroup) {
        let gpu = self.dispatches[group.dispatch as usize].gpu;
        self.chips[gpu].resident_waves -= group.waves.len() as u32;
        self.free_slots.push(slot);
        for mut wave in group.waves {
            if let Some(parked) = wave.parked {
                self.pollers.unpark(parked);
            }
            wave.flow.reset();
            self.flows.push(wave.flow);
        }
    }

    /// However a launch ends, every write that it issued has reached memory afterwards.
    fn end_launch(&mut self, number: u32) {
        self.running.retain(|&other| other != number);
        self.settle_gpu(self.dispatches[number as usize].gpu);
        let dispatch = &mut self.dispatches[number as usize];
        dispatch.release(&mut self.caches.memory, &mut self.output);
        dispatch.findings.settle_overhangs(0);
        self.ended.push(Ended {
            dispatch: number,
            failed: dispatch.unfinished > 0 || dispatch.findings.has_fault(),
            past: self.races.end_launch(number),
        });
    }

    /// Ends a launch for this reason, and the others of its GPU with it.
    pub(super) fn stop(&mut self, number: u32, stop: Stop) {
        let dispatch = &mut self.dispatches[number as usize];
        dispatch.stop = Some(stop);
        let gpu = dispatch.gpu;
        self.abort(gpu);
    }

    /// Ends all launches of a GPU, wherever their waves are.
    pub(crate) fn abort(&mut self, gpu: usize) {
        for slot in 0..self.workgroups.len() as u32 {
            let is_here =
                |it: &mut Box<Workgroup>| self.dispatches[it.dispatch as usize].gpu == gpu;
            if let Some(group) = self.workgroups[slot as usize].take_if(is_here) {
                self.hangs.remove(slot);
                self.vacate(slot, *group);
            }
        }
        for number in self.running.clone() {
            if self.dispatches[number as usize].gpu == gpu {
                self.end_launch(number);
            }
        }
        self.hangs.start_over(self.instructions, self.schedule.now);
    }

    fn settle_gpu(&mut self, gpu: usize) {
        self.caches.settle(self.chips[gpu].clusters.clone());
        self.announce_changes();
    }
}
