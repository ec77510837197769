//! The GPUs at work: starts workgroups as room allows, and gives waves their turns.
//!
//! The machine only executes. It tells the race and hang detectors what happens through
//! [events](crate::event::Event), and asks the second how to pace the waves that spin. It runs in
//! slices, between which launches can begin and the host can use the memory.

mod access;
mod barrier;
mod describe;
mod dispatch;
mod findings;
mod grid_sync;
mod local;
mod pollers;
mod rehearsal;
mod residency;
mod review;
mod schedule;
mod turn;
mod workgroup;

use std::ops::Range;
use std::time::{Duration, Instant};

use dispatch::Dispatch;
use findings::{Findings, Stop};
use pollers::{Pollers, Time};
use residency::Chip;
use schedule::{Due, Schedule};
use turn::Turn;
use workgroup::{Status, Workgroup};

use crate::caches::Caches;
use crate::event::{Cycles, Touch, WaveId};
use crate::isa::{Access, Flow};
use crate::memory::Memory;
use crate::race::Past;
use crate::{Counts, Error, Launch, Options, Output, Report, Target, hang, race};

/// Instructions between two looks at the real clock and the hang detector.
const REVIEW_INTERVAL: u64 = 1 << 14;
/// A review also comes after this many new pages of shadow memory.
const REVIEW_PAGES: usize = 4096;
/// The clock wraps here when the machine is cleared, so that it has room for many more hangs.
const CLOCK_PERIOD: Cycles = 1 << 62;

/// Buffers that no wave is using. They are boxed so that a wave can keep one without a copy.
type Spares<T> = Vec<Box<T>>;

pub(crate) struct Machine {
    chips: Vec<Chip>,
    /// Those that have ended stay, as a later access may race with theirs.
    dispatches: Vec<Dispatch>,
    /// The dispatches that have not ended, oldest first.
    running: Vec<u32>,
    /// Those that have ended since the owner last emptied this.
    pub(crate) ended: Vec<Ended>,
    pub(crate) output: Output,
    /// A slot is empty if it is free, or while one of its waves has its turn.
    workgroups: Vec<Option<Box<Workgroup>>>,
    free_slots: Vec<u32>,
    started_waves: u64,
    schedule: Schedule,
    pollers: Pollers,
    caches: Caches,
    time: Time,
    instructions: u64,
    /// The instruction count and the pages of shadow memory at which the slice ends.
    next_review: (u64, usize),
    /// The real time that all slices have taken.
    worked: Duration,
    /// Whether the last review found every wave stuck.
    is_stuck: bool,
    pub(crate) races: race::Detector,
    hangs: hang::Detector,
    accesses: Spares<Access>,
    flows: Spares<Flow>,
    touches: Vec<Touch>,
}

/// A launch that has ended, one way or another.
pub(crate) struct Ended {
    pub(crate) dispatch: u32,
    /// Whether it was stopped, or made an access at which a GPU would have stopped.
    pub(crate) failed: bool,
    pub(crate) past: Past,
}

/// How things stand after a slice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Slice {
    Running,
    /// Every wave is stuck, but some poll memory that a host thread may write.
    AwaitsHost,
    /// Every wave is stuck, unless another launch or a transfer comes to help.
    Hung,
}

impl Machine {
    pub(crate) fn new(memory: Memory, gpus: &[Target]) -> Self {
        let mut machine = Self {
            chips: Vec::new(),
            dispatches: Vec::new(),
            running: Vec::new(),
            ended: Vec::new(),
            output: Output::default(),
            workgroups: Vec::new(),
            free_slots: Vec::new(),
            started_waves: 0,
            schedule: Schedule::new(0),
            pollers: Pollers::new(),
            caches: Caches::new(memory),
            time: 0,
            instructions: 0,
            next_review: (0, 0),
            worked: Duration::ZERO,
            is_stuck: false,
            races: race::Detector::default(),
            hangs: hang::Detector::default(),
            accesses: Vec::new(),
            flows: Vec::new(),
            touches: Vec::new(),
        };
        gpus.iter().for_each(|&target| _ = machine.add_gpu(target));
        machine
    }

    /// Forgets all launches, none of which may be running. The memory, the output and the clock stay.
    pub(crate) fn clear(&mut self) {
        let gpus: Vec<_> = self.chips.iter().map(|chip| chip.target).collect();
        let now = self.schedule.now % CLOCK_PERIOD;
        let output = std::mem::take(&mut self.output);
        *self = Self::new(std::mem::take(self.memory_mut()), &gpus);
        self.output = output;
        self.schedule.now = now;
    }

    pub(crate) fn add_gpu(&mut self, target: Target) -> usize {
        let clusters = self.caches.add_gpu(target.spec());
        self.chips.push(Chip::new(target, clusters));
        self.races.several_gpus = self.chips.len() > 1;
        self.chips.len() - 1
    }

    pub(crate) fn target(&self, gpu: usize) -> Target {
        self.chips[gpu].target
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.caches.memory
    }

    pub(crate) fn memory_mut(&mut self) -> &mut Memory {
        &mut self.caches.memory
    }

    pub(crate) fn free(&mut self, address: u64) -> Result<(), Error> {
        if !self.is_idle() {
            // No write may land in whatever gets the address next.
            self.settle();
        }
        self.caches.memory.free(address)
    }

