//! The barrier of a workgroup.

use super::schedule::Due;
use super::turn::{Next, Turn};
use super::workgroup::{Status, Workgroup};
use crate::event::{Barrier, Event, WaveId};

impl Turn<'_> {
    pub(super) fn arrive(&mut self) {
        self.emit(Event::Barrier(Barrier::Arrive));
        let barrier = &mut self.group.barrier;
        let phase = Some(barrier.phase);
        if std::mem::replace(&mut self.group.waves[self.index].arrived_in, phase) != phase {
            barrier.arrived += 1;
        }
        self.open_barrier_if_full();
    }

    fn open_barrier_if_full(&mut self) {
        let Workgroup {
            barrier,
            waves,
            live,
            ..
        } = &mut *self.group;
        if barrier.arrived < *live {
            return;
        }
        barrier.phase += 1;
        barrier.arrived = 0;
        let schedule = &mut self.machine.schedule;
        for (index, wave) in (0..)
            .zip(waves)
            .filter(|(_, wave)| wave.status == Status::AtBarrier)
        {
            let delay = schedule.pause();
            wave.status =
                Status::Due(schedule.after(delay, Due::Resume(WaveId { index, ..self.id })));
        }
        if *live > 0 {
            self.emit(Event::Barrier(Barrier::Open));
        }
    }

    pub(super) fn pass_barrier(&mut self) -> Next {
        let barrier = &self.group.barrier;
        let wave = &mut self.group.waves[self.index];
        let Some(phase) = wave.arrived_in.take_if(|phase| *phase < barrier.phase) else {
            wave.status = Status::AtBarrier;
            self.emit(Event::Barrier(Barrier::Block));
            return Next::Retry;
        };
        self.emit(Event::Barrier(Barrier::Pass));
        if self.group.barrier.ends_grid_sync == Some(phase) {
            self.acquire_from_grid();
        }
        let pause = self.machine.schedule.pause();
        self.pause(pause);
        Next::Continue
    }

    /// A wave that ends leaves the barrier, so the others do not wait for it.
    pub(super) fn end(&mut self) -> Next {
        self.emit(Event::End);
        let barrier = &mut self.group.barrier;
        let wave = &mut self.group.waves[self.index];
        barrier.arrived -= u32::from(wave.arrived_in == Some(barrier.phase));
        wave.status = Status::Ended;
        self.group.live -= 1;
        self.open_barrier_if_full();
        Next::End
    }
}
