//! Studies the waves during a stall: a stretch in which no write changes memory and no wave ends.
//!
//! A wave is *stuck* if its registers come back to an earlier state, or if it has polled the same
//! addresses for so long that only a counter of polls can be changing. A wave that reads the clock
//! waits for a deadline, so time is sped up until that has surely passed.

use std::time::Instant;

use super::poll::{Reads, Spin, read_of};
use crate::event::{Barrier, CYCLES_PER_SECOND, Cycles, Event, Moment, Shared};

/// Instructions without progress before waves are studied, and more for each resident wave.
const GRACE: u64 = 30_000;
const GRACE_PER_WAVE: u64 = 200;
/// Work is counted in instructions. Each further lane of an access costs about this many.
const WORK_PER_LANE: u64 = 3;
/// A barrier makes a wave wait for this much work by each wave of its workgroup.
const WORK_PER_BARRIER: u64 = 32;
/// The work for which the first wave seen at each poll must spin, shared among those waves.
/// A loop that gives up by itself has this long to do so.
const SPIN_OF_LEADERS: u64 = 10_000_000;
/// The same for all the other waves together.
pub(super) const SPIN_OF_FOLLOWERS: u64 = 1_000_000;
/// No wave is stuck before it has repeated this many reads.
const MIN_REPEATS: u64 = 32;
/// A deadline that is further off than this is no deadline.
const ETERNITY: Cycles = 30 * 24 * 3600 * CYCLES_PER_SECOND;
/// A wave that spins pauses for the length of the stall so far, divided by this.
const TIME_LAPSE: Cycles = 1024;
/// Registers are compared at one event in this many, as hashing them is slow.
const SAMPLE: u64 = 16;

pub(super) fn grace(waves: u64) -> u64 {
    GRACE + GRACE_PER_WAVE * waves
}

/// How fast a wave should run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    Usual,
    /// At full speed: to show sooner whether it ever gives up, or to hear sooner from the host.
    Hurried,
    /// It is known to spin. It gives way to the others, and lets time fly.
    Idle,
}

impl Pace {
    /// How long an idle wave pauses, once the stall has lasted this long.
    pub(crate) fn time_lapse(stalled: Cycles) -> Cycles {
        stalled.min(ETERNITY) / TIME_LAPSE
    }
}

pub(super) struct Stall {
    /// The instruction count and the time of the last progress. The count identifies the stall.
    since: (u64, Cycles),
    pub(super) began: Instant,
    /// The polls that have a leader.
    led: Vec<u64>,
}

/// What one wave has done during a stall.
#[derive(Default)]
pub(super) struct Watch {
    stall: u64,
    /// Its work and its repeated reads, since it last read anything new.
    work: u64,
    repeats: u64,
    /// The [`Moment::work`] of its last event.
    seen_work: u64,
    reads: Reads,
    /// The lanes that have been active since it last read anything new.
    active: u64,
    leads: bool,
    /// When it last did each of these, as the machine's instruction count.
    waited: u64,
    read_clock: u64,
    read_host: u64,
    passed_barrier: u64,
    cycle: Cycle,
}

/// Brent's search for a repeat in a sequence of states.
#[derive(Default)]
struct Cycle {
    steps: u64,
    reference: Option<u64>,
    found: bool,
}

impl Cycle {
    fn step(&mut self, state: impl FnOnce() -> u64) {
        self.steps += 1;
        if !self.found && self.steps.is_multiple_of(SAMPLE) {
            let state = Some(state());
            self.found = state == self.reference;
            if self.steps.is_power_of_two() {
                self.reference = state;
            }
        }
    }
}

impl Stall {
    pub(super) fn new(since: (u64, Cycles)) -> Self {
        Self {
            since,
            began: Instant::now(),
            led: Vec::new(),
        }
    }

