//! One run: starts workgroups as room allows, and gives waves their turns until all have ended.
//!
//! The machine only executes. It tells the race and hang detectors what happens through
//! [events](Event), and asks the second how to pace the waves that spin.

mod access;
mod describe;
mod dispatch;
mod findings;
mod local;
mod pollers;
mod rehearsal;
mod schedule;
mod turn;
mod workgroup;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use dispatch::Dispatch;
use findings::{Findings, Stop};
use pollers::{Pollers, Time};
use schedule::{Due, Schedule};
use turn::Turn;
use workgroup::{Status, Workgroup};

use crate::caches::Caches;
use crate::event::{CYCLES_PER_SECOND, Cycles, Event, Touch, WaveId};
use crate::hang::{self, Absent, Resident};
use crate::hash::AddressMap;
use crate::isa::{Access, Flow};
use crate::memory::{Memory, ensure_headroom};
use crate::problem::Problem;
use crate::target::Spec;
use crate::{Counts, Error, FindingKind, Launch, Options, Report, Target, race};

/// Instructions between two looks at the real clock and the hang detector.
const REVIEW_INTERVAL: u64 = 1 << 14;
/// A review also comes after this many new pages of shadow memory.
const REVIEW_PAGES: usize = 4096;
/// How many instructions a run goes on for after an access out of bounds, to find races too.
const AFTER_A_FAULT: u64 = 20_000_000;

/// After the GPU has been filled this many times over, a default run keeps only so many waves
/// resident. Waiters sleep in loops whose cost grows with the queue, and a long queue has by then
/// shown what it can.
const FULL_ROUNDS: u64 = 4;
const THINNED_WAVES: u32 = 64;

/// Buffers that no wave is using. They are boxed so that a wave can keep one without a copy.
type Spares<T> = Vec<Box<T>>;

struct Machine<'a> {
    spec: &'static Spec,
    options: &'a Options,
    dispatches: Vec<Dispatch<'a>>,
    /// A slot is empty if it is free, or while one of its waves has its turn.
    workgroups: Vec<Option<Box<Workgroup>>>,
    free_slots: Vec<u32>,
    resident_waves: u32,
    started_waves: u64,
    may_thin_out: bool,
    next_cluster: usize,
    schedule: Schedule,
    pollers: Pollers,
    caches: Caches<'a>,
    time: Time,
    races: race::Detector,
    hangs: hang::Detector,
    accesses: Spares<Access>,
    flows: Spares<Flow>,
    touches: Vec<Touch>,
    findings: Findings,
    /// The instruction count when an access was first seen to be out of bounds.
    faulted_at: Option<u64>,
    /// The same, when the run was first seen to be cancelled.
    cancelled_at: Option<u64>,
    counts: Counts,
    /// How many read-modify-write instructions each line of global memory has had.
    line_updates: AddressMap<u64>,
}

/// Runs launches that have been checked. Their dispatch ids count up from `first_id`.
pub(crate) fn run(
    memory: &mut Memory,
    target: Target,
    launches: &[Launch],
    first_id: u64,
    options: &Options,
) -> Result<Report, Error> {
    let spec = target.spec();
    let mut schedule = Schedule::new(options.seed);
    let mut machine = Machine {
        spec,
        options,
        dispatches: Vec::new(),
        workgroups: Vec::new(),
        free_slots: Vec::new(),
        resident_waves: 0,
        started_waves: 0,
        may_thin_out: options.may_thin_out && !launches.iter().any(|launch| launch.cooperative),
        next_cluster: schedule.random.below(spec.clusters as u64) as usize,
        schedule,
        pollers: Pollers::new(),
        caches: Caches::new(memory, spec),
        time: 0,
        races: race::Detector::new(spec.middle, options.host_threads),
        hangs: hang::Detector::new(options.host_threads),
        flows: Vec::new(),
        touches: Vec::new(),
        faulted_at: None,
        cancelled_at: None,
        accesses: Vec::new(),
        findings: Findings::default(),
        counts: Counts::default(),
        line_updates: AddressMap::default(),
    };
    let outcome = machine.run(launches, first_id);
    machine.caches.settle();
    for dispatch in &machine.dispatches {
        machine.caches.memory.free(dispatch.packet)?;
    }
    let end = match outcome {
        Ok(()) | Err(Stop::Faulted) => None,
        Err(Stop::Finding(problem)) => Some(*problem),
        Err(Stop::Error(error)) => return Err(error),
    };
    let problems = std::mem::take(&mut machine.findings).finish(machine.races.finish(), end);
    Ok(Report {
        findings: problems
            .into_iter()
            .map(|it| machine.describe(it))
            .collect(),
        counts: machine.counts,
    })
}

