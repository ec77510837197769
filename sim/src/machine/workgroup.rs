//! The state of a resident workgroup and its waves.

use super::access::flat;
use super::dispatch::Dispatch;
use super::pollers::{Parked, Reads};
use super::schedule::{Cycles, Schedule};
use super::watchdog::Watch;
use crate::caches::{CUS_PER_CLUSTER, Port};
use crate::isa::{Access, AccessKind, Effect, MAX_LANES, Wave, lanes_of};
use crate::memory::{Update, overwrite};
use crate::race::{Order, Origin, PlainReads, Shadow, Time};
use crate::target::Spec;

/// What scratch memory holds before it is written.
const SCRATCH_GARBAGE: u8 = 0xcd;

pub(super) struct Workgroup {
    pub(super) dispatch: u32,
    /// Its index in the grid, with x varying fastest.
    pub(super) index: u32,
    pub(super) waves: Vec<WaveState>,
    /// How many waves have not ended.
    pub(super) live: u32,
    pub(super) lds: Vec<u8>,
    pub(super) lds_shadow: Shadow,
    pub(super) order: Order,
    pub(super) barrier: Barrier,
}

#[derive(Default)]
pub(super) struct Barrier {
    /// How many times it has opened.
    pub(super) phase: u64,
    pub(super) arrived: u32,
    /// What the waves that have arrived have to teach, and what those of the last phase had.
    pub(super) gathered: Time,
    pub(super) teaches: Time,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    /// Runs when the event with this serial number is due.
    Due(u64),
    AtBarrier,
    Ended,
}

pub(super) struct WaveState {
    pub(super) registers: Wave,
    pub(super) scratch: Scratch,
    pub(super) port: Port,
    pub(super) status: Status,
    /// An effect that was put off, with its access if it has one.
    pub(super) held: Option<(Effect, Option<Box<Access>>)>,
    pub(super) parked: Option<Parked>,
    pub(super) cycles_per_instruction: Cycles,
    /// How many operations the counter of its stores has counted.
    pub(super) counted: u64,
    /// The barrier phase in which it last arrived.
    pub(super) arrived_in: Option<u64>,
    pub(super) plain_reads: PlainReads,
    /// The lanes of its last write, if that was an atomic that returned a value: a lock or a ticket.
    pub(super) claimants: u64,
    /// The address of its last invalidation.
    pub(super) invalidated_at: u64,
    pub(super) reads: Reads,
    pub(super) watch: Option<Box<Watch>>,
}

impl Workgroup {
    /// Starts the next workgroup of `dispatch` in `cluster`. `first_wave` numbers its waves.
    pub(super) fn new(
        (number, dispatch): (usize, &Dispatch),
        spec: &Spec,
        cluster: usize,
        first_wave: u64,
        schedule: &mut Schedule,
    ) -> Self {
        let (index, one_cu) = (dispatch.started, dispatch.one_cu);
        let count = dispatch.launch.waves_per_workgroup();
        let cu = cluster * CUS_PER_CLUSTER + schedule.random.below(CUS_PER_CLUSTER as u64) as usize;
        let waves = (0..count).map(|wave| WaveState {
            registers: dispatch.wave(index, wave),
            scratch: Scratch {
                lanes: Vec::new(),
                limit: dispatch.scratch_bytes,
            },
            port: Port {
                cu: if one_cu { cu } else { cu ^ (wave as usize % 2) },
                wave: first_wave + u64::from(wave),
                one_cu,
            },
            status: Status::Due(0),
            held: None,
            parked: None,
            cycles_per_instruction: schedule.cycles_per_instruction(),
            counted: 0,
            arrived_in: None,
            plain_reads: PlainReads::default(),
            claimants: 0,
            invalidated_at: 0,
            reads: Reads::default(),
            watch: None,
        });
        let waves = waves.collect();

        // LDS holds whatever the last workgroup left there.
        let len = dispatch.launch.lds_bytes() as usize;
        let garbage: Vec<_> = (0..len.div_ceil(8))
            .map(|_| schedule.random.next().to_le_bytes())
            .collect();
        let mut lds = garbage.into_flattened();
        lds.truncate(len.next_multiple_of(4));
        Self {
            dispatch: number as u32,
            index,
            waves,
            live: count,
            lds,
            lds_shadow: Shadow::default(),
            order: Order::new(spec, count as usize, one_cu),
            barrier: Barrier::default(),
        }
    }

    /// The instruction at which a wave last stopped, as run by `lanes`.
    pub(super) fn origin(&self, wave: usize, lanes: u64) -> Origin {
        Origin {
            dispatch: self.dispatch,
            workgroup: self.index,
            wave: wave as u32,
            pc: self.waves[wave].registers.stopped_at(),
            lanes,
        }
    }

    pub(super) fn lds(&mut self, offset: u32, size: usize) -> &mut [u8] {
        &mut self.lds[offset as usize..][..size]
    }
}

/// Each lane's private memory. It grows as it is used.
#[derive(Clone)]
pub(super) struct Scratch {
    lanes: Vec<Vec<u8>>,
    pub(super) limit: u32,
}

impl Scratch {
    /// Performs the `lanes` of an access that reach scratch memory, and says whether it changed.
    pub(super) fn perform(&mut self, access: &mut Access, lanes: u64) -> bool {
        let size = usize::from(access.size);
        let mut changed = false;
        for lane in lanes_of(lanes) {
            let place = self.bytes(lane, flat(access, lane) as u32, size);
            if let Some(update) = Update::of(access, lane) {
                let (old, new) = update.apply_to(place);
                access.data[lane] = u128::from(old).to_le_bytes();
                changed |= old != new;
            } else if access.kind == AccessKind::Store {
                changed |= overwrite(place, &access.data[lane][..size]);
            } else {
                access.data[lane][..size].copy_from_slice(place);
            }
        }
        changed
    }

    fn bytes(&mut self, lane: usize, offset: u32, size: usize) -> &mut [u8] {
        let end = offset as usize + size;
        self.lanes.resize_with(MAX_LANES, Vec::new);
        let bytes = &mut self.lanes[lane];
        bytes.resize(bytes.len().max(end), SCRATCH_GARBAGE);
        &mut bytes[offset as usize..end]
    }
}
