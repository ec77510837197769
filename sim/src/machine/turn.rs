//! One wave's turn: it runs until it has to let others run.

use std::sync::Arc;

use super::Machine;
use super::dispatch::Dispatch;
use super::findings::{Findings, Stop};
use super::schedule::Due;
use super::workgroup::{Status, WaveState, Workgroup};
use crate::caches::Level;
use crate::event::{CYCLES_PER_SECOND, Cycles, Event, Moment, Origin, Ticket, WaveId};
use crate::hang::Pace;
use crate::isa::{Access, CacheBits, CacheOp, Clock, Counter, Effect, Program, Wait};
use crate::problem::Problem;
use crate::source::demangle;
use crate::target::{Middle, Scope, Spec};
use crate::{Counts, Error, FindingKind, Gpu};

/// The most instructions that a wave runs between two effects.
const SLICE: u32 = 1024;
/// The most instructions in a turn, give or take a slice.
const TURN: u64 = 4096;
const CYCLES_PER_SLEEP: Cycles = 64;

pub(super) struct Turn<'t> {
    pub(super) machine: &'t mut Machine,
    pub(super) group: &'t mut Workgroup,
    pub(super) id: WaveId,
    pub(super) gpu: usize,
    pub(super) spec: &'static Spec,
    /// The wave's index in its workgroup.
    pub(super) index: usize,
    /// Time that the wave has spent, but that the rest of the machine has not seen pass.
    spent: Cycles,
    /// Whether that time must pass before the wave next deals with the others.
    pausing: bool,
}

/// Whether the turn goes on.
#[derive(PartialEq, Eq)]
pub(super) enum Next {
    Continue,
    /// The effect cannot take place yet. The wave will be woken to try it again.
    Retry,
    End,
}