impl<'a> Machine<'a> {
    fn run(&mut self, launches: &'a [Launch], first_id: u64) -> Result<(), Stop> {
        for (id, launch) in (first_id..).zip(launches) {
            let scratch = launch.scratch_bytes(self.options);
            let dispatch = Dispatch::new(launch, id, scratch, self.spec, self.caches.memory);
            self.dispatches.push(dispatch.map_err(Stop::Error)?);
        }
        let began = Instant::now();
        let mut next_review = (REVIEW_INTERVAL, REVIEW_PAGES);
        self.start_workgroups();
        while self.resident_waves > 0 {
            let Some((event, serial)) = self.schedule.next() else {
                return Err(self.diagnose());
            };
            match event {
                Due::Resume(wave) => self.resume(wave, Some(serial))?,
                Due::Serve(queue) => {
                    if let Some(wave) = self.pollers.serve(&mut self.schedule, queue, serial) {
                        self.resume(wave, None)?;
                    }
                }
                Due::Arrive(port, number) => {
                    self.caches.arrive(port, number);
                    self.announce_changes();
                }
            }
            let (instructions, pages) = (self.counts.instructions, self.races.pages());
            if (instructions >= next_review.0 || pages >= next_review.1) && self.resident_waves > 0
            {
                next_review = (instructions + REVIEW_INTERVAL, pages + REVIEW_PAGES);
                self.review(began)?;
            }
        }
        Ok(())
    }

    /// Starts workgroups while they fit. Each launch starts its own in order, as hardware does.
    fn start_workgroups(&mut self) {
        loop {
            let waiting = || {
                self.dispatches
                    .iter()
                    .enumerate()
                    .filter(|(_, it)| it.waiting() > 0)
            };
            let pick = self.schedule.random.below(waiting().count() as u64) as usize;
            // A cooperative grid starts as a whole, so nothing else may take its room.
            let cooperative = waiting().find(|(_, dispatch)| dispatch.launch.cooperative);
            let Some((number, dispatch)) = cooperative.or_else(|| waiting().nth(pick)) else {
                return;
            };
            let waves = dispatch.launch.waves_per_workgroup();
            let limit = if self.thins_out() {
                THINNED_WAVES
            } else {
                self.options.resident_waves
            };
            if self.resident_waves + waves > limit {
                return;
            }

            self.next_cluster = (self.next_cluster + 1) % self.spec.clusters;
            let (cluster, schedule) = (self.next_cluster, &mut self.schedule);
            let mut group = Workgroup::new(
                (number, dispatch),
                cluster,
                self.started_waves,
                schedule,
                &mut self.flows,
            );
            let slot = self.free_slots.pop().unwrap_or_else(|| {
                self.workgroups.push(None);
                self.workgroups.len() as u32 - 1
            });
            let start = schedule.workgroup_delay();
            for (index, wave) in (0..).zip(&mut group.waves) {
                let delay = start + schedule.wave_delay();
                wave.status =
                    Status::Due(schedule.after(delay, Due::Resume(WaveId { slot, index })));
            }
            let one_cu = dispatch.one_cu;
            Turn::new(self, &mut group, WaveId { slot, index: 0 })
                .emit(Event::Start { waves, one_cu });
            self.workgroups[slot as usize] = Some(Box::new(group));
            self.dispatches[number].started += 1;
            self.resident_waves += waves;
            self.started_waves += u64::from(waves);
        }
    }

