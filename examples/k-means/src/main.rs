//! k-means clustering on the GPU, with each step checked against the CPU.

use anyhow::{Result, ensure};
use k_means_kernels::{Cluster, Point, assign, recentre, squared_distance};
use wavelock_host::{Device, Shape};

const WORKGROUP_SIZE: u32 = 128;
const MAX_STEPS: usize = 20;

/// What one step makes of the points and the old centres.
struct Step {
    labels: Vec<u32>,
    centres: Vec<Point>,
    /// The sum of each point's distance from its old centre.
    total: f32,
}

fn main() -> Result<()> {
    let device = Device::open(wavelock_host::kernels!())?;
    let (points, k) = (blobs(3000, 40), 40);
    let steps = cluster(&device, &points, k)?;
    let mean = |step: &Step| step.total / points.len() as f32;
    println!(
        "{} put {} points in {k} clusters; in {} steps the mean distance fell from {:.3} to {:.3}",
        device.info().name,
        points.len(),
        steps.len(),
        mean(&steps[0]),
        mean(&steps[steps.len() - 1]),
    );
    Ok(())
}

/// Random points around `count` random places.
fn blobs(len: usize, count: usize) -> Vec<Point> {
    let mut random = fastrand::Rng::with_seed(1);
    let places = Vec::from_iter((0..count).map(|_| [(); 4].map(|()| 20.0 * random.f32())));
    let point = |_| places[random.usize(..count)].map(|x| x + random.f32());
    (0..len).map(point).collect()
}

/// Starts from the first `k` points, and takes steps until no point changes its cluster.
fn cluster(device: &Device, points: &[Point], k: usize) -> Result<Vec<Step>> {
    let threads = |len: usize| Shape::new((len as u32).div_ceil(WORKGROUP_SIZE), WORKGROUP_SIZE);
    let input = device.buffer(points)?;
    let mut centres = device.buffer(&points[..k])?;
    let mut clusters = device.zeroed_buffer(k)?;
    let mut labels = device.zeroed_buffer(points.len())?;

    let mut steps = Vec::<Step>::new();
    while steps.len() < MAX_STEPS {
        let expected = step_on_cpu(points, &centres.read()?);
        let total = device.zeroed_object()?;
        let call = assign(&input, &centres, &clusters, &mut labels, &total);
        device.launch(call, threads(points.len()))?;
        device.launch(recentre(&mut centres, &mut clusters), threads(k))?;

        let step = Step {
            labels: labels.read()?,
            centres: centres.read()?,
            total: total.read()?.into_inner(),
        };
        check(&step, &expected)?;
        if steps.last().is_some_and(|last| last.labels == step.labels) {
            break;
        }
        steps.push(step);
    }
    Ok(steps)
}

fn step_on_cpu(points: &[Point], centres: &[Point]) -> Step {
    let mut clusters = vec![Cluster::default(); centres.len()];
    let (mut labels, mut total) = (Vec::new(), 0.0);
    for point in points {
        let squares = centres.iter().map(|centre| squared_distance(point, centre));
        let nearest = squares.enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
        let (nearest, squared) = nearest.expect("there is a centre");
        clusters[nearest].add(*point);
        labels.push(nearest as u32);
        total += squared.sqrt();
    }
    let moved = clusters.iter().zip(centres);
    let centres = Vec::from_iter(moved.map(|(cluster, old)| cluster.mean().unwrap_or(*old)));
    Step {
        labels,
        centres,
        total,
    }
}

/// The labels must be the same. Sums are added in another order, so their last bits may differ.
fn check(gpu: &Step, cpu: &Step) -> Result<()> {
    let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-5 * b.abs();
    let mut coordinates = (gpu.centres.iter().flatten()).zip(cpu.centres.iter().flatten());
    ensure!(gpu.labels == cpu.labels, "the CPU's labels differ");
    ensure!(coordinates.all(is_close), "the CPU's centres differ");
    ensure!(
        is_close((&gpu.total, &cpu.total)),
        "the CPU's total distance differs"
    );
    Ok(())
}

#[test]
fn no_schedule_loses_a_point() {
    // More centres than the tile holds, and a last workgroup that is short of points.
    let points = blobs(300, 4);
    wavelock_host::simulate(wavelock_host::kernels!(), 0..5, |device| {
        cluster(device, &points, 35)?;
        Ok(())
    });
}
