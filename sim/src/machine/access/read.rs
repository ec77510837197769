//! Vector and scalar loads.

use super::{MAX_ATOMIC_BYTES, Route, first_address, flat};
use crate::FindingKind;
use crate::caches::Level;
use crate::isa::{Access, CacheBits, Place, Program, lanes_of};
use crate::machine::findings::{Race, Stop};
use crate::machine::lookahead::Question;
use crate::machine::turn::Turn;
use crate::memory::Backing;
use crate::race::Read;
use crate::target::Scope;

/// A compiler may widen an aligned scalar load by this many bytes, past the end of its buffer.
const MAX_OVERHANG: usize = 15;

impl Turn<'_, '_> {
    pub(super) fn load(&mut self, program: &Program, access: &mut Access, route: Route) {
        let scope = self.scope_of(access.bits);
        // On CDNA, the first level is as far as a workgroup on one CU needs to go.
        let stays_in_cu = self.dispatch().one_cu && !self.machine.spec.paired_cus;
        let level = match scope {
            Scope::Agent => Level::Memory,
            Scope::Workgroup if !stays_in_cu => Level::Middle,
            _ => Level::First,
        };
        self.fetch(access, route, level);

        let unmarked = route.lds != 0 || self.hides_workgroup_scope();
        let may_be_atomic = unmarked && access.size <= MAX_ATOMIC_BYTES;
        let origin = self.origin(access.lanes);
        let read = Read {
            origin,
            level,
            scope,
            may_be_atomic,
        };
        self.wave().plain_reads.note(first_address(access), &read);
        let shared = lanes_of(route.distinct & (route.device | route.host));
        self.remember(&read, shared.map(|lane| flat(access, lane)), access.size);

        let mut stale = Vec::new();
        let race = self.check_load(access, route, read, &mut stale);
        let race = race.filter(|race| self.is_worth_a_look(race));
        let missed = race.filter(|race| race.conflict.doubtful).map(|_| {
            let (mut registers, mut access) = (self.wave().registers.clone(), access.clone());
            for (lane, bytes) in stale {
                access.data[lane] = bytes;
            }
            broadcast(&mut access, route);
            registers.complete(program, &access);
            Question::IsData(Box::new(registers))
        });
        self.wave().registers.complete(program, access);
        if let Some(race) = race {
            self.judge_read(program, race, missed.unwrap_or(Question::SeedsCompareSwap));
        }
    }

    /// If a read of global memory is plain, keeps it for the stores that follow.
    fn remember(&mut self, read: &Read, addresses: impl Iterator<Item = u64>, size: u8) {
        if read.scope == Scope::Wave {
            let now = self.machine.tick();
            for address in addresses {
                self.machine.readers.read(read, address, size.into(), now);
                self.group.order.read(self.index, now);
            }
        }
    }

    /// Fills in the bytes of the lanes that read global memory or LDS.
    pub(in crate::machine) fn fetch(&mut self, access: &mut Access, route: Route, level: Level) {
        let (size, cu) = (usize::from(access.size), self.wave().port.cu);
        for lane in lanes_of(route.distinct) {
            let (place, backing) = (access.place(lane), route.backing(lane));
            let bytes = &mut access.data[lane][..size];
            match place {
                Place::Global(at) => self.machine.caches.load(cu, level, backing, at, bytes),
                Place::Lds(offset) => bytes.copy_from_slice(self.group.lds(offset, size)),
                Place::Scratch(_) => {}
            }
        }
        broadcast(access, route);
        self.machine.announce_changes();
    }

    /// Adds to `stale` each lane that can miss a write, with the bytes that it would then read.
    fn check_load(
        &mut self,
        access: &Access,
        route: Route,
        mut read: Read,
        stale: &mut Vec<(usize, [u8; 16])>,
    ) -> Option<Race> {
        let (mut race, mut learned) = (None, self.learned_from_host(route));
        let level = read.level;
        for lane in lanes_of(route.distinct & !route.read_only) {
            let shadow;
            (shadow, read.level) = match route.lds >> lane & 1 {
                0 => (&mut self.machine.shadow, level),
                _ => (&mut self.group.lds_shadow, Level::Memory),
            };
            let (address, mut data) = (flat(access, lane), access.data[lane]);
            let bytes = &mut data[..access.size.into()];
            let conflict =
                shadow.check_read(&self.group.order, &read, address, bytes, &mut learned);
            Race::note(&mut race, conflict, route.stands_for(access, lane), address);
            stale.extend(conflict.map(|_| (lane, data)));
        }
        self.group.order.learn(self.index, learned);
        race
    }

    pub(in crate::machine) fn scalar_load(
        &mut self,
        program: &Program,
        address: u64,
        size: u8,
        bits: CacheBits,
    ) -> Result<(), Stop> {
        let bytes = &mut [0; 64][..size.into()];
        let (level, scope) = match bits.glc || bits.scope > 0 {
            true => (Level::Memory, Scope::Agent),
            false => (Level::Scalar, Scope::Wave),
        };
        let Some(backing) = self.fetch_scalar(address, level, bytes) else {
            let place = self.machine.caches.memory.describe(address);
            let detail = format!("a load of {size} bytes {place}");
            let problem = self.problem(FindingKind::OutOfBounds, detail);
            return Err(problem.at(address).into());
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
        self.wave().plain_reads.note(address, &read);
        self.remember(&read, [address].into_iter(), size);
        let (shadow, order, mut learned) = (&mut self.machine.shadow, &mut self.group.order, 0);
        let conflict = shadow.check_read(order, &read, address, bytes, &mut learned);
        order.learn(self.index, learned);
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

    /// `None` if the load is out of bounds.
    pub(in crate::machine) fn fetch_scalar(
        &mut self,
        address: u64,
        level: Level,
        bytes: &mut [u8],
    ) -> Option<Backing> {
        let cu = self.wave().port.cu;
        let caches = &mut self.machine.caches;
        let fits = |len: usize| Some((len, caches.memory.backing(address, len as u64)?));
        let shortest = bytes.len().saturating_sub(MAX_OVERHANG).max(1);
        let (len, backing) = (shortest..=bytes.len()).rev().find_map(fits)?;
        caches.load(cu, level, backing, address, &mut bytes[..len]);
        self.machine.announce_changes();
        Some(backing)
    }
}

/// If one lane has read for all, gives the others its bytes.
fn broadcast(access: &mut Access, route: Route) {
    if route.scratch == 0 && route.distinct != access.lanes {
        let last = route.distinct.ilog2() as usize;
        let bytes = access.data[last];
        access.data[..last].fill(bytes);
    }
}
