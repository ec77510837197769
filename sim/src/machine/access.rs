//! Performs a wave's loads, stores and atomics, and has each checked for races.

use std::rc::Rc;

use super::findings::{Problem, Race, Stop};
use super::lookahead::Question;
use super::schedule::Event;
use super::turn::{Flow, Turn};
use super::watchdog::Sign;
use crate::FindingKind;
use crate::caches::{Level, Posted};
use crate::hash::mix;
use crate::isa::{
    Access, AccessKind, Atomic, CacheBits, LDS_APERTURE, Place, Program, SCRATCH_APERTURE, Space,
    lanes_of,
};
use crate::memory::{Backing, Update, overwrite, word};
use crate::race::{Read, Write};
use crate::target::Scope;

/// No atomic is wider than this many bytes.
const MAX_ATOMIC_BYTES: u8 = 8;
/// A load that could be plain counts as a poll after this many repeats without a sleep.
const REPEATS_OF_A_BUSY_POLL: u32 = 128;

/// The lanes of an access, by the memory that they reach.
#[derive(Clone, Copy, Default)]
pub(super) struct Route {
    read_only: u64,
    device: u64,
    host: u64,
    lds: u64,
    pub(super) scratch: u64,
}

impl Route {
    fn global(self) -> u64 {
        self.read_only | self.device | self.host
    }

    fn backing(self, lane: usize) -> Backing {
        match (self.device >> lane & 1, self.host >> lane & 1) {
            (1, _) => Backing::Device,
            (_, 1) => Backing::Host,
            _ => Backing::ReadOnly,
        }
    }
}

/// One lane's address, with LDS and scratch in their apertures.
pub(super) fn flat(access: &Access, lane: usize) -> u64 {
    match access.place(lane) {
        Place::Global(address) => address,
        Place::Lds(offset) => LDS_APERTURE + u64::from(offset),
        Place::Scratch(offset) => SCRATCH_APERTURE + u64::from(offset),
    }
}

pub(super) fn first_address(access: &Access) -> u64 {
    flat(access, access.lanes.trailing_zeros() as usize)
}

/// A hash of an instruction with its addresses and operands.
pub(super) fn signature(pc: u64, access: &Access) -> u64 {
    let size = usize::from(access.size);
    lanes_of(access.lanes).fold(mix(pc, access.lanes), |hash, lane| {
        let (hash, data) = (mix(hash, flat(access, lane)), &access.data[lane]);
        match access.kind {
            AccessKind::Load => hash,
            AccessKind::Atomic {
                op: Atomic::CompareSwap,
                ..
            } => mix(hash, word(&data[8..][..size])),
            _ => data[..size]
                .chunks(8)
                .fold(hash, |hash, bytes| mix(hash, word(bytes))),
        }
    })
}

impl Turn<'_, '_> {
    pub(super) fn access(&mut self, program: &Program, access: &mut Access) -> Result<Flow, Stop> {
        let route = self.route(access)?;
        let reads = matches!(
            access.kind,
            AccessKind::Load | AccessKind::Atomic { returns: true, .. }
        );
        let shared = access.lanes != route.scratch;
        let signature = (reads && shared).then(|| signature(self.origin(0).pc, access));
        let atomic = access.kind != AccessKind::Load || self.scope_of(access.bits) > Scope::Wave;
        if let Some(parked) = self.wave().parked.take() {
            self.machine.pollers.unpark(parked);
        } else if signature.is_some_and(|signature| self.park(access, route, signature, atomic)) {
            return Ok(Flow::Retry);
        }

        if access.space != Space::Lds && !(reads && self.machine.spec.store_counter) {
            self.wave().counted += 1;
        }
        if route.scratch != 0 {
            let scratch = &mut self.wave().scratch;
            if on_scratch(scratch, access, route.scratch) {
                self.observe(Sign::ScratchChanged);
            }
        }
        let wrote = match access.kind {
            AccessKind::Load => {
                self.load(program, access, route);
                false
            }
            _ => {
                let wrote = shared && self.write(access, route);
                self.wave().registers.complete(program, access);
                wrote
            }
        };
        if !shared {
            return Ok(Flow::Continue);
        }

        let now = self.machine.tick();
        if wrote {
            self.wave().reads.wrote(now);
            self.wave().claimants = if reads { access.lanes } else { 0 };
        } else if let Some(signature) = signature {
            self.wave().reads.read(signature, now);
            self.observe(Sign::Read {
                signature,
                access,
                atomic,
                host: route.host != 0,
            });
        }
        // A loop that retries a compare-and-swap usually gets to. If it never did, each round of
        // all the waves would let only one lane through.
        let retries = matches!(
            access.kind,
            AccessKind::Atomic {
                op: Atomic::CompareSwap,
                ..
            }
        );
        let schedule = &mut self.machine.schedule;
        if access.lanes != route.read_only && (!retries || schedule.random.one_in(8)) {
            let pause = schedule.pause();
            self.pause(pause);
        }
        Ok(Flow::Continue)
    }

