//! Kernels that take values, structs of slices and generic parameters.

#![allow(missing_docs)] // The fields mean nothing.

use core::ops::AddAssign;

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::grid::{self, StrideMut};
use wavelock::raw::{RawLock, SpinLock, TicketLock};
use wavelock::{DeviceData, Mutex, Param, Pod, Tile, kernel, workgroup};

#[derive(Clone, Copy, Debug, DeviceData, PartialEq)]
#[repr(i16)]
pub enum Turn {
    Left = -300,
    Straight = 0,
    Right = 7,
}

/// It has padding within and at its end, and its size is no multiple of eight.
#[derive(Clone, Copy, Debug, DeviceData, PartialEq)]
#[repr(C)]
pub struct Step {
    pub fast: bool,
    pub length: f32,
    pub turn: Turn,
}

/// Stores each value that it is given, the step mirrored.
#[kernel]
pub fn by_value(
    flag: u8,
    step: Step,
    bytes: [u8; 3],
    turn: Turn,
    table: [u32; 256],
    steps: StrideMut<'_, Step>,
    numbers: StrideMut<'_, [u32; 3]>,
) {
    for (_, out) in steps {
        *out = Step {
            fast: !step.fast,
            length: -step.length,
            turn,
        };
    }
    for (i, out) in numbers {
        let picked = u32::from(bytes[i % 3]) + u32::from(flag);
        *out = [picked, table[i], step.turn as u32];
    }
}

/// Writes one byte, of whatever value is there.
#[kernel]
pub fn poke(bytes: &[Atomic<u32>], offset: usize, byte: u8) {
    let (word, shift) = (&bytes[offset / 4], offset % 4 * 8);
    let others = word.load(Relaxed) & !(0xff << shift);
    word.store(others | u32::from(byte) << shift, Relaxed);
}

/// Stands for another crate's SIMD vector, which is more aligned than a kernel's arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, align(16))]
pub struct Vec4(pub [f32; 4]);

// SAFETY: it is four floats.
unsafe impl bytemuck::Zeroable for Vec4 {}
// SAFETY: likewise.
unsafe impl bytemuck::Pod for Vec4 {}

#[derive(Clone, Copy, Debug, DeviceData, PartialEq)]
#[repr(C)]
pub struct Particle {
    #[device_data(pod)]
    pub position: Vec4,
    pub moved: bool,
}

#[kernel]
pub fn drift(wind: Pod<Vec4>, speeds: &[Pod<Vec4>], particles: StrideMut<'_, Particle>) {
    for (i, particle) in particles {
        let (Vec4(speed), Vec4(wind)) = (*speeds[i], *wind);
        particle.position = Vec4(core::array::from_fn(|axis| speed[axis] + wind[axis]));
        particle.moved = true;
    }
}

#[derive(Clone, Copy, Param)]
pub struct Graph<'a, W: DeviceData + Sync> {
    pub starts: &'a [u32],
    pub scale: u8,
    pub weights: &'a [W],
}

#[derive(Param)]
pub struct Job<'a> {
    pub graph: Graph<'a, u16>,
    pub bias: [u32; 3],
    pub total: &'a Mutex<u32>,
    pub out: StrideMut<'a, u32>,
}

/// Sums the weights of each node's edges.
#[kernel]
pub fn weigh<'a>(job: Job<'a>) {
    let Graph {
        starts,
        scale,
        weights,
    } = job.graph;
    for (node, out) in job.out {
        let edges = &weights[starts[node] as usize..starts[node + 1] as usize];
        let sum: u32 = edges.iter().copied().map(u32::from).sum();
        *out = sum * u32::from(scale) + job.bias[node % 3];
        job.total.with(|total| *total += sum);
    }
}

pub trait Summand: DeviceData + Sync + Copy {
    type Total: DeviceData + AddAssign + From<Self>;
}

impl Summand for u8 {
    type Total = u32;
}

impl Summand for f32 {
    type Total = f64;
}

/// Adds `extra` and the first `N` inputs to the total, once for each workgroup.
#[kernel(
    instances(add_bytes<u8, TicketLock, 64>, add_floats<f32, SpinLock, { 32 * 3 }>),
    max_workgroup_size = N
)]
pub fn add<T, R: RawLock, const N: usize>(
    extra: T,
    input: &[T],
    total: &Mutex<T::Total, R>,
    #[lds(len = N)] mut tile: Tile<'_, T>,
) where
    T: Copy + Summand,
{
    let near = tile.fill(N, |i| input[i]);
    workgroup::leader(|solo| {
        let mut total = total.lock(solo);
        near.iter()
            .chain([&extra])
            .for_each(|&each| *total += each.into());
    });
}

/// Counts its threads.
#[kernel(name = "größtens", max_workgroup_size = 200)]
pub fn at_most_200(threads: &Atomic<u32>) {
    threads.fetch_max(grid::size() as u32, Relaxed);
}
