//! Performs a wave's loads, stores and atomics, and emits their events.

mod read;
mod route;
mod services;
mod write;

pub(super) use route::{Route, flat};

use super::findings::Stop;
use super::local::Garbage;
use super::turn::{Next, Turn};
use crate::atomics::Instruction;
use crate::event::{self, Event, Shared, Ticket, Touch};
use crate::hang::Pace;
use crate::isa::{
    Access, AccessKind, Atomic, CacheBits, Counter, Counters, Loaded, Program, Space, Unwritten,
    lanes_of,
};
use crate::target::{Middle, Scope};

/// A load that could be plain counts as a poll after this many repeats without a sleep.
const REPEATS_OF_A_BUSY_POLL: u32 = 128;

fn is_compare_swap(access: &Access) -> bool {
    matches!(access.kind, AccessKind::Atomic { op, .. } if op == Atomic::CompareSwap)
}

fn returns_data(access: &Access) -> bool {
    match access.kind {
        AccessKind::Load => true,
        AccessKind::Store => false,
        AccessKind::Atomic { returns, .. } => returns,
    }
}

/// One instruction's access, while it is being performed.
struct Request<'r> {
    access: &'r mut Access,
    route: Route,
    /// Its numbers among the wave's operations on LDS, and on other memory.
    lds_ticket: Ticket,
    ticket: Ticket,
    signature: u64,
    loaded: Loaded,
    garbage: Garbage,
}