    fn scope_of(&self, bits: CacheBits) -> Scope {
        (self.machine.spec.scope)(bits)
    }

    /// Checks every lane's address.
    pub(super) fn route(&self, access: &Access) -> Result<Route, Stop> {
        let size = u64::from(access.size);
        let limit = self.group.waves[self.index].scratch.limit;
        let mut route = Route::default();
        let mut bad = 0;
        for lane in lanes_of(access.lanes) {
            let is_atomic = matches!(access.kind, AccessKind::Atomic { .. });
            let lanes = match access.place(lane) {
                _ if is_atomic && flat(access, lane) & (size - 1) != 0 => &mut bad,
                Place::Global(address) => match self.machine.caches.memory.backing(address, size) {
                    Some(Backing::ReadOnly) if access.kind == AccessKind::Load => {
                        &mut route.read_only
                    }
                    Some(Backing::Device) => &mut route.device,
                    Some(Backing::Host) => &mut route.host,
                    _ => &mut bad,
                },
                Place::Lds(offset) if u64::from(offset) + size <= self.group.lds.len() as u64 => {
                    &mut route.lds
                }
                Place::Scratch(offset) if u64::from(offset) + size <= limit.into() => {
                    &mut route.scratch
                }
                _ => &mut bad,
            };
            *lanes |= 1 << lane;
        }
        if bad == 0 {
            Ok(route)
        } else {
            Err(self.out_of_bounds(access, bad).into())
        }
    }

    #[cold]
    fn out_of_bounds(&self, access: &Access, lanes: u64) -> Problem {
        let (lane, size) = (lanes.trailing_zeros() as usize, u64::from(access.size));
        let (address, memory) = (flat(access, lane), &self.machine.caches.memory);
        let what = match access.kind {
            AccessKind::Load => "a load",
            AccessKind::Store => "a store",
            AccessKind::Atomic { .. } => "an atomic",
        };
        let place = match access.place(lane) {
            _ if what == "an atomic" && !address.is_multiple_of(size) => {
                "that is not aligned".to_owned()
            }
            Place::Global(_) if memory.backing(address, size).is_some() => {
                "to read-only memory".to_owned()
            }
            Place::Global(_) => memory.describe(address),
            Place::Lds(offset) => format!(
                "at offset {offset} of {} bytes of LDS",
                self.group.lds.len()
            ),
            Place::Scratch(offset) => {
                let limit = self.group.waves[self.index].scratch.limit;
                format!("at offset {offset} of {limit} bytes of scratch memory")
            }
        };
        let detail = format!("{what} of {size} bytes {place}");
        Problem::new(FindingKind::OutOfBounds, self.origin(lanes), detail).at(address)
    }

    /// Puts the wave among the pollers if this read is a poll, and says whether it did.
    fn park(&mut self, access: &Access, route: Route, signature: u64, atomic: bool) -> bool {
        let Some(repeat) = self.wave().reads.repeat(signature) else {
            return false;
        };
        let busy = if atomic { 1 } else { REPEATS_OF_A_BUSY_POLL };
        // A loop that looks at a flag in host memory now and then waits for something else.
        let polls = if route.host != 0 {
            repeat.count >= REPEATS_OF_A_BUSY_POLL
        } else {
            repeat.slept || repeat.count >= busy
        };
        if !polls || self.is_hurried() {
            return false;
        }
        let addresses =
            lanes_of(access.lanes).map(|lane| poll_key(self.id.slot, flat(access, lane)));
        let pollers = &mut self.machine.pollers;
        let patience = pollers.patience(&mut self.machine.schedule);
        let parked = pollers.park(&mut self.machine.schedule, self.id, repeat, addresses);
        self.wave().parked = Some(parked);
        self.resume_after(patience);
        true
    }

