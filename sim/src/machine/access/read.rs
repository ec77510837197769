//! Vector and scalar loads.

use std::rc::Rc;

use super::{Request, Route, add_touch, flat};
use crate::caches::Level;
use crate::event::{self, Atomicity, Event, Outcome, Shared, Touch};
use crate::hash::mix;
use crate::isa::{Access, CacheBits, Counter, Loaded, Place, Program, Usage, lanes_of};
use crate::machine::findings::Stop;
use crate::machine::turn::Turn;
use crate::memory::Backing;
use crate::runtime::Operation;
use crate::target::Scope;

/// A compiler may widen an aligned scalar load by this many bytes, past the end of its buffer.
const MAX_OVERHANG: usize = 15;

fn read_at(address: u64, lanes: u64) -> Touch {
    Touch {
        address,
        lanes,
        bytes: 0,
        outcome: Outcome::Read,
        value: 0,
    }
}

impl Turn<'_> {
    /// Returns `false`, for having written nothing.
    pub(super) fn load(&mut self, request: &mut Request) -> bool {
        let (access, route) = (&mut *request.access, request.route);
        // On CDNA, the first level is as far as a workgroup on one CU needs to go.
        let stays_in_cu = self.dispatch().one_cu && !self.spec.paired_cus;
        let level = match self.scope_of(access.bits) {
            Scope::Agent | Scope::System => Level::Memory,
            Scope::Workgroup if !stays_in_cu => Level::Middle,
            _ => Level::First,
        };
        self.fetch(access, route, level);

        let writable = route.lds | route.device | route.host;
        let atomicity = (writable != 0).then(|| self.atomicity(access, route.lds != 0));
        let atomic = atomicity.filter(|atomicity| atomicity.is_atomic());
        // No compiler hoists an atomic load, but one of too narrow a scope may be a first guess.
        let reach = if route.lds == 0 {
            Scope::Agent
        } else {
            Scope::Workgroup
        };
        let follow = atomic.is_none_or(|atomicity| atomicity.scope < Some(reach));
        let usage = (follow && writable | route.overhang != 0).then(Rc::<Usage>::default);
        for lane in lanes_of(route.distinct & route.overhang) {
            let within = self.bytes_within_bounds(access, lane);
            // An atomic load of a byte is compiled to one of its word.
            if usage.is_some() || within == 0 {
                let problem = self.out_of_bounds(access, route.stands_for(access, lane));
                let findings = self.findings();
                findings.add_if_used(problem, usage.clone(), u64::MAX << within);
            }
        }
        let mut touches = std::mem::take(&mut self.machine.touches);
        for lane in lanes_of(route.distinct & writable) {
            let lanes = route.stands_for(access, lane);
            add_touch(&mut touches, read_at(flat(access, lane), lanes));
        }
        self.emit_parts(request, &touches, |access, emit| {
            let in_lds = access.memory == Shared::Lds;
            emit(Event::Load {
                access,
                level: if in_lds { Level::Memory } else { level },
                usage: usage.as_ref(),
            });
        });
        if writable == 0 {
            self.emit(Event::Compute);
        }
        touches.clear();
        self.machine.touches = touches;
        request.loaded.usage = usage;
        request.loaded.from_atomic = atomic.is_some() && self.machine.hangs.follows_atomics();
        false
    }

    /// Fills in the bytes of the lanes that read global memory or LDS.
    pub(in crate::machine) fn fetch(&mut self, access: &mut Access, route: Route, level: Level) {
        let (size, cu) = (usize::from(access.size), self.wave().port.cu);
        for lane in lanes_of(route.distinct) {
            let (place, backing) = (access.place(lane), route.backing(lane));
            let bytes = &mut access.data[lane][..size];
            match place {
                Place::Global(at) => self.machine.caches.load(cu, level, backing, at, bytes),
                Place::Lds(offset) => {
                    let rest = self.group.lds.bytes.get(offset as usize..);
                    let rest = rest.unwrap_or_default();
                    let (within, beyond) = bytes.split_at_mut(size.min(rest.len()));
                    within.copy_from_slice(&rest[..within.len()]);
                    beyond.fill(0);
                }
                Place::Scratch(_) => {}
            }
        }
        // If one lane has read for all, the others get its bytes.
        if route.uniform && route.distinct != 0 {
            let last = route.distinct.ilog2() as usize;
            let bytes = access.data[last];
            access.data[..last].fill(bytes);
        }
        self.machine.announce_changes();
    }

    pub(in crate::machine) fn scalar_load(
        &mut self,
        program: &Program,
        address: u64,
        size: u8,
        bits: CacheBits,
    ) -> Result<(), Stop> {
        let bytes = &mut [0; 64][..size.into()];
        let (level, atomicity) = match bits.glc || bits.scope > 0 {
            true => (Level::Memory, Atomicity::sure(Scope::System)),
            false => (Level::Scalar, Atomicity::PLAIN),
        };
        let (ticket, mut loaded) = (self.ticket(Counter::Scalar), Loaded::default());
        loaded.after[ticket.counter] = ticket.number;
        // A scalar load runs even if no lane is active.
        let lanes = self.wave().registers.exec().max(1);
        let overhang = |turn: &Self| {
            let place = turn.machine.caches.memory.describe(turn.gpu, address);
            turn.bad_access(format!("a load of {size} bytes {place}"), lanes, address)
        };
        match self.fetch_scalar(address, level, bytes) {
            None if self.serve(address, Operation::Load, bytes)? => {}
            None => {
                self.check_cooperative(address, bytes.len())?;
                let problem = overhang(self);
                self.findings().add(problem);
            }
            Some((_, Backing::ReadOnly)) => {}
            Some((within, backing)) => {
                self.counts().scalar_data_loads += 1;
                loaded.usage = Some(Rc::new(Usage::of_scalar_load()));
                if within < bytes.len() {
                    let (problem, usage) = (overhang(self), loaded.usage.clone());
                    self.findings()
                        .add_if_used(problem, usage, u64::MAX << within);
                }
                let origin = self.origin(lanes);
                let access = event::Access {
                    origin,
                    memory: match backing {
                        Backing::Host => Shared::Host,
                        _ => Shared::Device,
                    },
                    size,
                    atomicity,
                    lingers: false,
                    ticket,
                    touches: &[read_at(address, lanes)],
                    signature: mix(origin.pc, address),
                };
                self.emit(Event::Load {
                    access: &access,
                    level,
                    usage: loaded.usage.as_ref(),
                });
            }
        }
        let wave = self.wave();
        wave.registers.complete_scalar_load(program, bytes);
        wave.flow.receive(&wave.registers, program, loaded);
        Ok(())
    }

    /// How many of the bytes are within bounds, and what holds them. `None` if too few are.
    pub(in crate::machine) fn fetch_scalar(
        &mut self,
        address: u64,
        level: Level,
        bytes: &mut [u8],
    ) -> Option<(usize, Backing)> {
        let cu = self.wave().port.cu;
        let caches = &mut self.machine.caches;
        let fits = |len: usize| {
            Some((
                len,
                caches.memory.backing_for(self.gpu, address, len as u64)?,
            ))
        };
        let shortest = bytes.len().saturating_sub(MAX_OVERHANG).max(1);
        let (len, backing) = (shortest..=bytes.len()).rev().find_map(fits)?;
        caches.load(cu, level, backing, address, &mut bytes[..len]);
        self.machine.announce_changes();
        Some((len, backing))
    }
}
