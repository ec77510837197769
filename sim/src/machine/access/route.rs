//! Finds the memory behind each lane's address, or says why there is none.

use super::is_compare_swap;
use crate::FindingKind;
use crate::hash::mix;
use crate::isa::{Access, AccessKind, LDS_APERTURE, Place, SCRATCH_APERTURE, lanes_of};
use crate::machine::findings::Stop;
use crate::machine::turn::Turn;
use crate::memory::{Backing, LINE, Update, word};
use crate::problem::Problem;

/// The lanes of an access, by the memory that they reach.
#[derive(Clone, Copy, Default)]
pub(in crate::machine) struct Route {
    pub(super) read_only: u64,
    pub(super) device: u64,
    pub(super) host: u64,
    pub(super) lds: u64,
    pub(in crate::machine) scratch: u64,
    /// The lanes that stand for all those outside scratch: only the last, if they share an address.
    pub(super) distinct: u64,
    pub(super) uniform: bool,
    /// The lanes that reach past the end of their memory, which may be harmless.
    pub(super) overhang: u64,
    /// The lanes that reach no memory.
    pub(in crate::machine) bad: u64,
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
    pub(super) fn effective(self, access: &Access) -> u64 {
        match access.kind {
            AccessKind::Atomic { .. } => access.lanes & !self.scratch & !self.bad,
            _ => self.distinct,
        }
    }

    /// The lanes for which an effective lane stands.
    pub(super) fn stands_for(self, access: &Access, lane: usize) -> u64 {
        let atomic = matches!(access.kind, AccessKind::Atomic { .. });
        if self.uniform && !atomic {
            access.lanes
        } else {
            1 << lane
        }
    }

