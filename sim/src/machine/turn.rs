//! One wave's turn: it runs until it has to let others run.

use std::sync::Arc;

use super::Machine;
use super::dispatch::Dispatch;
use super::findings::{Problem, Stop};
use super::schedule::{CYCLES_PER_SECOND, Cycles, Event, WaveId};
use super::watchdog::Sign;
use super::workgroup::{Status, WaveState, Workgroup};
use crate::caches::Level;
use crate::isa::{Access, CacheBits, CacheOp, Clock, Effect, Program, Wait};
use crate::race::Origin;
use crate::target::{Middle, Scope};
use crate::{Error, FindingKind, Gpu};

/// The most instructions that a wave runs between two effects.
const SLICE: u32 = 1024;
/// The most instructions in a turn, give or take a slice.
const TURN: u64 = 4096;
const CYCLES_PER_SLEEP: Cycles = 64;

pub(super) struct Turn<'t, 'a> {
    pub(super) machine: &'t mut Machine<'a>,
    pub(super) group: &'t mut Workgroup,
    pub(super) id: WaveId,
    /// The wave's index in its workgroup.
    pub(super) index: usize,
    /// Time that the wave has spent, but that the rest of the machine has not seen pass.
    spent: Cycles,
    /// Whether that time must pass before the wave next deals with the others.
    pausing: bool,
}

/// Whether the turn goes on.
#[derive(PartialEq, Eq)]
pub(super) enum Flow {
    Continue,
    /// The effect cannot take place yet. The wave will be woken to try it again.
    Retry,
    End,
}

impl<'t, 'a> Turn<'t, 'a> {
    pub(super) fn new(machine: &'t mut Machine<'a>, group: &'t mut Workgroup, id: WaveId) -> Self {
        Self {
            machine,
            group,
            id,
            index: id.index as usize,
            spent: 0,
            pausing: false,
        }
    }

    pub(super) fn wave(&mut self) -> &mut WaveState {
        &mut self.group.waves[self.index]
    }

