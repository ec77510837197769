//! The pool.

use wavelock::atomic::{Atomic, Ordering::Relaxed};
use wavelock::collections::{Full, Pool};
use wavelock::grid::{self, StrideMut};
use wavelock::{kernel, wait, wave};

use crate::history::play;
use crate::{Large, Op, Payload, Plain, Record};

/// An `Insert` allocates a node and detaches it. A `Remove` frees the node at its key, if it can
/// attach that, so nothing but the pool orders the two.
#[kernel]
pub fn pool_calls(
    pool: Pool<'_, Large>,
    records: StrideMut<'_, Record>,
    clock: &Atomic<u32>,
    notes: &[Plain<u64>],
) {
    play(records, clock, notes, |record| match record.op {
        Op::Insert => match pool.alloc(Large::new(record.value)) {
            Ok(node) => {
                record.key = node.detach();
                Record::NOTHING
            }
            Err(Full(value)) => value.refused(record.value),
        },
        _ => Large::found(pool.attach(record.key).map(|node| node.into_inner())),
    });
}

/// Each thread waits for a node, keeps it for a moment, and counts it if its value is still there.
/// If `broken`, it drops the node first.
#[kernel]
pub fn borrow_nodes(pool: Pool<'_, u64>, intact: &Atomic<u64>, broken: bool) {
    let me = grid::thread_index() as u64;
    wait::until(
        || pool.alloc(me).ok(),
        |node| {
            let value = &raw const *node;
            let node = Some(node).filter(|_| !broken);
            wave::sleep(200);
            // SAFETY: the node is ours, unless the simulator is meant to find a race.
            intact.fetch_add(u64::from(unsafe { value.read_volatile() } == me), Relaxed);
            drop(node);
        },
    );
}