    /// A hash of an instruction with its addresses and operands.
    pub(super) fn signature(self, pc: u64, access: &Access) -> u64 {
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

fn is_misaligned(access: &Access, lane: usize) -> bool {
    matches!(access.kind, AccessKind::Atomic { .. })
        && flat(access, lane) & u64::from(access.size - 1) != 0
}

impl Turn<'_> {
    pub(in crate::machine) fn route(&self, access: &Access) -> Route {
        let fits = |offset, limit| u64::from(offset) + u64::from(access.size) <= limit;
        let lds_bytes = self.group.lds.bytes.len() as u64;
        let scratch_bytes = self.group.waves[self.index].scratch.limit.into();
        let uniform = access.is_uniform();
        let checked = if uniform {
            1 << access.lanes.ilog2()
        } else {
            access.lanes
        };

        let mut route = Route {
            uniform,
            ..Route::default()
        };
        for lane in lanes_of(checked) {
            let these = if uniform { access.lanes } else { 1 << lane };
            let lanes = match access.place(lane) {
                _ if is_misaligned(access, lane) => &mut route.bad,
                Place::Global(address) => match self.backing(address, access).or_else(|| {
                    let backing = self.overhang(access, lane, address)?;
                    route.overhang |= these;
                    Some(backing)
                }) {
                    Some(Backing::Device) => &mut route.device,
                    Some(Backing::Host) => &mut route.host,
                    Some(_) if access.kind == AccessKind::Load => &mut route.read_only,
                    _ => &mut route.bad,
                },
                Place::Lds(offset) if fits(offset, lds_bytes) => &mut route.lds,
                // Such a load gives zero, so compilers are free to hoist one.
                Place::Lds(_) if access.kind == AccessKind::Load => {
                    route.overhang |= these;
                    &mut route.lds
                }
                Place::Scratch(offset) if fits(offset, scratch_bytes) => &mut route.scratch,
                _ => &mut route.bad,
            };
            *lanes |= these;
        }
        route.distinct = checked & !route.scratch & !route.bad;
        route
    }

    /// What holds the start of an access that ends out of bounds, if that may be harmless: it is a
    /// widened load that stays in the last cache line, or an atomic on the last bytes of a word.
    #[cold]
    fn overhang(&self, access: &Access, lane: usize, address: u64) -> Option<Backing> {
        let backing = self
            .machine
            .caches
            .memory
            .backing_for(self.gpu, address, 1)?;
        let within = self.bytes_within_bounds(access, lane);
        let line = |len: u8| (address + u64::from(len) - 1) / LINE as u64;
        let harmless = match Update::of(access, lane) {
            Some(update) => access.size == 4 && update.bytes() >> within == 0,
            None => access.kind == AccessKind::Load && line(within) == line(access.size),
        };
        (harmless && backing != Backing::Host).then_some(backing)
    }

    /// How many of one lane's bytes come before the end of the memory where they start.
    pub(super) fn bytes_within_bounds(&self, access: &Access, lane: usize) -> u8 {
        let fits = |&len: &u8| match access.place(lane) {
            Place::Global(at) => self.machine.caches.memory.backing(at, len.into()).is_some(),
            Place::Lds(offset) => offset as usize + usize::from(len) <= self.group.lds.bytes.len(),
            Place::Scratch(_) => true,
        };
        (1..=access.size).rev().find(fits).unwrap_or(0)
    }

    /// Reports the lanes that reach no memory, and lets the others go on. Those lanes read zero.
    /// A wave whose stack has overflowed cannot go on.
    #[cold]
    pub(super) fn drop_bad_lanes(
        &mut self,
        access: &mut Access,
        route: &mut Route,
    ) -> Result<(), Stop> {
        let problem = self.out_of_bounds(access, route.bad);
        if let Place::Scratch(_) = access.place(route.bad.trailing_zeros() as usize) {
            return Err(problem.into());
        }
        self.findings().add(problem);
        lanes_of(route.bad).for_each(|lane| access.data[lane] = [0; 16]);
        access.lanes &= !std::mem::take(&mut route.bad);
        Ok(())
    }

    fn backing(&self, address: u64, access: &Access) -> Option<Backing> {
        self.machine
            .caches
            .memory
            .backing_for(self.gpu, address, access.size.into())
    }

    #[cold]
    pub(super) fn out_of_bounds(&self, access: &Access, lanes: u64) -> Problem {
        let lane = lanes.trailing_zeros() as usize;
        let what = match access.kind {
            AccessKind::Load => "a load",
            AccessKind::Store => "a store",
            AccessKind::Atomic { .. } => "an atomic",
        };
        let lds_bytes = self.group.lds.bytes.len();
        let scratch_bytes = self.group.waves[self.index].scratch.limit;
        let place = match access.place(lane) {
            _ if is_misaligned(access, lane) => "that is not aligned".to_owned(),
            Place::Global(address) => match self.backing(address, access) {
                Some(_) => "to read-only memory".to_owned(),
                None => self.machine.caches.memory.describe(self.gpu, address),
            },
            Place::Lds(offset) => format!("at offset {offset} of {lds_bytes} bytes of LDS"),
            Place::Scratch(offset) if self.dispatch().launch.kernel.dynamic_stack => format!(
                "at offset {offset} of {scratch_bytes} bytes of scratch: the stack overflowed; \
                 recurse less, or raise the stack size (`stack_bytes`, `--stack`, WAVELOCK_STACK \
                 or hipLimitStackSize)"
            ),
            Place::Scratch(offset) => {
                format!("at offset {offset} of {scratch_bytes} bytes of scratch, outside the stack")
            }
        };
        let detail = format!("{what} of {} bytes {place}", access.size);
        self.bad_access(detail, lanes, flat(access, lane))
    }

    pub(super) fn bad_access(&self, detail: String, lanes: u64, address: u64) -> Problem {
        let hint = match address >> 32 << 32 {
            SCRATCH_APERTURE => "check the depth of recursion, and the indices of local arrays",
            LDS_APERTURE => "check the index against the array, and the dynamic LDS of the launch",
            _ => self.machine.caches.memory.hint(address),
        };
        Problem::new(FindingKind::OutOfBounds, self.origin(lanes), detail, hint).at(address)
    }
}
