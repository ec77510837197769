//! Shortest paths through a random graph on the GPU, checked against Dijkstra's algorithm on the CPU.

use std::collections::BTreeSet;
use std::iter;

use anyhow::{Result, ensure};
use shortest_paths_kernels::relax;
use wavelock::atomic::Atomic;
use wavelock_host::{Device, Shape};

const UNREACHED: u32 = u32::MAX;

/// A directed graph in which `edges[offsets[v]..offsets[v + 1]]` leave `v`, each as `[to, length]`.
struct Graph {
    offsets: Vec<usize>,
    edges: Vec<[u32; 2]>,
}

impl Graph {
    fn random(vertices: u32) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut offsets, mut edges) = (vec![0], Vec::new());
        for _ in 0..vertices {
            let degree = random.u32(1..=6);
            edges.extend((0..degree).map(|_| [random.u32(..vertices), random.u32(1..=100)]));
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
    let graph = Graph::random(5000);
    let mut distances = search_on_gpu(&device, &graph, graph.edges.len())?;
    ensure!(distances == search_on_cpu(&graph), "the CPU disagrees");
    distances.retain(|&distance| distance != UNREACHED);
    println!(
        "{} reached {} vertices, the farthest at a distance of {}",
        device.info().name,
        distances.len(),
        distances.iter().max().unwrap_or(&0)
    );
    Ok(())
}

/// Any `capacity` above 0 gives the right distances. One that is too small takes more launches.
fn search_on_gpu(device: &Device, graph: &Graph, capacity: usize) -> Result<Vec<u32>> {
    let (offsets, edges) = (device.buffer(&graph.offsets)?, device.buffer(&graph.edges)?);
    let distances = device.buffer_from(graph.unsearched().into_iter().map(Atomic::new))?;
    let (mut frontier, mut waiting) = (device.work_queue(capacity)?, BTreeSet::from([0]));
    while !waiting.is_empty() {
        frontier.extend(iter::from_fn(|| waiting.pop_first()).take(capacity))?;
        let left_out = device.zeroed_buffer(distances.len())?;
        let call = relax(&offsets, &edges, &distances, &frontier, &left_out);
        // Any grid will do, whether or not all its workgroups run at once.
        device.launch(call, Shape::new(4, 128))?;
        for (vertex, mark) in iter::zip(0.., left_out.read()?) {
            if mark.into_inner() == 1 {
                waiting.insert(vertex);
            }
        }
    }
    let distances = distances.read()?.into_iter();
    Ok(distances.map(Atomic::into_inner).collect())
}

fn search_on_cpu(graph: &Graph) -> Vec<u32> {
    let (mut distances, mut nearest) = (graph.unsearched(), BTreeSet::from([(0, 0)]));
    while let Some((so_far, from)) = nearest.pop_first() {
        for &[to, length] in &graph.edges[graph.offsets[from]..graph.offsets[from + 1]] {
            if so_far + length < distances[to as usize] {
                distances[to as usize] = so_far + length;
                nearest.insert((so_far + length, to as usize));
            }
        }
    }
    distances
}

#[test]
fn no_schedule_and_no_full_queue_changes_a_distance() {
    let graph = Graph::random(200);
    for capacity in [graph.edges.len(), 16] {
        wavelock_host::simulate(wavelock_host::kernels!(), 0..5, |device| {
            let distances = search_on_gpu(device, &graph, capacity)?;
            assert_eq!(distances, search_on_cpu(&graph));
            Ok(())
        });
    }
}
