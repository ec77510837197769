//! One run: starts workgroups as room allows, and gives waves their turns until all have ended.

mod access;
mod dispatch;
mod findings;
mod hang;
mod lookahead;
mod pollers;
mod schedule;
mod turn;
mod watchdog;
mod workgroup;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use dispatch::Dispatch;
use findings::{Findings, Stop};
use lookahead::Verdicts;
use pollers::Pollers;
use schedule::{CYCLES_PER_SECOND, Cycles, Event, Schedule, WaveId};
use turn::Turn;
use watchdog::Watchdog;
use workgroup::{Status, Workgroup};

use crate::caches::Caches;
use crate::isa::Access;
use crate::memory::Memory;
use crate::race::{Readers, Shadow, Time};
use crate::target::Spec;
use crate::{Counts, Error, FindingKind, Launch, Options, Report, Target};

/// Instructions between two looks at the real clock and the watchdog.
const REVIEW_INTERVAL: u64 = 1 << 14;

/// After the GPU has been filled this many times over, a default run keeps only so many waves
/// resident. Waiters sleep in loops whose cost grows with the queue, and a long queue has by then
/// shown what it can.
const FULL_ROUNDS: u64 = 4;
const THINNED_WAVES: u32 = 64;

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
    watchdog: Watchdog,
    caches: Caches<'a>,
    shadow: Shadow,
    readers: Readers,
    time: Time,
    verdicts: Verdicts,
    /// Buffers that no wave is using. They are boxed so that a wave can keep one without a copy.
    accesses: Vec<Box<Access>>,
    findings: Findings,
    counts: Counts,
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
        watchdog: Watchdog::default(),
        caches: Caches::new(memory, spec),
        shadow: Shadow::default(),
        readers: Readers::default(),
        time: 0,
        verdicts: Verdicts::default(),
        accesses: Vec::new(),
        findings: Findings::default(),
        counts: Counts::default(),
    };
    let outcome = machine.run(launches, first_id);
    machine.caches.settle();
    machine.add_overtaken_reads();
    for dispatch in &machine.dispatches {
        machine.caches.memory.free(dispatch.packet)?;
    }
    match outcome {
        Ok(()) => {}
        Err(Stop::Finding(problem)) => machine.add_finding(*problem),
        Err(Stop::Error(error)) => return Err(error),
    }
    Ok(Report {
        findings: machine.findings.into_list(),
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
        let mut next_review = REVIEW_INTERVAL;
        self.start_workgroups();
        while self.resident_waves > 0 {
            let Some((event, serial)) = self.schedule.next() else {
                return Err(self.diagnose());
            };
            match event {
                Event::Resume(wave) => self.resume(wave, Some(serial))?,
                Event::Serve(queue) => {
                    if let Some(wave) = self.pollers.serve(&mut self.schedule, queue, serial) {
                        self.resume(wave, None)?;
                    }
                }
                Event::Arrive(port, number) => {
                    self.caches.arrive(port, number);
                    self.announce_changes();
                }
            }
            if self.counts.instructions >= next_review && self.resident_waves > 0 {
                next_review = self.counts.instructions + REVIEW_INTERVAL;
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
                self.spec,
                cluster,
                self.started_waves,
                schedule,
            );
            let slot = self.free_slots.pop().unwrap_or_else(|| {
                self.workgroups.push(None);
                self.workgroups.len() as u32 - 1
            });
            let start = schedule.workgroup_delay();
            for (index, wave) in (0..).zip(&mut group.waves) {
                let delay = start + schedule.wave_delay();
                wave.status =
                    Status::Due(schedule.after(delay, Event::Resume(WaveId { slot, index })));
            }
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
            self.start_workgroups();
        }
        Ok(())
    }

    fn tick(&mut self) -> Time {
        self.time += 1;
        self.time
    }

    /// Tells the pollers and the watchdog of writes that have changed memory.
    fn announce_changes(&mut self) {
        if self.caches.changes.is_empty() {
            return;
        }
        let now = self.tick();
        for (address, size) in self.caches.changes.drain(..) {
            self.pollers.changed(&mut self.schedule, address, size, now);
        }
        self.progress();
    }

    fn progress(&mut self) {
        self.watchdog
            .progress(self.counts.instructions, self.schedule.now);
    }

    fn review(&mut self, began: Instant) -> Result<(), Stop> {
        let cancelled = self
            .options
            .cancel
            .as_ref()
            .is_some_and(|flag| flag.load(Relaxed));
        if cancelled || began.elapsed() >= self.options.timeout {
            return Err(self.time_out(cancelled));
        }
        let (instructions, waves) = (self.counts.instructions, self.resident_waves);
        let stuck = self.all_stuck();
        if stuck || self.watchdog.grows_suspicious(instructions, waves) {
            // A wave may only be waiting for a write that is still in some cache.
            self.caches.settle();
            self.announce_changes();
        }
        if self.thins_out() && (stuck || self.watchdog.is_worried(instructions)) {
            // Or for a workgroup that a full GPU would have started.
            self.may_thin_out = false;
            self.start_workgroups();
        }
        if stuck && self.all_stuck() {
            return Err(self.diagnose());
        }
        if self.options.host_threads
            && let Some((cycles, real)) = self.watchdog.stalled_for(self.schedule.now)
        {
            // Waves that wait for the host must not run out their deadlines faster than it lives.
            let ahead = duration(cycles).saturating_sub(real);
            std::thread::sleep(ahead.min(Duration::from_millis(2)));
        }
        Ok(())
    }

    fn time_out(&self, cancelled: bool) -> Stop {
        let detail = if cancelled {
            "the run was cancelled".to_owned()
        } else {
            let limit = self.options.timeout;
            format!(
                "still running after {limit:?}: either it is a livelock, or it needs a longer timeout or a smaller grid"
            )
        };
        let (group, index) = self
            .live_waves()
            .next()
            .expect("a resident workgroup has a live wave");
        let origin = group.origin(index, group.waves[index].registers.exec());
        findings::Problem::new(FindingKind::Timeout, origin, detail).into()
    }

    /// Every wave that has not ended, as its workgroup and its index.
    fn live_waves(&self) -> impl Iterator<Item = (&Workgroup, usize)> {
        self.workgroups.iter().flatten().flat_map(|group| {
            let live =
                (0..group.waves.len()).filter(|&index| group.waves[index].status != Status::Ended);
            live.map(|index| (&**group, index))
        })
    }
}

fn duration(cycles: Cycles) -> Duration {
    Duration::from_secs_f64(cycles as f64 / CYCLES_PER_SECOND as f64)
}
