//! The wave, workgroup and grid helpers, against the same arithmetic on the CPU.

use std::{array, iter};

use anyhow::Result;
use contention::geometry::{self as kernels, Lane, Place};
use wavelock::atomic::Atomic;
use wavelock_host::Shape;

use crate::case::Case;
use crate::trial::{Tally, Trial};

pub(super) const CASES: &[Case] = &[
    case!(
        thread_ids,
        "ids, flat indices and sizes, in one to three dimensions"
    )
    .shapes(SHAPES),
    case!(
        wave_helpers,
        "lane, active mask, rank, ballot and broadcast, inside a branch"
    )
    .shapes(SHAPES)
    .hardware_shapes(shapes![132 x 256]),
    case!(
        strides,
        "the grid's and the workgroup's strides visit each index once"
    )
    .shapes(SHAPES),
];

/// Rows that are no multiple of a wave, in one, two and three dimensions.
pub(super) const SHAPES: &[Shape] = &[
    Shape::new(3, 65),
    Shape::new(1, 1),
    Shape::new_3d([3, 2, 1], [12, 11, 1]),
    Shape::new_3d([2, 3, 2], [5, 3, 7]),
    Shape::new_3d([1, 1, 2], [4, 4, 64]),
];

/// The position of number `index` in a box of size `dim`, x varying fastest.
fn unflatten(index: usize, [width, height, _]: [u32; 3]) -> [u32; 3] {
    let index = index as u32;
    [
        index % width,
        index / width % height,
        index / width / height,
    ]
}

fn thread_ids(trial: &Trial) -> Result<Tally> {
    let mut places = trial.per_thread()?;
    trial.launch(kernels::report_place(&mut places))?;
    let (grid_dim, workgroup_dim) = (trial.shape.grid(), trial.shape.workgroup());
    let expected = (0..trial.threads()).map(|thread| {
        let (group, local) = (thread / trial.block(), thread % trial.block());
        let (group_id, local_id) = (unflatten(group, grid_dim), unflatten(local, workgroup_dim));
        Place {
            grid_dim,
            grid_thread_id: array::from_fn(|i| group_id[i] * workgroup_dim[i] + local_id[i]),
            workgroup_dim,
            workgroup_id: group_id,
            workgroup_thread_id: local_id,
            workgroup_is_leader: (local == 0).into(),
            grid_size: trial.threads(),
            grid_workgroups: trial.workgroups(),
            workgroup_size: trial.block(),
            workgroup_index: group,
            workgroup_thread_index: local,
            workgroup_wave_index: local / trial.wave_size(),
        }
    });
    Ok(Tally::matching(expected, places.read()?))
}

fn wave_helpers(trial: &Trial) -> Result<Tally> {
    // One in 1 is every lane; one in 24 often leaves half of a wave64 empty.
    [1, 2, 24]
        .into_iter()
        .map(|one_in| lanes_in_a_branch(trial, one_in))
        .sum()
}

fn lanes_in_a_branch(trial: &Trial, one_in: u32) -> Result<Tally> {
    let (takes_part, on_device) = trial.input(|_, rng| u32::from(rng.u32(..one_in) == 0))?;
    let mut lanes = trial.per_thread()?;
    trial.launch(kernels::report_lane(&on_device, &mut lanes))?;
    let expected = (0..trial.threads()).map(|thread| {
        if takes_part[thread] == 0 {
            return Lane::default();
        }
        let wave = trial.wave_of(thread);
        let active = || wave.clone().filter(|&other| takes_part[other] != 0);
        let bit = |other: usize| 1_u64 << (other - wave.start);
        let first = active().next().unwrap_or(thread);
        Lane {
            active: active().map(bit).sum(),
            ballot: active().filter(|other| other % 3 == 0).map(bit).sum(),
            broadcast: [first as u64, !first as u64],
            size: trial.wave_size() as u32,
            lane: (thread - wave.start) as u32,
            count: active().count() as u32,
            first: (first - wave.start) as u32,
            rank: active().filter(|&other| other < thread).count() as u32,
            is_leader: (thread == first).into(),
        }
    });
    Ok(Tally::matching(expected, lanes.read()?))
}

fn strides(trial: &Trial) -> Result<Tally> {
    // Lengths that give some threads one index more than the rest.
    let by_grid = trial.array(trial.threads() * 5 / 2)?;
    let by_workgroup = trial.array(trial.block() * 3 / 2)?;
    trial.launch(kernels::visit_by_stride(&by_grid, &by_workgroup))?;
    let visited = |visits: Vec<Atomic<u32>>, times: usize| {
        let expected = iter::repeat_n(times as u32, visits.len());
        Tally::matching(expected, visits.into_iter().map(Atomic::into_inner))
    };
    Ok(visited(by_grid.read()?, 1).and(visited(by_workgroup.read()?, trial.workgroups())))
}
