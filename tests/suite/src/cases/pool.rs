//! The pool neither leaks a node nor hands one out twice.

use anyhow::{Context, Result};
use contention::{Large, Op, Payload, Record, pool as kernels};

use crate::case::{Case, Symptom};
use crate::history::{History, calls_per_launch, check_pool, insert_or_remove};
use crate::trial::{Tally, Trial};

pub(super) const CASES: &[Case] = &[
    case!(
        pool_history,
        "threads detach new nodes, and free any that they can attach"
    )
    .shapes(shapes![5 x 97, 24 x 3])
    .hardware_shapes(shapes![132 x 32, 1056 x 256]),
    case!(
        pool_lends_a_few_nodes,
        "every thread waits for a node, uses it and drops it"
    )
    .shapes(shapes![3 x 67, 600 x 1])
    .hardware_shapes(shapes![132 x 128]),
    case!(
        broken_pool_use_after_drop,
        "threads read a node that they have dropped"
    )
    .shapes(shapes![16 x 1])
    .must_find(Symptom::Race),
];

fn pool_history(trial: &Trial) -> Result<Tally> {
    let with_capacity = |capacity| {
        let (pool, mut history) = (trial.pool(capacity)?, History::new(trial, 2)?);
        for percent in [70, 30] {
            history.record(
                // The last index is of no node.
                |_, rng| (insert_or_remove(percent, rng), rng.u32(..=capacity as u32)),
                |records, clock, notes| {
                    trial.launch(kernels::pool_calls(&pool, records, clock, notes))
                },
            )?;
        }
        let left = pool.read()?.into_iter();
        let left = Vec::from_iter(left.map(|(index, value)| (index, Large::value(value))));
        check_pool(&history.records, capacity, &left)?;
        history.ensure_some(Op::Insert, Record::FULL)?;
        let nodes = Tally::new(capacity, (left.len() + pool.available()?) as u64);
        anyhow::Ok(Tally::checked(history.records.len()).and(nodes.of("free and detached nodes")))
    };
    ([3, calls_per_launch(trial) / 7].into_iter())
        .map(|len| with_capacity(len).with_context(|| format!("with a capacity of {len}")))
        .sum()
}

fn borrow_nodes(trial: &Trial, broken: bool) -> Result<Tally> {
    let capacity = 3 + trial.threads() / 500;
    let (pool, intact) = (trial.pool(capacity)?, trial.zeroed_object()?);
    trial.launch(kernels::borrow_nodes(&pool, &intact, broken))?;
    let free = Tally::new(capacity, pool.available()? as u64).of("free nodes");
    Ok(Tally::new(trial.threads(), intact.read()?.into_inner()).and(free))
}

fn pool_lends_a_few_nodes(trial: &Trial) -> Result<Tally> {
    borrow_nodes(trial, false)
}

fn broken_pool_use_after_drop(trial: &Trial) -> Result<Tally> {
    borrow_nodes(trial, true)
}
