//! Makes a panic end the wave where it happens.
//!
//! LLVM knows that a panic does not return, so it places that code behind the enclosing loops, or
//! at the end of the function. A lane that panics is masked off until its siblings get there. In
//! the meantime they go on without it: they wait for it at a barrier for ever, or pass one.
//!
//! Here each way to a panic is made to lead back to the branch that it left, like the body of an
//! `if`. The back end then runs it before the siblings go on. The new edges are never taken,
//! because the handler ends the wave.

use std::collections::HashMap;

use super::graph::{Blocks, Graph};
use super::llvm::{Block, Function, Instruction, Module, ending_in};
use super::loops;

pub(super) fn run_in_place(module: &Module) {
    for function in module.definitions() {
        let panics = rejoin_dead_ends(function);
        if !panics.is_empty() {
            rejoin_closed_loops(function, &panics);
        }
    }
}

/// Gives each branch to a dead end a copy of its own, which leads on to the branch's other side.
/// Returns the last blocks of the copies.
fn rejoin_dead_ends(function: Function<'_>) -> Vec<Block<'_>> {
    let (blocks, graph) = function.graph();
    let dead = graph.bound_for(ending_in(&blocks, Instruction::is_unreachable));
    if dead.contains(&0) {
        return Vec::new();
    }

    let mut panics = Vec::new();
    for (from, side, to) in branches(&graph) {
        if dead.contains(&to) && !dead.contains(&from) {
            let (from, join) = (blocks[from], blocks[from].split_edge(1 - side));
            let path = graph.reverse_postorder(to).into_iter().map(|at| blocks[at]);
            let copies = copy(from, path);
            from.terminator().set_successor(side, copies[0]);
            for last in copies {
                if last.terminator().is_unreachable() {
                    last.end_with_jump(join);
                    panics.push(last);
                }
            }
        }
    }
    function.delete(dead.iter().map(|&at| blocks[at]));
    panics
}

/// A loop whose only way out was a panic now has none, and would be placed last in its turn. So
/// where a branch leads to such loops, their `panics` get an edge to that branch's other side too.
///
/// A loop that was written to run for ever is left alone. With such an edge it could become part of
/// the loop before it, and the first lanes to leave that one would run it without the rest.
fn rejoin_closed_loops(function: Function<'_>, panics: &[Block<'_>]) {
    let (blocks, graph) = function.graph();
    let returning = graph.leading_to(ending_in(&blocks, Instruction::is_return), Blocks::new());
    let panics = Blocks::from_iter((0..blocks.len()).filter(|&at| panics.contains(&blocks[at])));
    let endless = Blocks::from_iter((0..blocks.len()).filter(|&at| loops::is_endless(blocks[at])));

    let (mut rejoined, mut edges) = (graph.clone(), Vec::new());
    for (from, side, to) in branches(&graph).into_iter().rev() {
        if returning.contains(&to) {
            continue;
        }
        let other = graph.successors[from][1 - side];
        let [region, rest] = [to, other].map(|at| Blocks::from_iter(graph.reverse_postorder(at)));
        // Where both sides end in a panic, it does not matter which runs first.
        let other_goes_on =
            returning.contains(&other) || rest.contains(&from) || !rest.is_disjoint(&endless);
        if other_goes_on && !region.contains(&other) && region.is_disjoint(&endless) {
            for &panic in region.intersection(&panics) {
                if let Some(join) = rejoined.join_for(&region, panic, other) {
                    rejoined = rejoined.with_edge(panic, join);
                    edges.push((panic, join));
                }
            }
        }
    }

    if !edges.is_empty() {
        // With a second way in, as in `a || b`, an edge bypasses the values that `b` defines.
        function.spill();
    }
    let mut ends = blocks.clone();
    for (panic, join) in edges {
        ends[panic] = ends[panic].add_untaken_edge(blocks[join], join);
    }
}

/// Both edges of each conditional branch, outer ones first: the block, the side, and its target.
/// Switches have been lowered.
fn branches(graph: &Graph) -> Vec<(usize, usize, usize)> {
    let edges = |from: usize| match graph.successors[from][..] {
        [taken, other] => vec![(from, 0, taken), (from, 1, other)],
        _ => Vec::new(),
    };
    let order = graph.reverse_postorder(0);
    order.into_iter().flat_map(edges).collect()
}

/// Copies `blocks`, which have no loop and come in order, as they run when entered from `from`.
fn copy<'a>(from: Block<'a>, blocks: impl Iterator<Item = Block<'a>>) -> Vec<Block<'a>> {
    let copies = Vec::from_iter(blocks.map(|block| (block, block.new_sibling())));
    let mut renamed = HashMap::from([(from.value(), from.value())]);
    renamed.extend(copies.iter().map(|(old, new)| (old.value(), new.value())));
    for &(block, copy) in &copies {
        for old in block.instructions() {
            let new = copy.append_copy(old, &renamed);
            renamed.insert(old.value(), new.value());
        }
    }
    copies.into_iter().map(|(_, copy)| copy).collect()
}