    /// Fills in the bytes of the lanes that read global memory or LDS.
    pub(super) fn fetch(&mut self, access: &mut Access, route: Route, level: Level) {
        let (size, cu) = (usize::from(access.size), self.wave().port.cu);
        let mut previous = None;
        for lane in lanes_of(route.global() | route.lds) {
            let address = flat(access, lane);
            match (previous.replace((lane, address)), access.place(lane)) {
                (Some((other, same)), _) if same == address => {
                    access.data[lane] = access.data[other]
                }
                (_, Place::Lds(offset)) => {
                    access.data[lane][..size].copy_from_slice(self.group.lds(offset, size))
                }
                _ => self.machine.caches.load(
                    cu,
                    level,
                    route.backing(lane),
                    address,
                    &mut access.data[lane][..size],
                ),
            }
        }
        self.machine.announce_changes();
    }

    fn load(&mut self, program: &Program, access: &mut Access, route: Route) {
        let (size, one_cu) = (usize::from(access.size), self.wave().port.one_cu);
        let scope = self.scope_of(access.bits);
        let level = match scope {
            Scope::Agent => Level::Memory,
            Scope::Workgroup if !one_cu || self.machine.spec.paired_cus => Level::Middle,
            _ => Level::First,
        };
        self.fetch(access, route, level);
        self.machine.counts.polls += u64::from(level != Level::First && route.global() != 0);

        let unmarked = route.lds != 0 || (one_cu && !self.machine.spec.always_marks_workgroup);
        let may_be_atomic = unmarked && access.size <= MAX_ATOMIC_BYTES;
        let mut read = Read {
            origin: self.origin(access.lanes),
            level,
            scope,
            may_be_atomic,
        };
        let (mut race, mut stale, mut learned) = (None, Vec::new(), self.learned_from_host(route));
        let mut previous = None;
        for lane in lanes_of(route.device | route.host | route.lds) {
            let address = flat(access, lane);
            let (conflict, bytes) = match previous {
                Some((same, result)) if same == address => result,
                _ => {
                    let in_lds = route.lds >> lane & 1 != 0;
                    read.level = if in_lds { Level::Memory } else { level };
                    let shadow = if in_lds {
                        &mut self.group.lds_shadow
                    } else {
                        &mut self.machine.shadow
                    };
                    let mut bytes = access.data[lane];
                    (
                        shadow.check_read(
                            &self.group.order,
                            &read,
                            address,
                            &mut bytes[..size],
                            &mut learned,
                        ),
                        bytes,
                    )
                }
            };
            previous = Some((address, (conflict, bytes)));
            Race::note(&mut race, conflict, lane, address);
            stale.extend(conflict.map(|_| (lane, bytes)));
        }
        self.group.order.learn(self.index, learned);

        let plain_reads = &mut self.wave().plain_reads;
        if scope == Scope::Wave {
            plain_reads.rotate_right(1);
            plain_reads[0] = Some((
                first_address(access),
                if may_be_atomic {
                    Scope::Workgroup
                } else {
                    scope
                },
            ));
        } else {
            *plain_reads = Default::default();
        }

        let race = race.filter(|race| self.is_worth_a_look(race));
        let missed = race.filter(|race| race.conflict.doubtful).map(|_| {
            let (mut registers, mut access) = (self.wave().registers.clone(), access.clone());
            stale
                .into_iter()
                .for_each(|(lane, bytes)| access.data[lane] = bytes);
            registers.complete(program, &access);
            registers
        });
        self.wave().registers.complete(program, access);
        if let Some(race) = race {
            self.judge_read(
                program,
                race,
                missed.map_or(Question::SeedsCompareSwap, Question::IsData),
            );
        }
    }

    /// The host's own synchronisation cannot be seen, so whatever it says may follow any write.
    fn learned_from_host(&self, route: Route) -> u64 {
        if route.host != 0 && self.machine.options.host_threads {
            self.machine.time
        } else {
            0
        }
    }

