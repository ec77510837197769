//! The bounded queue.

use wavelock::atomic::Atomic;
use wavelock::collections::{Full, Queue};
use wavelock::grid::{self, StrideMut};
use wavelock::scope::{Scope, System};
use wavelock::{kernel, wait, wave};

use crate::history::play;
use crate::{Large, Op, Payload, Plain, Record};

/// Pushes or pops once, as `record` says.
#[inline(always)]
fn push_or_pop<S: Scope>(queue: Queue<'_, Large, S>, record: &Record) -> u32 {
    match record.op {
        Op::Insert => match queue.push(Large::new(record.value)) {
            Ok(()) => Record::NOTHING,
            Err(Full(item)) => item.refused(record.value),
        },
        _ => Large::found(queue.pop().ok()),
    }
}

/// Does so until it succeeds, beside lanes that wait for the opposite.
#[inline(always)]
fn insist<S: Scope>(queue: Queue<'_, Large, S>, record: &Record) -> u32 {
    let failure = match record.op {
        Op::Insert => Record::FULL,
        _ => Record::NOTHING,
    };
    wait::until(
        #[inline(always)]
        || Some(push_or_pop(queue, record)).filter(|&found| found != failure),
        |found| found,
    )
}

/// Each call is made once.
#[kernel]
pub fn queue_calls(
    queue: Queue<'_, Large>,
    records: StrideMut<'_, Record>,
    clock: &Atomic<u32>,
    notes: &[Plain<u64>],
) {
    play(records, clock, notes, |record| push_or_pop(queue, record));
}

/// Each call is repeated until it succeeds.
#[kernel]
pub fn waiting_queue_calls(
    queue: Queue<'_, Large>,
    records: StrideMut<'_, Record>,
    clock: &Atomic<u32>,
    notes: &[Plain<u64>],
) {
    play(records, clock, notes, |record| insist(queue, record));
}

/// The same, on a queue and a clock that host threads use too.
#[kernel]
pub fn queue_calls_beside_the_host(
    queue: Queue<'_, Large, System>,
    records: StrideMut<'_, Record>,
    clock: &Atomic<u32, System>,
) {
    for (_, record) in records {
        record.time(clock, |record| insist(queue, record));
    }
}

/// Adds `amount` to the token's count, and passes the token on.
#[inline(always)]
fn use_token(tokens: Queue<'_, u32>, counts: &[Plain<u64>], token: u32, amount: u64) {
    // SAFETY: only the thread that has the token uses its count.
    unsafe { counts[token as usize].add(amount) };
    tokens.push(token).expect("there is room for every token");
}

/// Each thread waits for a token. The first of each three adds 1 with it, in one arm of a branch; the
/// second adds 2³² twice, in a loop in the other; and the third leaves.
#[kernel]
pub fn borrow_tokens(tokens: Queue<'_, u32>, counts: &[Plain<u64>]) {
    let place = grid::thread_index() % 3;
    if place == 0 {
        wait::until(
            || tokens.pop().ok(),
            |token| use_token(tokens, counts, token, 1),
        );
    } else {
        for _ in 0..2 * (2 - place) {
            wait::until(
                || tokens.pop().ok(),
                |token| use_token(tokens, counts, token, 1 << 32),
            );
        }
    }
}

/// Broken: a blocking pop, which parks the lane that has the token.
#[kernel]
pub fn borrow_tokens_in_own_loop(tokens: Queue<'_, u32>, counts: &[Plain<u64>]) {
    let token = loop {
        match tokens.pop() {
            Ok(token) => break token,
            Err(_) => wave::sleep(100),
        }
    };
    use_token(tokens, counts, token, 1);
}