impl<'t> Turn<'t> {
    pub(super) fn new(machine: &'t mut Machine, group: &'t mut Workgroup, id: WaveId) -> Self {
        let Dispatch { gpu, spec, .. } = machine.dispatches[group.dispatch as usize];
        Self {
            gpu,
            spec,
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

    pub(super) fn dispatch(&self) -> &Dispatch {
        &self.machine.dispatches[self.group.dispatch as usize]
    }

    pub(super) fn dispatch_mut(&mut self) -> &mut Dispatch {
        &mut self.machine.dispatches[self.group.dispatch as usize]
    }

    pub(super) fn findings(&mut self) -> &mut Findings {
        &mut self.dispatch_mut().findings
    }

    pub(super) fn counts(&mut self) -> &mut Counts {
        &mut self.dispatch_mut().counts
    }

    pub(super) fn origin(&self, lanes: u64) -> Origin {
        self.group.origin(self.index, lanes)
    }

    /// Tells the detectors what the wave does.
    #[inline(always)]
    pub(super) fn emit(&mut self, event: Event) {
        let (machine, wave) = (&mut *self.machine, &self.group.waves[self.index]);
        let now = Moment {
            instructions: machine.instructions,
            cycles: machine.schedule.now,
            work: wave.work,
            registers: &wave.registers,
            flow: &wave.flow,
        };
        machine.races.handle(self.id, event);
        machine.hangs.handle(self.id, event, &now);
    }

    pub(super) fn pace(&self) -> Pace {
        let machine = &self.machine;
        machine.hangs.pace(self.id, machine.instructions)
    }

    /// Once a wave is known to spin, it gives way to those that are not, and lets time fly.
    pub(super) fn keep_pace(&mut self) {
        if self.pace() == Pace::Idle {
            let machine = &mut *self.machine;
            let patience = machine.pollers.patience(&mut machine.schedule);
            let stall = machine.hangs.stalled_for(machine.schedule.now);
            let stall = stall.filter(|_| !machine.hangs.host_threads && !machine.is_stuck);
            self.pause(patience.max(stall.map_or(0, |(cycles, _)| Pace::time_lapse(cycles))));
        }
    }

    /// Counts one more operation.
    pub(super) fn ticket(&mut self, counter: Counter) -> Ticket {
        let wave = self.wave();
        if counter != Counter::Scalar && wave.done.is_far_behind(&wave.issued, counter) {
            self.wait(Wait::default());
        }
        let issued = &mut self.wave().issued[counter];
        *issued += 1;
        let number = *issued;
        Ticket { counter, number }
    }

    pub(super) fn pause(&mut self, cycles: Cycles) {
        self.spent = self.spent.saturating_add(cycles);
        self.pausing |= cycles > 0;
    }

    pub(super) fn resume_after(&mut self, delay: Cycles) {
        let serial = self.machine.schedule.after(delay, Due::Resume(self.id));
        self.wave().status = Status::Due(serial);
    }

    pub(super) fn run(mut self) -> Result<(), Stop> {
        let program = Arc::clone(&self.dispatch().program);
        let (mut held, access) = self.wave().held.take().unzip();
        let access = access.flatten().or_else(|| self.machine.accesses.pop());
        let mut access = access.unwrap_or_default();
        let until = self.machine.instructions + TURN;

        let effect = loop {
            let effect = held
                .take()
                .unwrap_or_else(|| self.advance(&program, &mut access));
            let overdue = self.machine.instructions >= until;
            if overdue || (self.pausing && is_shared(effect)) {
                if overdue || !self.machine.schedule.try_skip(self.spent) {
                    self.resume_after(self.spent);
                    break effect;
                }
                (self.spent, self.pausing) = (0, false);
            }
            self.report_misuses();
            match self.perform(&program, effect, &mut access)? {
                Next::Continue => {}
                Next::Retry | Next::End => break effect,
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
        let effect = wave
            .registers
            .run(program, &mut budget, access, &mut wave.flow);
        let instructions = u64::from(SLICE - budget);
        self.machine.instructions += instructions;
        self.spent = self
            .spent
            .saturating_add(instructions * wave.cycles_per_instruction);
        // A vector instruction takes longer to simulate for each 32 lanes.
        wave.work += instructions * u64::from(1 + wave.registers.exec().count_ones() / 32);
        self.counts().instructions += instructions;
        while let Some(comparison) = self.wave().flow.comparisons.pop() {
            self.emit(Event::Compare(comparison));
        }
        effect
    }

    fn report_misuses(&mut self) {
        if !self.wave().flow.misuses.is_empty() {
            let here = self.origin(0);
            for misuse in std::mem::take(&mut self.wave().flow.misuses) {
                self.findings().add_misuse(here, misuse);
            }
        }
    }

    fn perform(
        &mut self,
        program: &Program,
        effect: Effect,
        access: &mut Access,
    ) -> Result<Next, Stop> {
        match effect {
            Effect::Memory => return self.access(program, access),
            Effect::Counted(space, returns) => {
                let counts = !self.wave().registers.is_half_way(program);
                self.count(space, returns, counts);
            }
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
            Effect::GridBarrier => return self.pass_grid_barrier(program, access),
            Effect::Sleep(periods) => {
                self.wave().reads.slept();
                self.emit(Event::Sleep);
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
                self.emit(Event::Clock);
                self.keep_pace();
                // No wave that hears from this one may read an earlier time.
                self.pause(1);
            }
            Effect::Preempted => {
                self.emit(Event::Compute);
                self.keep_pace();
                self.pause(1);
            }
            Effect::End => return Ok(self.end()),
            Effect::Trap(code) => return Err(self.trap(code).into()),
            Effect::WildJump(address) => {
                let problem = self.problem(
                    FindingKind::OutOfBounds,
                    "a jump to where no instruction starts",
                    "check the function pointer, and for writes that overrun a local array",
                );
                return Err(problem.at(address).into());
            }
            Effect::Unsupported => return Err(self.refuse(&program.refusal(self.origin(0).pc))),
        }
        Ok(Next::Continue)
    }

    /// A problem with the current instruction, in all its active lanes.
    pub(super) fn problem(
        &self,
        kind: FindingKind,
        detail: impl Into<String>,
        hint: &'static str,
    ) -> Problem {
        let lanes = self.group.waves[self.index].registers.exec();
        Problem::new(kind, self.origin(lanes), detail, hint)
    }

    fn trap(&mut self, code: u16) -> Problem {
        let hint = "check the condition that leads here";
        let Some(assertion) = self.wave().hostcall.take().and_then(|it| it.assertion) else {
            let detail = format!(
                "the kernel stopped itself with trap {code}, as a panic or a failed assertion does"
            );
            return self.problem(FindingKind::Trap, detail, hint);
        };
        Problem {
            source: Some(assertion.frame),
            ..self.problem(FindingKind::Assertion, assertion.text, hint)
        }
    }

    /// The error for something that the current instruction needs, and the simulator lacks.
    pub(super) fn refuse(&self, reason: &str) -> Stop {
        let site = self.dispatch().site(self.origin(0));
        let place = site.source().map(|frame| format!(" ({frame})"));
        let (kernel, place) = (demangle(&site.kernel), place.unwrap_or_default());
        let message = format!("kernel `{kernel}`, at {:#x}{place}: {reason}", site.pc);
        Stop::Error(Error::Unsupported(message))
    }

    fn wait(&mut self, wait: Wait) {
        let wave = &mut self.group.waves[self.index];
        let before = wave.done;
        wave.done = before.after(wait, &wave.issued);
        let WaveState { port, done, .. } = *wave;
        if done == before {
            return;
        }
        wave.flow.wait(&done);
        let stores = self.store_counter();
        if done[stores] != before[stores] {
            self.machine.caches.drain(port, done[stores]);
            self.machine.announce_changes();
        }
        self.emit(Event::Wait(done));
    }

    pub(super) fn store_counter(&self) -> Counter {
        match self.spec.store_counter {
            true => Counter::Store,
            false => Counter::Load,
        }
    }

    fn cache(&mut self, op: CacheOp, bits: CacheBits) {
        let scope = (self.spec.scope)(bits);
        let for_system = self.spec.system_fences && (self.spec.reaches_system)(bits, false);
        if matches!(op, CacheOp::WriteBack | CacheOp::WriteBackInvalidate) {
            self.write_back(scope, for_system);
        }
        if for_system
            && matches!(
                op,
                CacheOp::InvalidateL2 | CacheOp::Invalidate | CacheOp::WriteBackInvalidate
            )
        {
            self.emit(Event::SystemInvalidate);
        }
        let levels: &[Level] = match (op, scope) {
            (CacheOp::WriteBack, _) => return,
            (CacheOp::InvalidateScalar, _) => &[Level::Scalar],
            (CacheOp::InvalidateFirstLevel, _) => &[Level::First],
            (CacheOp::InvalidateGl1, _) => &[Level::Middle],
            // A single L2 is stale only for the memory of other agents, which is uncached here.
            (CacheOp::InvalidateL2, _) | (_, Scope::Wave) => &[],
            (_, Scope::Workgroup) => &[Level::First],
            (_, Scope::Agent | Scope::System) => &[Level::Middle, Level::First],
        };
        let counted = self.spec.counts_invalidations;
        let ticket = counted.then(|| self.ticket(Counter::Load));
        // One CU performs an invalidation before the loads that follow it, from any of its waves.
        let ticket = ticket.filter(|_| !self.dispatch().one_cu);
        for &level in levels {
            let cu = self.wave().port.cu;
            self.machine.caches.invalidate(cu, level);
            self.emit(Event::Invalidate(level, ticket));
        }
        let wave = &mut self.group.waves[self.index];
        // The second instruction of a sequence directly follows the first, which takes 8 bytes.
        let pc = wave.registers.stopped_at();
        let previous = std::mem::replace(&mut wave.invalidated_at, pc);
        let continues = pc == previous + 8 && op == CacheOp::InvalidateFirstLevel;
        self.counts().invalidates += u64::from(!continues);
    }

    fn write_back(&mut self, scope: Scope, for_system: bool) {
        self.counts().write_backs += 1;
        let ticket = self.ticket(self.store_counter());
        if self.spec.middle == Middle::L2 && scope == Scope::Agent {
            let cu = self.wave().port.cu;
            self.machine.caches.write_back(cu);
            self.machine.announce_changes();
            self.emit(Event::WriteBack(ticket));
        }
        if for_system {
            self.emit(Event::SystemWriteBack(ticket));
        }
    }
}

/// Whether other waves can tell when an effect takes place.
fn is_shared(effect: Effect) -> bool {
    !matches!(
        effect,
        Effect::Counted(..) | Effect::Sleep(_) | Effect::Wakeup | Effect::Clock(_)
    )
}
