//! Kernels that take collections.

#![allow(missing_docs)] // The fields mean nothing.

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::collections::{CountingMap, FrozenMap, HashMap, Pool, Queue, WorkQueue};
use wavelock::grid::{self, StrideMut};
use wavelock::{Param, kernel, scope::System, wait};

/// Each thread moves one item, if there is one, and doubles it.
#[kernel]
pub fn move_items(from: Queue<'_, u32>, to: Queue<'_, u32>) {
    if let Ok(item) = from.pop() {
        to.push(2 * item).unwrap();
    }
}

/// Each thread waits for a request, and answers with its double.
#[kernel]
pub fn answer(requests: Queue<'_, u32, System>, answers: Queue<'_, u32, System>) {
    wait::until(|| requests.pop().ok(), |n| answers.push(2 * n).unwrap());
}

/// Counts each item down to 1, and panics at a 0.
#[kernel]
pub fn count_down(work: WorkQueue<'_, u32>, steps: &Atomic<u32>) {
    work.run(|n, work| {
        assert!(n > 0);
        steps.fetch_add(1, Relaxed);
        if n > 1 {
            work.push(n - 1).unwrap();
        }
    });
}

/// Each thread that gets a node leaves its own index there.
#[kernel]
pub fn keep_nodes(pool: Pool<'_, u64>) {
    if let Ok(node) = pool.alloc(grid::thread_index() as u64) {
        let _ = node.detach();
    }
}

/// Adds 1 to the value of each key, and panics under the lock if that overflows.
#[kernel]
pub fn add_one(keys: &[u64], map: HashMap<'_, u64, u32>) {
    for i in grid::stride(keys.len()) {
        let added = map.update_or_insert(keys[i], 0, |n| *n = n.checked_add(1).unwrap());
        added.unwrap();
    }
}

#[kernel]
pub fn count_keys(keys: &[u64], map: CountingMap<'_, u64, u32>) {
    for i in grid::stride(keys.len()) {
        map.increment(keys[i]).unwrap();
    }
}

#[derive(Param)]
pub struct Lookup<'a> {
    pub keys: &'a [u64],
    pub map: FrozenMap<'a, u64, u32>,
    pub missing: Queue<'a, u64>,
    pub values: StrideMut<'a, u32>,
}

#[kernel]
pub fn look_up<'a>(lookup: Lookup<'a>) {
    for (i, value) in lookup.values {
        match lookup.map.get(&lookup.keys[i]) {
            Some(&found) => *value = found,
            None => lookup.missing.push(lookup.keys[i]).unwrap(),
        }
    }
}
