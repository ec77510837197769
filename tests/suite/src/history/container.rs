//! The sequential models of a queue and a pool.
//!
//! The queue's conditions are those of Henzinger, Sezgin and Vafeiadis, "Aspect-oriented
//! linearizability proofs" (2013), with the two that a capacity adds.

use anyhow::{Context, Result, ensure};
use contention::{Op, Record};

use super::{Coverage, check_map, end_of, planned};

/// The call that put a value in, and the one that took it out.
type Stay = (Record, Record);

/// Checks the calls on a queue that was empty, and now holds the values `left`, oldest first.
pub(crate) fn check_queue(
    records: &[Record],
    capacity: usize,
    left: impl IntoIterator<Item = u32>,
) -> Result<()> {
    let end = end_of(records);
    let stays = stays(records, left)?;
    let surely = check_capacity(records, &stays, capacity)?;
    let may_be_empty = surely.at_some_moment(|count| count == 0);
    for call in records.iter().filter(|call| call.op == Op::Remove) {
        ensure!(
            call.found != Record::NOTHING || may_be_empty(call),
            "the queue had an item throughout {call:?}"
        );
    }

    // For each tick, the latest start of a pop whose item had been pushed by then.
    let mut latest = vec![0; end as usize];
    for (push, pop) in &stays {
        latest[push.end as usize] = pop.start;
    }
    for tick in 1..latest.len() {
        latest[tick] = latest[tick].max(latest[tick - 1]);
    }
    for (push, pop) in &stays {
        ensure!(
            latest[push.start as usize] <= pop.end,
            "the item of {push:?} overtook an older one, in {pop:?}"
        );
    }
    Ok(())
}

/// Checks the calls on a pool that had no node in use, and now has those `left`, as index and value.
pub(crate) fn check_pool(records: &[Record], capacity: usize, left: &[(u32, u32)]) -> Result<()> {
    let stays = stays(records, left.iter().map(|&(_, value)| value))?;
    check_capacity(records, &stays, capacity)?;
    // A node holds one value at a time, as a key of a map does.
    let has_node = |call: &Record| match call.op {
        Op::Insert => call.found != Record::FULL,
        _ => call.found != Record::NOTHING,
    };
    let with_nodes: Vec<_> = records.iter().copied().filter(has_node).collect();
    check_map(&with_nodes, capacity, left.iter().copied())
}

/// Pairs the calls, so that nothing is lost, made up or taken twice. What is `left` is taken last.
fn stays(records: &[Record], left: impl IntoIterator<Item = u32>) -> Result<Vec<Stay>> {
    let values = records.iter().map(|call| call.value).max().unwrap_or(0);
    let mut inserts = vec![None; values as usize + 1];
    for call in records.iter().filter(|call| call.op == Op::Insert) {
        match call.found {
            Record::NOTHING => inserts[call.value as usize] = Some(*call),
            found => ensure!(found == Record::FULL, "{call:?} got back another value"),
        }
    }
    let afterwards = (left.into_iter().zip(end_of(records)..)).map(|(found, tick)| Record {
        found,
        start: tick,
        end: tick,
        ..planned(Op::Remove, 0, 0)
    });
    let took_one = |call: &Record| call.op == Op::Remove && call.found != Record::NOTHING;
    let mut stays = Vec::new();
    for remove in records.iter().copied().filter(took_one).chain(afterwards) {
        let insert = (inserts.get_mut(remove.found as usize))
            .and_then(Option::take)
            .filter(|insert| insert.start < remove.end)
            .with_context(|| format!("{remove:?} took a value that was not there"))?;
        stays.push((insert, remove));
    }
    let lost = inserts.iter().flatten().next();
    ensure!(lost.is_none(), "the value of {lost:?} was lost");
    Ok(stays)
}

/// Checks that it was full only at its capacity, and returns how many values were surely in it.
fn check_capacity(records: &[Record], stays: &[Stay], capacity: usize) -> Result<Coverage> {
    let end = end_of(records);
    let perhaps = stays.iter().map(|(put, take)| (put.start, take.end));
    Coverage::new(perhaps, end).justifies_full(records, capacity)?;
    let surely = Coverage::new(stays.iter().map(|(put, take)| (put.end, take.start)), end);
    let most = surely.0.iter().max().map_or(0, |&most| most as usize);
    ensure!(most <= capacity, "it held {most}, with room for {capacity}");
    Ok(surely)
}

#[cfg(test)]
mod tests {
    use contention::Op::{Insert, Remove};

    use super::*;
    use crate::history::rows;

    const FULL: u32 = Record::FULL;

    /// Two pushes, one after the other, and then the `third` call.
    fn is_legal(third: (Op, u32, u32, u32, u32), capacity: usize, left: &[u32]) -> bool {
        let records = rows(&[(Insert, 0, 0, 1, 2), (Insert, 0, 0, 3, 4), third]);
        check_queue(&records, capacity, left.iter().copied()).is_ok()
    }

    #[test]
    fn a_queue_gives_each_item_once_and_in_order() {
        assert!(is_legal((Remove, 0, 1, 5, 6), 2, &[2]));
        assert!(!is_legal((Remove, 0, 2, 5, 6), 2, &[1]));
        assert!(!is_legal((Remove, 0, 1, 5, 6), 2, &[]));
        assert!(!is_legal((Remove, 0, 1, 5, 6), 2, &[1, 2]));
        assert!(!is_legal((Remove, 0, Record::DAMAGED, 5, 6), 2, &[1, 2]));
    }

    #[test]
    fn full_and_empty_need_a_moment_at_which_they_were_true() {
        assert!(is_legal((Remove, 0, 0, 0, 6), 2, &[1, 2]));
        assert!(!is_legal((Remove, 0, 0, 5, 6), 2, &[1, 2]));
        assert!(is_legal((Insert, 0, FULL, 5, 6), 2, &[1, 2]));
        assert!(!is_legal((Insert, 0, FULL, 5, 6), 3, &[1, 2]));
        assert!(!is_legal((Insert, 0, 0, 5, 6), 2, &[1, 2, 3]));
    }

    #[test]
    fn a_pool_gives_a_node_to_one_owner_at_a_time() {
        let with_second_at = |index| {
            let records = rows(&[
                (Insert, 0, 0, 0, 1),
                (Insert, index, 0, 2, 3),
                (Remove, 0, 1, 4, 5),
            ]);
            check_pool(&records, 2, &[(index, 2)])
        };
        assert!(with_second_at(1).is_ok() && with_second_at(0).is_err());
    }
}