    /// Reads for a scalar load, which may be widened past the end of what it was meant to read.
    pub(super) fn fetch_scalar(
        &mut self,
        address: u64,
        level: Level,
        bytes: &mut [u8],
    ) -> Option<Backing> {
        let memory = &self.machine.caches.memory;
        let fits = |len: usize| Some((len, memory.backing(address, len as u64)?));
        let (len, backing) = (bytes.len().saturating_sub(15).max(1)..=bytes.len())
            .rev()
            .find_map(fits)?;
        let cu = self.wave().port.cu;
        self.machine
            .caches
            .load(cu, level, backing, address, &mut bytes[..len]);
        self.machine.announce_changes();
        Some(backing)
    }

    pub(super) fn scalar_load(
        &mut self,
        program: &Program,
        address: u64,
        size: u8,
        bits: CacheBits,
    ) -> Result<(), Stop> {
        let bytes = &mut [0; 64][..size.into()];
        let bypasses = bits.glc || bits.scope > 0;
        let (level, scope) = if bypasses {
            (Level::Memory, Scope::Agent)
        } else {
            (Level::Scalar, Scope::Wave)
        };
        let Some(backing) = self.fetch_scalar(address, level, bytes) else {
            let detail = format!(
                "a load of {size} bytes {}",
                self.machine.caches.memory.describe(address)
            );
            return Err(self
                .problem(FindingKind::OutOfBounds, detail)
                .at(address)
                .into());
        };
        self.wave().registers.complete_scalar_load(program, bytes);
        if backing == Backing::ReadOnly {
            return Ok(());
        }
        self.machine.counts.scalar_data_loads += 1;
        let lanes = self.wave().registers.exec();
        let read = Read {
            origin: self.origin(lanes),
            level,
            scope,
            may_be_atomic: false,
        };
        let mut learned = 0;
        let conflict =
            self.machine
                .shadow
                .check_read(&self.group.order, &read, address, bytes, &mut learned);
        self.group.order.learn(self.index, learned);
        let race = conflict.map(|conflict| Race {
            conflict,
            address,
            lanes,
        });
        if let Some(race) = race.filter(|race| self.is_worth_a_look(race)) {
            self.judge_read(program, race, Question::SeedsCompareSwap);
        }
        Ok(())
    }