    pub(super) fn dispatch(&self) -> &Dispatch<'a> {
        &self.machine.dispatches[self.group.dispatch as usize]
    }

    pub(super) fn origin(&self, lanes: u64) -> Origin {
        self.group.origin(self.index, lanes)
    }

    pub(super) fn pause(&mut self, cycles: Cycles) {
        self.spent = self.spent.saturating_add(cycles);
        self.pausing |= cycles > 0;
    }

    pub(super) fn resume_after(&mut self, delay: Cycles) {
        let serial = self.machine.schedule.after(delay, Event::Resume(self.id));
        self.wave().status = Status::Due(serial);
    }

    pub(super) fn run(mut self) -> Result<(), Stop> {
        let program = Arc::clone(&self.dispatch().program);
        let (mut held, access) = self.wave().held.take().unzip();
        let access = access.flatten().or_else(|| self.machine.accesses.pop());
        let mut access = access.unwrap_or_default();
        let until = self.machine.counts.instructions + TURN;

        let effect = loop {
            let effect = held
                .take()
                .unwrap_or_else(|| self.advance(&program, &mut access));
            let overdue = self.machine.counts.instructions >= until;
            if overdue || (self.pausing && is_shared(effect)) {
                if overdue || !self.machine.schedule.try_skip(self.spent) {
                    self.resume_after(self.spent);
                    break effect;
                }
                (self.spent, self.pausing) = (0, false);
            }
            match self.perform(&program, effect, &mut access)? {
                Flow::Continue => {}
                Flow::Retry | Flow::End => break effect,
            }
        };

        if effect == Effect::Memory {
            self.wave().held = Some((effect, Some(access)));
        } else {
            self.wave().held = Some((effect, None));
            self.machine.accesses.push(access);
        }
        Ok(())
    }

    fn advance(&mut self, program: &Program, access: &mut Access) -> Effect {
        let wave = &mut self.group.waves[self.index];
        let mut budget = SLICE;
        let effect = wave.registers.run(program, &mut budget, access);
        let instructions = u64::from(SLICE - budget);
        self.machine.counts.instructions += instructions;
        self.spent = self
            .spent
            .saturating_add(instructions * wave.cycles_per_instruction);
        if let Some(watch) = &mut wave.watch {
            // A vector instruction takes longer to simulate for each 32 lanes.
            watch.work += instructions * u64::from(1 + wave.registers.exec().count_ones() / 32);
        }
        effect
    }

    fn perform(
        &mut self,
        program: &Program,
        effect: Effect,
        access: &mut Access,
    ) -> Result<Flow, Stop> {
        match effect {
            Effect::Memory => return self.access(program, access),
            Effect::ScalarLoad {
                address,
                size,
                bits,
            } => self.scalar_load(program, address, size, bits)?,
            Effect::Wait(wait) => self.wait(wait),
            Effect::Cache(op, bits) => self.cache(op, bits),
            Effect::BarrierSignal => self.arrive(),
            Effect::BarrierWait => return Ok(self.pass_barrier()),
            Effect::Barrier => {
                if self.wave().arrived_in.is_none() {
                    self.arrive();
                }
                return Ok(self.pass_barrier());
            }
            Effect::Sleep(periods) => {
                self.wave().reads.slept();
                self.observe(Sign::Sleep);
                self.pause(Cycles::from(periods) * CYCLES_PER_SLEEP);
            }
            // A sleep ends by itself, and nothing promises that it ends sooner.
            Effect::Wakeup => {}
            Effect::Clock(clock) => {
                let cycles = self.machine.schedule.now.saturating_add(self.spent);
                let time = match clock {
                    Clock::Steady => cycles / (CYCLES_PER_SECOND / Gpu::CLOCK_HZ),
                    Clock::Cycles => cycles,
                };
                self.wave().registers.complete_clock(program, time);
                self.observe(Sign::Clock);
                // No wave that hears from this one may read an earlier time.
                self.pause(1);
            }
            Effect::Preempted => {
                self.observe(Sign::Compute);
                self.pause(1);
            }
            Effect::End => return Ok(self.end()),
            Effect::Trap(code) => {
                let detail = format!(
                    "the kernel stopped itself with trap {code}, as a panic or a failed assertion does"
                );
                return Err(self.problem(FindingKind::Trap, detail).into());
            }
            Effect::WildJump(address) => {
                let problem = self.problem(
                    FindingKind::OutOfBounds,
                    "a jump to where no instruction starts",
                );
                return Err(problem.at(address).into());
            }
            Effect::Unsupported => {
                let origin = self.origin(0);
                let site = self.dispatch().site(origin);
                let refusal = program.refusal(origin.pc);
                let message = format!("kernel `{}`, at {:#x}: {refusal}", site.kernel, site.pc);
                return Err(Stop::Error(Error::Unsupported(message)));
            }
        }
        Ok(Flow::Continue)
    }

    /// A problem with the current instruction, in all its active lanes.
    pub(super) fn problem(&self, kind: FindingKind, detail: impl Into<String>) -> Problem {
        let lanes = self.group.waves[self.index].registers.exec();
        Problem::new(kind, self.origin(lanes), detail)
    }

    /// Loads return at once here, so only the counter of stores has anything to wait for.
    fn wait(&mut self, wait: Wait) {
        let counter = if self.machine.spec.store_counter {
            wait.store
        } else {
            wait.load
        };
        let Some(may_remain) = counter else { return };
        let WaveState { port, counted, .. } = *self.wave();
        let done = counted.saturating_sub(may_remain.into());
        self.machine.caches.drain(port, done);
        self.machine.announce_changes();
        let now = self.machine.tick();
        self.group.order.wait(self.index, done, now);
    }

    fn cache(&mut self, op: CacheOp, bits: CacheBits) {
        let scope = (self.machine.spec.scope)(bits);
        if matches!(op, CacheOp::WriteBack | CacheOp::WriteBackInvalidate) {
            self.write_back(scope);
        }
        let levels: &[Level] = match (op, scope) {
            (CacheOp::WriteBack, _) => return,
            (CacheOp::InvalidateScalar, _) => &[Level::Scalar],
            (CacheOp::InvalidateFirstLevel, _) => &[Level::First],
            (CacheOp::InvalidateGl1, _) => &[Level::Middle],
            // A single L2 is stale only for the memory of other agents, which is uncached here.
            (CacheOp::InvalidateL2, _) | (_, Scope::Wave) => &[],
            (_, Scope::Workgroup) => &[Level::First],
            (_, Scope::Agent) => &[Level::Middle, Level::First],
        };
        let wave = &mut self.group.waves[self.index];
        for &level in levels {
            self.machine.caches.invalidate(wave.port.cu, level);
            self.group.order.invalidate(self.index, level);
        }
        wave.plain_reads.forget();
        // The second instruction of a sequence directly follows the first, which takes 8 bytes.
        let pc = wave.registers.stopped_at();
        let previous = std::mem::replace(&mut wave.invalidated_at, pc);
        let continues = pc == previous + 8 && op == CacheOp::InvalidateFirstLevel;
        self.machine.counts.invalidates += u64::from(!continues);
    }

    fn write_back(&mut self, scope: Scope) {
        self.machine.counts.write_backs += 1;
        if self.machine.spec.middle == Middle::L2 && scope == Scope::Agent {
            let WaveState { port, counted, .. } = *self.wave();
            self.machine.caches.write_back(port.cu);
            self.machine.announce_changes();
            let now = self.machine.tick();
            self.group.order.write_back(self.index, counted, now);
        }
    }

    fn arrive(&mut self) {
        let barrier = &mut self.group.barrier;
        barrier.gathered = barrier.gathered.max(self.group.order.teaches(self.index));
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
        barrier.teaches = barrier.gathered;
        let schedule = &mut self.machine.schedule;
        for (index, wave) in (0..)
            .zip(waves)
            .filter(|(_, wave)| wave.status == Status::AtBarrier)
        {
            let delay = schedule.pause();
            wave.status =
                Status::Due(schedule.after(delay, Event::Resume(WaveId { index, ..self.id })));
        }
    }

    fn pass_barrier(&mut self) -> Flow {
        let barrier = &self.group.barrier;
        let wave = &mut self.group.waves[self.index];
        if wave
            .arrived_in
            .take_if(|phase| *phase < barrier.phase)
            .is_none()
        {
            wave.status = Status::AtBarrier;
            return Flow::Retry;
        }
        wave.plain_reads.forget();
        self.group.order.learn(self.index, barrier.teaches);
        self.observe(Sign::Barrier);
        let pause = self.machine.schedule.pause();
        self.pause(pause);
        Flow::Continue
    }

    /// A wave that ends leaves the barrier, so the others do not wait for it.
    fn end(&mut self) -> Flow {
        let barrier = &mut self.group.barrier;
        barrier.gathered = barrier.gathered.max(self.group.order.teaches(self.index));
        let wave = &mut self.group.waves[self.index];
        barrier.arrived -= u32::from(wave.arrived_in == Some(barrier.phase));
        wave.status = Status::Ended;
        self.group.live -= 1;
        self.open_barrier_if_full();
        self.machine.progress();
        Flow::End
    }
}

/// Whether other waves can tell when an effect takes place.
fn is_shared(effect: Effect) -> bool {
    !matches!(effect, Effect::Sleep(_) | Effect::Wakeup | Effect::Clock(_))
}
