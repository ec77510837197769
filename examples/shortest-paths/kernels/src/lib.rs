//! Shortest paths on a work queue: a vertex is an item of work whenever its distance has fallen.

#![no_std]

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::{collections::WorkQueue, kernel};

/// Lowers `distances` along the edges that leave the vertices in `frontier`, and so on from there.
///
/// The edges of `v` are `edges[offsets[v]..offsets[v + 1]]`, each as `[to, length]`. A vertex that
/// finds the queue full is marked in `left_out`, for the next launch.
#[kernel]
pub fn relax(
    offsets: &[usize],
    edges: &[[u32; 2]],
    distances: &[Atomic<u32>],
    frontier: WorkQueue<'_, u32>,
    left_out: &[Atomic<u32>],
) {
    frontier.run(|from, frontier| {
        let from = from as usize;
        // The queue orders this after the update for which the vertex was pushed.
        let so_far = distances[from].load(Relaxed);
        for &[to, length] in &edges[offsets[from]..offsets[from + 1]] {
            let distance = so_far.saturating_add(length);
            let has_fallen = distance < distances[to as usize].fetch_min(distance, Relaxed);
            if has_fallen && frontier.push(to).is_err() {
                left_out[to as usize].store(1, Relaxed);
            }
        }
    });
}
