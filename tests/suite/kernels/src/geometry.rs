//! What each thread is told about its place in the wave, the workgroup and the grid.

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::grid::{self, StrideMut};
use wavelock::{DeviceData, kernel, wave, workgroup};

use crate::report;

/// The answers of the functions of `grid` and `workgroup`, named after them.
#[derive(Clone, Copy, Debug, DeviceData, PartialEq, Eq)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Place {
    pub grid_dim: [u32; 3],
    pub grid_thread_id: [u32; 3],
    pub workgroup_dim: [u32; 3],
    pub workgroup_id: [u32; 3],
    pub workgroup_thread_id: [u32; 3],
    pub workgroup_is_leader: u32,
    pub grid_size: usize,
    pub grid_workgroups: usize,
    pub workgroup_size: usize,
    pub workgroup_index: usize,
    pub workgroup_thread_index: usize,
    pub workgroup_wave_index: usize,
}

/// Each thread reports its [`Place`].
#[kernel]
pub fn report_place(places: StrideMut<'_, Place>) {
    let place = Place {
        grid_dim: grid::dim(),
        grid_thread_id: grid::thread_id(),
        workgroup_dim: workgroup::dim(),
        workgroup_id: workgroup::id(),
        workgroup_thread_id: workgroup::thread_id(),
        workgroup_is_leader: workgroup::is_leader().into(),
        grid_size: grid::size(),
        grid_workgroups: grid::workgroups(),
        workgroup_size: workgroup::size(),
        workgroup_index: workgroup::index(),
        workgroup_thread_index: workgroup::thread_index(),
        workgroup_wave_index: workgroup::wave_index(),
    };
    report(places, place);
}

/// The answers of the functions of `wave`, and of the methods of its active lanes.
#[derive(Clone, Copy, Debug, Default, DeviceData, PartialEq, Eq)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Lane {
    pub active: u64,
    /// The active lanes whose thread index is a multiple of 3.
    pub ballot: u64,
    /// The first active lane's thread index, and its complement.
    pub broadcast: [u64; 2],
    pub size: u32,
    pub lane: u32,
    pub count: u32,
    pub first: u32,
    pub rank: u32,
    pub is_leader: u32,
}

/// Each thread that `takes_part` reports its [`Lane`], from inside that branch.
#[kernel]
pub fn report_lane(takes_part: &[u32], lanes: StrideMut<'_, Lane>) {
    let thread = grid::thread_index();
    if takes_part[thread] != 0 {
        let active = wave::active();
        let lane = Lane {
            active: active.bits(),
            ballot: wave::ballot(thread.is_multiple_of(3)).bits(),
            broadcast: wave::broadcast([thread as u64, !thread as u64]),
            size: wave::size(),
            lane: wave::lane(),
            count: active.count(),
            first: active.first().unwrap_or(u32::MAX),
            rank: active.rank(),
            is_leader: wave::is_leader().into(),
        };
        report(lanes, lane);
    }
}

/// Counts the visits to each index: by the grid's stride, and by that of each workgroup.
#[kernel]
pub fn visit_by_stride(by_grid: &[Atomic<u32>], by_workgroup: &[Atomic<u32>]) {
    for i in grid::stride(by_grid.len()) {
        by_grid[i].fetch_add(1, Relaxed);
    }
    for i in workgroup::stride(by_workgroup.len()) {
        by_workgroup[i].fetch_add(1, Relaxed);
    }
}
