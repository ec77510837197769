//! Breadth-first search in one launch: a queue that threads append to, and a barrier between levels.

#![no_std]

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::share::Counter;
use wavelock::{GridBarrier, grid, kernel};

/// The distance of a vertex that has not been reached.
pub const UNREACHED: u32 = u32::MAX;

/// Finds each vertex's distance from vertex 0.
///
/// The neighbours of `v` are `edges[offsets[v]..offsets[v + 1]]`. `distances` starts as 0 for
/// vertex 0 and [`UNREACHED`] for the rest. `queue` and `found` start zeroed, with an entry for
/// each vertex: `queue` will list the vertices level by level, and `found[d]` counts those that
/// level `d` discovers.
#[kernel]
pub fn search(
    offsets: &[usize],
    edges: &[u32],
    distances: &[Atomic<u32>],
    queue: &[Atomic<u32>],
    found: &[Counter],
    barrier: &GridBarrier,
) {
    let (mut frontier, mut level) = (0..1, 0);
    while !frontier.is_empty() {
        let found = &found[level as usize];
        for i in grid::stride(frontier.len()) {
            let vertex = queue[frontier.start + i].load(Relaxed) as usize;
            for &next in &edges[offsets[vertex]..offsets[vertex + 1]] {
                // Of all the threads that reach a vertex, exactly one finds it unreached.
                if distances[next as usize].fetch_min(level + 1, Relaxed) == UNREACHED {
                    queue[frontier.end + found.fetch_incr()].store(next, Relaxed);
                }
            }
        }
        barrier.wait();
        frontier = frontier.end..frontier.end + found.get();
        level += 1;
    }
}
