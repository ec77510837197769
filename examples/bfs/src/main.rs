//! Breadth-first search of a random graph on the GPU, checked against the CPU.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use bfs_kernels::{UNREACHED, search};
use wavelock::atomic::Atomic;
use wavelock_host::{Device, Shape};

const WORKGROUP_SIZE: u32 = 128;

/// A directed graph in which the neighbours of `v` are `edges[offsets[v]..offsets[v + 1]]`.
struct Graph {
    offsets: Vec<usize>,
    edges: Vec<u32>,
}

impl Graph {
    fn random(vertices: u32) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut offsets, mut edges) = (vec![0], Vec::new());
        for _ in 0..vertices {
            edges.extend((0..random.u32(1..=6)).map(|_| random.u32(..vertices)));
            offsets.push(edges.len());
        }
        Self { offsets, edges }
    }

    /// The distances before a search from vertex 0.
    fn unsearched(&self) -> Vec<u32> {
        let mut distances = vec![UNREACHED; self.offsets.len() - 1];
        distances[0] = 0;
        distances
    }
}

fn main() -> Result<()> {
    let device = Device::open(wavelock_host::kernels!())?;
    let graph = Graph::random(20_000);
    let distances = search_on_gpu(&device, &graph)?;
    ensure!(
        distances == search_on_cpu(&graph),
        "the CPU's distances differ"
    );
    let reached = Vec::from_iter(distances.iter().filter(|&&distance| distance != UNREACHED));
    println!(
        "{} reached {} of {} vertices, the farthest in {} steps",
        device.info().name,
        reached.len(),
        distances.len(),
        reached.iter().max().unwrap_or(&&0)
    );
    Ok(())
}

fn search_on_gpu(device: &Device, graph: &Graph) -> Result<Vec<u32>> {
    let (offsets, edges) = (device.buffer(&graph.offsets)?, device.buffer(&graph.edges)?);
    let distances = device.buffer_from(graph.unsearched().into_iter().map(Atomic::new))?;
    let vertices = distances.len();
    let (queue, found) = (
        device.zeroed_buffer(vertices)?,
        device.zeroed_buffer(vertices)?,
    );
    let barrier = device.zeroed_object()?;
    let call = search(&offsets, &edges, &distances, &queue, &found, &barrier);

    // Workgroups can meet at a grid barrier only if they are all running at once.
    let fit = device
        .module()?
        .max_resident_workgroups(call.name(), WORKGROUP_SIZE)?;
    let useful = (vertices as u32).div_ceil(WORKGROUP_SIZE);
    device.launch(call, Shape::new(fit.min(useful), WORKGROUP_SIZE))?;
    Ok(distances
        .read()?
        .into_iter()
        .map(Atomic::into_inner)
        .collect())
}

fn search_on_cpu(graph: &Graph) -> Vec<u32> {
    let (mut distances, mut queue) = (graph.unsearched(), VecDeque::from([0]));
    while let Some(vertex) = queue.pop_front() {
        for &next in &graph.edges[graph.offsets[vertex]..graph.offsets[vertex + 1]] {
            if distances[next as usize] == UNREACHED {
                distances[next as usize] = distances[vertex] + 1;
                queue.push_back(next as usize);
            }
        }
    }
    distances
}

#[test]
fn no_schedule_changes_a_distance() {
    let graph = Graph::random(1000);
    wavelock_host::simulate(wavelock_host::kernels!(), 0..20, |device| {
        assert_eq!(search_on_gpu(device, &graph)?, search_on_cpu(&graph));
        Ok(())
    });
}