    fn thins_out(&self) -> bool {
        let filled = FULL_ROUNDS * u64::from(self.options.resident_waves);
        self.may_thin_out && self.started_waves >= filled
    }

    /// Gives a wave a turn, unless the event with this `serial` number is out of date.
    fn resume(&mut self, id: WaveId, serial: Option<u64>) -> Result<(), Stop> {
        let is_due = |group: &mut Box<Workgroup>| {
            let status = group.waves.get(id.index as usize).map(|wave| wave.status);
            serial.is_none_or(|serial| status == Some(Status::Due(serial)))
        };
        let Some(mut group) = self.workgroups[id.slot as usize].take_if(is_due) else {
            return Ok(());
        };
        Turn::new(self, &mut group, id).run()?;
        if group.live > 0 {
            self.workgroups[id.slot as usize] = Some(group);
        } else {
            self.resident_waves -= group.waves.len() as u32;
            self.free_slots.push(id.slot);
            for mut wave in group.waves {
                wave.flow.reset();
                self.flows.push(wave.flow);
            }
            self.start_workgroups();
        }
        Ok(())
    }

    fn tick(&mut self) -> Time {
        self.time += 1;
        self.time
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
        self.hangs
            .progressed(self.counts.instructions, self.schedule.now);
    }

    fn review(&mut self, began: Instant) -> Result<(), Stop> {
        let (instructions, now) = (self.counts.instructions, self.schedule.now);
        let Options {
            cancel,
            cancel_grace,
            ..
        } = self.options;
        let cancelled = cancel.as_ref().is_some_and(|flag| flag.load(Relaxed))
            && instructions - *self.cancelled_at.get_or_insert(instructions) >= *cancel_grace;
        if cancelled || began.elapsed() >= self.options.timeout {
            return Err(self.time_out(cancelled));
        }
        ensure_headroom().map_err(Stop::Error)?;
        if self.findings.has_fault()
            && instructions - *self.faulted_at.get_or_insert(instructions) > AFTER_A_FAULT
        {
            return Err(Stop::Faulted);
        }
        let stuck = self.hangs.hangs(instructions, now);
        if self.hangs.review(instructions) || stuck {
            // A wave may only be waiting for a write that is still in some cache.
            self.caches.settle();
            self.announce_changes();
        }
        if self.thins_out() && (stuck || self.hangs.is_worried(instructions)) {
            // Or for a workgroup that a full GPU would have started.
            self.may_thin_out = false;
            self.start_workgroups();
        }
        if stuck && self.hangs.hangs(instructions, now) {
            return Err(self.diagnose());
        }
        if self.options.host_threads
            && let Some((cycles, real)) = self.hangs.stalled_for(now)
        {
            // Waves that wait for the host must not run out their deadlines faster than it lives.
            let ahead = duration(cycles).saturating_sub(real);
            std::thread::sleep(ahead.min(Duration::from_millis(2)));
        }
        Ok(())
    }

    fn time_out(&self, cancelled: bool) -> Stop {
        let detail = match self.options.timeout {
            _ if cancelled => "the run was cancelled".to_owned(),
            limit => format!("still running after {limit:?}, and still making progress"),
        };
        let hint = "unless it is a livelock, give it a longer timeout or a smaller grid";
        let first = self.residents().next();
        let first = first.expect("a resident workgroup has a live wave");
        Problem::new(FindingKind::Timeout, first.origin, detail, hint).into()
    }

    fn diagnose(&mut self) -> Stop {
        let residents: Vec<_> = self.residents().collect();
        let absent = Absent {
            waiting_workgroups: self.dispatches.iter().map(Dispatch::waiting).sum(),
            ended_waves: self.started_waves - residents.len() as u64,
        };
        let hangs = std::mem::replace(&mut self.hangs, hang::Detector::new(false));
        let problem = hangs.diagnose(self.counts.instructions, residents, absent, |id, polls| {
            let slot = id.slot as usize;
            let mut group = self.workgroups[slot].take().expect("the wave is resident");
            let future = Turn::new(self, &mut group, id).rehearse(polls);
            self.workgroups[slot] = Some(group);
            future
        });
        problem.into()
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