    /// Performs a store or an atomic on global memory or LDS. Says whether it may have changed them.
    fn write(&mut self, access: &mut Access, route: Route) -> bool {
        let size = usize::from(access.size);
        let (op, returns) = match access.kind {
            AccessKind::Atomic { op, returns } => (Some(op), returns),
            _ => (None, false),
        };
        let read_scope = self.take_plain_read(access);
        let (port, number) = (self.wave().port, self.wave().counted);
        let write = Write::new(
            self.origin(access.lanes),
            self.write_scope(access, route),
            op.is_some(),
            number,
        );
        let now = self.machine.tick();
        if route.global() != 0 {
            self.group.order.before_write(self.index, now);
            self.machine.counts.agent_rmws += op.map_or(0, |_| route.global().count_ones().into());
        }

        let (mut race, mut changed, mut learned) = (None, false, self.learned_from_host(route));
        let mut posted = Vec::new();
        for lane in lanes_of(route.global() | route.lds) {
            let (address, data) = (flat(access, lane), access.data[lane]);
            let update = op.map(|op| Update {
                op,
                size: access.size,
                operands: &data,
            });
            let (mut old, mut new) = ([0; 16], data);
            let shadow = if let Place::Lds(offset) = access.place(lane) {
                let place = self.group.lds(offset, size);
                old[..size].copy_from_slice(place);
                match update {
                    Some(update) => new = u128::from(update.apply_to(place).1).to_le_bytes(),
                    None => place.copy_from_slice(&data[..size]),
                }
                if old[..size] != new[..size] {
                    self.machine
                        .caches
                        .changes
                        .push((poll_key(self.id.slot, address), access.size));
                }
                &mut self.group.lds_shadow
            } else if let Some(update) = update.filter(|_| returns) {
                let values = self.machine.caches.update(port, address, update);
                [old, new] = [values.0, values.1].map(|value| u128::from(value).to_le_bytes());
                &mut self.machine.shadow
            } else {
                // What it will replace is not settled until it lands. This is the likeliest.
                self.machine.caches.memory.read(address, &mut old[..size]);
                self.machine.shadow.latest(address, &mut old[..size]);
                if let Some(update) = update {
                    new = u128::from(update.apply(word(&old[..size]))).to_le_bytes();
                }
                posted.push((address, data));
                &mut self.machine.shadow
            };

            let values = [&old[..size], &new[..size]];
            changed |= values[0] != values[1];
            if returns {
                access.data[lane] = old;
                learned = shadow.knowledge(address, size).max(learned);
            }
            // A compare-and-swap that fails only reads.
            if !(returns && op == Some(Atomic::CompareSwap) && old[..size] != data[8..][..size]) {
                let conflict =
                    shadow.check_write(&self.group.order, &write, address, values, read_scope);
                Race::note(&mut race, conflict, lane, address);
            }
        }

        if returns {
            self.group.order.learn(self.index, learned);
        }
        if !posted.is_empty() {
            let through = self.scope_of(access.bits) == Scope::Agent;
            self.machine.caches.post(Posted {
                port,
                number,
                op,
                size: access.size,
                through,
                lanes: posted,
            });
            let flight = self.machine.schedule.flight();
            self.machine
                .schedule
                .after(flight, Event::Arrive(port, number));
            self.group.order.posted(self.index, Rc::clone(&write), now);
        } else if changed || !returns {
            self.group.order.performed(self.index, &write, now);
        }
        self.machine.announce_changes();
        if let Some(race) = race {
            let origin = self.origin(race.lanes);
            self.machine.findings.add_race(
                &self.machine.dispatches,
                FindingKind::LostWrite,
                origin,
                race,
            );
        }
        changed || !returns
    }

    /// The widest scope at which a write could be an atomic.
    fn write_scope(&self, access: &Access, route: Route) -> Scope {
        let spec = self.machine.spec;
        let one_cu = self.group.waves[self.index].port.one_cu;
        match access.kind {
            AccessKind::Store if access.size > MAX_ATOMIC_BYTES => Scope::Wave,
            AccessKind::Store if spec.scoped_stores && route.global() != 0 => {
                let unmarked = one_cu && !spec.always_marks_workgroup;
                self.scope_of(access.bits).max(if unmarked {
                    Scope::Workgroup
                } else {
                    Scope::Wave
                })
            }
            _ => Scope::Agent,
        }
    }

    /// If a store goes where the wave has just made a plain read, the scope of that read.
    fn take_plain_read(&mut self, access: &Access) -> Option<Scope> {
        let plain_reads = &mut self.wave().plain_reads;
        if access.kind != AccessKind::Store {
            *plain_reads = Default::default();
        }
        let address = first_address(access);
        let mut reads = plain_reads.iter_mut();
        reads
            .find_map(|read| read.take_if(|(other, _)| *other == address))
            .map(|(_, scope)| scope)
    }
}

/// Performs the `lanes` of an access that reach scratch memory, and says whether it changed.
pub(super) fn on_scratch(
    scratch: &mut super::workgroup::Scratch,
    access: &mut Access,
    lanes: u64,
) -> bool {
    let size = usize::from(access.size);
    let mut changed = false;
    for lane in lanes_of(lanes) {
        let place = scratch.bytes(lane, flat(access, lane) as u32, size);
        let data = &mut access.data[lane];
        match access.kind {
            AccessKind::Load => data[..size].copy_from_slice(place),
            AccessKind::Store => changed |= overwrite(place, &data[..size]),
            AccessKind::Atomic { op, .. } => {
                let (old, new) = Update {
                    op,
                    size: access.size,
                    operands: data,
                }
                .apply_to(place);
                *data = u128::from(old).to_le_bytes();
                changed |= old != new;
            }
        }
    }
    changed
}

/// An address that also tells one workgroup's LDS from another's.
fn poll_key(slot: u32, address: u64) -> u64 {
    if address < LDS_APERTURE {
        address
    } else {
        address + (u64::from(slot) << 32)
    }
}