    /// Notes that the host or a transfer may have changed these bytes.
    pub(crate) fn host_wrote(&mut self, bytes: Range<u64>) {
        if !self.is_idle() {
            // Waves that poll further on notice when their patience ends.
            let size = (bytes.end - bytes.start).min(u8::MAX.into()) as u8;
            self.caches.changes.push((bytes.start, size));
            self.announce_changes();
            self.hangs.start_over(self.instructions, self.schedule.now);
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// Begins a launch that has been checked, and returns the number of its dispatch. It is the
    /// next job of `stream`, and happens after `past`. Its kernel sees `id`.
    pub(crate) fn begin(
        &mut self,
        launch: Launch,
        options: Options,
        id: u64,
        stream: usize,
        past: &Past,
    ) -> Result<u32, Error> {
        let gpu = launch.module.gpu;
        let spec = self.target(gpu).spec();
        let mut dispatch = Dispatch::new(launch, options, id, spec, &mut self.caches.memory)?;
        dispatch.began = self.worked;
        if self.is_idle() {
            self.schedule.seed(dispatch.options.seed);
            self.postpone_review();
        }
        self.admit(&dispatch);
        self.hangs.start_over(self.instructions, self.schedule.now);
        self.races.host_threads |= dispatch.options.host_threads;
        self.races.begin_launch(stream, (gpu, spec), past);
        let number = self.dispatches.len() as u32;
        self.dispatches.push(dispatch);
        self.running.push(number);
        Ok(number)
    }

    /// Runs until the next review, or until a launch ends. Without `host_may_help`, it is assumed
    /// that no host thread writes to mapped memory, whatever the launches' options say.
    pub(crate) fn run(&mut self, host_may_help: bool) -> Slice {
        let began = Instant::now();
        let expects_help = self.running().any(|(_, it)| it.options.host_threads);
        self.hangs.host_threads = host_may_help && expects_help;
        for gpu in 0..self.chips.len() {
            if std::mem::take(&mut self.chips[gpu].has_new_launches) {
                self.start_workgroups(gpu);
            }
        }
        let slice = self.run_slice();
        self.worked += began.elapsed();
        slice
    }

    fn run_slice(&mut self) -> Slice {
        let ended = self.ended.len();
        while !self.is_idle() && self.ended.len() == ended {
            if self.instructions >= self.next_review.0 || self.races.pages() >= self.next_review.1 {
                self.postpone_review();
                return self.review();
            }
            let Some((event, serial)) = self.schedule.next() else {
                return Slice::Hung;
            };
            match event {
                Due::Resume(wave) => self.resume(wave, Some(serial)),
                Due::Serve(queue) => {
                    if let Some(wave) = self.pollers.serve(&mut self.schedule, queue, serial) {
                        self.resume(wave, None);
                    }
                }
                Due::Arrive(port, number) => {
                    self.caches.arrive(port, number);
                    self.announce_changes();
                }
            }
        }
        Slice::Running
    }

    fn postpone_review(&mut self) {
        let pages = self.races.pages();
        self.next_review = (self.instructions + REVIEW_INTERVAL, pages + REVIEW_PAGES);
    }

    /// Gives a wave a turn, unless the event with this `serial` number is out of date.
    fn resume(&mut self, id: WaveId, serial: Option<u64>) {
        let is_due = |group: &mut Box<Workgroup>| {
            let status = group.waves.get(id.index as usize).map(|wave| wave.status);
            serial.is_none_or(|serial| status == Some(Status::Due(serial)))
        };
        let Some(mut group) = self.workgroups[id.slot as usize].take_if(is_due) else {
            return;
        };
        let outcome = Turn::new(self, &mut group, id).run();
        let dispatch = group.dispatch;
        if group.live > 0 {
            self.workgroups[id.slot as usize] = Some(group);
        } else {
            self.end_workgroup(id.slot, *group);
        }
        if let Err(stop) = outcome {
            self.stop(dispatch, stop);
        }
    }

    /// What these launches did, all of which have ended, with every race that has been decided.
    pub(crate) fn report(&mut self, dispatches: &[u32]) -> Result<Report, Error> {
        let (mut findings, mut counts, mut end) = (Findings::default(), Counts::default(), None);
        let races = self.races.take_races();
        for &number in dispatches {
            let dispatch = &mut self.dispatches[number as usize];
            findings.merge(std::mem::take(&mut dispatch.findings));
            counts += dispatch.counts;
            match dispatch.stop.take() {
                Some(Stop::Finding(problem)) => end = Some(*problem),
                Some(Stop::Error(error)) => return Err(error),
                None => {}
            }
        }
        let problems = findings.finish(races, end).into_iter();
        Ok(Report {
            findings: problems.map(|it| self.describe(it)).collect(),
            counts,
        })
    }

    fn running(&self) -> impl Iterator<Item = (u32, &Dispatch)> + Clone {
        let numbers = self.running.iter();
        numbers.map(|&number| (number, &self.dispatches[number as usize]))
    }

    fn tick(&mut self) -> Time {
        self.time += 1;
        self.time
    }

    fn settle(&mut self) {
        self.caches.settle_all();
        self.announce_changes();
    }

    /// Tells the pollers and the hang detector of writes that have changed memory.
    fn announce_changes(&mut self) {
        if self.caches.changes.is_empty() {
            return;
        }
        let now = self.tick();
        for (address, size) in self.caches.changes.drain(..) {
            self.pollers.changed(&mut self.schedule, address, size, now);
        }
        self.hangs.progressed(self.instructions, self.schedule.now);
    }
}
