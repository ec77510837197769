//! The state of a resident workgroup and its waves.

use super::dispatch::Dispatch;
use super::local::{Local, Scratch};
use super::pollers::{Parked, Reads};
use super::schedule::Schedule;
use crate::caches::{CUS_PER_CLUSTER, Port};
use crate::event::{Cycles, Origin};
use crate::isa::{Access, Counters, Effect, Flow, Wave};
use crate::runtime::Hostcall;

pub(super) struct Workgroup {
    pub(super) dispatch: u32,
    /// Its index in the grid, with x varying fastest.
    pub(super) index: u32,
    pub(super) waves: Vec<WaveState>,
    /// How many waves have not ended.
    pub(super) live: u32,
    pub(super) lds: Local,
    pub(super) barrier: Barrier,
}

#[derive(Default)]
pub(super) struct Barrier {
    /// How many times it has opened.
    pub(super) phase: u64,
    pub(super) arrived: u32,
    /// The phase that ends the latest `grid.sync()`.
    pub(super) ends_grid_sync: Option<u64>,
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
    pub(super) flow: Box<Flow>,
    pub(super) scratch: Scratch,
    pub(super) port: Port,
    pub(super) status: Status,
    /// An effect that was put off, with its access if it has one.
    pub(super) held: Option<(Effect, Option<Box<Access>>)>,
    pub(super) parked: Option<Parked>,
    pub(super) cycles_per_instruction: Cycles,
    /// What its instructions have cost to simulate, in scalar instructions.
    pub(super) work: u64,
    /// The operations that it has issued, and those that it has waited for.
    pub(super) issued: Counters,
    pub(super) done: Counters,
    /// The barrier phase in which it last arrived.
    pub(super) arrived_in: Option<u64>,
    /// The phase of the hardware's grid barrier in which it waits.
    pub(super) grid_phase: Option<u64>,
    pub(super) hostcall: Option<Box<Hostcall>>,
    /// The address of its last invalidation.
    pub(super) invalidated_at: u64,
    pub(super) reads: Reads,
}

impl Workgroup {
    /// Starts the next workgroup of `dispatch` in `cluster`. `first_wave` numbers its waves.
    pub(super) fn new(
        (number, dispatch): (u32, &Dispatch),
        cluster: usize,
        first_wave: u64,
        schedule: &mut Schedule,
        flows: &mut super::Spares<Flow>,
    ) -> Self {
        let (index, one_cu) = (dispatch.started, dispatch.one_cu);
        let count = dispatch.launch.waves_per_workgroup();
        let cu = cluster * CUS_PER_CLUSTER + schedule.random.below(CUS_PER_CLUSTER as u64) as usize;
        let waves = (0..count).map(|wave| WaveState {
            registers: dispatch.wave(index, wave),
            flow: flows.pop().unwrap_or_default(),
            scratch: Scratch::new(dispatch.scratch_bytes),
            port: Port {
                cu: if one_cu { cu } else { cu ^ (wave as usize % 2) },
                wave: first_wave + u64::from(wave),
                one_cu,
            },
            status: Status::Due(0),
            held: None,
            parked: None,
            cycles_per_instruction: schedule.cycles_per_instruction(),
            work: 0,
            issued: Counters::default(),
            done: Counters::default(),
            arrived_in: None,
            grid_phase: None,
            hostcall: None,
            invalidated_at: 0,
            reads: Reads::default(),
        });
        let waves = waves.collect();
        Self {
            dispatch: number,
            index,
            waves,
            live: count,
            lds: Local::lds(dispatch.launch.lds_bytes() as usize, &mut schedule.random),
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
}
