//! Finds the memory behind each lane's address, or says why there is none.

use super::is_compare_swap;
use crate::FindingKind;
use crate::hash::mix;
use crate::isa::{Access, AccessKind, LDS_APERTURE, Place, SCRATCH_APERTURE, lanes_of};
use crate::machine::findings::{Problem, Stop};
use crate::machine::turn::Turn;
use crate::memory::{Backing, word};

/// The lanes of an access, by the memory that they reach.
#[derive(Clone, Copy, Default)]
pub(in crate::machine) struct Route {
    pub(super) read_only: u64,
    pub(super) device: u64,
    pub(in crate::machine) host: u64,
    pub(super) lds: u64,
    pub(in crate::machine) scratch: u64,
    /// The lanes that stand for all those outside scratch: only the last, if they share an address.
    pub(in crate::machine) distinct: u64,
}

impl Route {
    pub(super) fn global(self) -> u64 {
        self.read_only | self.device | self.host
    }

    pub(super) fn backing(self, lane: usize) -> Backing {
        match (self.device >> lane & 1, self.host >> lane & 1) {
            (1, _) => Backing::Device,
            (_, 1) => Backing::Host,
            _ => Backing::ReadOnly,
        }
    }

    /// The lanes that have an effect of their own. In an atomic, each does.
    pub(in crate::machine) fn effective(self, access: &Access) -> u64 {
        match access.kind {
            AccessKind::Atomic { .. } => access.lanes & !self.scratch,
            _ => self.distinct,
        }
    }

    /// The lanes for which an effective lane stands.
    pub(super) fn stands_for(self, access: &Access, lane: usize) -> u64 {
        let alone = self.effective(access) == 1 << lane;
        if alone {
            access.lanes & !self.scratch
        } else {
            1 << lane
        }
    }

    /// A hash of an instruction with its addresses and operands.
    pub(in crate::machine) fn signature(self, pc: u64, access: &Access) -> u64 {
        let size = usize::from(access.size);
        let operands = match access.kind {
            AccessKind::Load => 0..0,
            _ if is_compare_swap(access) => 8..8 + size,
            _ => 0..size,
        };
        lanes_of(self.effective(access)).fold(mix(pc, access.lanes), |hash, lane| {
            let words = access.data[lane][operands.clone()].chunks(8).map(word);
            words.fold(mix(hash, flat(access, lane)), mix)
        })
    }
}

/// One lane's address, with LDS and scratch in their apertures.
pub(in crate::machine) fn flat(access: &Access, lane: usize) -> u64 {
    match access.place(lane) {
        Place::Global(address) => address,
        Place::Lds(offset) => LDS_APERTURE + u64::from(offset),
        Place::Scratch(offset) => SCRATCH_APERTURE + u64::from(offset),
    }
}

pub(in crate::machine) fn first_address(access: &Access) -> u64 {
    flat(access, access.lanes.trailing_zeros() as usize)
}

fn is_misaligned(access: &Access, lane: usize) -> bool {
    matches!(access.kind, AccessKind::Atomic { .. })
        && flat(access, lane) & u64::from(access.size - 1) != 0
}

impl Turn<'_, '_> {
    pub(in crate::machine) fn route(&self, access: &Access) -> Result<Route, Stop> {
        let fits = |offset, limit| u64::from(offset) + u64::from(access.size) <= limit;
        let lds_bytes = self.group.lds.len() as u64;
        let scratch_bytes = self.group.waves[self.index].scratch.limit.into();
        let uniform = access.is_uniform();
        let checked = if uniform {
            1 << access.lanes.ilog2()
        } else {
            access.lanes
        };

        let (mut route, mut bad) = (Route::default(), 0);
        for lane in lanes_of(checked) {
            let lanes = match access.place(lane) {
                _ if is_misaligned(access, lane) => &mut bad,
                Place::Global(address) => match self.backing(address, access) {
                    Some(Backing::Device) => &mut route.device,
                    Some(Backing::Host) => &mut route.host,
                    Some(_) if access.kind == AccessKind::Load => &mut route.read_only,
                    _ => &mut bad,
                },
                Place::Lds(offset) if fits(offset, lds_bytes) => &mut route.lds,
                Place::Scratch(offset) if fits(offset, scratch_bytes) => &mut route.scratch,
                _ => &mut bad,
            };
            *lanes |= if uniform { access.lanes } else { 1 << lane };
        }
        if bad != 0 {
            return Err(self.out_of_bounds(access, bad).into());
        }
        route.distinct = checked & !route.scratch;
        Ok(route)
    }

    fn backing(&self, address: u64, access: &Access) -> Option<Backing> {
        self.machine
            .caches
            .memory
            .backing(address, access.size.into())
    }

    #[cold]
    fn out_of_bounds(&self, access: &Access, lanes: u64) -> Problem {
        let lane = lanes.trailing_zeros() as usize;
        let what = match access.kind {
            AccessKind::Load => "a load",
            AccessKind::Store => "a store",
            AccessKind::Atomic { .. } => "an atomic",
        };
        let lds_bytes = self.group.lds.len();
        let scratch_bytes = self.group.waves[self.index].scratch.limit;
        let place = match access.place(lane) {
            _ if is_misaligned(access, lane) => "that is not aligned".to_owned(),
            Place::Global(address) => match self.backing(address, access) {
                Some(_) => "to read-only memory".to_owned(),
                None => self.machine.caches.memory.describe(address),
            },
            Place::Lds(offset) => format!("at offset {offset} of {lds_bytes} bytes of LDS"),
            Place::Scratch(offset) if self.dispatch().launch.kernel.dynamic_stack => format!(
                "at offset {offset} of {scratch_bytes} bytes of scratch: the stack overflowed; \
                 recurse less, or raise the stack size (`stack_bytes`, `--stack` or WAVELOCK_STACK)"
            ),
            Place::Scratch(offset) => {
                format!("at offset {offset} of {scratch_bytes} bytes of scratch, outside the stack")
            }
        };
        let detail = format!("{what} of {} bytes {place}", access.size);
        Problem::new(FindingKind::OutOfBounds, self.origin(lanes), detail).at(flat(access, lane))
    }
}