impl Turn<'_> {
    pub(super) fn access(&mut self, program: &Program, access: &mut Access) -> Result<Next, Stop> {
        let mut route = self.route(access);
        if route.bad != 0 {
            self.serve_lanes(access, &mut route)?;
        }
        let (reads, shared) = (returns_data(access), route.distinct != 0);
        let signature = (reads && shared).then(|| route.signature(self.origin(0).pc, access));
        let atomic = access.kind != AccessKind::Load || self.scope_of(access.bits) > Scope::Wave;
        if let Some(parked) = self.wave().parked.take() {
            self.machine.pollers.unpark(parked);
        } else if signature.is_some_and(|signature| self.park(access, route, signature, atomic)) {
            return Ok(Next::Retry);
        }
        if route.bad != 0 {
            self.drop_bad_lanes(access, &mut route)?;
        }

        // The two halves of a double access count once.
        let counts = !self.wave().registers.is_half_way(program);
        let [lds_ticket, ticket] = self.count(access.space, reads, counts);
        let mut after = Counters::default();
        for (ticket, lanes) in [(lds_ticket, route.lds), (ticket, access.lanes & !route.lds)] {
            after[ticket.counter] = if lanes == 0 { 0 } else { ticket.number };
        }
        let wave = self.wave();
        let stored = std::mem::take(&mut wave.flow.stored);
        let unwritten = stored.unwritten.as_ref().map(|(bytes, _)| &**bytes);
        let (changed, garbage) = wave.scratch.perform(access, route.scratch, unwritten);
        if changed {
            self.emit(Event::ScratchChanged);
        }
        let mut request = Request {
            access,
            route,
            lds_ticket,
            ticket,
            signature: signature.unwrap_or(0),
            loaded: Loaded {
                after,
                ..Loaded::default()
            },
            garbage,
        };
        for lane in lanes_of(route.effective(request.access) & route.lds) {
            let bytes = self.group.lds.track(request.access, lane, unwritten);
            let lanes = route.stands_for(request.access, lane);
            (request.garbage).note(lanes, flat(request.access, lane), bytes);
        }
        let wrote = match request.access.kind {
            _ if route.distinct == 0 => false,
            AccessKind::Load => self.load(&mut request),
            _ => self.write(&mut request, &stored),
        };
        if reads {
            self.deliver(program, request);
        }
        if route.distinct != 0 {
            self.counts().polls += u64::from(reads && !wrote && atomic && route.global() != 0);
            self.after_access(access, route, signature.filter(|_| !wrote));
        }
        Ok(Next::Continue)
    }

    /// Puts the result in the wave's registers.
    fn deliver(&mut self, program: &Program, mut request: Request) {
        let wave = self.wave();
        let pc = wave.registers.stopped_at();
        let garbage = request.garbage.found;
        request.loaded.unwritten =
            garbage.map(|(bytes, address)| (bytes, Unwritten { pc, address }));
        wave.registers.complete(program, request.access);
        wave.flow.receive(&wave.registers, program, request.loaded);
    }

    /// Lets other waves run. `read` is the signature of an access that only read.
    fn after_access(&mut self, access: &Access, route: Route, read: Option<u64>) {
        let now = self.machine.tick();
        match read {
            Some(signature) => self.wave().reads.read(signature, now),
            None => self.wave().reads.wrote(now),
        }
        self.keep_pace();
        // A loop that retries a compare-and-swap usually gets to at once. If it never did, each
        // round of all the waves would let only one lane through.
        let schedule = &mut self.machine.schedule;
        let retries = is_compare_swap(access) && !schedule.random.one_in(8);
        if access.lanes != route.read_only && !retries {
            let pause = schedule.pause();
            self.pause(pause);
        }
    }

    /// Gives an operation its tickets: for LDS, and for other memory. A flat one is counted twice.
    pub(super) fn count(&mut self, space: Space, returns: bool, counts: bool) -> [Ticket; 2] {
        let counter = if returns {
            Counter::Load
        } else {
            self.store_counter()
        };
        let in_lds = matches!(space, Space::Lds | Space::Flat);
        [(Counter::Lds, in_lds), (counter, space != Space::Lds)].map(|(counter, applies)| {
            match applies && counts {
                true => self.ticket(counter),
                false => Ticket {
                    counter,
                    number: self.wave().issued[counter] + 1,
                },
            }
        })
    }

    /// Emits the event that `event` makes of each part of an access: that in LDS, that in device
    /// memory and that in host memory.
    fn emit_parts(
        &mut self,
        request: &Request,
        touches: &[Touch],
        event: impl for<'e> Fn(&'e event::Access<'e>, &mut dyn FnMut(Event)),
    ) {
        let Request { access, route, .. } = request;
        for (memory, lanes, ticket) in [
            (Shared::Lds, route.lds, request.lds_ticket),
            (Shared::Device, route.device, request.ticket),
            (Shared::Host, route.host, request.ticket),
        ] {
            if lanes == 0 {
                continue;
            }
            let part: Vec<_>;
            let touches = if lanes == access.lanes {
                touches
            } else {
                let own = touches.iter().filter(|touch| touch.lanes & lanes != 0);
                part = own.copied().collect();
                &part
            };
            let atomicity = self.atomicity(access, memory == Shared::Lds);
            let access = event::Access {
                origin: self.origin(lanes),
                memory,
                size: access.size,
                atomicity,
                lingers: self.needs_write_back(access, atomicity),
                ticket,
                touches,
                signature: request.signature,
            };
            event(&access, &mut |event| self.emit(event));
        }
    }

    fn instruction(&self, access: &Access, in_lds: bool) -> Instruction {
        Instruction {
            pc: self.origin(0).pc,
            kind: access.kind,
            size: access.size,
            bits: access.bits,
            in_lds,
        }
    }

    fn atomicity(&mut self, access: &Access, in_lds: bool) -> event::Atomicity {
        let instruction = self.instruction(access, in_lds);
        self.dispatch_mut().atomicity(instruction)
    }

    /// A `volatile` store goes through the L2. But it is no atomic, so the language asks for a
    /// release all the same, and the write-back is what shows that there is one.
    fn needs_write_back(&self, access: &Access, atomicity: event::Atomicity) -> bool {
        let (spec, program) = (self.spec, &self.dispatch().program);
        let is_volatile = || {
            self.instruction(access, false)
                .is_volatile_store(program, spec)
        };
        spec.middle == Middle::L2
            && access.kind == AccessKind::Store
            && (self.scope_of(access.bits) < Scope::Agent
                || (!atomicity.is_atomic() && is_volatile()))
    }

    fn scope_of(&self, bits: CacheBits) -> Scope {
        (self.spec.scope)(bits)
    }

    /// Puts the wave among the pollers if this read is a poll, and says whether it did.
    fn park(&mut self, access: &Access, route: Route, signature: u64, atomic: bool) -> bool {
        let Some(repeat) = self.wave().reads.repeat(signature) else {
            return false;
        };
        // A loop that looks at host memory now and then is waiting for something else.
        let looks_like_a_poll = route.host == 0 && (repeat.slept || (atomic && repeat.count > 0));
        let repeats = looks_like_a_poll || repeat.count >= REPEATS_OF_A_BUSY_POLL;
        if !repeats || self.pace() == Pace::Hurried {
            return false;
        }
        let keys = lanes_of(route.distinct).map(|lane| self.id.key_of(flat(access, lane)));
        let keys = keys.collect();
        let (pollers, schedule) = (&mut self.machine.pollers, &mut self.machine.schedule);
        let patience = pollers.patience(schedule);
        self.group.waves[self.index].parked = Some(pollers.park(schedule, self.id, repeat, keys));
        self.resume_after(patience);
        true
    }
}

/// Adds a touch to a list, as part of the last if it does the same at the same address.
#[inline]
fn add_touch(touches: &mut Vec<Touch>, touch: Touch) {
    match touches.last_mut() {
        Some(last) if (last.address, last.outcome) == (touch.address, touch.outcome) => {
            (last.lanes, last.bytes) = (last.lanes | touch.lanes, last.bytes | touch.bytes);
        }
        _ => touches.push(touch),
    }
}
