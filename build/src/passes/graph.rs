//! A function's control-flow graph, with its blocks as numbers. The entry is block 0.

use std::collections::{BTreeMap, BTreeSet};

pub(super) type Blocks = BTreeSet<usize>;

#[derive(Clone)]
pub(crate) struct Graph {
    pub(super) successors: Vec<Vec<usize>>,
    pub(super) predecessors: Vec<Vec<usize>>,
}

impl Graph {
    pub(crate) fn new(successors: Vec<Vec<usize>>) -> Self {
        let mut predecessors = vec![Vec::new(); successors.len()];
        for (from, targets) in successors.iter().enumerate() {
            targets.iter().for_each(|&to| predecessors[to].push(from));
        }
        Self {
            successors,
            predecessors,
        }
    }

    /// The blocks that `start` leads to, each before all that it leads to except by a back edge.
    pub(super) fn reverse_postorder(&self, start: usize) -> Vec<usize> {
        let (mut order, mut seen) = (Vec::new(), Blocks::from([start]));
        let mut path = vec![(start, self.successors[start].iter())];
        while let Some((block, rest)) = path.last_mut() {
            match rest.find(|&&next| seen.insert(next)) {
                Some(&next) => path.push((next, self.successors[next].iter())),
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }

    /// Each loop's header, and its blocks. A nested loop's blocks belong to the outer one too.
    pub(super) fn loops(&self) -> Vec<(usize, Blocks)> {
        let mut earlier = Blocks::new();
        let order = self.reverse_postorder(0);
        let reachable = Blocks::from_iter(order.iter().copied());
        let mut loops = Vec::new();
        for header in order {
            let is_latch = |block: &usize| reachable.contains(block) && !earlier.contains(block);
            let latches =
                Vec::from_iter(self.predecessors[header].iter().copied().filter(is_latch));
            if !latches.is_empty() {
                loops.push((header, self.leading_to(latches, Blocks::from([header]))));
            }
            earlier.insert(header);
        }
        loops
    }

    /// Adds to `found` the `ends`, and the blocks that lead to one without passing through `found`.
    pub(super) fn leading_to(&self, mut ends: Vec<usize>, mut found: Blocks) -> Blocks {
        while let Some(block) = ends.pop() {
            if found.insert(block) {
                ends.extend(&self.predecessors[block]);
            }
        }
        found
    }

    /// The blocks from which every path comes to one of `ends`, without going round a loop.
    pub(super) fn bound_for(&self, mut ends: Vec<usize>) -> Blocks {
        let mut found = Blocks::new();
        while let Some(block) = ends.pop() {
            if found.insert(block) {
                let is_bound =
                    |&&from: &&usize| self.successors[from].iter().all(|to| found.contains(to));
                ends.extend(self.predecessors[block].iter().filter(is_bound));
            }
        }
        found
    }

    pub(super) fn with_edge(&self, from: usize, to: usize) -> Self {
        let mut successors = self.successors.clone();
        successors[from].push(to);
        Self::new(successors)
    }

    /// The first block from `start` on to which `from`, a block of `region`, can have an edge
    /// without changing which loops the blocks outside `region` are in. That is `start` itself,
    /// unless `region` has several ways in. There is none if `from` already leads there.
    pub(super) fn join_for(&self, region: &Blocks, from: usize, start: usize) -> Option<usize> {
        let loops_outside = |graph: &Self| {
            let loops = graph.loops().into_iter();
            let loops = loops.map(|(header, body)| (header, &body - region));
            BTreeMap::from_iter(loops.filter(|(_, body)| !body.is_empty()))
        };
        let reached = Blocks::from_iter(self.reverse_postorder(from));
        let loops = loops_outside(self);
        let onward = self.reverse_postorder(start).into_iter();
        onward
            .filter(|at| !region.contains(at))
            .take_while(|at| !reached.contains(at))
            .find(|&to| loops_outside(&self.with_edge(from, to)) == loops)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An outer loop 1..=4 round an inner loop 2..=3, which can leave for 6 and then 7.
    fn nested() -> Graph {
        let edges: [&[usize]; 8] = [&[1], &[2], &[3, 6], &[2, 4], &[1, 5], &[], &[7], &[]];
        Graph::new(edges.map(Vec::from).into())
    }

    #[test]
    fn a_nested_loop_belongs_to_the_outer_one_too() {
        let expected = [(1, Blocks::from([1, 2, 3, 4])), (2, Blocks::from([2, 3]))];
        assert_eq!(nested().loops(), expected);
    }

    #[test]
    fn a_block_that_can_go_round_a_loop_is_bound_for_nothing() {
        assert_eq!(nested().bound_for(vec![7]), Blocks::from([6, 7]));
        assert_eq!(nested().bound_for(vec![5, 7]), Blocks::from([5, 6, 7]));
    }

    /// `if a || list.any(b) { loop {} }`: 0 and 2 branch to the closed loop 4..=5, 1..=2 is the
    /// search, and 3 follows.
    #[test]
    fn a_join_neither_makes_a_loop_nor_enters_one() {
        let edges: [&[usize]; 6] = [&[4, 1], &[2, 3], &[4, 1], &[], &[5], &[4]];
        let (graph, region) = (Graph::new(edges.map(Vec::from).into()), [4, 5].into());
        assert_eq!(graph.join_for(&region, 5, 1), Some(3));
        assert_eq!(graph.with_edge(5, 3).join_for(&region, 5, 1), None);
    }
}