    /// Notes an event of a wave whose workgroup has this many `waves`.
    pub(super) fn study(
        &mut self,
        watch: &mut Option<Box<Watch>>,
        event: Event,
        now: &Moment,
        waves: u64,
    ) {
        let watch = watch.get_or_insert_default();
        if watch.stall != self.since.0 || watch.seen_work == 0 {
            **watch = Watch {
                stall: self.since.0,
                seen_work: now.work,
                ..Watch::default()
            };
        }
        watch.work += now.work - std::mem::replace(&mut watch.seen_work, now.work);
        watch.active |= now.registers.exec();
        match event {
            _ if let Some(access) = read_of(event) => {
                let count = watch.reads.count(event, access);
                if count == 1 {
                    (watch.work, watch.repeats) = (0, 0);
                    watch.active = access.origin.lanes;
                } else {
                    watch.repeats += 1;
                }
                let lanes = match event {
                    Event::Load { .. } => access.touches.len() as u64,
                    _ => access.origin.lanes.count_ones().into(),
                };
                watch.work += WORK_PER_LANE * (lanes - 1);
                if access.atomicity.is_atomic() {
                    watch.waited = now.instructions;
                }
                if access.memory == Shared::Host {
                    watch.read_host = now.instructions;
                }
                if count == MIN_REPEATS && watch.polls_most(access.origin.pc, &self.led) {
                    self.led.push(access.origin.pc);
                    watch.leads = true;
                }
            }
            Event::Sleep => watch.waited = now.instructions,
            Event::Clock => {
                (watch.waited, watch.read_clock) = (now.instructions, now.instructions);
                watch.repeats += 1;
                // The same registers with a later time are not the same state.
                watch.cycle = Cycle::default();
            }
            Event::Barrier(Barrier::Pass) => {
                watch.passed_barrier = now.instructions;
                watch.work += WORK_PER_BARRIER * waves;
            }
            Event::ScratchChanged => watch.cycle = Cycle::default(),
            _ => {}
        }
        watch.cycle.step(|| now.registers.fingerprint());
    }

    pub(super) fn view(&self, instructions: u64, waves: u64, host_threads: bool) -> View<'_> {
        View {
            stall: self,
            half_way: self.since.0.midpoint(instructions),
            waves,
            host_threads,
        }
    }
}

impl Watch {
    /// Whether the read at `pc` is this wave's main poll, and is not among those that are `led`.
    fn polls_most(&self, pc: u64, led: &[u64]) -> bool {
        let main = || self.reads.polls(|_| true).first().map(|it| it.origin.pc);
        !led.contains(&pc) && main() == Some(pc)
    }
}

/// A stall, as it stands at one moment.
pub(super) struct View<'a> {
    stall: &'a Stall,
    /// What has happened since this instruction count is part of the wait, and not of its run-up.
    half_way: u64,
    waves: u64,
    host_threads: bool,
}

impl View<'_> {
    /// A wave's record, if it belongs to this stall.
    fn current<'w>(&self, watch: &'w Option<Box<Watch>>) -> Option<&'w Watch> {
        let current = |watch: &&Watch| watch.stall == self.stall.since.0;
        watch.as_deref().filter(current)
    }

    /// Whether more of the wave's instructions would tell us nothing new.
    fn is_spinning(&self, watch: &Watch) -> bool {
        let enough = if watch.leads && watch.read_clock <= self.half_way {
            SPIN_OF_LEADERS / self.stall.led.len() as u64
        } else {
            SPIN_OF_FOLLOWERS / self.waves
        };
        let polls = watch.waited > self.half_way && watch.repeats >= MIN_REPEATS;
        watch.cycle.found || (polls && watch.work >= enough)
    }

    /// Whether a wave passes a barrier in each round of its loop, and so is not held by one.
    pub(super) fn passes_barriers(&self, watch: &Option<Box<Watch>>) -> bool {
        let watch = self.current(watch);
        watch.is_some_and(|watch| watch.passed_barrier > self.half_way)
    }

    pub(super) fn is_stuck(&self, watch: &Option<Box<Watch>>, now: Cycles) -> bool {
        self.current(watch).is_some_and(|watch| {
            let in_time = now - self.stall.since.1 < ETERNITY;
            let awaits_deadline = watch.read_clock > self.half_way && in_time;
            let awaits_host = watch.read_host > self.half_way && self.host_threads;
            self.is_spinning(watch) && !awaits_deadline && !awaits_host
        })
    }

    pub(super) fn spin(&self, watch: &Option<Box<Watch>>) -> Option<Spin> {
        let watch = self.current(watch)?;
        let mut polls = watch.reads.polls(|_| true);
        // Beside an atomic, a plain load only fetches something that the loop needs.
        if polls.iter().any(|poll| poll.is_atomic) {
            polls.retain(|poll| poll.is_atomic);
        }
        Some(Spin {
            polls,
            lanes: watch.active,
        })
    }

    pub(super) fn pace<'w>(
        &self,
        watch: &Option<Box<Watch>>,
        workgroup: impl Iterator<Item = &'w Option<Box<Watch>>>,
    ) -> Pace {
        let Some(own) = self.current(watch) else {
            return Pace::Usual;
        };
        let hurries = |it: &Watch| it.leads && (self.host_threads || !self.is_spinning(it));
        // A leader goes no faster than the waves that it meets at barriers.
        let mut workgroup = workgroup.filter_map(|watch| self.current(watch));
        if hurries(own) || (self.passes_barriers(watch) && workgroup.any(hurries)) {
            Pace::Hurried
        } else if self.is_spinning(own) {
            Pace::Idle
        } else {
            Pace::Usual
        }
    }
}
