//! The work queue.

use wavelock::collections::{Full, WorkQueue};
use wavelock::grid::{self, StrideMut};
use wavelock::{kernel, wait};

use crate::{Plain, report, scatter};

/// What a node's mark gains before the node is pushed.
pub const PUSHED: u64 = 1;
/// What it gains if the queue was full.
pub const REFUSED: u64 = 1 << 16;
/// What it gains when it is worked on.
pub const VISITED: u64 = 1 << 32;

/// Binary trees, in which the nodes below `roots` have no parent.
#[derive(Clone, Copy)]
struct Forest<'a> {
    marks: &'a [Plain<u64>],
    roots: usize,
}

impl Forest<'_> {
    #[inline(always)]
    fn push(self, node: usize, queue: &WorkQueue<'_, u32>) {
        // SAFETY: a node is its parent's until it has been pushed.
        unsafe { self.marks[node].add(PUSHED) };
        if let Err(Full(node)) = queue.push(node as u32) {
            // SAFETY: it has not been.
            unsafe { self.marks[node as usize].add(REFUSED) };
        }
    }

    #[inline(always)]
    fn visit(self, node: u32, queue: &WorkQueue<'_, u32>) {
        let first = self.roots + 2 * node as usize;
        for child in first..self.marks.len().min(first + 2) {
            self.push(child, queue);
        }
        // SAFETY: one thread works on a node.
        unsafe { self.marks[node as usize].add(VISITED) };
    }
}

/// The node whose mark `thread` reads at the end.
#[inline(always)]
pub fn sample(thread: usize, nodes: usize) -> usize {
    nodes - 1 - scatter(thread, 0, nodes)
}

/// All threads work through a tree whose root the host has pushed, and then read a mark. If `broken`,
/// those of odd index only wait until the queue is empty.
#[kernel]
pub fn walk_tree(
    queue: WorkQueue<'_, u32>,
    marks: &[Plain<u64>],
    seen: StrideMut<'_, u64>,
    broken: bool,
) {
    let (me, tree) = (grid::thread_index(), Forest { marks, roots: 1 });
    if broken && me % 2 == 1 {
        wait::until(|| queue.is_empty().then_some(()), |()| ());
    } else {
        queue.run(|node, queue| tree.visit(node, queue));
    }
    // SAFETY: the work is done, unless the simulator is meant to find a race.
    report(seen, unsafe { marks[sample(me, marks.len())].read() });
}

/// Each thread has a root. The first of each three works in one arm of a branch, and the second in
/// the other, where it also pushes the root of the third, which leaves.
#[kernel]
pub fn walk_forest(queue: WorkQueue<'_, u32>, marks: &[Plain<u64>]) {
    let (me, roots) = (grid::thread_index(), grid::size());
    let forest = Forest { marks, roots };
    match me % 3 {
        0 => {
            forest.push(me, &queue);
            queue.run(|node, queue| forest.visit(node, queue));
        }
        1 => {
            for root in me..roots.min(me + 2) {
                forest.push(root, &queue);
                queue.run(|node, queue| forest.visit(node, queue));
            }
        }
        _ => {}
    }
}
