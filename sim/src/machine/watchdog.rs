//! Tells a hang from slow progress.
//!
//! Progress is a write that changes memory, or a wave that ends. While there is none, the watchdog
//! studies each wave. A wave is *stuck* if its registers come back to an earlier state, or if it
//! has polled the same addresses for so long that only a counter of polls can be changing. A wave
//! that reads the clock waits for a deadline, so time is sped up until that has surely passed.
//! The run hangs when every wave is stuck, or waits at a barrier for one that is.

use std::time::{Duration, Instant};

use super::Machine;
use super::access::{Route, first_address};
use super::schedule::{CYCLES_PER_SECOND, Cycles};
use super::turn::Turn;
use super::workgroup::{Status, WaveState};
use crate::hash::AddressMap;
use crate::isa::{Access, Atomic};
use crate::memory::Update;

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
const SPIN_OF_FOLLOWERS: u64 = 1_000_000;
/// No wave is stuck before it has repeated this many reads.
const MIN_REPEATS: u64 = 32;
/// A deadline that is further off than this is no deadline.
const ETERNITY: Cycles = 30 * 24 * 3600 * CYCLES_PER_SECOND;
/// A wave that spins pauses for the length of the stall so far, divided by this.
const TIME_LAPSE: Cycles = 1024;
/// A loop that reads more places than this is taken to be working through its data.
const MAX_READS: usize = 4096;
/// Registers are compared at one sign in this many, as hashing them is slow.
const SAMPLE: u64 = 16;

/// A stretch without progress that has outlasted the grace.
struct Stall {
    began: Instant,
    /// The polls that have a leader.
    led: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Watchdog {
    /// The instruction count and the time of the last progress. The count identifies a stall.
    progress: (u64, Cycles),
    stall: Option<Stall>,
}

/// Something that a wave does, short of progress.
pub(super) enum Sign<'a> {
    Read {
        signature: u64,
        access: &'a Access,
        route: Route,
        atomic: bool,
    },
    Sleep,
    Clock,
    Barrier,
    Compute,
    ScratchChanged,
}

/// The read with which a wave waits.
#[derive(Clone, Copy)]
pub(super) struct Poll {
    pub(super) pc: u64,
    pub(super) lanes: u64,
    pub(super) address: u64,
    /// Whether it is an atomic that tries to take a lock.
    pub(super) takes: bool,
}

/// What one wave has done during a stall.
#[derive(Default)]
pub(super) struct Watch {
    stall: u64,
    /// Its work and its repeated reads, since it last read anything new.
    pub(super) work: u64,
    repeats: u64,
    /// How often it has made each read.
    reads: AddressMap<u64>,
    /// The read that it has made most often.
    pub(super) poll: Option<(u64, Poll)>,
    /// The lanes that have been active since it last read anything new.
    pub(super) active: u64,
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
    signs: u64,
    reference: Option<u64>,
    found: bool,
}

impl Cycle {
    fn step(&mut self, state: impl FnOnce() -> u64) {
        self.signs += 1;
        if !self.found && self.signs.is_multiple_of(SAMPLE) {
            let state = Some(state());
            self.found = state == self.reference;
            if self.signs.is_power_of_two() {
                self.reference = state;
            }
        }
    }
}

impl Watchdog {
    pub(super) fn progress(&mut self, instructions: u64, now: Cycles) {
        self.progress = (instructions, now);
        self.stall = None;
    }

    /// Begins to study the waves if the grace is over, and says whether it just did.
    pub(super) fn grows_suspicious(&mut self, instructions: u64, waves: u32) -> bool {
        let grace = GRACE + GRACE_PER_WAVE * u64::from(waves);
        let begins = self.stall.is_none() && instructions - self.progress.0 > grace;
        if begins {
            self.stall = Some(Stall {
                began: Instant::now(),
                led: Vec::new(),
            });
        }
        begins
    }

    /// Whether the stall has gone on for far longer than a slow hand-over would.
    pub(super) fn is_worried(&self, instructions: u64) -> bool {
        instructions - self.progress.0 > SPIN_OF_FOLLOWERS
    }

    /// How long the current stall has lasted, in simulated and in real time.
    pub(super) fn stalled_for(&self, now: Cycles) -> Option<(Cycles, Duration)> {
        Some((now - self.progress.1, self.stall.as_ref()?.began.elapsed()))
    }
}

impl Machine<'_> {
    /// A wave's record, if it belongs to the current stall.
    pub(super) fn current<'w>(&self, watch: &'w Option<Box<Watch>>) -> Option<&'w Watch> {
        let current = |watch: &&Watch| {
            self.watchdog.stall.is_some() && watch.stall == self.watchdog.progress.0
        };
        watch.as_deref().filter(current)
    }

    /// Whether something happened in the later half of the stall, and so is part of the wait.
    fn is_recent(&self, instructions: u64) -> bool {
        instructions > self.watchdog.progress.0.midpoint(self.counts.instructions)
    }

    /// Whether more of the wave's instructions would tell us nothing new.
    fn is_spinning(&self, watch: &Watch) -> bool {
        let leaders = self
            .watchdog
            .stall
            .as_ref()
            .map_or(1, |stall| stall.led.len() as u64);
        let enough = if watch.leads && !self.is_recent(watch.read_clock) {
            SPIN_OF_LEADERS / leaders
        } else {
            SPIN_OF_FOLLOWERS / u64::from(self.resident_waves)
        };
        let polls = self.is_recent(watch.waited) && watch.repeats >= MIN_REPEATS;
        watch.cycle.found || (polls && watch.work >= enough)
    }

    /// Whether a wave is held at a barrier, and not just passing one in each round of its loop.
    pub(super) fn waits_at_barrier(&self, wave: &WaveState) -> bool {
        let passes = |watch: &Watch| self.is_recent(watch.passed_barrier);
        wave.status == Status::AtBarrier && !self.current(&wave.watch).is_some_and(passes)
    }

    pub(super) fn all_stuck(&self) -> bool {
        let Some((stalled, _)) = self.watchdog.stalled_for(self.schedule.now) else {
            return false;
        };
        self.live_waves().all(|(group, index)| {
            let wave = &group.waves[index];
            self.waits_at_barrier(wave)
                || self.current(&wave.watch).is_some_and(|watch| {
                    let awaits_deadline = self.is_recent(watch.read_clock) && stalled < ETERNITY;
                    let awaits_host = self.is_recent(watch.read_host) && self.options.host_threads;
                    self.is_spinning(watch) && !awaits_deadline && !awaits_host
                })
        })
    }
}

