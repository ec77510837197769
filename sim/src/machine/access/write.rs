//! Stores and atomics.

use super::{Request, Route, add_touch, flat, is_compare_swap, returns_data};
use crate::FindingKind;
use crate::caches::Posted;
use crate::event::{Event, Outcome, Touch, UpdateKind};
use crate::hash::mix;
use crate::isa::{Access, AccessKind, Atomic, Misuse, MisuseKind, Place, Stored, lanes_of};
use crate::machine::schedule::Due;
use crate::machine::turn::Turn;
use crate::memory::{Update, overwrite, word};
use crate::problem::Problem;
use crate::target::Scope;

/// The bytes of a line of the L2, which serves the updates of one line one at a time.
const COUNTED_LINE: u64 = 128;

impl Turn<'_> {
    /// Writes to global memory or LDS, and says whether that may have changed them.
    pub(super) fn write(&mut self, request: &mut Request, stored: &Stored) -> bool {
        let (access, route) = (&mut *request.access, request.route);
        let (size, returns) = (usize::from(access.size), returns_data(access));
        self.check_stored_value(access, route, stored);
        let value = |lane: usize| &access.data[lane][..size];
        let first = value(access.lanes.trailing_zeros() as usize);
        let unanimous = route.uniform
            && !stored.from_memory
            && lanes_of(access.lanes).all(|lane| value(lane) == first);

        let mut touches = std::mem::take(&mut self.machine.touches);
        for lane in lanes_of(route.effective(access)) {
            let (low, high) = access.data[lane][..size].split_at(size.min(8));
            let touch = Touch {
                address: flat(access, lane),
                lanes: route.stands_for(access, lane),
                bytes: Update::of(access, lane).map_or(0, Update::bytes),
                value: word(low) ^ mix(0, word(high)),
                outcome: self.write_lane(access, lane),
            };
            add_touch(&mut touches, touch);
        }
        if !returns && route.global() != 0 {
            self.post(access, route, request.ticket.number);
        }
        let kind = access.kind;
        if let AccessKind::Atomic { op, .. } = kind {
            self.count_update(access, route.global());
            request.loaded.from_atomic = self.machine.hangs.follows_atomics();
            if route.host != 0 && self.spec.drops_host_atomics && !op.crosses_pcie() {
                self.report_dropped_atomic(access, route.host);
            }
        }
        self.machine.announce_changes();
        self.emit_parts(request, &touches, |access, emit| {
            emit(match kind {
                AccessKind::Atomic { op, returns } => Event::Update {
                    access,
                    kind: match op {
                        Atomic::CompareSwap => UpdateKind::CompareSwap,
                        Atomic::Swap => UpdateKind::TestAndSet,
                        Atomic::Or if returns => UpdateKind::TestAndSet,
                        _ => UpdateKind::Arithmetic,
                    },
                    returns,
                },
                _ => Event::Store { access, unanimous },
            });
        });
        let changed = touches.iter().any(|it| it.outcome == Outcome::Changed);
        touches.clear();
        self.machine.touches = touches;
        changed || !returns
    }

    /// Counts a read-modify-write whose `lanes` reach global memory.
    fn count_update(&mut self, access: &Access, lanes: u64) {
        let counts = &mut self.machine.dispatches[self.group.dispatch as usize].counts;
        let line_updates = &mut self.machine.chips[self.gpu].line_updates;
        counts.agent_rmws += u64::from(lanes.count_ones());
        let line_of = |lane| flat(access, lane) / COUNTED_LINE;
        let mut left = lanes;
        while let Some(line) = lanes_of(left).next().map(line_of) {
            let updates = line_updates.entry(line).or_default();
            *updates += 1;
            counts.busiest_line_updates = counts.busiest_line_updates.max(*updates);
            let same = lanes_of(left).filter(|&lane| line_of(lane) == line);
            left = same.fold(left, |left, lane| left & !(1 << lane));
        }
    }

    /// Performs one lane's write, unless it is to be posted. An atomic leaves the old value.
    fn write_lane(&mut self, access: &mut Access, lane: usize) -> Outcome {
        let (size, address) = (usize::from(access.size), flat(access, lane));
        let (update, returns) = (Update::of(access, lane), returns_data(access));
        let outcome = |changed| match changed {
            true => Outcome::Changed,
            false => Outcome::Kept,
        };
        let (old, new) = match (access.place(lane), update) {
            (Place::Lds(offset), _) => {
                let place = &mut self.group.lds.bytes[offset as usize..][..size];
                let values = match update {
                    Some(update) => update.apply_to(place),
                    None => (0, overwrite(place, &access.data[lane][..size]).into()),
                };
                let change = (self.id.key_of(address), access.size);
                let changes = &mut self.machine.caches.changes;
                changes.extend((values.0 != values.1).then_some(change));
                values
            }
            (_, Some(update)) if returns => {
                let port = self.wave().port;
                self.machine.caches.update(port, address, update)
            }
            // What a posted write replaces is not settled until it lands.
            _ => return outcome(update.is_none_or(|update| update.bytes() != 0)),
        };
        let failed = is_compare_swap(access) && old != word(&access.data[lane][8..][..size]);
        if returns {
            access.data[lane] = u128::from(old).to_le_bytes();
        }
        if failed {
            Outcome::Read
        } else {
            outcome(old != new)
        }
    }

    /// Sends the global lanes of a write on their way.
    fn post(&mut self, access: &Access, route: Route, number: u64) {
        let port = self.wave().port;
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
        schedule.after(flight, Due::Arrive(port, number));
    }

    /// Bytes that were never written may be copied within LDS and scratch. They may also be copied
    /// to global memory beside others, as the padding of a structure is.
    pub(super) fn check_stored_value(&mut self, access: &Access, route: Route, stored: &Stored) {
        let Some((bytes, cause)) = &stored.unwritten else {
            return;
        };
        let bytes = bytes[..access.size.into()].iter().copied();
        let any = bytes.clone().fold(0, |any, lanes| any | lanes);
        let lanes = match access.kind {
            AccessKind::Store if stored.computed => any & route.global(),
            AccessKind::Store if stored.may_be_padding => 0,
            AccessKind::Store => bytes.fold(route.global(), |all, lanes| all & lanes),
            _ => any,
        };
        let wave = self.wave();
        wave.flow.misuses.extend((lanes != 0).then(|| Misuse {
            pc: wave.registers.stopped_at(),
            lanes,
            kind: MisuseKind::Unwritten(*cause),
        }));
    }

    #[cold]
    fn report_dropped_atomic(&mut self, access: &Access, lanes: u64) {
        let memory = &self.machine.caches.memory;
        let dropped = lanes_of(lanes).filter(|&lane| memory.is_fine_grained(flat(access, lane)));
        let lanes @ 1.. = dropped.fold(0, |all, lane| all | 1_u64 << lane) else {
            return;
        };
        let problem = Problem::new(
            FindingKind::DroppedAtomic,
            self.origin(lanes),
            "PCIe carries only add, swap and compare-and-swap, so on this GPU this atomic does \
             nothing to host memory, and returns 0",
            "give the atomic system scope, which compiles it to a compare-and-swap loop, or use device memory",
        );
        let address = flat(access, lanes.trailing_zeros() as usize);
        self.findings().add(problem.at(address));
    }
}
