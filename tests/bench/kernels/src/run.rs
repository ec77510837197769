//! The loop around every contender's operation.

use wavelock::{
    atomic::{Atomic, Ordering::Relaxed},
    clock_ns, grid, wave, workgroup,
};

/// Declares a kernel in which each thread that takes part evaluates `$operation` once a round.
macro_rules! contender {
    ($name:ident, $cell:ty, |$cells:ident, $id:pat_param| $operation:expr) => {
        #[wavelock::kernel]
        #[allow(dead_code)] // The host launches it by name, as it does the peers.
        fn $name(
            $cells: &[$cell],
            replies: &[wavelock::atomic::Atomic<u64>],
            waits: &[wavelock::atomic::Atomic<u64>],
            every: u32,
            rounds: u32,
            _crowd: u32,
        ) {
            $crate::run::each(
                replies,
                waits,
                every,
                rounds,
                #[inline(always)]
                |$id| $operation,
            );
        }
    };
}

/// Runs `operation` in every `every`th thread, and records its reply, and how long it took if
/// `waits` has room for that.
#[inline(always)]
pub(crate) fn each(
    replies: &[Atomic<u64>],
    waits: &[Atomic<u64>],
    every: u32,
    rounds: u32,
    mut operation: impl FnMut(u32) -> u64,
) {
    let (thread, threads) = place();
    if thread & (every - 1) != 0 {
        return;
    }
    for round in 0..rounds {
        let id = round * threads + thread;
        let timer = waits.get(id as usize).map(|wait| (wait, clock_ns()));
        let reply = operation(id);
        if let Some((wait, start)) = timer {
            wait.store(clock_ns() - start, Relaxed);
        }
        replies[id as usize].store(reply, Relaxed);
    }
}

/// The calling thread's index and the number of threads, in a grid of one dimension.
#[inline(always)]
pub(crate) fn place() -> (u32, u32) {
    let width = workgroup::dim()[0];
    (
        workgroup::id()[0] * width + workgroup::thread_id()[0],
        grid::dim()[0] * width,
    )
}

/// Counts hand-overs in a value's second word, if it has one. The high half of that word counts
/// the sections that ran in another wave than the one before, and the low half names the last wave.
#[inline(always)]
pub(crate) fn trace<const WORDS: usize>(value: &mut [u64; WORDS]) {
    if let Some(word) = value.get_mut(1) {
        // A workgroup has at most 32 waves.
        let wave = workgroup::id()[0] * 32 + workgroup::thread_id()[0] / wave::size() + 1;
        let hand_overs = (*word >> 32) + u64::from(*word as u32 != wave);
        *word = hand_overs << 32 | u64::from(wave);
    }
}