impl Turn<'_, '_> {
    /// Whether the wave should poll at full speed: to show sooner whether it ever gives up, or to
    /// hear sooner from the host.
    pub(super) fn is_hurried(&self) -> bool {
        let machine = &self.machine;
        let Some(watch) = machine.current(&self.group.waves[self.index].watch) else {
            return false;
        };
        let hurries = |watch: &Watch| {
            watch.leads && (machine.options.host_threads || !machine.is_spinning(watch))
        };
        if !machine.is_recent(watch.passed_barrier) {
            return hurries(watch);
        }
        // A leader goes no faster than the waves that it meets at barriers.
        let mut watches = self
            .group
            .waves
            .iter()
            .filter_map(|wave| machine.current(&wave.watch));
        watches.any(hurries)
    }

    #[inline]
    pub(super) fn observe(&mut self, sign: Sign) {
        if self.machine.watchdog.stall.is_some() {
            self.study(sign);
        }
    }

    fn study(&mut self, sign: Sign) {
        let (stall, now) = (
            self.machine.watchdog.progress.0,
            self.machine.counts.instructions,
        );
        let wave = &mut self.group.waves[self.index];
        let watch = wave.watch.get_or_insert_default();
        if watch.stall != stall {
            **watch = Watch {
                stall,
                ..Watch::default()
            };
        }
        watch.active |= wave.registers.exec();
        let paces = matches!(sign, Sign::Clock | Sign::Compute | Sign::Read { .. });
        match sign {
            Sign::Read {
                signature,
                access,
                route,
                atomic,
            } => {
                let poll = Poll {
                    pc: wave.registers.stopped_at(),
                    lanes: access.lanes,
                    address: first_address(access),
                    takes: takes(access),
                };
                watch.read(signature, poll);
                watch.work += WORK_PER_LANE * u64::from(route.effective(access).count_ones() - 1);
                watch.waited = if atomic { now } else { watch.waited };
                watch.read_host = if route.host != 0 {
                    now
                } else {
                    watch.read_host
                };
            }
            Sign::Sleep => watch.waited = now,
            Sign::Clock => {
                (watch.waited, watch.read_clock) = (now, now);
                watch.repeats += 1;
                // The same registers with a later time are not the same state.
                watch.cycle = Cycle::default();
            }
            Sign::Barrier => {
                watch.passed_barrier = now;
                watch.work += WORK_PER_BARRIER * u64::from(self.group.live);
            }
            Sign::Compute => {}
            Sign::ScratchChanged => watch.cycle = Cycle::default(),
        }
        watch.cycle.step(|| wave.registers.fingerprint());

        if let (Some(stall), Some((MIN_REPEATS.., poll))) =
            (&mut self.machine.watchdog.stall, watch.poll)
            && !stall.led.contains(&poll.pc)
        {
            stall.led.push(poll.pc);
            watch.leads = true;
        }
        if paces && !self.is_hurried() {
            self.slow_down();
        }
    }

    /// Once a wave is known to spin, it gives way to those that are not, and lets time fly.
    fn slow_down(&mut self) {
        let machine = &mut *self.machine;
        let watch = machine.current(&self.group.waves[self.index].watch);
        if !watch.is_some_and(|watch| machine.is_spinning(watch)) {
            return;
        }
        let mut delay = machine.pollers.patience(&mut machine.schedule);
        if !machine.options.host_threads {
            let stalled = machine.schedule.now - machine.watchdog.progress.1;
            delay = delay.max(stalled.min(ETERNITY) / TIME_LAPSE);
        }
        self.pause(delay);
    }
}

fn takes(access: &Access) -> bool {
    let lane = access.lanes.trailing_zeros() as usize;
    // An atomic that could not change the word is only a roundabout load.
    Update::of(access, lane).is_some_and(|update| match update.op {
        Atomic::CompareSwap => update.operands[..4] != update.operands[8..12],
        _ => update.apply(0) != 0,
    })
}

impl Watch {
    fn read(&mut self, signature: u64, poll: Poll) {
        if self.reads.len() == MAX_READS {
            self.reads.clear();
        }
        let count = self.reads.entry(signature).or_default();
        *count += 1;
        if *count == 1 {
            (self.work, self.repeats, self.poll) = (0, 0, None);
            self.active = poll.lanes;
        } else {
            self.repeats += 1;
            if self.poll.is_none_or(|(most, _)| *count > most) {
                self.poll = Some((*count, poll));
            }
        }
    }
}
