//! Performs a wave's loads, stores and atomics, and has each checked for races.

mod read;
mod route;
mod write;

pub(super) use route::{Route, first_address, flat};

use super::findings::Stop;
use super::turn::{Flow, Turn};
use super::watchdog::Sign;
use crate::isa::{Access, AccessKind, Atomic, CacheBits, LDS_APERTURE, Program, Space, lanes_of};
use crate::target::Scope;

/// No atomic is wider than this many bytes.
const MAX_ATOMIC_BYTES: u8 = 8;
/// A load that could be plain counts as a poll after this many repeats without a sleep.
const REPEATS_OF_A_BUSY_POLL: u32 = 128;

pub(super) fn is_compare_swap(access: &Access) -> bool {
    matches!(access.kind, AccessKind::Atomic { op, .. } if op == Atomic::CompareSwap)
}

fn returns_data(access: &Access) -> bool {
    match access.kind {
        AccessKind::Load => true,
        AccessKind::Store => false,
        AccessKind::Atomic { returns, .. } => returns,
    }
}

impl Turn<'_, '_> {
    pub(super) fn access(&mut self, program: &Program, access: &mut Access) -> Result<Flow, Stop> {
        let route = self.route(access)?;
        let (reads, shared) = (returns_data(access), access.lanes != route.scratch);
        let signature = (reads && shared).then(|| route.signature(self.origin(0).pc, access));
        let atomic = access.kind != AccessKind::Load || self.scope_of(access.bits) > Scope::Wave;
        if let Some(parked) = self.wave().parked.take() {
            self.machine.pollers.unpark(parked);
        } else if signature.is_some_and(|signature| self.park(access, route, signature, atomic)) {
            return Ok(Flow::Retry);
        }

        if access.space != Space::Lds && !(reads && self.machine.spec.store_counter) {
            self.wave().counted += 1;
        }
        if self.wave().scratch.perform(access, route.scratch) {
            self.observe(Sign::ScratchChanged);
        }
        if !shared {
            self.wave().registers.complete(program, access);
            return Ok(Flow::Continue);
        }

        let mut wrote = false;
        if access.kind == AccessKind::Load {
            self.load(program, access, route);
        } else {
            wrote = self.write(access, route);
            self.wave().registers.complete(program, access);
        }
        let now = self.machine.tick();
        if let Some(signature) = signature.filter(|_| !wrote) {
            self.machine.counts.polls += u64::from(atomic && route.global() != 0);
            self.wave().reads.read(signature, now);
            self.observe(Sign::Read {
                signature,
                access,
                route,
                atomic,
            });
        } else {
            self.wave().reads.wrote(now);
            self.wave().claimants = if reads { access.lanes } else { 0 };
            self.observe(Sign::Compute);
        }

        // A loop that retries a compare-and-swap usually gets to at once. If it never did, each
        // round of all the waves would let only one lane through.
        let schedule = &mut self.machine.schedule;
        let retries = is_compare_swap(access) && !schedule.random.one_in(8);
        if access.lanes != route.read_only && !retries {
            let pause = schedule.pause();
            self.pause(pause);
        }
        Ok(Flow::Continue)
    }

    fn scope_of(&self, bits: CacheBits) -> Scope {
        (self.machine.spec.scope)(bits)
    }

    /// Whether a workgroup-scope atomic in global memory would look like a plain access.
    fn hides_workgroup_scope(&self) -> bool {
        self.dispatch().one_cu && !self.machine.spec.always_marks_workgroup
    }

    /// The host's own synchronisation cannot be seen, so whatever it says may follow any write.
    fn learned_from_host(&self, route: Route) -> u64 {
        let hears = route.host != 0 && self.machine.options.host_threads;
        if hears { self.machine.time } else { 0 }
    }

    /// An address that also tells one workgroup's LDS from another's.
    fn poll_key(&self, address: u64) -> u64 {
        let slot = if address < LDS_APERTURE {
            0
        } else {
            self.id.slot
        };
        address + (u64::from(slot) << 32)
    }

    /// Puts the wave among the pollers if this read is a poll, and says whether it did.
    fn park(&mut self, access: &Access, route: Route, signature: u64, atomic: bool) -> bool {
        let Some(repeat) = self.wave().reads.repeat(signature) else {
            return false;
        };
        // A loop that looks at host memory now and then is waiting for something else.
        let looks_like_a_poll = route.host == 0 && (repeat.slept || (atomic && repeat.count > 0));
        if !(looks_like_a_poll || repeat.count >= REPEATS_OF_A_BUSY_POLL) || self.is_hurried() {
            return false;
        }
        let keys = lanes_of(route.distinct).map(|lane| self.poll_key(flat(access, lane)));
        let keys = keys.collect();
        let (pollers, schedule) = (&mut self.machine.pollers, &mut self.machine.schedule);
        let patience = pollers.patience(schedule);
        self.group.waves[self.index].parked = Some(pollers.park(schedule, self.id, repeat, keys));
        self.resume_after(patience);
        true
    }
}
