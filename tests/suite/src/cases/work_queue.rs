//! The work queue does each item once, and ends when all are done.

use anyhow::{Result, ensure};
use contention::Plain;
use contention::work_queue::{self as kernels, PUSHED, REFUSED, VISITED, sample};
use wavelock_host::Buffer;

use crate::case::{Case, Symptom};
use crate::trial::{Tally, Trial};

pub(super) const CASES: &[Case] = &[
    case!(
        work_queue_walks_a_tree,
        "one item grows into many, and all threads see them done"
    )
    .shapes(shapes![5 x 97, 600 x 1])
    .hardware_shapes(shapes![132 x 32, 4096 x 256]),
    case!(
        work_queue_overflows,
        "what a small queue gives back is done in later launches"
    ),
    case!(
        work_queue_in_both_arms,
        "threads push their own roots, and work in two branches"
    )
    .shapes(shapes![5 x 97, 600 x 1])
    .hardware_shapes(shapes![4096 x 256]),
    case!(
        broken_work_queue_ends_when_empty,
        "threads take an empty queue for finished work"
    )
    .shapes(shapes![16 x 1])
    .must_find(Symptom::Race),
];

fn read(marks: &Buffer<Plain<u64>>) -> Result<Vec<u64>> {
    Ok(marks.read()?.into_iter().map(Plain::into_inner).collect())
}

/// Returns the launches that it took too. Each starts with some of the nodes that have been refused.
fn walk_tree(trial: &Trial, nodes: usize, capacity: usize, broken: bool) -> Result<(Tally, usize)> {
    let (mut queue, on_device) = (trial.work_queue(capacity)?, trial.array(nodes)?);
    let (mut seen, mut tally) = (trial.per_thread()?, Tally::new(0, 0));
    let (mut waiting, mut marks, mut launches) = (vec![0], Vec::new(), 0);
    while !waiting.is_empty() {
        launches += 1;
        ensure!(launches <= nodes, "some nodes are never worked on");
        queue.extend(waiting.into_iter().take(capacity))?;
        trial.launch(kernels::walk_tree(&queue, &on_device, &mut seen, broken))?;
        ensure!(queue.read()?.is_empty(), "items were left in the queue");
        marks = read(&on_device)?;
        let expected = (0..trial.threads()).map(|thread| marks[sample(thread, nodes)]);
        tally = tally.and(Tally::matching(expected, seen.read()?).of("what threads saw"));
        let is_waiting = |&node: &u32| marks[node as usize] == PUSHED + REFUSED;
        waiting = (0..nodes as u32).filter(is_waiting).collect();
    }
    let expected = (0..nodes).map(|node| VISITED + if node == 0 { 0 } else { PUSHED });
    let marks = marks.into_iter().map(|mark| mark & !REFUSED);
    Ok((tally.and(Tally::matching(expected, marks)), launches))
}

fn work_queue_walks_a_tree(trial: &Trial) -> Result<Tally> {
    let nodes = 300 + trial.threads();
    // Only nodes of which none is below another wait at once, and the leaves are the most of those.
    let (tally, launches) = walk_tree(trial, nodes, nodes.div_ceil(2), false)?;
    ensure!(launches == 1, "an item was refused although there was room");
    Ok(tally)
}

fn work_queue_overflows(trial: &Trial) -> Result<Tally> {
    Ok(walk_tree(trial, 100, 5, false)?.0)
}

fn broken_work_queue_ends_when_empty(trial: &Trial) -> Result<Tally> {
    Ok(walk_tree(trial, 31, 16, true)?.0)
}

fn work_queue_in_both_arms(trial: &Trial) -> Result<Tally> {
    let nodes = 2 * trial.threads() + 100;
    let (queue, marks) = (trial.work_queue(nodes)?, trial.array(nodes)?);
    trial.launch(kernels::walk_forest(&queue, &marks))?;
    ensure!(queue.read()?.is_empty(), "items were left in the queue");
    let expected = vec![PUSHED + VISITED; nodes];
    Ok(Tally::matching(expected, read(&marks)?))
}
