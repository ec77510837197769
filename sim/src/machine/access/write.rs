//! Stores and atomics.

use super::{MAX_ATOMIC_BYTES, Route, first_address, flat, is_compare_swap, returns_data};
use crate::FindingKind;
use crate::caches::Posted;
use crate::isa::{Access, AccessKind, Place, lanes_of};
use crate::machine::findings::Race;
use crate::machine::schedule::Event;
use crate::machine::turn::Turn;
use crate::memory::{Update, overwrite, word};
use crate::race::{Conflict, Gap, Origin, PlainRead, Write};
use crate::target::Scope;

impl Turn<'_, '_> {
    /// Writes to global memory or LDS, and says whether that may have changed them.
    pub(super) fn write(&mut self, access: &mut Access, route: Route) -> bool {
        let (size, returns) = (usize::from(access.size), returns_data(access));
        let is_rmw = access.kind != AccessKind::Store;
        let origin = self.origin(access.lanes);
        let write = Write::new(
            origin,
            self.write_scope(access, route),
            is_rmw,
            self.wave().counted,
        );
        if is_compare_swap(access) {
            let reads = &self.group.waves[self.index].plain_reads;
            self.machine.readers.compare_and_swap(reads);
        }
        if is_rmw {
            self.machine.counts.agent_rmws += u64::from(route.global().count_ones());
            self.wave().plain_reads.forget();
        }
        let read = self.wave().plain_reads.take(first_address(access));
        let read_scope = read.map(|read| read.scope);
        let now = self.machine.tick();
        if route.global() != 0 {
            self.group.order.before_write(self.index, now);
        }

        let (mut race, mut changed, mut learned) = (None, false, self.learned_from_host(route));
        for lane in lanes_of(route.effective(access)) {
            let address = flat(access, lane);
            let [old, new] = self.write_lane(access, lane);
            if !is_rmw && old[..size] != new[..size] {
                let known = self.group.order.known(self.index);
                self.machine.readers.store(origin, address, size, known);
            }
            let shadow = match route.lds >> lane & 1 {
                0 => &mut self.machine.shadow,
                _ => &mut self.group.lds_shadow,
            };
            let values = [&old[..size], &new[..size]];
            changed |= values[0] != values[1];
            // A compare-and-swap that fails only reads.
            let failed = is_compare_swap(access) && *values[0] != access.data[lane][8..][..size];
            if returns {
                access.data[lane] = old;
                learned = shadow.observe(&origin, address, size).max(learned);
            }
            if !(returns && failed) {
                let order = &self.group.order;
                let conflict = shadow.check_write(order, &write, address, values, read_scope);
                Race::note(&mut race, conflict, route.stands_for(access, lane), address);
            }
        }

        if returns {
            self.group.order.learn(self.index, learned);
        }
        if !returns && route.global() != 0 {
            self.post(access, route);
            self.group.order.posted(self.index, write, now);
        } else if changed || !returns {
            self.group.order.performed(self.index, &write, now);
        }
        self.machine.announce_changes();
        let within_wave = || lanes_collide(access, route, read?, origin).filter(|_| changed);
        if let Some(race) = race.or_else(within_wave) {
            self.machine.add_race(FindingKind::LostWrite, origin, race);
        }
        changed || !returns
    }

    /// Performs one lane's write, unless it is to be posted. Returns the bytes before and after.
    fn write_lane(&mut self, access: &Access, lane: usize) -> [[u8; 16]; 2] {
        let (size, address) = (usize::from(access.size), flat(access, lane));
        let update = Update::of(access, lane);
        let bytes = |value: u64| u128::from(value).to_le_bytes();
        let result =
            |old: &[u8]| update.map_or(access.data[lane], |update| bytes(update.apply(word(old))));

        let mut old = [0; 16];
        if let Place::Lds(offset) = access.place(lane) {
            let key = self.poll_key(address);
            let place = self.group.lds(offset, size);
            let new = result(place);
            old[..size].copy_from_slice(place);
            if overwrite(place, &new[..size]) {
                self.machine.caches.changes.push((key, access.size));
            }
            [old, new]
        } else if let Some(update) = update.filter(|_| returns_data(access)) {
            let port = self.wave().port;
            let (old, new) = self.machine.caches.update(port, address, update);
            [old, new].map(bytes)
        } else {
            // What a posted write replaces is not settled until it lands. This is the likeliest.
            self.machine.caches.memory.read(address, &mut old[..size]);
            self.machine.shadow.latest(address, &mut old[..size]);
            [old, result(&old[..size])]
        }
    }

    /// Sends the global lanes of a write on their way.
    fn post(&mut self, access: &Access, route: Route) {
        let (port, number) = (self.wave().port, self.wave().counted);
        let lanes = lanes_of(route.effective(access) & route.global());
        let posted = Posted {
            port,
            number,
            op: Update::of(access, 0).map(|update| update.op),
            size: access.size,
            through: self.scope_of(access.bits) == Scope::Agent,
            lanes: lanes
                .map(|lane| (flat(access, lane), access.data[lane]))
                .collect(),
        };
        self.machine.caches.post(posted);
        let schedule = &mut self.machine.schedule;
        let flight = schedule.flight();
        schedule.after(flight, Event::Arrive(port, number));
    }

    /// The widest scope at which a write could be an atomic.
    fn write_scope(&self, access: &Access, route: Route) -> Scope {
        let marked = self.machine.spec.scoped_stores && route.global() != 0;
        match (access.kind, self.scope_of(access.bits)) {
            (AccessKind::Store, _) if access.size > MAX_ATOMIC_BYTES => Scope::Wave,
            (AccessKind::Store, Scope::Wave) if marked && self.hides_workgroup_scope() => {
                Scope::Workgroup
            }
            (AccessKind::Store, scope) if marked => scope,
            _ => Scope::Agent,
        }
    }
}

/// Finds lanes that store to one address after they all read it plainly, as in `*counter += 1`.
fn lanes_collide(access: &Access, route: Route, read: PlainRead, origin: Origin) -> Option<Race> {
    // Atomics that look plain have this shape too, when they test and set a workgroup's flag.
    let could_be_a_flag =
        read.scope > Scope::Wave && (route.lds != 0 || route.distinct != access.lanes);
    let lanes = access.lanes & read.lanes & !route.scratch;
    let addresses = || lanes_of(lanes).map(|lane| flat(access, lane));
    if could_be_a_flag || addresses().is_sorted_by(|a, b| a < b) {
        return None;
    }
    let mut sorted: Vec<_> = addresses().collect();
    sorted.sort_unstable();
    let address = sorted.windows(2).find(|pair| pair[0] == pair[1])?[0];
    let sharing = lanes_of(lanes).filter(|&lane| flat(access, lane) == address);
    let sharing = sharing.fold(0_u64, |lanes, lane| lanes | 1 << lane);
    let last = 1 << sharing.ilog2();
    let write = Origin {
        lanes: last,
        ..origin
    };
    let conflict = Conflict {
        write,
        gap: Gap::SameInstruction,
        doubtful: false,
    };
    Some(Race {
        conflict,
        address,
        lanes: sharing & !last,
    })
}
